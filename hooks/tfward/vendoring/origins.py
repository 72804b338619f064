"""Where a copy came from, and what the policy says to that."""

from tfward.addresses.modules import parse_source
from tfward.model import Finding, ModuleCall, ModuleSource, Value
from tfward.policy import catalogue
from tfward.policy.settings import Policy
from tfward.repository.vendor_record import Origin
from tfward.rules.calls import judge_call
from tfward.rules.denied import Resolved

# A copy cannot move, however its source was pinned.
_PIN_RULES = catalogue.rules_of(catalogue.PINNED_MODULES) - catalogue.rules_of(catalogue.EVERY_HOOK)


def source_of(origin: Origin) -> ModuleSource:
    return parse_source(origin.source)


def release_name(origin: Origin) -> str:
    """Its version, or else its commit, or else the name of its archive."""
    address = source_of(origin).address
    if origin.version or origin.commit or not address:
        return origin.version or origin.commit
    return "".join(address.segments[-1:])


def describe(origin: Origin) -> str:
    return f"{source_of(origin).address} {origin.version or origin.commit}".rstrip()


def as_call(origin: Origin, caller: ModuleCall) -> ModuleCall:
    """The remote call that a call of a copy stands for, at the same place."""
    assert caller.source
    span, source = caller.source.span, source_of(origin)
    version = None
    if source.kind == "registry":
        version = Value(span, "known", origin.version)
    return caller._replace(source=Value(span, "known", origin.source), version=version, parsed=source)


def judge_origin(origin: Origin, caller: ModuleCall, policy: Policy, unit: str = "") -> list[Finding]:
    """The findings are at the caller, so its overrides and ignore comments apply."""
    resolved = Resolved((origin.version,), origin.commit)
    found = judge_call(as_call(origin, caller), policy, unit=unit, resolved=resolved)
    return [
        finding._replace(message=f"{finding.message} (vendored from {describe(origin)})")
        for finding in found
        if finding.rule not in _PIN_RULES
    ]
