"""Checks the values that a caller passes against the new release's variables.

A string arrives as it is, and any other value as JSON. Terraform keeps that text for a variable with a
primitive type or with none, and parses it as HCL for any other, `any` included.
"""

import re
from collections.abc import Iterator

from tfward import hcl
from tfward.hcl.branching import options_of
from tfward.hcl.deferred import Deferred
from tfward.hcl.values import Invalid, as_bool, as_number, as_string
from tfward.model import Piece, Span
from tfward.review import interface, submodules, types
from tfward.review.caller import Caller, PassedValue
from tfward.review.comparison import Comparison
from tfward.review.interface import Variable
from tfward.review.release import Release
from tfward.review.results import Break
from tfward.review.types import ANY, Type
from tfward.terraform.modules import Module
from tfward.terraform.terragrunt import GeneratedDocument

_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_DOES_NOT_FIT = "this value does not fit the new type"


def breaks(caller: Caller, comparison: Comparison) -> Iterator[Break]:
    if caller.arguments is None:
        return
    before, after = interface.variables(comparison.old.module), interface.variables(comparison.new.module)
    retyped = {
        re.split(r"[.\[]", change.subject)[0]
        for change in comparison.changes
        if change.kind == "variable-retyped" and not change.owner
    }
    if caller.overlay:
        after |= interface.variables(caller.overlay)
    values = _Values(caller, comparison.old.words, retyped)
    renamed = set()
    for name, argument in caller.arguments.items():
        if name in after:
            yield from values.breaks(name, argument, before.get(name), after[name])
        elif name in before:
            successor = interface.successor_of(name, before, after)
            renamed.add(successor)
            message = "this variable no longer exists" + (
                ", so its value is dropped" if caller.overlay else ""
            )
            yield Break(argument.name, name, message, successor=successor)
        elif not caller.overlay:  # A root module ignores such a value, so units often pass more than it has.
            yield Break(argument.name, name, "the new release has no such variable")
    unset = {name for name, variable in after.items() if not variable.default} - caller.arguments.keys()
    if caller.overlay:
        unset -= _set_elsewhere(caller.overlay, comparison.new, before)
    for name in sorted(unset - renamed):
        if caller.may_set_more:
            yield Break(caller.block, name, "this variable is now required, and may not be set", False)
        else:
            yield Break(caller.block, name, "this variable is now required, and is not set")


def _set_elsewhere(overlay: Module, new: Release, before: dict[str, Variable]) -> set[str]:
    """A unit that worked has a value for each variable that was required, perhaps from the environment."""
    names = {name for name, variable in before.items() if not variable.default}
    tfvars = new.workspace.directory(new.top).files("tfvars")
    return names.union(overlay.variable_defaults, *(file.body.attributes() for file in tfvars))


class _Values:
    def __init__(self, caller: Caller, old_words: frozenset[str], retyped: set[str]) -> None:
        self._caller = caller
        self._old_words = old_words
        self._retyped = retyped

    def breaks(
        self, name: str, argument: PassedValue, old: Variable | None, new: Variable
    ) -> Iterator[Break]:
        is_null = self._caller.definition_of(argument.value).text == "null"
        if is_null and not new.is_nullable and not new.default:
            yield Break(argument.name, name, "this variable no longer accepts null")
        if old is None:
            yield from (found for found in self._type_breaks(name, argument, ANY, new) if found.is_certain)
            return
        is_read_anew = argument.is_from_environment and _is_parsed(old) != _is_parsed(new)
        found = []
        if name in self._retyped or is_read_anew:
            found = list(self._type_breaks(name, argument, old.type, new))
        if is_read_anew and not found and not is_null:
            found = list(_other_reading(name, argument, new))
        yield from found
        if is_null and new.default and old.is_nullable != new.is_nullable:
            yield Break(argument.name, name, "null now has another meaning", is_certain=False)
        if old.is_ephemeral and not new.is_ephemeral and self._caller.is_ephemeral(argument.value):
            yield Break(argument.name, name, "this variable no longer accepts an ephemeral value")
        if new.is_const and not old.is_const and not argument.is_from_environment:
            roots = {
                found.parts[0] for found in hcl.references_in(self._caller.definition_of(argument.value))
            }
            if roots:
                is_certain = not roots <= {"var", "local", "path", "terraform"}
                yield Break(argument.name, name, "this variable now takes only a constant", is_certain)
        if new.conditions.keys() - old.conditions.keys():
            yield Break(argument.name, name, "this value must pass a new validation", is_certain=False)

    def _type_breaks(self, name: str, argument: PassedValue, old: Type, new: Variable) -> Iterator[Break]:
        value: Span | None = argument.value
        if argument.is_from_environment:
            value = _received(argument.value, new)
        if value:
            yield from self._misfits(name, value, old, new.type)
        else:
            yield Break(
                argument.name, name, "Terraform now parses this string as HCL, and it is no valid value"
            )

    def _misfits(self, path: str, written: Span, old: Type, new: Type) -> Iterator[Break]:
        value = self._caller.definition_of(written)
        if new.name == "any" or value.text == "null":
            return
        members = types.members_of(value)
        fits = _fits(value, members, new)
        if fits is None and (computed := self._caller.values_of(value)):
            for lazy in computed:
                yield from self._computed_misfits(path, value, lazy, old, new)
        elif fits is None:
            yield from _doubt(path, value, old, new)
        elif not fits:
            yield Break(value, path, _DOES_NOT_FIT)
        elif members is not None:
            yield from self._key_misfits(path, value, members, old, new)
            for key, member in members.items():
                if now := new.member(key):
                    yield from self._misfits(
                        types.path_to(path, new, key), member, old.member(key) or ANY, now
                    )

    def _computed_misfits(
        self, path: str, code: Span, lazy: hcl.Lazy, old: Type, new: Type
    ) -> Iterator[Break]:
        """`code` is the nearest expression that the value is known to come from."""
        if not new.shape:
            return
        for option in options_of(Deferred(lazy).outcome().value):
            value = option.value
            if isinstance(value, hcl.Dynamic):
                yield from _doubt(path, code, old, new)
            elif value is not None and not _value_fits(value, new):
                yield Break(code, path, _DOES_NOT_FIT)
            elif isinstance(value, dict | list):
                members = value if isinstance(value, dict) else {str(n): item for n, item in enumerate(value)}
                places = {key: _place_of(member, code) for key, member in members.items()}
                yield from self._key_misfits(path, code, places, old, new)
                for key, member in members.items():
                    if now := new.member(key):
                        inner = types.path_to(path, new, key)
                        yield from self._computed_misfits(
                            inner, places[key], member, old.member(key) or ANY, now
                        )

    def _key_misfits(
        self, path: str, value: Span, members: dict[str, Span], old: Type, new: Type
    ) -> Iterator[Break]:
        unset = new.members.keys() - members.keys()
        dropped = [key for key in members if old.member(key) and not new.member(key)]
        successors = {key: submodules.by_name(key, unset - old.members.keys()) for key in dropped}
        for key in sorted(unset - set(successors.values())):
            if not new.members[key].is_optional:
                yield Break(value, f"{path}.{key}", "this attribute is now required, and is not set")
        for key in dropped:
            # A loose type took any key, so the value only mattered if the old code knew the name.
            mattered = key in old.members or key in self._old_words
            message = "the new type has no such attribute, so Terraform drops this value"
            yield Break(members[key], f"{path}.{key}", message, mattered, successors[key])


def _place_of(member: hcl.Lazy, outer: Span) -> Span:
    return (member.key or member.code or outer) if isinstance(member, Deferred) else outer


def _doubt(path: str, value: Span, old: Type, new: Type) -> Iterator[Break]:
    """A value that the module used as a string or a list still is one. Only an object can lose part of it."""
    if not old.shape and not new.has_object:
        return
    if any(found.effect in ("refuses", "may-refuse") for found in types.differences(path, old, new)):
        yield Break(value, path, "this value may not fit the new type", is_certain=False)


def _value_fits(value: object, new: Type) -> bool:
    if isinstance(value, dict):
        return new.shape == types.MAPPINGS
    if isinstance(value, list):
        return len(value) == len(new.members) if new.name == "tuple" else new.shape == types.SEQUENCES
    if new.shape != types.PRIMITIVES:
        return False
    try:
        {"number": as_number, "bool": as_bool}.get(new.name, as_string)(value)
    except hcl.Dynamic as problem:
        return not isinstance(problem, Invalid)
    return True


def _other_reading(name: str, argument: PassedValue, new: Variable) -> Iterator[Break]:
    """Terraform accepts these, but the module gets another value than before."""
    value = argument.value
    if _is_parsed(new):
        if not _is_known(value):
            yield Break(argument.name, name, "if this is a string, Terraform now parses it as HCL", False)
    elif value.text.startswith(("[", "{")) or not _is_known(value):
        yield Break(argument.name, name, "a list or a map now reaches the module as JSON text", False)


def _fits(value: Span, members: dict[str, Span] | None, new: Type) -> bool | None:
    """Whether a value has the right shape at its top level. None if it is computed."""
    if not new.shape:
        return None
    if members is not None:
        if not value.text.startswith("["):
            return new.shape == types.MAPPINGS
        if new.name == "tuple":
            return len(members) == len(new.members)
        return new.shape == types.SEQUENCES
    if value.text in ("true", "false"):
        return new.name in ("bool", "string")
    if _NUMBER.fullmatch(value.text):
        return new.name in ("number", "string")
    if not value.text.startswith(('"', "<<")):
        return None
    read = hcl.read_value(value)
    if read.state != "known" or (value.document.is_json and "${" in read.text):
        return None
    text = read.text
    if new.name == "number":
        return _NUMBER.fullmatch(text) is not None
    if new.name == "bool":
        return text in ("true", "false", "0", "1")
    return new.name == "string"


def _is_parsed(variable: Variable) -> bool:
    return variable.has_type and variable.type.name not in types.PRIMITIVES


def _is_known(value: Span) -> bool:
    return value.text.startswith(("[", "{")) or hcl.read_value(value).state != "dynamic"


def _received(value: Span, variable: Variable) -> Span | None:
    """The value that Terraform converts to the variable's type. None if it refuses the text."""
    if value.text == "null" or not _is_known(value):
        return value
    if not _is_parsed(variable):
        if value.text.startswith('"'):
            return value
        if value.text.startswith(("[", "{")):
            return code_at(value, '"JSON"')
        return code_at(value, f'"{value.text}"')
    if not value.text.startswith('"'):
        return value
    parsed = code_at(value, hcl.text_of(value).strip())
    if parsed.text and hcl.references(parsed) == [] and _is_known(parsed):
        return parsed
    return None


def code_at(place: Span, text: str) -> Span:
    """Code that stands in no file. Every part of it is reported at one place."""
    return Span(GeneratedDocument("input", (Piece(text),), place), 0, len(text))
