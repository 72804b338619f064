"""Vendored copies and their record, made with no source to fetch them from."""

import json
from hashlib import sha256

from support.repositories import GIT, SHA

RECORD = ".tfward/vendor.json"


def vendored(copies, source=f"{GIT}?ref=v1.0.0", version="v1.0.0"):
    """Takes the text files of each copy by its directory, and returns them all with a record that fits."""
    files, entries = {}, {}
    for directory, content in copies.items():
        files |= {f"{directory}/{name}": text for name, text in content.items()}
        hashes = {name: f"sha256:{sha256(text.encode()).hexdigest()}" for name, text in content.items()}
        origin = {"source": source, "version": version, "commit": SHA, "tool": "terraform", "subdir": ""}
        entries[directory] = {**origin, "left_out": [], "calls": [], "patches": {}, "files": hashes}
    return files | {RECORD: json.dumps({"format": 1, "copies": entries}, indent=2) + "\n"}


def recorded(folder):
    return json.loads(folder.read(RECORD))["copies"]
