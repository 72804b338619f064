"""`tfward lock --check`: the platform record and the locks hold only what the sources publish."""

from tfward.model import Finding, LockedProvider, PlatformEntry, Provider, Span
from tfward.text.redaction import quote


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


def foreign_hash(locked: LockedProvider, value: str) -> Finding:
    predicate = f"has the hash {quote(value)}, which belongs to no published build"
    fix = "find out who added it (`git log -S` with the hash), then delete it from the lock"
    return _about("lock-foreign-hash", locked, locked.hashes[value], predicate, fix, value)


def unproven_hashes(locked: LockedProvider, values: list[str], reason: str) -> Finding:
    listed = quote(values[0])
    if len(values) > 1:
        listed += f" and {len(values) - 1} more"
    predicate = f"has hashes that match no build which could be examined ({listed}): {reason}"
    fix = "run `tfward lock --check` where the provider's registry can be reached, or mirror every platform"
    return _about("lock-unproven", locked, locked.hashes[values[0]], predicate, fix, " ".join(values))


def _about(rule: str, locked: LockedProvider, span: Span, predicate: str, fix: str, hashes: str) -> Finding:
    provider = locked.provider
    message = f"{provider.short} {locked.version} {predicate}"
    offence = f"{locked.version} {hashes}"
    return Finding(rule, span, str(provider), message, fix, offence, (locked.block,), provider.address)


def unsigned(provider: Provider, block: Span, reason: object) -> Finding:
    message = f"the checksums of {provider.short} cannot be trusted: {reason}"
    fix = "do not use this release. Tell its publisher, or whoever runs its registry"
    return Finding(
        "lock-unsigned", block, str(provider), message, fix, str(reason), (block,), provider.address
    )
