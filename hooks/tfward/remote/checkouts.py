"""Turns a fetched commit into the files of a checkout. No hook or filter runs, and no path is written."""

import os
import re

from tfward import limits
from tfward.model import Failure
from tfward.repository import revisions
from tfward.repository.revisions import PACKAGE, SUBMODULE
from tfward.repository.trees import MemoryTree
from tfward.system import git, storage
from tfward.text.redaction import quote

_CONVERTS = re.compile(rb"eol=|crlf|ident|working-tree-encoding=")


def files(clone: str, commit: str) -> MemoryTree:
    """With the conversions that its own `.gitattributes` ask for. Each submodule is a marker file."""
    tree = revisions.read(git.run_elsewhere, clone, commit, PACKAGE, limit=limits.MODULE_BYTES)
    attributes = [content for path, content in tree.files.items() if path.endswith("/.gitattributes")]
    if not any(map(_CONVERTS.search, attributes)):
        return tree
    names = [storage.relative(path, PACKAGE) for path in tree.files if path not in tree.submodules]
    git.run_unconfigured(clone, "read-tree", commit)
    listed = b"".join(os.fsencode(name) + b"\0" for name in names)
    converted = dict(tree.files)
    for row in git.names(
        git.run_unconfigured(clone, "checkout-index", "--temp", "-z", "--stdin", stdin=listed)
    ):
        temporary, _, name = row.partition("\t")
        with open(os.path.join(clone, temporary), "rb") as stream:
            converted[f"{PACKAGE}/{name}"] = stream.read()
    return MemoryTree(converted, tree.links, tree.executables, tree.submodules)


def submodules(tree: MemoryTree) -> dict[str, str]:
    """The commit of each, by its path."""
    return {path: tree.files[path].removeprefix(SUBMODULE).decode() for path in tree.submodules}


def submodule_urls(clone: str, commit: str, own_url: str) -> dict[str, str | None]:
    """By path. It is None for a submodule that `git submodule update` passes over."""
    listing = git.run_elsewhere(
        clone, "config", "-z", "--blob", f"{commit}:.gitmodules", "--list", accept=(0, 128)
    )
    sections: dict[str, dict[str, str]] = {}
    for row in git.names(listing):
        key, _, value = row.partition("\n")
        section, _, setting = key.rpartition(".")
        sections.setdefault(section, {})[setting] = value
    urls: dict[str, str | None] = {}
    for settings in sections.values():
        if "path" in settings and "url" in settings:
            is_skipped = settings.get("update") == "none"
            urls[f"{PACKAGE}/{settings['path']}"] = (
                None if is_skipped else _absolute(settings["url"], own_url)
            )
    return urls


def _absolute(url: str, base: str) -> str:
    if url.startswith(("./", "../")):
        base = base.rstrip("/")
        while url.startswith(("./", "../")):
            step, _, url = url.partition("/")
            if step == "..":
                base = base.rpartition("/")[0]
        url = f"{base}/{url}"
    elif url.startswith("/"):
        url = f"file://{url}"
    # git refuses this too, since a stranger's repository could then read the disk.
    if url.lower().startswith("file:") and not base.lower().startswith("file:"):
        raise Failure(f"it has a git submodule on the local disk, {quote(url)}")
    return url
