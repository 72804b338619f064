"""Writes a git ref into a call's source, so that the tool which reads the call installs it."""

from tfward.addresses import refs
from tfward.addresses.modules import is_shallow
from tfward.addresses.terragrunt import split_shorthand
from tfward.addresses.urls import Escaped, escaped, with_parameters, written_parameters
from tfward.model import ModuleCall


def depth_hides(call: ModuleCall, ref: str) -> bool:
    """Whether the call's `depth=` can keep its clone from holding that tag or commit."""
    source = call.parsed
    if not source or not is_shallow(source):
        return False
    is_qualified = refs.tag_name(ref) != ref
    if call.dialect == "terragrunt":  # It clones only the default branch.
        return True
    if call.dialect == "stack":  # So does a stack, but with no //subdirectory it fetches the ref itself.
        return bool(source.subdir) or is_qualified
    # Terraform passes the ref to `git clone --branch`, which takes only a bare name.
    return refs.is_full_commit(ref) or is_qualified


def source_with_ref(call: ModuleCall, ref: str) -> str:
    """The call's source at that ref. The rest stays as it is written, unless it would not install."""
    source = call.parsed
    assert source
    shorthand = split_shorthand(source) if call.dialect in ("terragrunt", "stack") else None
    text, after_query = shorthand or (source.written, "")
    value = escaped(ref)
    if shorthand or "%2F" in written_parameters(text).get(source.ref_parameter, "").upper():
        value = Escaped(value.replace("/", "%2F"))
    if depth_hides(call, ref):
        text = with_parameters(text, depth=None)
    return with_parameters(text, **{source.ref_parameter: value}) + after_query
