"""Checks an archive against the `?checksum=` of its source, as `init` does."""

import hashlib
import posixpath
import re
from typing import IO

from tfward.remote.http import Client
from tfward.remote.replies import fault

_ALGORITHMS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}  # by the number of digits
_GNU_ROW = r"(?m)^(?P<digest>[0-9a-fA-F]+)(?:[ \t]+\*?(?P<name>\S+))?\s*$"
_BSD_ROW = r"(?m)^\w+ \((?P<name>\S+)\) = (?P<digest>[0-9a-fA-F]+)\s*$"


def verify(archive: IO[bytes], checksum: str, url: str, client: Client) -> None:
    if checksum.startswith("file:"):
        checksum = _listed_for(url, client.get(checksum.removeprefix("file:")).body)
    named, _, expected = checksum.rpartition(":")
    algorithm = _ALGORITHMS.get(len(expected))
    if algorithm is None or named not in ("", algorithm):
        raise fault(url, "its checksum is no MD5, SHA-1, SHA-256 or SHA-512")
    digest = hashlib.new(algorithm)
    archive.seek(0)
    while chunk := archive.read(1 << 20):
        digest.update(chunk)
    if digest.hexdigest() != expected.lower():
        raise fault(url, f"the archive does not match its checksum: it has {algorithm}:{digest.hexdigest()}")


def _listed_for(url: str, listing: bytes) -> str:
    name = posixpath.basename(url.partition("?")[0])
    text = listing.decode("utf-8-sig", "replace")
    for row in (*re.finditer(_GNU_ROW, text), *re.finditer(_BSD_ROW, text)):
        if posixpath.basename(row["name"] or name) == name:
            return row["digest"]
    raise fault(url, "its checksum file does not list the archive")
