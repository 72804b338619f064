"""`tfward lock --check`: the platform record says what the sources say."""

from tfward.model import Finding, PlatformEntry, Span
from tfward.redaction import quote


def contradicts(committed: PlatformEntry, actual: PlatformEntry) -> bool:
    return committed.h1 != actual.h1 or bool(committed.zh and actual.zh and committed.zh != actual.zh)


def wrong_label(
    place: Span, key: tuple[str, str], platform: str, committed: PlatformEntry, actual: PlatformEntry
) -> Finding:
    field = "h1" if committed.h1 != actual.h1 else "zh"
    was, now = (getattr(label, field) or "unpublished" for label in (committed, actual))
    message = f"{' '.join(key)} for {platform} is labelled {quote(was)}, but its source gives {quote(now)}"
    fix = "find out who changed the label or the package, then run `tfward lock --refresh`"
    return Finding("label-wrong", place, key[0], message, fix, f"{key[1]} {platform} {was}")
