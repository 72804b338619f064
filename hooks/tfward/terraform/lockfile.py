"""Reads `.terraform.lock.hcl`, refusing what Terraform refuses, and adds hashes to it."""

from tfward import hcl
from tfward.addresses.providers import BUILT_IN, parse_provider
from tfward.addresses.versions import is_normalized, is_normalized_constraint
from tfward.model import REGISTRY_OF, Document, LockedProvider, Span, Tool, Unreadable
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
