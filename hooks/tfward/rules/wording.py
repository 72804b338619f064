"""How a finding about a module call is worded and placed."""

from tfward import limits
from tfward.model import Finding, ModuleCall, Value
from tfward.redaction import quote, redact, secrets_in


def title(call: ModuleCall) -> str:
    named = f"{call.keyword} {quote(call.name)}" if call.name else f"the {call.keyword} block"
    return f"{named} (as Terraform reads it, without the .tofu files)" if call.only_for else named


def version_syntax(call: ModuleCall, version: str) -> str:
    """How this kind of call names a registry version."""
    if call.parsed and call.parsed.is_tfr:
        return f"?version={version}"
    return f'version: "{version}"' if call.dialect == "kubernetes" else f'version = "{version}"'


def source_syntax(call: ModuleCall, source: str) -> str:
    return f"source: {quote(source)}" if call.dialect == "kubernetes" else f"source = {quote(source)}"


def finding(rule: str, call: ModuleCall, at: Value | None, predicate: str, fix: str) -> Finding:
    written = "\0".join(call.pin)[: 2 * limits.VALUE_CHARS]
    offence = "".join(redact(written).split())
    if secrets := secrets_in(written):
        from zlib import crc32

        # Sixteen bits tell a new secret from a baselined one, and are too few to guess either from.
        offence += str(crc32(ascii(secrets).encode()) & 0xFFFF)
    return Finding(
        rule,
        at.span if at else call.block,
        call.subject,
        f"{title(call)} {predicate}",
        fix,
        offence,
        (call.block, *call.overrides),
        call.parsed.address if call.parsed else None,
    )
