"""Which parts of a review make it fail."""

from collections.abc import Iterable

from tfward.policy import catalogue
from tfward.review.results import KINDS, Review

DEFAULT = frozenset({"code-execution", "nested-refused", "caller"})
_SHORTHANDS = {"default": DEFAULT, "none": frozenset[str]()}
_CONDITIONS = ("caller", "caller-possible", "breaking", "possible", "understated")


def parse(written: Iterable[str]) -> frozenset[str]:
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
    return any(holds.get(condition) for condition in conditions)
