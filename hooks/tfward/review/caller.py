"""A caller of a module, described without regard to the kind of file that makes the call."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tfward import hcl
from tfward.model import Lock, Span, Unreadable
from tfward.packages.graph import Inputs
from tfward.review.moves import Names
from tfward.review.requirements import Constraint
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
