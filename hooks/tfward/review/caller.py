"""A caller of a module, described without regard to the kind of file that makes the call."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tfward import hcl
from tfward.hcl.branching import options_of
from tfward.hcl.deferred import Deferred
from tfward.model import Lock, Span, Unreadable
from tfward.packages.graph import Inputs
from tfward.review.moves import Names
from tfward.review.requirements import Constraint
from tfward.review.state_layout import StateLayout
from tfward.terraform.modules import Module


class PassedValue(NamedTuple):
    name: Span
    value: Span
    is_from_environment: bool = False  # as a Terragrunt input is


class OutputUse(NamedTuple):
    span: Span
    is_exact: bool = True  # otherwise the code may mean something else by the name
    is_guarded: bool = False  # by `try` or `can`
    refuses_sensitive: bool = False
    refuses_ephemeral: bool = False


class Caller(NamedTuple):
    """Only the first two fields are required. What a builder leaves out is not checked."""

    block: Span
    source: Span
    arguments: Mapping[str, PassedValue] | None = None
    may_set_more: bool = False  # in a way that the repository does not show
    definition_of: Callable[[Span], Span] = lambda value: value  # follows a name to its value
    values_of: Callable[[Span], Sequence[hcl.Lazy]] = lambda value: ()  # one for each way that it is run
    inputs: Sequence[Inputs] | None = None  # the same for all its arguments; None if they are unknown
    is_ephemeral: Callable[[Span], bool] = lambda value: False
    uses_of: Callable[[str], Sequence[OutputUse]] = (
        lambda output: ()
    )  # slow, so asked only about changed ones
    passed_providers: Mapping[str, Span] | None = None  # by their names in the module
    provider_sources: Mapping[str, str] = {}  # what the module gets under each of its local names
    repeated_by: Span | None = None  # a `count`, `for_each` or `depends_on`
    constraints: Mapping[str, Sequence[Constraint]] = {}
    locks: Sequence[Lock | Unreadable] = ()
    kept: frozenset[Names] = frozenset()  # the module's addresses that the caller itself moves or forgets
    overlay: Module | None = None  # a unit's own and generated files, which are laid over the release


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
