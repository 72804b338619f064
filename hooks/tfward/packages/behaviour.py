"""What the code of a package does in one module of a graph: what it runs, and which providers it needs."""

import posixpath
from collections.abc import Iterator

from tfward import hcl
from tfward.model import Requirement
from tfward.packages import scripts
from tfward.packages.contents import Contents, short_digest
from tfward.packages.graph import Node
from tfward.repository.filenames import kind_of
from tfward.repository.module_lock import Run
from tfward.system import storage
from tfward.terraform import execution
from tfward.terraform.directories import LayeredDirectory, views_of
from tfward.terraform.execution import Execution
from tfward.terraform.modules import Module
from tfward.terraform.references import Expression, References

# Blocks that only pass on what the module wrote into them. Any other's attributes come from outside.
_CARRIERS = ("local_file", "local_sensitive_file", "null_resource", "template_file", "terraform_data")


def executions(node: Node) -> list[Execution]:
    """As either tool loads the module, so that nothing hides in a .tofu file."""
    found: list[Execution] = []
    for module in node.directory.modules:
        found += execution.find(module, is_downloaded_root=node.parent is None)
    return [one for one in dict.fromkeys(found) if node.is_remote(one.header)]


def runs_in_use(node: Node) -> list[Run]:
    """What a node runs. A backend counts only in a root, and a file that a unit replaces does not count."""
    assert node.package
    runs = node.loader.runs(node)
    if runs is None:
        runs = list(runs_of(node))
    is_root = node.is_root or node.is_template
    laid_over = set()
    if isinstance(node.directory, LayeredDirectory):
        files = node.directory.config_files
        laid_over = {file.name for file in files if file.document.path in node.directory.laid_over}
    return [
        run
        for run in runs
        if (is_root or run.phase != "init")
        and posixpath.basename(run.place).rpartition(":")[0] not in laid_over
    ]


def runs_of(node: Node) -> tuple[Run, ...]:
    """All that a package's module can run, wherever it is used."""
    assert node.package
    contents, key = node.package.contents, (node.subdir, node.is_template)
    if key not in contents.runs:
        contents.runs[key] = _runs(contents, *key)
    return contents.runs[key]


def _runs(contents: Contents, subdir: str, is_template: bool) -> tuple[Run, ...]:
    defined = list(_defined_executions(contents, subdir))
    if is_template:
        from tfward.packages import templates

        defined += templates.executions(contents, subdir)
    by_name: dict[str, list[tuple[Execution, str]]] = {}  # Overrides and provisioners can share a name.
    for found, code in defined:
        by_name.setdefault(found.name, []).append((found, code))
    runs = []
    for name, parts in sorted(by_name.items()):
        first, codes = parts[0][0], list(dict.fromkeys(code for _, code in parts))
        files = scripts.reachable_files(contents, subdir, codes if first.effect == execution.RUNS else [])
        digests = [f"{posixpath.relpath(file, subdir)} {contents.digests[file]}" for file in sorted(files)]
        place = storage.path_and_line(first.header, contents.root)
        runs.append(Run(name, place, first.effect, first.phase, short_digest(codes + digests)))
    return tuple(runs)


def _defined_executions(contents: Contents, subdir: str) -> Iterator[tuple[Execution, str]]:
    directory = contents.directory(posixpath.normpath(f"{contents.root}/{subdir}"))
    found = [
        (module, one)
        for module in directory.modules
        for one in execution.find(module, is_downloaded_root=True)
    ]
    if not found:
        return
    # Every module that could pass it a value counts, so that the digest does not depend on who calls it.
    names = [name for name in contents.names() if kind_of(posixpath.basename(name)) == "config"]
    paths = {
        posixpath.dirname(f"{contents.root}/{name}")
        for name in names
        if not scripts.side_directory(name, subdir)
    }
    others = [
        module for path in sorted(paths - {directory.path}) for module in contents.directory(path).modules
    ]
    references = References(contents.workspace, [*directory.modules, *others])
    for module, one in found:
        yield one, definition(references, module, one)


def definition(references: References, module: Module, found: Execution) -> str:
    """Its code, and all that the package itself feeds into it, however many calls away."""
    document, start, end = found.whole
    own = [
        expression
        for expression in references.expressions
        if expression.module is module
        and expression.value.document is document
        and start <= expression.value.start < end
    ]
    feeding = references.feeding(own, _passes_code_on)[len(own) :]
    return "\n".join(hcl.normalized(span) for span in (found.whole, *(other.value for other in feeding)))


def _passes_code_on(expression: Expression) -> bool:
    return expression.kind not in ("resource", "data", "ephemeral") or expression.block.labels[0] in _CARRIERS


def remote_providers(node: Node) -> dict[str, Requirement]:
    """The first mention of each provider that the package's code asks for, by short name."""
    found: dict[str, Requirement] = {}
    seen = set()
    for module in node.directory.modules:
        for need in module.requirements():
            if need.provider not in seen and node.is_remote(need.span):
                seen.add(need.provider)
                found.setdefault(need.provider.short, need)
    return found


def own_providers(node: Node) -> set[str]:
    """The providers that the user's code asks for, whatever a package in the same directory declares."""
    directory = node.directory
    if node.package is None:
        return set(directory.providers)
    if not isinstance(directory, LayeredDirectory):
        return set()
    own_files = [file for file in directory.config_files if file.document.path in directory.laid_over]
    modules = views_of(directory.reader, directory.path, own_files, []).values()
    return {need.provider.short for module in modules for need in module.requirements()}
