"""The files that differ between two releases, and what the changelog says of them."""

import posixpath
import re
from collections.abc import Iterator

from tfward import limits, storage
from tfward.commands.diff.release import Release
from tfward.commands.diff.results import FileChange
from tfward.console import patch
from tfward.repository.revisions import PACKAGE
from tfward.versions import Version, parse_version

_CHANGELOG = re.compile(r"(?i)(?:changelog|changes|history|release[-_]?notes)(?:\.(?:md|rst|txt))?")
_HEADING = re.compile(r"(?i)(?:#+ *)?(?:version |release )?\[?v?([0-9]+\.[0-9]+\.[0-9]+(?:-[\w.]+)?)")


def _content(release: Release, path: str) -> bytes | None:
    link = release.tree.links.get(path)
    return release.tree.files.get(path) if link is None else f"link to {link}".encode(errors="replace")


def changed(old: Release, new: Release) -> Iterator[FileChange]:
    for path in sorted({*old.tree.files, *old.tree.links, *new.tree.files, *new.tree.links}):
        before, after = _content(old, path), _content(new, path)
        if before == after:
            continue
        name = storage.relative(path, PACKAGE)
        status = "added" if before is None else "removed" if after is None else "changed"
        contents = before or b"", after or b""
        if any(b"\0" in content or len(content) > limits.DIFF_BYTES for content in contents):
            yield FileChange(name, status, 0, 0, [f"{name} is binary or too large to show"])
            continue
        lines = patch.unified(
            name, contents[0].decode(errors="replace"), contents[1].decode(errors="replace")
        )
        signs = [line[:1] for line in lines[2:]]
        yield FileChange(name, status, signs.count("+"), signs.count("-"), lines)


def changelog(
    new: Release, files: list[FileChange], since: Version | None, until: Version | None
) -> list[str]:
    """The entries of the releases in between, or failing that the lines that the changelog gained."""
    for directory in (posixpath.join(PACKAGE, new.subdir).rstrip("/"), PACKAGE):
        for name in filter(_CHANGELOG.fullmatch, new.tree.names(directory)):
            path = f"{directory}/{name}"
            text = (_content(new, path) or b"").decode("utf-8-sig", "replace")
            gained = (line for file in files if f"{PACKAGE}/{file.path}" == path for line in file.patch[2:])
            lines = list(_entries(text, since, until)) or [
                line[1:] for line in gained if line.startswith("+")
            ]
            return [line for line in lines if line.strip()]
    return []


def _entries(text: str, since: Version | None, until: Version | None) -> Iterator[str]:
    is_between = False
    for line in text.splitlines():
        if since and until and (heading := _HEADING.match(line)) and (version := parse_version(heading[1])):
            is_between = since.order < version.order <= until.order
        if is_between:
            yield line
