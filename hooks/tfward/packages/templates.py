"""A Terragrunt stack's remote templates: what they call where the stack puts them, and what they run."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from tfward import hcl
from tfward.hcl.values import Dynamic, Watched, as_map, known
from tfward.model import ModuleCall, Span
from tfward.packages.contents import Contents, Files, content_hash, tree_of
from tfward.packages.graph import Inputs, Loader, Node, is_own_code
from tfward.repository.filenames import is_added_by_terragrunt, kind_of
from tfward.repository.trees import FileTree, MountedTree
from tfward.system import storage
from tfward.terraform.directories import Workspace
from tfward.terraform.execution import RUNS, Execution
from tfward.terraform.inventory import Inventory
from tfward.terraform.roots import UnitRoot
from tfward.terraform.terragrunt import Estate, Unit
from tfward.terraform.terragrunt.configs import Site
from tfward.terraform.terragrunt.stacks import StackBlock

_HOOKS = ("before_hook", "after_hook", "error_hook", "extra_arguments")


class Values(Watched):
    """What a stack passes to a template, and where it puts the template."""

    def __init__(self, site: Site, tree: FileTree) -> None:
        super().__init__()
        self.site = site
        self.tree = tree
        with suppress(Dynamic):  # A source that draws on them is then unknown.
            self.update(as_map(site.values() if site.values else {}))


class UnitInputs(dict[str, hcl.Lazy]):
    """What a unit from a template passes to its source, and the files that it lays over that."""

    def __init__(self, root: UnitRoot) -> None:
        super().__init__(root.given)
        self.own_names = root.own_names


def tops(inventory: Inventory, tree: FileTree, loader: Loader, stack: str) -> Iterator[Node]:
    """A node for each remote template that a stack in the repository names."""
    for call, values in _remote_calls(inventory.remote_templates(stack), tree):
        node = Node(loader, inventory.tool_in(stack), None, call)
        node.inputs.append(values)
        yield node


def _remote_calls(blocks: list[StackBlock], tree: FileTree) -> Iterator[tuple[ModuleCall, Values]]:
    for block in blocks:
        for call in block.calls:
            if block.site and not (call.parsed and is_own_code(call.parsed)):
                yield call, Values(block.site, tree)


def files_of(contents: Contents, subdir: str) -> Files:
    prefix = f"{subdir}/".removeprefix("./")
    names = [name for name in contents.names() if name.startswith(prefix)]
    return {name.removeprefix(prefix): contents.file(name) for name in names}


def generated(node: Node, values: Values) -> tuple[Workspace, list[Unit], list[StackBlock]]:
    """The repository with a template in its place, the units that this makes, and its remote blocks."""
    assert node.package
    assert node.call
    site = Site(values.site.directory, known(values))
    mounted = tree_of(files_of(node.package.contents, node.subdir), f"{site.directory}/")
    workspace = Workspace(MountedTree(values.tree, site.directory, mounted))
    return workspace, *Estate(workspace.reader).generated_from(node.call.keyword, site)


def copied_hash(contents: Contents, subdir: str) -> str:
    """Of a template's own directory, which Terragrunt copies without the rest of its package."""
    files = files_of(contents, subdir)
    return content_hash(
        {name: file.digest for name, file in files.items() if not is_added_by_terragrunt(name)}
    )


def calls(node: Node, values: Values) -> Iterator[tuple[ModuleCall, Inputs]]:
    """The remote calls that a template makes, itself or through the local templates in it."""
    site = values.site
    workspace, units, blocks = generated(node, values)
    yield from _remote_calls(blocks, workspace.tree)
    for unit in units:
        root = UnitRoot(workspace, unit)
        found: list[tuple[ModuleCall, Inputs]] = [(call, UnitInputs(root)) for call in unit.calls]
        for module in root.local_modules():
            if storage.is_within(module.path, site.directory):
                found += [(call, module.arguments.get(call.name, {})) for call in module.calls]
        yield from ((call, inputs) for call, inputs in found if not (call.parsed and call.parsed.is_local))
    for path, problem in workspace.reader.problems.items():
        if storage.is_within(path, site.directory):
            raise problem


def executions(contents: Contents, subdir: str) -> Iterator[Execution]:
    """A function or a local can feed any of them, so the code of each is its whole file."""
    reader = contents.workspace.reader
    for name in files_of(contents, subdir):
        path = posixpath.normpath(f"{contents.root}/{subdir}/{name}")
        if kind_of(posixpath.basename(name)) != "terragrunt":
            continue
        if file := reader.outline(*posixpath.split(path)):
            whole = Span(file.document, file.document.start, len(file.document.text))
            with reader:
                for label, effect, header in _in_file(file.body, whole):
                    yield Execution(f"{name} {label}", effect, "init", header, whole)


def _in_file(body: hcl.Body, whole: Span) -> Iterator[tuple[str, str, Span]]:
    for settings in body.blocks("terraform"):
        for kind in _HOOKS:
            for block in settings.body.blocks(kind, 1):
                yield f"{kind}.{block.labels[0]}", RUNS, block.header
    for block in body.blocks("engine"):
        yield "engine", RUNS, block.header
    for block in body.blocks("generate", 1):
        yield f"generate.{block.labels[0]}", "writes code", block.header
    for block in body.blocks("remote_state"):
        yield "remote_state", "chooses where the state goes", block.header
    settings_by_name = {
        "terraform_binary": RUNS,
        "generate": "writes code",
        "remote_state": "moves the state",
    }
    for name, effect in settings_by_name.items():
        if value := body.get(name):
            yield name, effect, value
    if call := re.search(r"\brun_cmd\b", whole.text):
        yield "run_cmd", RUNS, whole._replace(start=whole.start + call.start())
