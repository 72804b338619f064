"""Lets `lock` take its packages from a module tree that a test wrote by hand, which has no upstream."""

import json
import os
import re
from contextlib import contextmanager
from unittest import mock

from tfward.addresses.modules import is_archive, parse_source
from tfward.model import Failure
from tfward.packages import cache
from tfward.packages.contents import Contents, on_disk, tree_of
from tfward.packages.package import Package, identity_of
from tfward.remote.modules import ModuleLookup


def _released(directory, source):
    """The files as their publisher has them, without what a clone leaves."""
    own = {"git": ".git/HEAD", "registry": ".git/HEAD", "http": ".git/HEAD", "hg": ".hg/requires"}.get(
        source.kind
    )
    is_clone = own and not is_archive(source) and (directory / own).exists()
    files = {}
    for parent, children, names in os.walk(directory):
        for name in (*names, *children):
            inner = os.path.relpath(f"{parent}/{name}", directory)
            is_pointer = name == ".git" and source.kind != "hg"
            if not (is_clone and (inner.startswith(own[:4]) or is_pointer)) and (
                file := on_disk(f"{parent}/{name}")
            ):
                files[inner] = file
    head = (directory / own).read_text() if is_clone else ""
    return Contents(tree_of(files)), head if re.fullmatch("[0-9a-f]{40}", head) else ""


@contextmanager
def published_from(top, data=".terraform"):
    """Of several installations of one pin, the one with the most files counts."""
    installed = {}
    for manifest in top.glob(f"**/{data}/modules/modules.json"):
        for entry in json.loads(manifest.read_text())["Modules"]:
            source = parse_source(entry["Source"])
            if not source.is_local and (manifest.parent / entry["Key"]).is_dir():
                identity = identity_of(source, entry.get("Version", ""))
                installed.setdefault(identity, []).append(_released(manifest.parent / entry["Key"], source))

    def download(lookup, source, version, tool, *_):
        identity = identity_of(source, version or "", tool)
        if identity not in installed:
            raise Failure(f"{identity} is not published")
        contents, commit = max(installed[identity], key=lambda found: len(found[0].names()))
        cache.keep(contents)
        return Package(identity, source, contents, version or "", commit)

    def unreachable(*_):
        raise Failure("there is no repository")

    stand_ins = {
        "download": download,
        "follows_a_branch": lambda *_: False,
        "remote": unreachable,
        "repository_of": lambda *_: "",
    }
    with mock.patch.multiple(ModuleLookup, **stand_ins):
        yield
