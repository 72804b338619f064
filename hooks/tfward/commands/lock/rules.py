"""`tfward lock --check`: the platform record says what the sources say."""

from tfward.model import Finding, PlatformEntry, Span
from tfward.redaction import quote


def contradicts(committed: PlatformEntry, actual: PlatformEntry) -> bool:
    if committed.h1 != actual.h1:
        return True
    return bool(committed.zh and actual.zh and committed.zh != actual.zh)


def wrong_entry(
    span: Span, key: tuple[str, str], platform: str, committed: PlatformEntry, actual: PlatformEntry
) -> Finding:
    provider, version = key
    if committed.h1 != actual.h1:
        was, now = committed.h1 or "unpublished", actual.h1 or "unpublished"
    else:
        was, now = committed.zh, actual.zh
    message = (
        f"{provider} {version} for {platform} is recorded as {quote(was)}, but its source gives {quote(now)}"
    )
    fix = "find out who changed the platform record or the package, then run `tfward lock --refresh`"
    return Finding("label-wrong", span, provider, message, fix, f"{version} {platform} {was}")
