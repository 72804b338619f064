"""What a package passes to a nested package that runs it. That is part of what the outer one runs."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tfward.model import Span, Unreadable
from tfward.packages import definitions
from tfward.packages.contents import Contents
from tfward.packages.definitions import Definition
from tfward.packages.graph import Node
from tfward.repository.filenames import kind_of
from tfward.repository.module_lock import PASSES
from tfward.terraform import execution
from tfward.terraform.execution import Execution
from tfward.terraform.references import Expression, References


class Passed(NamedTuple):
    call: str
    variables: frozenset[str]  # those of the nested module that reach something which it runs
    phase: str


def passed_by(node: Node) -> tuple[Passed, ...]:
    """For each call in a package's module that leads into another package."""
    found = set()
    for child in _children(node):
        if child.call and child.within and child.starts_package and child.call.dialect != "test":
            phases = {run.phase for inner in _below(child) for run in definitions.runs_of(inner)}
            phase = "apply" if phases == {"apply"} else "plan"
            if node.is_template and phases:
                found.add(Passed(f"{child.call.keyword}.{child.call.name}".rstrip("."), frozenset(), phase))
            elif phases and (variables := _variables_that_run(child)):
                found.add(Passed(child.call.name, variables, phase))
    return tuple(sorted(found, key=lambda passed: (passed.call, sorted(passed.variables))))


def definitions_of(
    contents: Contents, subdir: str, is_template: bool, passed: tuple[Passed, ...]
) -> list[Definition]:
    if not passed:
        return []
    find = _in_template if is_template else _in_module
    return contents.remembered(
        ("passed", subdir, is_template, passed),
        lambda: definitions.grouped(contents, subdir, find(contents, subdir, passed)),
    )


def _in_module(contents: Contents, subdir: str, passed: tuple[Passed, ...]) -> definitions.Code:
    references = definitions.references_in(contents, subdir)
    for one in passed:
        if arguments := _arguments(references, definitions.path_of(contents, subdir), one):
            block = arguments[0].block
            spans = [found.value for found in references.feeding(arguments, definitions.passes_code_on)]
            # The arguments' names count too, since two values can trade places.
            spans[: len(arguments)] = map(_with_name, arguments)
            yield Execution(f"module.{one.call}", PASSES, one.phase, block.header, block.whole), spans


def _with_name(argument: Expression) -> Span:
    return argument.value._replace(start=argument.block.body.attributes()[argument.path[0]].name.start)


def _in_template(contents: Contents, subdir: str, passed: tuple[Passed, ...]) -> definitions.Code:
    """A function or a local can feed any value, so the code is the template's whole files."""
    from tfward.packages import templates

    spans = []
    for name in templates.files_of(contents, subdir):
        directory, base_name = posixpath.split(definitions.path_of(contents, f"{subdir}/{name}"))
        is_code = kind_of(base_name) in ("terragrunt", "tfvars")
        if file := contents.workspace.reader.outline(directory, base_name) if is_code else None:
            spans.append(Span(file.document, file.document.start, len(file.document.text)))
    for one in passed if spans else ():
        yield Execution(one.call, PASSES, one.phase, spans[0], spans[0]), spans


def _arguments(references: References, directory: str, passed: Passed) -> list[Expression]:
    return [
        found
        for found in references.expressions
        if (found.module.path, found.kind, *found.block.labels) == (directory, "module", passed.call)
        and found.path in [(name,) for name in passed.variables]
    ]


def _variables_that_run(node: Node) -> frozenset[str]:
    assert node.package
    contents = node.package.contents
    parts = frozenset((part.subdir, passed_by(part)) for part in _below(node, in_package=True))

    def find() -> frozenset[str]:
        references, starts = definitions.references_in(contents, node.subdir), []
        for subdir, passed in parts:
            path = definitions.path_of(contents, subdir)
            for module in contents.directory(path).modules:
                for found in execution.find(module):
                    starts += definitions.expressions_in(references, module, found)
            starts += [argument for one in passed for argument in _arguments(references, path, one)]
        names = set()
        for expression in references.feeding(starts, definitions.passes_code_on):
            if expression.module.path == definitions.path_of(contents, node.subdir):
                names |= {
                    name[1] for name in references.names_in(expression) if name[0] == "var" and name[1:]
                }
        return frozenset(filter(None, names))

    return contents.remembered(("variables", node.subdir, parts), find)


def _children(node: Node) -> list[Node]:
    with suppress(Unreadable):  # That is a finding of its own.
        loaded = (child for child in node.children if not child.failure)
        return [child for child in loaded if child.package and not child.package.checkout]
    return []


def _below(node: Node, *, in_package: bool = False) -> Iterator[Node]:
    yield node
    for child in _children(node):
        if not (in_package and child.starts_package):
            yield from _below(child, in_package=in_package)
