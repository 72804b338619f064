"""Reads `.terraform.lock.hcl`, refusing what Terraform refuses, and adds entries and hashes to it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from tfward import hcl
from tfward.addresses.providers import BUILT_IN, parse_provider
from tfward.addresses.versions import is_normalized, is_normalized_constraint
from tfward.model import REGISTRY_OF, Document, Lock, LockedProvider, Provider, Span, Tool, Unreadable
from tfward.text import edits
from tfward.text.edits import Edit
from tfward.text.redaction import quote


def parse(document: Document) -> tuple[LockedProvider, ...]:
    body = hcl.outline(document)
    _refuse_unknown(body, attributes=(), blocks=("provider", "module"))
    providers: dict[str, LockedProvider] = {}
    for block in body.blocks("provider", 1):
        if block.labels[0] in providers:
            raise _refusal(block.header, f"{quote(block.labels[0])} is locked twice")
        providers[block.labels[0]] = _provider(block)
    return tuple(providers.values())


def written_by(document: Document, providers: tuple[LockedProvider, ...]) -> Tool | None:
    hosts = {locked.provider.host for locked in providers}
    by_header = [tool for tool in REGISTRY_OF if f'"{tool} init"' in document.text[:200]]
    by_host = [tool for tool in reversed(REGISTRY_OF) if REGISTRY_OF[tool] in hosts]
    if len(by_host) == 1:
        return by_host[0]
    return next(iter(by_header + by_host), None)


def _refusal(span: Span, cause: str) -> Unreadable:
    return Unreadable(span.document, span.start, cause)


def _refuse_unknown(body: hcl.Body, attributes: tuple[str, ...], blocks: tuple[str, ...]) -> None:
    for name, attribute in body.attributes().items():
        if name not in attributes:
            raise _refusal(attribute.name, f"a lock has no argument {quote(name)}")
    for kind in body.block_kinds():
        if kind not in blocks:
            raise _refusal(body.blocks(kind, None)[0].header, f"a lock has no block {quote(kind)}")


def _provider(block: hcl.Block) -> LockedProvider:
    address = block.labels[0]
    provider = parse_provider(address)
    if not provider or not provider.host or str(provider) != address:
        raise _refusal(block.header, f"{quote(address)} is not a full, lower-case provider address")
    if provider == BUILT_IN:
        raise _refusal(block.header, "the built-in provider cannot be locked")
    _refuse_unknown(block.body, attributes=("version", "constraints", "hashes"), blocks=())
    version_span = block.body.get("version")
    version = hcl.text_of(version_span)
    if not version_span or not is_normalized(version):
        raise _refusal(version_span or block.header, f"{provider.short} needs a version written as 1.2.3")
    if constraints := block.body.get("constraints"):
        written = hcl.read_value(constraints)
        if written.state != "known" or not is_normalized_constraint(written.text):
            raise _refusal(constraints, f"the constraints of {provider.short} are not in their normal form")
    listed = block.body.get("hashes")
    hashes = {}
    if listed:
        hashes = _hashes(listed)
    return LockedProvider(provider, version, hashes, block.header, version_span, listed or block.header)


def _hashes(listed: Span) -> dict[str, Span]:
    values = hcl.read_strings(listed)
    if not values:
        raise _refusal(listed, "hashes must be a list of at least one string")
    for value in values:
        if value.text.find(":") < 1:
            raise _refusal(value.span, "a hash must start with its scheme, such as h1:")
    return {value.text: value.span for value in values}


def insertion(locked: LockedProvider, h1: str) -> Edit | None:
    """Adds an `h1:` in sorted order, in the layout that the list already has."""
    later = next((span for value, span in locked.hashes.items() if value > h1), None)
    if later is None or later == locked.hashes_span:
        return None
    document = later.document
    indent = document.text[document.line_around(later.start).start : later.start]
    separator = document.newline + indent
    if indent.strip():  # The list is on one line.
        separator = " "
    return Edit(later.start, later.start, f'"{h1}",{separator}')


class NewEntry(NamedTuple):
    provider: Provider
    version: str
    constraints: str
    hashes: frozenset[str]


def header(tool: Tool) -> str:
    first = f'# This file is maintained automatically by "{tool} init".'
    return f"{first}\n# Manual edits may be lost in future updates.\n"


def with_entries(lock: Lock, entries: Iterable[NewEntry]) -> Document:
    """Each entry is added in sorted order, or replaces one that differs. All other text stays."""
    document = lock.document
    blocks = {block.labels[0]: block for block in hcl.outline(document).blocks("provider", 1)}
    changes, separator = [], document.newline * 2
    for entry in sorted(entries):
        text, locked = _block(entry).replace("\n", document.newline), lock.entry_for(entry.provider)
        if locked is None:
            earlier = [
                blocks[str(other.provider)] for other in lock.providers if other.provider < entry.provider
            ]
            end = max((block.whole.end for block in earlier), default=0) or _end_of_header(
                document, blocks.values()
            )
            changes.append(
                Edit(end, end, separator + text)
                if end
                else Edit(document.start, document.start, text + separator)
            )
            continue
        block = blocks[str(entry.provider)]
        is_same = (locked.version, frozenset(locked.hashes)) == (entry.version, entry.hashes)
        if not is_same or hcl.text_of(block.body.get("constraints")) != entry.constraints:
            changes.append(Edit(block.whole.start, block.whole.end, text))
    return edits.apply(document, changes)


def _end_of_header(document: Document, blocks: Iterable[hcl.Block]) -> int:
    """A comment right above the first block belongs to that block."""
    first = min((block.whole.start for block in blocks), default=None)
    if first is None:
        return len(document.text.rstrip())
    gaps = list(re.finditer(r"\r?\n[ \t]*\r?\n", document.text[:first]))
    return gaps[-1].start() if gaps else 0


def _block(entry: NewEntry) -> str:
    lines = [f'provider "{entry.provider}" {{']
    if entry.constraints:
        lines += [f'  version     = "{entry.version}"', f'  constraints = "{entry.constraints}"']
    else:
        lines.append(f'  version = "{entry.version}"')
    if entry.hashes:
        lines += ["  hashes = [", *(f'    "{value}",' for value in sorted(entry.hashes)), "  ]"]
    return "\n".join([*lines, "}"])
