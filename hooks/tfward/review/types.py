"""Reads type constraints, and says how a new one differs from an old one."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tfward import hcl
from tfward.model import Span

PRIMITIVES = ("string", "number", "bool")
SEQUENCES = ("list", "set", "tuple")
MAPPINGS = ("map", "object")
_COLLECTIONS = ("list", "set", "map")
_DEEPEST = 50


class Type(NamedTuple):
    name: str  # a keyword such as "map", or the code of a constraint that could not be read
    element: "Type | None" = None
    members: Mapping[str, "Type"] = {}  # an object's attributes, or a tuple's items by their position
    is_optional: bool = False
    default: Span | None = None

    def __str__(self) -> str:
        if self.element:
            return f"{self.name}({self.element})"
        return self.name

    @property
    def shape(self) -> tuple[str, ...]:
        """The types that a value may be converted between. It is empty where any value may fit."""
        for family in (PRIMITIVES, SEQUENCES, MAPPINGS):
            if self.name in family:
                return family
        return ()

    @property
    def has_object(self) -> bool:
        inner = (self.element, *self.members.values())
        return self.name == "object" or any(found.has_object for found in inner if found)

    def member(self, key: str) -> "Type | None":
        """The type of what is under a key or index, or None if there is no room for it."""
        if not self.shape:
            return ANY
        return self.element or self.members.get(key)


ANY = Type("any")


class TypeDifference(NamedTuple):
    path: str
    effect: str  # "refuses" certainly, "may-refuse", "widens", or "default"
    message: str
    old: Type | None
    new: Type | None


def read(constraint: Span | None) -> Type:
    if constraint is None:
        return ANY
    return _read(hcl.as_native(constraint), 0)


def _read(code: Span, depth: int) -> Type:
    name, arguments = hcl.function_call(code)
    # Terraform 0.11 quoted these, and wrote `list` for `list(any)`.
    keyword = name.strip('"')
    if not arguments and keyword in _COLLECTIONS:
        return Type(keyword, ANY)
    if not arguments and keyword in (*PRIMITIVES, "any"):
        return Type(keyword)
    if arguments and depth < _DEEPEST:
        if name in _COLLECTIONS:
            return Type(name, _read(arguments[0], depth + 1))
        if name == "optional":
            default = next((value for value in arguments[1:] if value.text != "null"), None)
            return _read(arguments[0], depth + 1)._replace(is_optional=True, default=default)
        members = members_of(arguments[0])
        if name in ("object", "tuple") and members is not None:
            return Type(name, members={key: _read(member, depth + 1) for key, member in members.items()})
    return Type(hcl.normalized(code))


def members_of(value: Span) -> dict[str, Span] | None:
    """What a written-out object has by key, or a written-out list by position."""
    items = hcl.elements(value)
    if items is None:
        return hcl.entries(value)
    return {str(index): item for index, item in enumerate(items)}


def path_to(path: str, parent: Type, key: str) -> str:
    if parent.name in SEQUENCES:
        return f"{path}[{key}]"
    return f"{path}.{key}"


def differences(path: str, old: Type, new: Type) -> Iterator[TypeDifference]:
    if _never_converts(old, new):
        yield TypeDifference(path, "refuses", "", old, new)
        return
    if old.name != new.name:
        yield TypeDifference(path, _effect_of_conversion(old, new), "", old, new)
    if new.element:
        yield from _element_differences(path, old, new.element)
    for key, member in new.members.items():
        yield from _member_differences(path_to(path, new, key), old, old.member(key), member)
    if old.name == new.name == "object":
        for key in old.members.keys() - new.members.keys():
            yield TypeDifference(f"{path}.{key}", "refuses", "removed, so its value is dropped", None, None)


def _never_converts(old: Type, new: Type) -> bool:
    if old.shape and new.shape and old.shape != new.shape:
        return True
    if old.name == new.name == "tuple":
        return len(old.members) != len(new.members)
    return {old.name, new.name} == {"number", "bool"}


def _effect_of_conversion(old: Type, new: Type) -> str:
    """A narrower type is only a possible break: the module may never have worked with the other values."""
    if new.name == "any" or (new.name == "string" and old.name in PRIMITIVES):
        return "widens"
    return "may-refuse"


def _element_differences(path: str, old: Type, element: Type) -> Iterator[TypeDifference]:
    if old.element:
        yield from differences(f"{path}[*]", old.element, element)
    elif old.members:
        for key, member in old.members.items():
            yield from differences(path_to(path, old, key), member, element)
    else:
        yield from _newly_declared(f"{path}[*]", element)


def _newly_declared(path: str, new: Type) -> Iterator[TypeDifference]:
    """Under what was `any`, only required attributes and defaults are worth a line of their own."""
    for difference in differences(path, ANY, new):
        if difference.message or difference.effect == "default":
            yield difference


def _member_differences(path: str, parent: Type, old: Type | None, new: Type) -> Iterator[TypeDifference]:
    if old is None and new.is_optional:
        yield TypeDifference(path, "widens", "a new optional attribute", None, None)
        return
    if old is None:
        yield TypeDifference(path, "refuses", "a new required attribute", None, None)
        return
    if old.is_optional and not new.is_optional:
        yield TypeDifference(path, "refuses", "no longer optional", None, None)
    elif not parent.members and not new.is_optional:
        yield TypeDifference(path, "may-refuse", "now required", None, None)
    elif parent.members and new.is_optional and not old.is_optional:
        yield TypeDifference(path, "widens", "now optional", None, None)
    elif old.default or new.default:
        yield TypeDifference(path, "default", "", old, new)
    if old == ANY and not parent.members:
        yield from _newly_declared(path, new)
    else:
        yield from differences(path, old, new)
