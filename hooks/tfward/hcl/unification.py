"""Converts values to the type that they have in common, as the results of a conditional are.

Values here carry no types: a list looks like a tuple, a map like an object, and an unknown value could be
anything. Where that leaves open whether a number or a bool becomes a string, it is a choice of both.
"""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import NamedTuple, cast

from tfward.hcl.branching import across, one_of, options_of
from tfward.hcl.deferred import Deferred, for_its_type, spend
from tfward.hcl.values import Dynamic, Invalid, Lazy, Option, Set, as_text, is_text

_Key = int | str


class _Survey(NamedTuple):
    """What the values that share a type are like."""

    certain: set[type]
    possible: set[type]  # also of the values that may have no part in the type
    collections: list[dict[_Key, Lazy]]
    mixes_sets_and_lists: bool
    is_one_shape: bool  # the collections have the same keys, so each key can have a type of its own


def kind_of(value: object) -> type:
    if is_text(value):
        return str
    if isinstance(value, Dynamic):
        return Dynamic
    return list if isinstance(value, list) else type(value)


def have_common_type(kinds: set[type]) -> bool:
    return len(kinds) < 2 or (str in kinds and kinds <= {str, bool, Decimal})


class CommonType:
    """The type that some values share. They are looked at only once a conversion depends on them."""

    def __init__(self, survey: Callable[[], _Survey]) -> None:
        self._deferred = Deferred(survey)
        self._may_have_list = Deferred(self._has_uniform_collection)
        self._members: dict[_Key, CommonType] = {}
        self._element: CommonType | None = None

    @classmethod
    def of(cls, values: list[Lazy]) -> CommonType:
        return cls(partial(_survey_of, values))

    @property
    def _survey(self) -> _Survey:
        return cast(_Survey, self._deferred())

    def require_consistent(self) -> None:
        """Looks at every member, which only `try` and `can` need."""
        survey = self._survey
        if not have_common_type(survey.certain - {Dynamic}):
            raise Dynamic("it mixes values that have no type in common")
        keys = [key for collection in survey.collections for key in collection]
        for member in dict.fromkeys(map(self._member_type, keys)):
            member.require_consistent()

    def convert(self, value: object) -> object:
        """Converts one of the values. A Dynamic stays as it is."""
        return across([value], lambda values: self._convert_branch(values[0]))

    def _convert_branch(self, value: object) -> object:
        if isinstance(value, dict):
            return {key: self._convert_member(key, member) for key, member in value.items()}
        if isinstance(value, list):
            if len(value) > 1 and not isinstance(value, Set) and self._survey.mixes_sets_and_lists:
                raise Dynamic("it mixes a set with a list, which may change the order of the items")
            return type(value)(self._convert_member(index, item) for index, item in enumerate(value))
        if not isinstance(value, bool | Decimal):
            return value
        if str in self._survey.certain:
            return as_text(value)
        if self._survey.possible & {str, Dynamic}:
            problem = Dynamic("a number or bool in it may be converted to a string")
            return one_of([Option(value), Option(as_text(value))], problem)
        return value

    def _convert_member(self, key: _Key, member: Lazy) -> Lazy:
        def work() -> object:
            value = member()
            return value if is_text(value) else self._member_type(key).convert(value)

        spend()
        if isinstance(member, Deferred):
            return Deferred(work, member.key, member.code)
        return Deferred(work)

    def _member_type(self, key: _Key) -> CommonType:
        if not self._survey.is_one_shape:
            return self._element_type()
        if key not in self._members:
            self._members[key] = CommonType(partial(self._survey_at, key))
        return self._members[key]

    def _element_type(self) -> CommonType:
        """The type of all members together, which is what they get in a list or a map."""
        if self._element is None:
            self._element = CommonType(self._survey_elements)
        return self._element

    def _survey_elements(self) -> _Survey:
        members = [member for collection in self._survey.collections for member in collection.values()]
        survey = _survey_of(members)
        return survey._replace(possible=survey.possible | (self._survey.possible & {Dynamic}))

    def _survey_at(self, key: _Key) -> _Survey:
        collections = self._survey.collections
        survey = _survey_of([collection[key] for collection in collections])
        doubts = self._survey.possible & {Dynamic}
        if len(collections[0]) > 1 and self._may_have_list():
            elements = self._element_type()._survey
            doubts |= elements.possible & {str, Dynamic}
            if elements.collections and survey.collections:
                doubts.add(Dynamic)
        return survey._replace(possible=survey.possible | doubts)

    def _has_uniform_collection(self) -> bool:
        """Whether a collection could be a list or a map. One with members of two kinds cannot."""
        for collection in self._survey.collections:
            if len(_survey_of(list(collection.values())).certain - {Dynamic}) < 2:
                return True
        return False


def _survey_of(values: list[Lazy]) -> _Survey:
    spend(len(values))
    certain: set[type] = set()
    possible: set[type] = set()
    collections: list[dict[_Key, Lazy]] = []
    sets = 0
    for lazy in values:
        branches = [option.value for option in options_of(for_its_type(lazy))]
        # A result that fails has no type, and its error counts only if it is taken.
        typed = [value for value in branches if value is not None and not isinstance(value, Invalid)]
        kinds = set(map(kind_of, typed))
        possible |= kinds
        if len(kinds) == 1:
            certain |= kinds
        for value in typed:
            sets += isinstance(value, Set)
            if isinstance(value, dict):
                collections.append(value)
            elif isinstance(value, list):
                collections.append(dict(enumerate(value)))
    is_one_shape = not sets and all(other.keys() == collections[0].keys() for other in collections)
    return _Survey(certain, possible, collections, 0 < sets < len(collections), is_one_shape)
