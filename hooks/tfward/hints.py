"""What the modules that a hook loads need from `typing`, whose import would add 7% to its time.

A type checker sees the real names. At run time only NamedTuple has work to do.
"""

from collections import namedtuple

__all__ = ["TYPE_CHECKING", "Any", "Literal", "NamedTuple", "NoReturn", "Protocol", "TextIO", "TypeVar"]

TYPE_CHECKING = False

if TYPE_CHECKING:
    from typing import Any, Literal, NamedTuple, NoReturn, Protocol, TextIO, TypeVar
else:
    Any = NoReturn = Protocol = TextIO = object
    Literal = list  # which takes any subscript
    TypeVar = type  # called with a name, it gives a class, which can stand wherever a type can

    class _MakesNamedTuples(type):
        def __new__(cls, name, bases, body):
            written = super().__new__(cls, name, (), body)
            if not bases:
                return written
            fields = written.__annotations__
            made = namedtuple(name, fields, defaults=[body[field] for field in fields if field in body])
            for member in body.keys() - fields:
                setattr(made, member, body[member])
            return made

    class NamedTuple(metaclass=_MakesNamedTuples):
        pass
