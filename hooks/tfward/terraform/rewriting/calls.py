"""Turns a change of one call into edits of the files that hold it.

In HCL and in YAML's block style an argument has a line of its own. In JSON and in YAML's flow style,
commas separate the members of an object.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate

from tfward.addresses.urls import with_parameters
from tfward.addresses.version_comments import ref_holder, tail
from tfward.model import Document, ModuleCall, Span, Value
from tfward.terraform.dialects import kubernetes
from tfward.terraform.rewriting import changes, layout
from tfward.terraform.rewriting.changes import CallEdit, CannotRewrite, FileEdit, in_style
from tfward.text.edits import Edit

_LOOKBACK = 400  # A minified file is one line, which must not be searched once for each call.
_SOURCE_KEY = r"""(?P<quote>["']?)source["']?[ \t]*(?P<sign>[=:])\s*\Z"""
_VERSION_KEY = r"""(?P<key>["']?version["']?)[ \t]*[=:][ \t]*\Z"""


def edits_for(call: ModuleCall, change: CallEdit) -> list[FileEdit]:
    assert call.source
    if call.source.span.document.as_written(0, 0) != Span(call.source.span.document):
        raise CannotRewrite("it is in generated text, so change it by hand")
    if change.version and call.version and call.version.indirect:
        return _literal_version_edits(call.version, change.version)
    if changes.must_follow_source(call, change):
        followed = _literal_source_edits(call.source, change) + _followed_comment(call, change)
        return followed + _in_blocks(call, _version_edits(call, change))
    return _in_blocks(call, [*_source_edits(call, change), *_version_edits(call, change)])


def _followed_comment(call: ModuleCall, change: CallEdit) -> list[FileEdit]:
    span = change.old_comment or ref_holder(call)
    if span and (edit := _comment_edit(span, change)):
        return [FileEdit(span.document, edit, is_followed=True)]
    return []


def _comment_edit(value: Span, change: CallEdit) -> Edit | None:
    if not change.comment:
        return None
    if old := change.old_comment:
        return Edit(old.start, old.end, change.comment)
    if rest := tail(value):
        return Edit(rest.end("brace"), rest.end("brace"), f" # {change.comment}")
    return None


def _in_blocks(call: ModuleCall, value_edits: Iterable[tuple[Span, Edit]]) -> list[FileEdit]:
    by_block: dict[Span, list[Edit]] = {}
    for value, edit in value_edits:
        by_block.setdefault(_header_above(call, value), []).append(edit)
    found = []
    for header, block_edits in by_block.items():
        if call.dialect != "kubernetes" and not header.document.is_json:
            block_edits = [layout.keeping_alignment(header, block_edits)]
        found += [FileEdit(header.document, edit) for edit in block_edits]
    return found


def _header_above(call: ModuleCall, value: Span) -> Span:
    """The block that holds the value: the call's own, or one of its overrides."""
    headers = [
        header
        for header in (call.block, *call.overrides)
        if header.document is value.document and header.start <= value.start
    ]
    return max(headers, key=lambda header: header.start, default=call.block)


def _source_edits(call: ModuleCall, change: CallEdit) -> Iterator[tuple[Span, Edit]]:
    assert call.source
    source = call.source.span
    if change.source or change.parameters:
        yield source, changes.source_edit(call, change, in_flow=_is_in_flow(call))
    if edit := _comment_edit(source, change):
        yield source, edit


def _version_edits(call: ModuleCall, change: CallEdit) -> Iterator[tuple[Span, Edit]]:
    assert call.source
    source, version = call.source.span, call.version
    if change.version and version:
        yield version.span, changes.version_edit(call, version, change.version)
    elif change.version and _has_commas(call, source):
        yield source, _add_member(source, change.version)
    elif change.version:
        yield source, _add_line(source, change.version)
    elif change.drops_version and version:
        if call.dialect == "module" and _header_above(call, version.span) != call.block:
            raise CannotRewrite("its version comes from an override file")
        if _has_commas(call, version.span):
            for edit in _remove_member(version.span):
                yield version.span, edit
        else:
            yield version.span, _remove_line(version.span)


def _has_commas(call: ModuleCall, value: Span) -> bool:
    return value.document.is_json or _is_in_flow(call)


def _is_in_flow(call: ModuleCall) -> bool:
    return call.dialect == "kubernetes" and call.block.start in _flow_modules(call.block.document)


@lru_cache(maxsize=1)
def _flow_modules(document: Document) -> set[int]:
    """Where the `module` keys start whose mappings have braces."""
    modules = (manifest.get("spec").get("module") for manifest in kubernetes.manifests(document))
    return {module.key.start for module in modules if module.is_flow}


def _before(value: Span, pattern: str) -> re.Match[str] | None:
    """Matches the text that ends where the value starts."""
    return re.compile(pattern).search(value.document.text, max(0, value.start - _LOOKBACK), value.start)


def _after(value: Span, pattern: str) -> re.Match[str] | None:
    return re.compile(pattern).match(value.document.text, value.end)


def _key_on_own_line(value: Span, key: str) -> re.Match[str] | None:
    return _before(value, rf"(?m)^(?P<indent>[ \t]*){key}")


def _shares_a_line(argument: str) -> CannotRewrite:
    return CannotRewrite(f"its {argument} shares a line with other text, so put that on a line of its own")


def _add_line(source: Span, version: str) -> Edit:
    document = source.document
    key, rest = _key_on_own_line(source, _SOURCE_KEY), tail(source)
    if key and rest and not rest["brace"] and not source.text.endswith("\n"):
        sign = {"=": " =", ":": ":"}[key["sign"]]
        end = document.line_around(source.end).end
        return Edit(end, end, f'{document.newline}{key["indent"]}version{sign} "{version}"')
    opening, closing = _before(source, r"\{[ \t]*source[ \t]*=[ \t]*\Z"), _after(source, r"[ \t]*\}")
    if not (opening and closing):
        raise _shares_a_line("source")
    # A one-line block cannot hold two arguments.
    line = document.line_around(source.start).text
    indent = line.removesuffix(line.lstrip())
    lines = ["{", f"  source  = {source.text}", f'  version = "{version}"', "}"]
    return Edit(opening.start(), closing.end(), (document.newline + indent).join(lines))


def _add_member(source: Span, version: str) -> Edit:
    quote, gap = '"', " "
    if key := _before(source, _SOURCE_KEY):
        quote = key["quote"]
    if key := _key_on_own_line(source, _SOURCE_KEY):
        gap = source.document.newline + key["indent"]
    return Edit(source.end, source.end, f',{gap}{quote}version{quote}: "{version}"')


def _remove_line(version: Span) -> Edit:
    document = version.document
    key, rest = _key_on_own_line(version, _VERSION_KEY), tail(version)
    if not key or not rest or "}" in rest["brace"]:
        raise _shares_a_line("version")
    line_end = document.line_around(version.end).end
    if comment := document.text[rest.end("brace") : line_end].lstrip():
        return Edit(key.start("key"), line_end - len(comment), "")
    return Edit(document.line_around(key.start() - 1).end, line_end, "")


def _remove_member(version: Span) -> list[Edit]:
    key = _before(version, _VERSION_KEY.replace(r"[ \t]", r"\s"))
    if not key:
        raise _shares_a_line("version")
    member = Span(version.document, key.start(), version.end)
    if comma := _after(member, r"\s*,\s*"):
        return [Edit(member.start, comma.end(), "")]
    comma = _before(member, r",(?P<gap>\s*)\Z")
    if not comma:  # A YAML comment is in between. The comma before it can stay.
        return [Edit(member.start, member.end, "")]
    start = comma.start("gap")
    if "\n" in comma["gap"] and not _after(member, r"[ \t]*\r?\n"):
        start = member.start  # The brace stays on its line, since the line above may get a comment.
    return [Edit(comma.start(), comma.start("gap"), ""), Edit(start, member.end, "")]


class _Text:
    """A value's text as the pieces that it was built from, each of which can be replaced."""

    def __init__(self, value: Value) -> None:
        self._texts = [piece.text for piece in value.pieces]
        self._written = list(self._texts)
        self._literals = list(_literals(value))

    def __str__(self) -> str:
        return "".join(self._texts)

    def become(self, wanted: str) -> bool:
        """Changes one literal so that the whole reads as wanted. False if no single literal can do that."""
        # The pin comes last in a source, and an earlier piece is more likely to be shared.
        for index in reversed(range(len(self._texts))):
            before, after = "".join(self._texts[:index]), "".join(self._texts[index + 1 :])
            rest = wanted[len(before) :]
            if self._literals[index] and wanted.startswith(before) and rest.endswith(after):
                self._texts[index] = rest.removesuffix(after)
                return True
        return False

    def edits(self) -> list[FileEdit]:
        return [
            FileEdit(literal.document, Edit(literal.start, literal.end, text), is_followed=True)
            for literal, text, written in zip(self._literals, self._texts, self._written, strict=True)
            if literal and text != written
        ]


def _literals(value: Value) -> Iterator[Span | None]:
    """For each piece, where a file holds exactly its text."""
    starts = accumulate((len(piece.text) for piece in value.pieces), initial=0)
    for piece, start in zip(value.pieces, starts, strict=False):
        if piece.text:
            yield value.literal_at(start, start + len(piece.text))
        else:
            yield None


def _no_literal(wanted: str) -> CannotRewrite:
    return CannotRewrite(f"no single literal can make its pin {wanted}, so change it where it is set")


def _literal_source_edits(source: Value, change: CallEdit) -> list[FileEdit]:
    text = _Text(source)
    for name, value in change.parameters.items():
        wanted = with_parameters(str(text), **{name: value})
        if wanted != str(text) and not text.become(wanted):
            raise _no_literal(value or f"lose {name}=")
    return text.edits()


def _literal_version_edits(version: Value, chosen: str) -> list[FileEdit]:
    text = _Text(version)
    style = re.match(r"(?:= ?)?v?", version.text)
    if not (style and text.become(in_style(style[0], chosen))):
        raise _no_literal(chosen)
    return text.edits()
