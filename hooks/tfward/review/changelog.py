"""Reads a module's changelog."""

import re
from typing import NamedTuple

from tfward.addresses.versions import Version, parse_version
from tfward.model import Document, Span
from tfward.review.release import Release
from tfward.review.results import FileChange
from tfward.system import storage

_NAME = re.compile(r"(?i)(?:changelog|changes|history|release[-_]?notes)(?:\.(?:md|rst|txt))?")
_HEADING = re.compile(
    r"(?im)^\ufeff?(?:#+[ \t]*+(?:<small>)?"
    r"(?:\[?(?!version |release )(?P<component>[\w./-]+?)[/@ -](?=\[?v?[0-9]))??)?"
    r"(?:version |release )?\[?v?(?P<version>[0-9]+\.[0-9]+\.[0-9]+(?:-[\w.]+)?)"
)


class ChangelogEntry(NamedTuple):
    version: Version
    component: str  # as in `## vpc/v1.2.0`, where several modules share a changelog
    span: Span  # of the version in its heading
    lines: list[str]  # the heading's too, without blank ones

    @property
    def has_text(self) -> bool:
        """Whether it says anything, beyond subheadings and the underline of its heading."""
        return any(re.search(r"\w", line) and not line.startswith("#") for line in self.lines[1:])


def is_changelog(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def in_directory(release: Release, directory: str) -> Document | None:
    for name in filter(is_changelog, release.tree.names(directory)):
        return release.document(f"{directory}/{name}")
    return None


def entries(changelog: Document) -> list[ChangelogEntry]:
    """From the top down."""
    headings = list(_HEADING.finditer(changelog.text))
    # In Markdown, a line of prose that starts with a version is no heading.
    headings = [heading for heading in headings if "#" in heading[0]] or headings
    ends = [heading.start() for heading in headings[1:]] + [len(changelog.text)]
    found = []
    for heading, end in zip(headings, ends, strict=False):
        if version := parse_version(heading["version"]):
            text = changelog.text[heading.start() : end].removeprefix("\ufeff")
            lines = [line for line in text.splitlines() if line.strip()]
            found.append(
                ChangelogEntry(
                    version, heading["component"] or "", Span(changelog, *heading.span("version")), lines
                )
            )
    return found


def between(new: Release, files: list[FileChange], since: Version | None, until: Version | None) -> list[str]:
    """The entries of the releases in between, or failing that the lines that the changelog gained."""
    changelog = in_directory(new, new.top) or in_directory(new, new.root)
    if changelog is None:
        return []
    if since and until:
        listed = [entry for entry in entries(changelog) if since.order < entry.version.order <= until.order]
        if listed:
            return [line for entry in listed for line in entry.lines]
    name = storage.relative(changelog.path, new.root)
    patch = [line for file in files if file.path == name for line in file.patch[2:]]
    return [line[1:] for line in patch if line.startswith("+") and line[1:].strip()]
