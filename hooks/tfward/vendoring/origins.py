"""Where a copy came from, and what the policy says to that."""

from tfward.addresses.modules import parse_source
from tfward.addresses.refs import is_full_commit
from tfward.addresses.urls import with_parameters
from tfward.model import Finding, ModuleCall, ModuleSource, Value
from tfward.policy import catalogue
from tfward.policy.settings import Policy
from tfward.repository.vendor_record import Copy, Origin
from tfward.rules.calls import judge_call
from tfward.rules.denied import Resolved
from tfward.system import storage

# A copy cannot move, however its source was pinned.
_PIN_RULES = catalogue.rules_of(catalogue.PINNED_MODULES) - catalogue.rules_of(catalogue.EVERY_HOOK)


def source_of(origin: Origin, subdir: str = "") -> ModuleSource:
    source = parse_source(origin.source)
    if not subdir:
        return source
    base, mark, query = origin.source.partition("?")
    if not source.subdir:
        base += "/"
    return parse_source(f"{base}/{subdir}{mark}{query}")


def subdir_of(copy: Copy, directory: str) -> str:
    """What a source has after `//` to name a directory of a copy. Empty if no source can name it."""
    top = f"{copy.path}/{copy.subdir}".rstrip("/")
    if directory == top or not storage.is_within(directory, top):
        return ""
    return storage.relative(directory, top)


def release_name(origin: Origin) -> str:
    """Its version, or else its commit, or else the name of its archive."""
    address = source_of(origin).address
    if origin.version or origin.commit or not address:
        return origin.version or origin.commit
    return "".join(address.segments[-1:])


def describe(origin: Origin) -> str:
    return f"{source_of(origin).address} {origin.version or origin.commit}".rstrip()


def as_call(origin: Origin, caller: ModuleCall, subdir: str = "") -> ModuleCall:
    """The remote call that a call of a copy stands for, at the same place."""
    assert caller.source
    span, source = caller.source.span, source_of(origin, subdir)
    version = None
    if source.kind == "registry":
        version = Value(span, "known", origin.version)
    return caller._replace(source=Value(span, "known", source.written), version=version, parsed=source)


def judge_origin(
    origin: Origin,
    caller: ModuleCall,
    policy: Policy,
    unit: str = "",
    path: str = "",
    *,
    called: Copy | None = None,
) -> list[Finding]:
    """The findings are at the caller, so its ignore comments apply. `path` is as for `judge_call`.

    `called` is the copy that the caller names, which for a nested copy is another.
    """
    nested_in = None
    if called and called.origin != origin:
        nested_in = source_of(called.origin).address
    if origin.version and is_full_commit(source_of(origin).ref):
        # Otherwise the caller's version comment would count, which can be about another release.
        origin = origin._replace(source=with_parameters(origin.source, ref=origin.version))
    is_vendored = bool(caller.parsed and caller.parsed.is_local)  # `vendor` also asks before it copies
    resolved = Resolved((origin.version,), origin.commit, is_vendored, nested_in)
    found = judge_call(as_call(origin, caller), policy, path, unit=unit, resolved=resolved)
    return [
        finding._replace(
            message=f"{finding.message} (vendored from {describe(origin)})", is_nested=bool(nested_in)
        )
        for finding in found
        if finding.rule not in _PIN_RULES
    ]
