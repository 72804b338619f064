"""What a file says apart from the source and version of its calls. A rewrite must leave that the same."""

import json
from collections.abc import Iterator

from tfward import hcl
from tfward.model import Document
from tfward.repository.filenames import kind_of
from tfward.terraform.dialects import kubernetes

_PIN_ARGUMENTS = ("source", "version")
_HOLDERS_OF_CALLS = ("module", "run", "terraform", "unit", "stack", "component", "autoinclude")


def without_pins(document: Document) -> object:
    """A value to compare. Raises Unreadable if the file does not parse."""
    if kind_of(document.path.rpartition("/")[2]) == "yaml":
        pins: list[tuple[str, ...]] = [("spec", "module", name) for name in _PIN_ARGUMENTS]
        pins += [("items", *path) for path in pins]
        return [root.digest(ignoring=pins) for root in kubernetes.documents(document)]
    body = hcl.outline(document)
    if document.is_json:
        # Numbers stay text, since Python refuses to convert very long ones.
        return json.loads(document.text, object_pairs_hook=_json_members, parse_int=str, parse_float=str)
    return list(_native(body))


def _json_members(members: list[tuple[str, object]]) -> object:
    return [(name, value) for name, value in members if name not in _PIN_ARGUMENTS or isinstance(value, list)]


def _native(body: hcl.Body) -> Iterator[object]:
    for name, attribute in body.attributes().items():
        if name not in _PIN_ARGUMENTS:
            yield name, hcl.normalized(attribute.value)
    for kind in body.block_kinds():
        for block in body.blocks(kind, None):
            if kind in _HOLDERS_OF_CALLS:
                yield kind, block.labels, list(_native(block.body))
            else:
                yield hcl.normalized(block.whole)
