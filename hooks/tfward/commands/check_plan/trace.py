"""Follows references from a resource's argument back to where the value is written."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tfward import hcl
from tfward.commands.check_plan import values
from tfward.commands.check_plan.code import Blocks, Code
from tfward.commands.check_plan.plans import ModulePath, ResourceAddress, ResourceChange
from tfward.commands.check_plan.steps import InstanceContext, Loop, TraceStep, ValueTrace, Walk
from tfward.commands.check_plan.upstream import ANY_INSTANCE, UpstreamChanges
from tfward.commands.check_plan.values import Selector
from tfward.commands.check_plan.variables import RootVariables
from tfward.model import Span
from tfward.terraform.modules import argument

_TRIGGERS = ("lifecycle", None, "replace_triggered_by")


class ValueSources(NamedTuple):
    """What the traces of one revision share."""

    code: Code
    variables: RootVariables
    upstream: UpstreamChanges


def trace(
    sources: ValueSources, change: ResourceChange, instance: ResourceAddress, attribute: Selector | None
) -> ValueTrace:
    """Without an attribute, it traces a replacement's triggers, or why a destroyed instance is gone."""
    return _Tracer(sources, change, attribute).run(instance)


class _Tracer:
    def __init__(self, sources: ValueSources, change: ResourceChange, attribute: Selector | None) -> None:
        self._code, self._variables, self._upstream = sources
        self._change = change
        self._attribute = attribute
        self._walk = Walk(sources.code)

    def run(self, instance: ResourceAddress) -> ValueTrace:
        with self._walk:
            if self._attribute is not None:
                self._arguments(None, instance, values.changed_parts(self._change, self._attribute))
            elif self._change.action == "replace":
                self._arguments(None, instance, [_TRIGGERS])
            else:
                self._existence(instance)
        return self._walk.finish(self._follow)

    def _arguments(self, parent: TraceStep | None, instance: ResourceAddress, paths: list[Selector]) -> None:
        blocks = self._walk.context(instance.module).code.require("resource", instance.resource)
        context = self._walk.inside(instance.module, instance.resource, blocks, instance.key)
        for path in paths:
            found = _arguments_at(blocks, path, context.loops)
            for name, value, selector, loops in found:
                self._walk.add(parent, context._replace(loops=loops), name, "written", value, selector)
            if not found and parent is None and path:
                self._walk.add(None, context, str(path[0]), "unset", blocks[0].header, path[1:])

    def _existence(self, instance: ResourceAddress) -> None:
        """An instance exists if each block on the way to it does, and has its key."""
        where = self._code.start
        for depth, (name, key) in enumerate(instance.module):
            module = instance.module[:depth]
            blocks = self._walk.context(module).code.find("module", name)
            self._block(module, f"module.{name}", blocks, where)
            if blocks is None:
                return
            if self._change.reason == "delete_because_no_module":
                self._repetition(module, f"module.{name}", blocks, key)
            where = blocks[0].header
        blocks = self._walk.context(instance.module).code.find("resource", instance.resource)
        self._block(instance.module, instance.resource, blocks, where)
        if blocks and self._change.reason != "delete_because_no_module":
            self._repetition(instance.module, instance.resource, blocks, instance.key)

    def _block(self, module: ModulePath, name: str, blocks: Blocks | None, where: Span) -> None:
        context = self._walk.context(module)._replace(block=name)
        if blocks:
            self._walk.add(None, context, "the block", "block", blocks[0].header)
        else:
            context.code.require_readable()
            self._walk.add(None, context, "the block", "absent", where)

    def _repetition(self, module: ModulePath, name: str, blocks: Blocks, key: str | None) -> None:
        context = self._walk.inside(module, name, blocks, None)
        written = [
            found for path in (("count",), ("for_each", key)) for found in _arguments_at(blocks, path, {})
        ]
        written += _arguments_at(blocks, ("lifecycle", None, "enabled"), {})
        for found in written:
            self._walk.add(None, context, found.name, "written", found.value, found.selector)
        if not written and key is not None:
            self._walk.add(None, context, "count or for_each", "unset", blocks[0].header)

    def _follow(self, step: TraceStep, reference: Selector) -> None:
        if len(reference) < 2 or reference[1] is None:
            return
        root, name, rest = str(reference[0]), reference[1], reference[2:]
        if step.context.is_terragrunt:
            self._terragrunt_name(step, root, name, rest)
        elif root in step.context.loops:
            self._loop(step, root, name, rest)
        elif root == "var":
            self._variable(step, name, rest)
        elif root == "local":
            self._local(step, name, rest)
        elif root == "module":
            self._outputs(step, name, rest)
        elif root == "data" and rest:
            self._data_source(step, f"{name}.{rest[0]}")
        elif root in ("terraform", "tofu", "ephemeral"):
            self._walk.trace.outside.append(f"{root}.{name}")
        elif root not in ("path", "self", "each", "count"):
            self._resource(step, f"{root}.{name}", rest)

    def _terragrunt_name(self, step: TraceStep, root: str, name: str, rest: Selector) -> None:
        if root == "local" and (value := _terragrunt_local(step.span, name)):
            self._walk.add(step, step.context, f"Terragrunt's local.{name}", "written", value, rest)
        else:
            self._walk.trace.outside.append(f"{root}.{name}")

    def _loop(self, step: TraceStep, iterator: str, member: str, rest: Selector) -> None:
        loop = step.context.loops[iterator]
        selector: Selector = ()
        if (iterator, member) == ("each", "key"):
            if self._change.previous is None:
                return  # Only a `moved` block gives an instance another key.
        elif iterator == "each":
            selector = (step.context.key, *rest)
        elif member == "value":
            selector = (None, *rest)
        self._walk.add(
            step, step.context._replace(loops=loop.outer), loop.name, "written", loop.collection, selector
        )

    def _local(self, step: TraceStep, name: str, rest: Selector) -> None:
        context = self._walk.context(step.context.module)
        value = context.code.module.local_values.get(name)
        if value is None:
            raise context.code.missing(f"local {name}")
        self._walk.add(step, context, f"local.{name}", "written", value, rest)

    def _variable(self, step: TraceStep, name: str, rest: Selector) -> None:
        context = self._walk.context(step.context.module)
        declaration = context.code.require("variable", name)
        if context.module:
            given = self._call_argument(step, name, rest)
        else:
            given = self._root_value(step, context, name, rest, declaration[0].header)
        # A variable that is not nullable takes its default for null too.
        is_null = given.span.text == "null"
        if (given.kind == "unset" or is_null) and (default := argument(declaration, "default")):
            self._walk.add(given, context, f"the default of var.{name}", "default", default, rest)

    def _call_argument(self, step: TraceStep, name: str, rest: Selector) -> TraceStep:
        caller = step.context.module[:-1]
        call, key = step.context.module[-1]
        if key == ANY_INSTANCE:
            key = None
        blocks = self._walk.context(caller).code.require("module", call)
        context = self._walk.inside(caller, f"module.{call}", blocks, key)
        if value := argument(blocks, name):
            return self._walk.add(step, context, name, "written", value, rest)
        return self._walk.add(step, context, name, "unset", blocks[0].header, rest)

    def _root_value(
        self, step: TraceStep, context: InstanceContext, name: str, rest: Selector, header: Span
    ) -> TraceStep:
        context = context._replace(owner="caller")
        label = f"var.{name}"
        if self._code.unit:
            label, header = f"input {name}", self._code.start
        if self._variables.is_set_outside(name):
            self._walk.trace.outside.append(label)
            return self._walk.add(step, context, label, "outside", header, rest)
        assignment = self._variables.assignment(name)
        if assignment is None:
            return self._walk.add(step, context, label, "unset", header, rest)
        context = context._replace(is_terragrunt=assignment.is_terragrunt_input)
        return self._walk.add(step, context, label, "written", assignment.value, rest)

    def _outputs(self, step: TraceStep, call: str, rest: Selector) -> None:
        blocks = step.context.code.require("module", call)
        key, rest = _split_key(blocks, rest)
        if key is None and _is_repeated(blocks):
            key = ANY_INSTANCE
        context = self._walk.context((*step.context.module, (call, key)))
        if rest and rest[0] is not None:
            names = [rest[0]]
        else:
            names = [block.labels[0] for block in context.code.module.blocks("output", 1)]
        for name in names:
            if value := argument(context.code.require("output", name), "value"):
                self._walk.add(step, context, f"output.{name}", "written", value, rest[1:])

    def _data_source(self, step: TraceStep, name: str) -> None:
        blocks = step.context.code.require("data", name)
        context = self._walk.inside(step.context.module, f"data.{name}", blocks, None)
        self._walk.trace.outside.append(context.block)
        result = self._walk.add(step, context, "the result", "block", blocks[0].header)
        for found in _arguments_at(blocks, (), context.loops):
            if found.name != "provider" and not found.name.startswith(("depends_on", "lifecycle")):
                self._walk.add(
                    result, context._replace(loops=found.loops), found.name, "written", found.value
                )
        result.is_end = True  # the result can change while the arguments stay the same

    def _resource(self, step: TraceStep, name: str, rest: Selector) -> None:
        blocks = step.context.code.require("resource", name)
        key, attribute = _split_key(blocks, rest)
        named = ResourceAddress(step.context.module, name, key)
        old_values = values.old_strings(self._change, self._attribute or ())
        other = self._upstream.find(named, attribute, old_values, self._change.instance.key)
        if other is None or other is self._change or not self._can_come_from(other, attribute):
            return
        if other.action == "replace":
            self._walk.trace.follows = self._walk.trace.follows or other
        if other.action != "update":
            context = self._walk.inside(other.instance.module, name, blocks, other.instance.key)
            self._walk.trace.outside.append(other.address)
            self._walk.add(step, context, "a new instance", "block", blocks[0].header)
        elif attribute and _arguments_at(blocks, attribute[:1], {}):
            self._arguments(step, other.instance, [attribute])
        else:  # the provider computes it, from whichever arguments change
            self._arguments(step, other.instance, [(changed,) for changed in values.changed_arguments(other)])

    def _can_come_from(self, other: ResourceChange, attribute: Selector) -> bool:
        """A value that is known now does not come from one that is known only after the apply."""
        if self._attribute is None or not attribute or not values.is_unknown(other, attribute):
            return True
        return values.is_unknown(self._change, self._attribute)


def _terragrunt_local(used_at: Span, name: str) -> Span | None:
    """A local belongs to the file that uses it."""
    return argument(hcl.outline(used_at.document).blocks("locals"), name)


def _is_repeated(blocks: Blocks) -> bool:
    return any(argument(blocks, name) for name in ("count", "for_each"))


def _split_key(blocks: Blocks, keys: Selector) -> tuple[str | None, Selector]:
    """What follows the name of a resource or call: its instance key, if it has one, and the rest."""
    if keys and _is_repeated(blocks):
        return keys[0], keys[1:]
    return None, keys


class Argument(NamedTuple):
    name: str
    value: Span
    selector: Selector  # what is left of the path
    loops: Mapping[str, Loop]


def _arguments_at(blocks: Blocks, path: Selector, loops: Mapping[str, Loop]) -> list[Argument]:
    """An override that has the path's first name replaces all that the blocks before it say about it."""
    for block in reversed(blocks):
        if found := list(_in_body(block.body, "", path, loops)):
            return found
    return []


def _in_body(body: hcl.Body, prefix: str, path: Selector, loops: Mapping[str, Loop]) -> Iterator[Argument]:
    if not path or path[0] is None:
        for name in _names_in(body):
            yield from _in_body(body, prefix, (name,), loops)
        return
    name, rest = path[0], path[1:]
    if value := body.get(name):
        yield Argument(prefix + name, value, rest, loops)
        return
    static = body.blocks(name, None)
    dynamic = [block for block in body.blocks("dynamic", 1) if block.labels[0] == name]
    index = None
    if rest and (rest[0] is None or rest[0].isdecimal()):
        index, rest = rest[0], rest[1:]
    for position, block in enumerate([*static, *dynamic]):
        numbered = prefix + name
        if len(static) + len(dynamic) > 1:
            numbered += f"[{position}]"
        if position >= len(static):
            yield from _in_dynamic(block, numbered, rest, loops)
        elif dynamic or index in (None, str(position)):  # a dynamic block shifts the positions
            yield from _in_body(block.body, f"{numbered}.", rest, loops)


def _names_in(body: hcl.Body) -> list[str]:
    generated = [block.labels[0] for block in body.blocks("dynamic", 1)]
    names = dict.fromkeys([*body.attributes(), *body.block_kinds(), *generated])
    return [name for name in names if name != "dynamic"]


def _in_dynamic(block: hcl.Block, name: str, path: Selector, loops: Mapping[str, Loop]) -> Iterator[Argument]:
    collection = argument([block], "for_each")
    if collection is None:
        return
    iterator = block.labels[0]
    if renamed := block.body.get("iterator"):
        iterator = renamed.text.strip('"')
    loop = Loop(f"{name}.for_each", collection, loops)
    inside = {**loops, iterator: loop}
    found = [
        inner
        for content in block.body.blocks("content")
        for inner in _in_body(content.body, f"{name}.", path, inside)
    ]
    yield from found
    # Where the iterator is used, the trace reaches the collection through it, and more precisely.
    code = [inner.value for inner in found]
    code += [nested.collection for inner in found for nested in inner.loops.values()]
    if not path or not any(_uses(value, iterator) for value in code):
        yield Argument(loop.name, collection, (), loops)


def _uses(value: Span, name: str) -> bool:
    return any(reference.parts[0] == name for reference in hcl.references(value) or [])
