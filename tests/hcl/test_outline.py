"""On generated HCL, the outline agrees with python-hcl2's parse of the whole file."""

from random import Random

import pytest

from support import generated_hcl
from tfward import hcl
from tfward.hcl import grammar
from tfward.model import Document


def outlined(body):
    found = [
        (attribute.name.start, name, attribute.value.text) for name, attribute in body.attributes().items()
    ]
    for kind in body.block_kinds():
        found += [
            (block.whole.start, kind, block.labels, outlined(block.body)) for block in body.blocks(kind, None)
        ]
    return sorted(found)


def parsed(body, text):
    def source_of(node):
        return text[node.meta.start_pos : node.meta.end_pos].strip()

    found = []
    for item in grammar.branches(body):
        name, *labels, last = grammar.branches(item)
        if item.data == "attribute":
            found.append((name.meta.start_pos, source_of(name), source_of(last)))
        else:
            names = tuple(source_of(label).strip('"') for label in labels)
            found.append((name.meta.start_pos, source_of(name), names, parsed(last, text)))
    return found


@pytest.mark.parametrize("seed", range(8))
def test_every_block_and_attribute(seed):
    random, compared = Random(seed), 0
    for _ in range(100):
        text = generated_hcl.body(random)
        expected = parsed(grammar.branches(grammar.parser().parse(text))[0], text)
        assert outlined(hcl.outline(Document("main.tf", text))) == expected, text
        compared += len(expected)
    assert compared > 100
