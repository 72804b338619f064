"""The code behind each block of a package that runs something: the block, what feeds it, and its files."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from tfward import hcl
from tfward.model import Span
from tfward.packages import scripts
from tfward.packages.contents import Contents, short_digest
from tfward.packages.graph import Node
from tfward.repository.filenames import kind_of
from tfward.repository.module_lock import PASSES, Run
from tfward.system import storage
from tfward.terraform import execution
from tfward.terraform.execution import Execution
from tfward.terraform.modules import Module
from tfward.terraform.references import Expression, References

# Blocks that only pass on what the module wrote into them. Any other's attributes come from outside.
_CARRIERS = ("local_file", "local_sensitive_file", "null_resource", "template_file", "terraform_data")

Code = Iterator[tuple[Execution, list[Span]]]


class Definition(NamedTuple):
    """All that the digest of a run covers."""

    run: Run
    spans: list[Span]
    files: list[str]


def runs_of(node: Node) -> list[Run]:
    """All that a package's module can run by itself, wherever it is used."""
    assert node.package
    return [found.run for found in in_module(node.package.contents, node.subdir, node.is_template)]


def in_module(contents: Contents, subdir: str, is_template: bool) -> list[Definition]:
    return contents.remembered(
        ("runs", subdir, is_template), lambda: grouped(contents, subdir, _code(contents, subdir, is_template))
    )


def grouped(contents: Contents, subdir: str, code: Code) -> list[Definition]:
    by_name: dict[str, list[tuple[Execution, list[Span]]]] = {}  # Overrides and provisioners can share one.
    for found, spans in code:
        by_name.setdefault(found.name, []).append((found, spans))
    definitions = []
    for name, parts in sorted(by_name.items()):
        first, texts = parts[0][0], list(dict.fromkeys(normalized(spans) for _, spans in parts))
        commands = texts if first.effect in (execution.RUNS, PASSES) else []
        files = sorted(scripts.reachable_files(contents, subdir, commands))
        digests = [f"{posixpath.relpath(file, subdir)} {contents.digests[file]}" for file in files]
        place = storage.path_and_line(first.header, contents.root)
        run = Run(name, place, first.effect, first.phase, short_digest(texts + digests))
        definitions.append(Definition(run, [span for _, spans in parts for span in spans], files))
    return definitions


def path_of(contents: Contents, subdir: str) -> str:
    return posixpath.normpath(f"{contents.root}/{subdir}")


def _code(contents: Contents, subdir: str, is_template: bool) -> Code:
    modules = contents.directory(path_of(contents, subdir)).modules
    found = [(module, one) for module in modules for one in execution.find(module, is_downloaded_root=True)]
    if found:
        references = references_in(contents, subdir)
        yield from ((one, spans_of(references, module, one)) for module, one in found)
    if is_template:
        from tfward.packages import templates

        yield from ((one, [one.whole]) for one in templates.executions(contents, subdir))


def references_in(contents: Contents, subdir: str) -> References:
    """Every module that could pass a value counts, so that a digest does not depend on who calls it."""
    directory = contents.directory(path_of(contents, subdir))
    names = [name for name in contents.names() if kind_of(posixpath.basename(name)) == "config"]
    paths = {
        posixpath.dirname(f"{contents.root}/{name}")
        for name in names
        if not scripts.side_directory(name, subdir)
    }
    others = [
        module for path in sorted(paths - {directory.path}) for module in contents.directory(path).modules
    ]
    return References(contents.workspace, [*directory.modules, *others])


def expressions_in(references: References, module: Module, found: Execution) -> list[Expression]:
    document, start, end = found.whole
    return [
        expression
        for expression in references.expressions
        if expression.module is module
        and expression.value.document is document
        and start <= expression.value.start < end
    ]


def spans_of(references: References, module: Module, found: Execution) -> list[Span]:
    """Its code, and all that the package itself feeds into it, however many calls away."""
    own = expressions_in(references, module, found)
    return [found.whole, *(other.value for other in references.feeding(own, passes_code_on)[len(own) :])]


def normalized(spans: list[Span]) -> str:
    return "\n".join(map(hcl.normalized, spans))


def passes_code_on(expression: Expression) -> bool:
    return expression.kind not in ("resource", "data", "ephemeral") or expression.block.labels[0] in _CARRIERS
