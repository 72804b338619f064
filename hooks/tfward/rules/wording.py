"""How a finding about a module call is worded and placed."""

import re
from zlib import crc32

from tfward import limits
from tfward.addresses.pinning import source_with_ref
from tfward.addresses.urls import written_parameters
from tfward.model import Finding, ModuleCall, Span, Value
from tfward.policy.catalogue import RULES
from tfward.repository.filenames import is_var_file
from tfward.text.redaction import quote, redact, secrets_in

_GIVEN_TO_HOOKS = (".hcl", ".json", ".tf", ".tfvars", ".tofu", ".yaml", ".yml")


def title(call: ModuleCall) -> str:
    if not call.name:
        return f"the {call.keyword} block"
    named = f"{call.keyword} {quote(call.name)}"
    if call.only_for:
        return f"{named} (as Terraform reads it, without the .tofu files)"
    return named


def version_syntax(call: ModuleCall, version: str) -> str:
    """How this kind of call names a registry version."""
    if call.parsed and call.parsed.is_tfr:
        return f"?version={version}"
    if call.dialect == "kubernetes":
        return f'version: "{version}"'
    return f'version = "{version}"'


def source_syntax(call: ModuleCall, source: str) -> str:
    if call.dialect == "kubernetes":
        return f"source: {quote(source)}"
    return f"source = {quote(source)}"


def ref_syntax(call: ModuleCall, ref: str) -> str:
    """How this call names a ref: by the parameter alone, unless the address has to change too."""
    assert call.parsed
    pinned, name = source_with_ref(call, ref), call.parsed.ref_parameter
    if pinned.partition("?")[0] != call.parsed.written.partition("?")[0]:
        return source_syntax(call, pinned)
    return f"?{name}={written_parameters(pinned)[name]}"


def finding(rule: str, call: ModuleCall, at: Value | None, predicate: str, fix: str) -> Finding:
    edit = _pin_literal(call) if RULES[rule].is_about_pin else None
    return Finding(
        rule,
        span=at.span if at else call.block,
        subject=call.subject,
        message=f"{title(call)} {predicate}",
        fix=fix,
        offence=_offence(call),
        blocks=(call.block, *call.overrides, *filter(None, [edit])),
        edit=edit,
        address=call.parsed.address if call.parsed else None,
    )


def _pin_literal(call: ModuleCall) -> Span | None:
    """Where a ref or version is written, if that is in a `-var-file` or elsewhere in Terragrunt's code."""
    source = call.source
    if source is None:
        return None
    pin = re.search("[?&](?:ref|rev|version)=([^&]+)", source.text)
    literal = source.literal_at(*pin.span(1)) if pin else None
    if call.dialect not in ("terragrunt", "stack"):
        if call.pinned_by:
            literal = call.pinned_by.literal_at(0, len(call.pinned_by.text))
        return literal if literal and is_var_file(literal.document.name) else None
    if not literal or (
        literal.path == source.span.path and source.span.start <= literal.start < source.span.end
    ):
        return None
    if not literal.path.endswith(_GIVEN_TO_HOOKS):
        return None  # a hook would leave a finding there to a batch that never comes
    return literal


def _offence(call: ModuleCall) -> str:
    written = "\0".join(call.pin)[: 2 * limits.VALUE_CHARS]
    offence = "".join(redact(written).split())
    if secrets := secrets_in(written):
        # Sixteen bits tell a new secret from a baselined one, and are too few to guess either from.
        offence += str(crc32(ascii(secrets).encode()) & 0xFFFF)
    return offence
