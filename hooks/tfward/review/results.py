"""What a review finds."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tfward.addresses.versions import BUMPS, Version
from tfward.model import Span
from tfward.policy import catalogue

DEFAULT = frozenset({"code-execution", "nested-refused", "caller"})
_SHORTHANDS = {"default": DEFAULT, "none": frozenset[str]()}
_CONDITIONS = ("caller", "caller-possible", "breaking", "possible", "understated")


class ChangeKind(NamedTuple):
    heading: str
    bump: str = "minor"  # what a change of this kind calls for, unless it certainly breaks a caller
    may_break: bool = True


# Most serious first.
SUPPLY_CHAIN = {
    "code-execution": ChangeKind("Code execution", may_break=False),
    "nested-refused": ChangeKind("Nested modules that the policy refuses", "patch", may_break=False),
    "not-reviewed": ChangeKind("Nested modules that could not be reviewed", "patch", may_break=False),
    "source-changed": ChangeKind("Another source", "patch", may_break=False),
    "new-provider": ChangeKind("New providers", may_break=False),
    "nested-module": ChangeKind("Nested modules", "patch", may_break=False),
}
KINDS = SUPPLY_CHAIN | {
    "submodule-removed": ChangeKind("Removed submodules"),
    "variable-removed": ChangeKind("Removed variables"),
    "variable-required": ChangeKind("Newly required variables"),
    "variable-retyped": ChangeKind("Retyped variables"),
    "variable-nullable": ChangeKind("Variables that treat null differently"),
    "variable-ephemeral": ChangeKind("Variables that are no longer ephemeral"),
    "variable-const": ChangeKind("Variables that now take only a constant"),
    "output-removed": ChangeKind("Removed outputs"),
    "output-sensitive": ChangeKind("Outputs whose sensitivity changed"),
    "output-ephemeral": ChangeKind("Outputs that are now ephemeral"),
    "provider-source": ChangeKind("Providers with another source"),
    "provider-alias": ChangeKind("Provider aliases"),
    "provider-block": ChangeKind("Provider blocks inside the module"),
    "requirement-raised": ChangeKind("Raised requirements"),
    "requirement-capped": ChangeKind("Requirements with a lower upper bound"),
    "resource-removed": ChangeKind("Resources removed or renamed with no moved block"),
    "resource-rekeyed": ChangeKind("Resources whose instance keys change with no moved block"),
    "resource-replaced": ChangeKind("Resources with a changed argument that forces replacement"),
    "output-retyped": ChangeKind("Outputs of another type"),
    "moved-removed": ChangeKind("Removed moved blocks"),
    "variable-default": ChangeKind("New defaults"),
    "variable-validation": ChangeKind("New or changed validations"),
    "variable-sensitive": ChangeKind("Variables whose sensitivity changed"),
    "variable-widened": ChangeKind("Variables that accept more", may_break=False),
    "resource-changed": ChangeKind("Resources with changed arguments", "patch", may_break=False),
    "not-compared": ChangeKind("Submodules that could not be compared", "patch", may_break=False),
    "added": ChangeKind("Additions", may_break=False),
}
ABOUT_STATE = ("resource-removed", "resource-rekeyed", "resource-replaced")
_RANKS = {kind: rank for rank, kind in enumerate(KINDS)}


class Change(NamedTuple):
    kind: str
    subject: str
    message: str = ""  # tfward's own words
    detail: str = ""  # text from the module
    span: Span | None = None  # in the new release
    is_certain: bool = False  # it certainly breaks some caller that worked, or destroys their resources
    may_be_patch: bool = False  # whatever its kind calls for, as when a script gets a bug fix
    owner: str = ""  # the submodule or nested module that it is in, which also starts the subject

    @property
    def is_possible(self) -> bool:
        return KINDS[self.kind].may_break and not self.is_certain

    @property
    def rank(self) -> tuple[bool, bool, int]:
        """Sorts the supply chain first, then the certain breaks, then the rest."""
        return self.kind not in SUPPLY_CHAIN, not self.is_certain, _RANKS[self.kind]

    def within(self, owner: str) -> "Change":
        """The same change, named as part of a submodule or a nested module."""
        return self._replace(subject=f"{owner}: {self.subject}", owner=owner)


class Break(NamedTuple):
    """A line in a caller that the new release does not accept, or may not."""

    span: Span
    subject: str
    message: str
    is_certain: bool = True
    successor: str = ""  # the name to write in its place
    is_about_state: bool = False  # the line is fine, but the plan may destroy or replace the subject


class FileChange(NamedTuple):
    path: str
    status: str
    added: int
    removed: int
    patch: list[str]


def breaking_bump(since: Version | None) -> str:
    """The smallest version bump that may break a caller."""
    if since and since.padded[0] == 0:
        return "minor"
    return "major"


def bump_for(changes: list[Change], since: Version | None) -> str:
    """The smallest version bump that is honest about the changes."""
    if any(change.is_certain for change in changes):
        return breaking_bump(since)
    if breaking_bump(since) == "minor":  # Before 1.0.0, all that is compatible is a patch.
        return "patch"
    bumps = [KINDS[change.kind].bump for change in changes if not change.may_be_patch]
    return min(bumps, key=BUMPS.index, default="patch")


def is_smaller(bump: str, other: str) -> bool:
    return BUMPS.index(bump) > BUMPS.index(other)


class Review(NamedTuple):
    source: str
    old: str
    new: str
    changes: list[Change]
    bump: str  # the one that the version numbers make: empty if they are unknown, or "downgrade"
    needed_bump: str
    files: list[FileChange]
    changelog: list[str]
    callers: tuple[Span, ...] = ()
    breaks: tuple[Break, ...] = ()
    pins: tuple[Span, ...] = ()  # where the new pin is written, if that is outside the call
    units: tuple[str, ...] = ()  # the directories of the Terragrunt units that it concerns
    vendored: str = ""  # the directory of the copy that has the new release
    is_accepted: bool = False  # a person has reviewed all that the new release runs
    other_files: Callable[[], Sequence[FileChange]] = tuple  # for `--patch`, and slow to work out

    @property
    def runs_more(self) -> bool:
        return any(change.kind == "code-execution" for change in self.changes)

    @property
    def guides(self) -> list[str]:
        """The upgrade guides that are new or changed."""
        names = [file.path for file in self.files if file.status != "removed"]
        return [name for name in names if re.search(r"(?i)(?:upgrad|migrat).*\.(?:md|rst|txt|adoc)$", name)]

    @property
    def is_understated(self) -> bool:
        return self.bump in BUMPS and is_smaller(self.bump, self.needed_bump)


def parse_gate(written: Iterable[str]) -> frozenset[str]:
    """The conditions that `--fail-on` names."""
    known = [*_SHORTHANDS, *_CONDITIONS, *KINDS]
    chosen: set[str] = set()
    for name in ",".join(written).split(","):
        name = name.strip()
        if name not in known:
            raise catalogue.unknown("kind", name, known)
        chosen |= _SHORTHANDS.get(name, {name})
    return frozenset(chosen)


def fails(review: Review, conditions: frozenset[str] = DEFAULT) -> bool:
    holds = {
        "caller": any(found.is_certain for found in review.breaks),
        "caller-possible": bool(review.breaks),
        "breaking": any(change.is_certain for change in review.changes),
        "possible": any(change.is_certain or change.is_possible for change in review.changes),
        "understated": review.is_understated,
    }
    holds |= {change.kind: True for change in review.changes}
    if review.is_accepted:
        holds["code-execution"] = False
    return any(holds.get(condition) for condition in conditions)
