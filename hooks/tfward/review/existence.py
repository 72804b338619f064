"""Whether a caller's arguments leave a resource of a release any instance."""

from tfward import hcl
from tfward.hcl.branching import options_of
from tfward.hcl.deferred import Deferred
from tfward.packages.graph import Inputs
from tfward.review.moves import Names
from tfward.review.state_layout import StateLayout
from tfward.terraform.modules import Module


class Existence:
    def __init__(self, layout: StateLayout, inputs: Inputs) -> None:
        self._layout = layout
        self._modules: dict[Names, Module] = {(): layout.modules[()].called_with(inputs, is_root=False)}

    def is_possible(self, names: Names) -> bool:
        for length in range(1, len(names) + 1):
            entry, owner = self._layout.entries.get(names[:length]), self._modules.get(names[: length - 1])
            if entry is None or owner is None:
                return True
            if has_no_instance(entry.block, owner):
                return False
            child = self._layout.modules.get(names[:length])
            if child and names[:length] not in self._modules:
                inputs = owner.arguments.get(entry.block.labels[0], {})
                self._modules[names[:length]] = child.called_with(inputs, is_root=False)
        return True


def has_no_instance(block: hcl.Block, module: Module) -> bool:
    code = block.body.get("count") or block.body.get("for_each")
    if code is None:
        return False
    options = options_of(Deferred(module.value_of(code)).outcome().value)
    return all(option.value is not None and option.value in (0, [], {}) for option in options)
