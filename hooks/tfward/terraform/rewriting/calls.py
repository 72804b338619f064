"""Turns a change of one call into edits of the files that hold it."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from tfward.addresses.version_comments import ref_holder, tail
from tfward.model import Document, ModuleCall, Span
from tfward.terraform.dialects import kubernetes
from tfward.terraform.rewriting import arguments, layout, literals, values
from tfward.terraform.rewriting.changes import CallEdit, CannotRewrite, FileEdit
from tfward.text.edits import Edit


def edits_for(call: ModuleCall, change: CallEdit) -> list[FileEdit]:
    assert call.source
    if call.source.span.document.as_written(0, 0) != Span(call.source.span.document):
        raise CannotRewrite("it is in generated text, so change it by hand")
    if change.version and call.version and call.version.indirect:
        return literals.version_edits(call.version, change.version)
    if values.must_follow_source(call, change):
        followed = literals.source_edits(call.source, change) + _followed_comment(call, change)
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
        yield source, values.source_edit(call, change, in_flow=_is_in_flow(call))
    if edit := _comment_edit(source, change):
        yield source, edit


def _version_edits(call: ModuleCall, change: CallEdit) -> Iterator[tuple[Span, Edit]]:
    assert call.source
    source, version = call.source.span, call.version
    if change.version and version:
        yield version.span, values.version_edit(call, version, change.version)
    elif change.version and _has_commas(call, source):
        yield source, arguments.add_member(source, change.version)
    elif change.version:
        yield source, arguments.add_line(source, change.version)
    elif change.drops_version and version:
        if call.dialect == "module" and _header_above(call, version.span) != call.block:
            raise CannotRewrite("its version comes from an override file")
        if _has_commas(call, version.span):
            for edit in arguments.remove_member(version.span):
                yield version.span, edit
        else:
            yield version.span, arguments.remove_line(version.span)


def _has_commas(call: ModuleCall, value: Span) -> bool:
    return value.document.is_json or _is_in_flow(call)


def _is_in_flow(call: ModuleCall) -> bool:
    return call.dialect == "kubernetes" and call.block.start in _flow_modules(call.block.document)


@lru_cache(maxsize=1)
def _flow_modules(document: Document) -> set[int]:
    """Where the `module` keys start whose mappings have braces."""
    modules = (manifest.get("spec").get("module") for manifest in kubernetes.manifests(document))
    return {module.key.start for module in modules if module.is_flow}
