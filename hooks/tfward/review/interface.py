"""How a module's variables and outputs differ from those of its last release."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from tfward import hcl
from tfward.model import Span
from tfward.review import submodules, types
from tfward.review.results import Change
from tfward.review.types import ANY, Type
from tfward.terraform.modules import Module, argument
from tfward.text.redaction import HIDDEN, redact

_DEEPEST_LOCAL = 10
_SHAPES = {
    r"(?s)\{.*\}|(?:merge|tomap|zipmap) ?\(.*\)": "an object",
    r"(?s)\[.*\]|(?:concat|flatten|keys|tolist|toset|values) ?\(.*\)": "a list",
    r'(?s)"(?!\$\{[^}]*\}"$).*"|(?:format|join|jsonencode|tostring|yamlencode) ?\(.*\)': "a string",
    r"[a-z0-9]+_[\w-]+\.[\w-]+": "a whole resource",
    r"[a-z0-9]+_[\w-]+\.[\w-]+\.(?:id|arn|name|hex|result)": "a string",
    r"[a-z0-9]+_[\w-]+\.[\w-]+\.[\w.-]+": "an attribute",
}
# An object, a list, null, or the native spelling of anything else.
Plain = dict[str, "Plain"] | list["Plain"] | str | None

_LONGEST = 80
_LEAD_IN = 20
_SECRET_NAME = re.compile(r"(?i)(?:password|secret|token|(?:api|access|private|secret)_key)$")


class Variable(NamedTuple):
    header: Span
    type: types.Type
    has_type: bool
    default: Span | None
    is_nullable: bool
    is_sensitive: bool
    is_ephemeral: bool
    is_const: bool
    conditions: dict[str, Span]  # of its validations, by their code without layout
    description: str


class Output(NamedTuple):
    header: Span
    value: Span | None
    is_sensitive: bool
    is_ephemeral: bool


def is_set_to(blocks: list[hcl.Block], name: str, keyword: str) -> bool:
    value = argument(blocks, name)
    return value is not None and value.text.strip('"() ') == keyword


def variables(module: Module) -> dict[str, Variable]:
    found = {}
    for blocks in module.merged("variable", 1):
        with module.reader:
            validations = [inner for block in blocks for inner in block.body.blocks("validation")]
            conditions = filter(None, [validation.body.get("condition") for validation in validations])
            found[blocks[0].labels[0]] = Variable(
                blocks[0].header,
                types.read(argument(blocks, "type")),
                has_type=argument(blocks, "type") is not None,
                default=argument(blocks, "default"),
                is_nullable=not is_set_to(blocks, "nullable", "false"),
                is_sensitive=is_set_to(blocks, "sensitive", "true"),
                is_ephemeral=is_set_to(blocks, "ephemeral", "true"),
                is_const=is_set_to(blocks, "const", "true"),
                conditions={hcl.normalized(condition): condition for condition in conditions},
                description=hcl.text_of(argument(blocks, "description")),
            )
    return found


def outputs(module: Module) -> dict[str, Output]:
    found = {}
    for blocks in module.merged("output", 1):
        with module.reader:
            found[blocks[0].labels[0]] = Output(
                blocks[0].header,
                argument(blocks, "value"),
                is_sensitive=is_set_to(blocks, "sensitive", "true"),
                is_ephemeral=is_set_to(blocks, "ephemeral", "true"),
            )
    return found


def changes(old: Module, new: Module) -> Iterator[Change]:
    yield from _variable_changes(variables(old), variables(new))
    yield from _output_changes(outputs(old), outputs(new))
    yield from _retyped_outputs(old, new)


def successor_of(name: str, before: dict[str, Variable], after: dict[str, Variable]) -> str:
    """The new variable that a removed one has most likely become."""

    def only_in(own: dict[str, Variable], other: dict[str, Variable]) -> dict[str, object]:
        return {
            key: (str(own[key].type), own[key].description, not own[key].default)
            for key in own.keys() - other
        }

    removed, added = only_in(before, after), only_in(after, before)
    # A module often drops its own name from its variables, as in `cluster_name` to `name`.
    shorter = name.partition("_")[2]
    is_alike = shorter in added and str(after[shorter].type) == str(before[name].type)
    if is_alike and before[name].description == after[shorter].description:
        return shorter
    return submodules.by_traits(name, removed, added) or (shorter if is_alike else "")


def _retyped_outputs(old: Module, new: Module) -> Iterator[Change]:
    before = outputs(old)
    for name, output in outputs(new).items():
        was = before[name].value if name in before else None
        if was and output.value and was.text != output.value.text:
            shapes = _shape(was, old), _shape(output.value, new)
            is_unsure = "an attribute" in shapes and "a whole resource" not in shapes
            is_same = len(set(shapes)) == 1 or set(shapes) == {"an object", "a whole resource"}
            if all(shapes) and not is_unsure and not is_same:
                yield Change(
                    "output-retyped", name, f"was {shapes[0]}, and is {shapes[1]}", span=output.header
                )


def _shape(value: Span, module: Module, depth: int = 0) -> str:
    """What the code alone shows of a value's type. Empty if nothing."""
    text = hcl.normalized(hcl.as_native(value))
    if (
        depth < _DEEPEST_LOCAL
        and (local := module.local_values.get(text.removeprefix("local.")))
        and "." in text
    ):
        return _shape(local, module, depth + 1)
    for pattern, shape in _SHAPES.items():
        if re.fullmatch(pattern, text):
            return shape
    return ""


def _variable_changes(before: dict[str, Variable], after: dict[str, Variable]) -> Iterator[Change]:
    for name in before.keys() - after.keys():
        successor = successor_of(name, before, after)
        yield Change(
            "variable-removed", name, "likely renamed" if successor else "", successor, is_certain=True
        )
    for name, new in after.items():
        if name in before:
            for compare in (_type_changes, _default_changes, _flag_changes, _validation_changes):
                for change in compare(name, before[name], new):
                    yield change._replace(span=new.header)
        elif new.default:
            yield Change("added", f"var.{name}", span=new.header)
        else:
            yield Change("variable-required", name, "new", span=new.header, is_certain=True)


def _type_changes(name: str, old: Variable, new: Variable) -> Iterator[Change]:
    for path, effect, message, was, now in types.differences(name, old.type, new.type):
        if effect == "default" and was and now:
            values = _plain(was.default, was), _plain(now.default, now)
            for change in _changed_defaults(path, *values, is_sensitive=old.is_sensitive or new.is_sensitive):
                yield change._replace(message="where it is left out")
            continue
        detail = ""
        if was and now:
            detail = _contrast(str(was), str(now))
        if effect == "widens":
            yield Change("variable-widened", path, message, detail)
        else:
            yield Change("variable-retyped", path, message, detail, is_certain=effect == "refuses")


def _default_changes(name: str, old: Variable, new: Variable) -> Iterator[Change]:
    if old.default and not new.default:
        yield Change("variable-required", name, "lost its default", is_certain=True)
    elif new.default and not old.default:
        yield Change("variable-widened", name, "now has a default")
    elif old.default and new.default and old.default.text != new.default.text:
        values = _plain(old.default, old.type), _plain(new.default, new.type)
        yield from _changed_defaults(name, *values, is_sensitive=old.is_sensitive or new.is_sensitive)


def _changed_defaults(path: str, old: Plain, new: Plain, *, is_sensitive: bool) -> Iterator[Change]:
    for changed in _differences(path, old, new):
        yield Change("variable-default", changed.path, detail=changed.detail(is_sensitive=is_sensitive))


def _flag_changes(name: str, old: Variable, new: Variable) -> Iterator[Change]:
    if old.is_nullable != new.is_nullable:
        yield _nullable_change(name, old, new)
    if new.is_sensitive and not old.is_sensitive:
        yield Change("variable-sensitive", name, "now sensitive, as is all that is derived from it")
    if old.is_sensitive and not new.is_sensitive:
        yield Change("variable-sensitive", name, "no longer sensitive, so plans show it")
    if old.is_ephemeral and not new.is_ephemeral:
        yield Change("variable-ephemeral", name, "refuses an ephemeral value", is_certain=True)
    if new.is_ephemeral and not old.is_ephemeral:
        yield Change("variable-widened", name, "accepts an ephemeral value")
    if new.is_const and not old.is_const:
        yield Change("variable-const", name, is_certain=True)


def _nullable_change(name: str, old: Variable, new: Variable) -> Change:
    if new.is_nullable and old.default:
        return Change("variable-nullable", name, "null no longer stands for the default")
    if new.is_nullable:
        return Change("variable-widened", name, "accepts null")
    if new.default:
        return Change("variable-nullable", name, "null now stands for the default")
    return Change("variable-nullable", name, "refuses null", is_certain=True)


def _validation_changes(name: str, old: Variable, new: Variable) -> Iterator[Change]:
    added = [condition for code, condition in new.conditions.items() if code not in old.conditions]
    for condition in added:
        code = " ".join(redact(condition.text).split())
        yield Change("variable-validation", name, detail=_excerpt(code))
    if not added and len(new.conditions) < len(old.conditions):
        yield Change("variable-widened", name, "has fewer validations")


def _output_changes(before: dict[str, Output], after: dict[str, Output]) -> Iterator[Change]:
    for name in before.keys() - after.keys():
        yield Change("output-removed", name, is_certain=True)
    for name, new in after.items():
        old = before.get(name)
        if old is None:
            yield Change("added", f"output.{name}", span=new.header)
            continue
        if new.is_sensitive and not old.is_sensitive:
            yield Change("output-sensitive", name, "now sensitive", span=new.header, is_certain=True)
        if old.is_sensitive and not new.is_sensitive:
            yield Change("output-sensitive", name, "no longer sensitive, so plans show it", span=new.header)
        if new.is_ephemeral and not old.is_ephemeral:
            yield Change("output-ephemeral", name, span=new.header, is_certain=True)


class ChangedDefault(NamedTuple):
    path: str
    old: Plain
    new: Plain

    def detail(self, *, is_sensitive: bool) -> str:
        if is_sensitive or _SECRET_NAME.search(self.path):
            return f"{HIDDEN} -> {HIDDEN}"
        return _contrast(_spell(self.old), _spell(self.new))


def _plain(value: Span | None, constraint: Type) -> Plain:
    """A constant as the module receives it: converted to its type, with optional attributes filled in."""
    if value is None or value.text == "null":
        return None
    members = hcl.entries(value)
    if members is not None:
        return _plain_object(members, constraint)
    items = hcl.elements(value)
    if items is None:
        return _primitive(value, constraint)
    listed = [_plain(item, constraint.member(str(index)) or ANY) for index, item in enumerate(items)]
    if constraint.name == "set":
        listed.sort(key=_spell)
    return listed


def _plain_object(members: dict[str, Span], constraint: Type) -> Plain:
    if constraint.name != "object":
        return {key: _plain(member, constraint.element or ANY) for key, member in members.items()}
    attributes: dict[str, Plain] = {}
    for key, attribute in constraint.members.items():
        value = _plain(members.get(key), attribute)
        if value is None:
            value = _plain(attribute.default, attribute)
        if value is not None:
            attributes[key] = value
    return attributes


def _primitive(value: Span, constraint: Type) -> str:
    is_string = value.text.startswith(('"', "<<"))
    read = hcl.read_value(value)
    text = read.text.replace("\r\n", "\n")
    if read.state != "known":
        return hcl.normalized(value)
    if constraint.name == "string" or (is_string and constraint.name not in ("number", "bool")):
        return json.dumps(text, ensure_ascii=False)
    return text


def _differences(path: str, old: Plain, new: Plain) -> Iterator[ChangedDefault]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from _differences(f"{path}.{key}", old.get(key), new.get(key))
    elif _unquoted(old) != _unquoted(new):
        yield ChangedDefault(path, old, new)


def _unquoted(value: Plain) -> Plain:
    """Terraform converts freely between 2 and "2", so a new type alone is no new default."""
    if isinstance(value, dict):
        return {key: _unquoted(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_unquoted(item) for item in value]
    return value and value.removeprefix('"').removesuffix('"')


def _spell(value: Plain, name: str = "") -> str:
    if value is None:
        return "null"
    if _SECRET_NAME.search(name):
        return HIDDEN
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_spell(value[key], key)}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_spell, value)) + "]"
    return value


def _contrast(old: str, new: str) -> str:
    """Both texts, shortened around their first difference so that they never read the same."""
    old, new = redact(old), redact(new)
    start = 0
    if max(len(old), len(new)) > _LONGEST:
        pairs = enumerate(zip(old, new, strict=False))
        first = next((index for index, (was, now) in pairs if was != now), min(len(old), len(new)))
        start = max(0, first - _LEAD_IN)
    return f"{_excerpt(old, start)} -> {_excerpt(new, start)}"


def _excerpt(text: str, start: int = 0) -> str:
    part = text[start : start + _LONGEST]
    if start:
        part = f"...{part}"
    if len(text) > start + _LONGEST:
        part = f"{part}..."
    return part
