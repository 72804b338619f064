"""Turns the `source` of a `terraform`, `unit` or `stack` block into module calls."""

import re
from collections.abc import Callable
from functools import partial

from tfward import hcl
from tfward.addresses.modules import split_subdir
from tfward.addresses.terragrunt import mistaken_registry_address, parse_terragrunt_source
from tfward.addresses.urls import parse_query
from tfward.model import UNKNOWN_TEXT, Dialect, ModuleCall, ModuleSource, Piece, Value
from tfward.system import storage

_UNKNOWN_CREDENTIAL = re.compile(rf"(?<=://)[^/@]*?{re.escape(UNKNOWN_TEXT)}[^/@]*+@")


def calls_of(keyword: str, block: hcl.Block, scope: hcl.Scope, *, is_run: bool = False) -> list[ModuleCall]:
    """One call for each branch of the block's source; none if it sets no source.

    Unless it `is_run` as a unit, what fails to evaluate here may work where the file is used.
    """
    dialect: Dialect = "terragrunt" if keyword == "terraform" else "stack"
    parse = partial(parse_terragrunt_source, in_stack=dialect == "stack", directory=lambda: _directory(scope))
    calls = []
    branches = hcl.read_branches((block.body.get("source"), scope), (block.body.get("version"), scope))
    for source, version in branches:
        if source is None or (source.state == "null" and dialect == "terragrunt"):
            continue
        source, parsed = _parsed(source, parse)
        if not is_run:
            source = source._replace(is_invalid=False)
        if parsed and parsed.is_local and _starts_with_computed_path(source):
            # The path differs from one clone to the next, so reports and baselines go by the code.
            source = source._replace(text=source.span.text, pieces=())
        call = ModuleCall(dialect, keyword, "".join(block.labels), block.header, source, version, parsed)
        calls.append(_with_version(call))
    return _one_dynamic(calls)


def _directory(scope: hcl.Scope) -> str:
    """The directory of the unit or stack, also for a block in a file that it includes."""
    get_terragrunt_dir = scope.function("get_terragrunt_dir")
    assert get_terragrunt_dir
    return str(get_terragrunt_dir())


def _starts_with_computed_path(source: Value) -> bool:
    return bool(source.pieces) and source.pieces[0].span is None


def _one_dynamic(calls: list[ModuleCall]) -> list[ModuleCall]:
    """Several unknown branches of one source would all give the same finding."""
    unknown = [call for call in calls if call.parsed is None]
    return [call for call in calls if call.parsed or call is unknown[0]]


def _parsed(value: Value, parse: Callable[[str], ModuleSource]) -> tuple[Value, ModuleSource | None]:
    if value.state == "known":
        return value, parse(value.text)
    pieces = _without_unknown_credential(value.pieces)
    text = "".join(piece.text for piece in pieces)
    parsed = _partly_known(text, parse)
    if parsed is None:
        return value, None
    return value._replace(state="known", text=text, pieces=pieces), parsed


def _without_unknown_credential(pieces: tuple[Piece, ...]) -> tuple[Piece, ...]:
    credential = _UNKNOWN_CREDENTIAL.search("".join(piece.text for piece in pieces))
    if credential is None:
        return pieces
    string = hcl.String(pieces)
    return (
        string.slice(0, credential.start()).pieces + string.slice(credential.end(), len(string.text)).pieces
    )


def _partly_known(text: str, parse: Callable[[str], ModuleSource]) -> ModuleSource | None:
    """The source, if what is known of its text is enough to judge its pin."""
    if text.startswith(".") or storage.is_absolute(text):
        return ModuleSource("local", text)
    base, _, query = text.partition("?")
    if UNKNOWN_TEXT in query or not query:
        return None
    parsed = parse(text)
    package, _ = split_subdir(base)
    if UNKNOWN_TEXT not in package or (parsed.address and UNKNOWN_TEXT not in parsed.address.host):
        return parsed
    # The repository is set elsewhere, but the pin is here.
    scheme = re.match(r"(?:git::)?(\w+://)", text)
    source = ModuleSource("git", text, url=scheme[1] if scheme else "", query=parse_query(query))
    return source if source.ref else None


def _with_version(call: ModuleCall) -> ModuleCall:
    source, parsed, version = call.source, call.parsed, call.pinned_by
    if call.dialect != "terragrunt" or not (source and parsed and version):
        return call
    if mistake := mistaken_registry_address(parsed, version.text):
        return call._replace(parsed=mistake)
    if not parsed.is_tfr or parsed.query:
        return call
    if version.state != "known":
        unknown = Value(version.span, "dynamic", indirect=True, reason=version.reason, files=version.files)
        return call._replace(source=unknown, version=None, parsed=None)
    # The attribute says what ?version= would, so the call is judged as if it were written that way.
    joined = source._replace(
        text=f"{source.text}?version={version.text}",
        pieces=(*source.pieces, Piece("?version="), *version.pieces),
        files=source.files | version.files,
        indirect=True,
    )
    parsed = parsed._replace(written=joined.text, query=(("version", version.text),))
    return call._replace(source=joined, version=None, parsed=parsed)
