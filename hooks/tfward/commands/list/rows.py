"""One use of a module or provider, and how a call's version is read."""

import re
from datetime import timedelta
from typing import NamedTuple

from tfward.addresses import refs, versions
from tfward.addresses.version_comments import is_prose, version_comment
from tfward.model import (
    Address,
    ModuleCall,
    ModuleSource,
    Provider,
    Tool,
    Value,
)
from tfward.policy.bans import Ban
from tfward.text.redaction import quote, without_url_secrets

# The parameter that holds the version, for the kinds of source that have no ref.
_VERSION_PARAMETERS = {"oci": ("digest", "tag"), "s3": ("version",)}


class Row(NamedTuple):
    """One use of a module or provider."""

    kind: str
    source: str
    path: str
    line: int
    name: str = ""
    unit: str = ""  # the directory of the Terragrunt unit that it was worked out for
    version: str = ""  # an exact version, or a ref
    constraint: str = ""
    version_comment: str = ""  # the release that a comment says a commit is
    vendored: str = ""  # the directory of the copy that is called
    note: str = ""
    # The rest is not printed. It is for --source and --outdated.
    address: Address | None = None
    package: ModuleSource | Provider | None = None
    is_source_known: bool = True
    is_version_known: bool = True
    tool: Tool = "terraform"
    min_age: timedelta | None = None
    bans: tuple[Ban, ...] = ()


def with_unknown_source(row: Row, call: ModuleCall) -> Row:
    row = row._replace(is_source_known=False)
    if call.source is None:
        return row._replace(note="it has no source")
    if call.parsed and call.parsed.problem:
        return row._replace(source=_code(call.source), note=f"its source is invalid: {call.parsed.problem}")
    return row._replace(source=_code(call.source), note=why_unknown("source", call.source))


def with_registry_version(row: Row, call: ModuleCall) -> Row:
    written = call.pinned_by
    if written and written.state != "known":
        note = why_unknown("version", written)
        return row._replace(constraint=_code(written), note=note, is_version_known=False)
    if exact := versions.only_candidate(versions.module_clauses(call.constraint or "") or ()):
        return row._replace(version=str(exact))
    return row._replace(constraint=call.constraint or "")


def with_ref(row: Row, call: ModuleCall, source: ModuleSource, tag_patterns: tuple[str, ...]) -> Row:
    parameters = _VERSION_PARAMETERS.get(source.kind, (source.ref_parameter,))
    row = row._replace(version=next(filter(None, map(source.parameter, parameters)), ""))
    if refs.is_full_commit(row.version):
        comment = version_comment(call, tag_patterns)
        if comment and not is_prose(comment):
            return row._replace(version_comment=comment.text)
    return row


def _code(value: Value) -> str:
    """The expression, on one line."""
    code = re.sub(r'^"(.*)"$', r"\1", " ".join(without_url_secrets(value.span.text).split()))
    return quote(code)[1:-1]


def why_unknown(argument: str, value: Value) -> str:
    return f"its {argument} cannot be worked out: {value.reason or 'it is not a string'}"
