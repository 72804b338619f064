"""What a review finds."""

from typing import NamedTuple

from tfward.versions import BUMPS

# kind -> its heading, and the version step that it calls for. Most serious first.
SUPPLY_CHAIN = {
    "code-execution": ("Code execution", "minor"),
    "source-changed": ("Another source", "patch"),
    "new-provider": ("New providers", "minor"),
    "nested-module": ("Nested modules (not fetched)", "patch"),
}
KINDS = SUPPLY_CHAIN | {
    "variable-removed": ("Removed variables", "major"),
    "variable-required": ("Newly required variables", "major"),
    "variable-retyped": ("Retyped variables", "major"),
    "output-removed": ("Removed outputs", "major"),
    "requirement-raised": ("Raised requirements", "major"),
    "resource-removed": ("Resources removed or renamed with no moved block", "major"),
    "variable-default": ("New defaults", "minor"),
    "variable-widened": ("Variables that accept more", "minor"),
    "added": ("Additions", "minor"),
}


class Change(NamedTuple):
    kind: str
    subject: str
    message: str = ""  # tfward's own words
    detail: str = ""  # text from the module
    place: str = ""  # in the package

    @property
    def rank(self) -> int:
        return list(KINDS).index(self.kind)


class Break(NamedTuple):
    """A line in a caller that the new release will not accept."""

    place: str
    subject: str
    message: str
    is_certain: bool = True


class FileChange(NamedTuple):
    path: str
    status: str
    added: int
    removed: int
    patch: list[str]


class Review(NamedTuple):
    source: str
    old: str
    new: str
    callers: list[str]
    changes: list[Change]
    breaks: list[Break]
    step: str  # the one that the version numbers take, if they are known
    files: list[FileChange]
    changelog: list[str]

    @property
    def needed_step(self) -> str:
        return min((KINDS[change.kind][1] for change in self.changes), key=BUMPS.index, default="patch")

    @property
    def is_understated(self) -> bool:
        return self.step in BUMPS and BUMPS.index(self.step) > BUMPS.index(self.needed_step)

    @property
    def fails(self) -> bool:
        runs_code = any(change.kind == "code-execution" for change in self.changes)
        return runs_code or any(found.is_certain for found in self.breaks)
