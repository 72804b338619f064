"""Put exactly the locked modules in place, so that `init` downloads none."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from tfward.checking import generated_templates
from tfward.checking.locked_tree import chosen_roots
from tfward.commands import common
from tfward.commands.installed_roots import outside_caches
from tfward.console.terminal import complain, counted, say
from tfward.installed import manifest, terragrunt_cache, writing
from tfward.locking.reviewed import ReviewedGraphs
from tfward.model import Failure, Finding
from tfward.packages import mirror
from tfward.packages.accepted import Accepted
from tfward.packages.graph import Node
from tfward.remote.locking import Mode
from tfward.repository.filenames import UNIT_NAMES
from tfward.system import storage
from tfward.terraform.inventory import Inventory
from tfward.terraform.project import Project
from tfward.terraform.roots import Root, UnitRoot


def configure(parser: ArgumentParser) -> None:
    common.add_paths(parser, "roots or Terragrunt units, or directories that hold them")
    parser.add_argument(
        "--from", dest="mirror", metavar="DIR", help="take the packages from this mirror only"
    )
    common.add_policy_options(parser)
    common.add_format_option(parser)


def run(options: Namespace) -> int:
    project = common.open_project(options, outside_caches(options.paths), from_disk=True)
    mode = Mode(
        installs=True, is_as_run=True, mirror=mirror.reader(options.mirror) if options.mirror else None
    )
    roots, stacks = _roots(project)
    accepted = Accepted(project)

    def templates_of(root: Root) -> list[Finding]:
        blocks = root.origin.downloads if isinstance(root, UnitRoot) and root.origin else ()
        return [
            found for block in blocks for found in generated_templates.findings(block, root.tool, accepted)
        ]

    graphs = ReviewedGraphs(project, roots, stacks, mode, templates_of)
    tell = say if options.format == "text" else complain  # Standard output then holds only the report.
    failures = 0
    for root, nodes in graphs.ready.items():
        if isinstance(root, Root):
            name = storage.relative(root.runs_in, project.cwd if not _is_in_cache(project) else project.top)
            try:
                for line in _install(root, nodes):
                    tell(f"{name}: {line}")
            except Failure as failure:
                complain(f"{name}: {failure}")
                failures += 1
    for complaint in graphs.complaints:
        complain(complaint)
    if graphs.stopped:
        paths = [root if isinstance(root, str) else root.runs_in for root in graphs.stopped]
        names = ", ".join(storage.relative(path, project.top) for path in paths)
        complain(f"nothing was installed in {counted(len(paths), 'root')}: {names}")
    report = graphs.report._replace(failures=graphs.report.failures + failures)
    return common.publish(report, project, options.format)


def _is_in_cache(project: Project) -> bool:
    return terragrunt_cache.unit_directory(project.cwd) != project.cwd


def _roots(project: Project) -> tuple[list[Root], list[str]]:
    project.inventory = Inventory(project.workspace, project.top, lambda: project.own_files, os.environ)
    named = project.named_directories
    is_each_a_unit = not project.named_files and all(_is_single_unit(path, project) for path in named)
    if is_each_a_unit:  # as from Terragrunt's hook, where reading the whole repository would be slow
        roots, stacks = [root for path in named for root in project.inventory.run_in(path)], list[str]()
    else:
        roots, stacks = chosen_roots(project)
        roots = [
            root
            for root in roots
            if project.covers(root.path) or project.covers(root.runs_in) or root.path in project.selection
        ]
    if not roots and not stacks:
        for problem in project.workspace.reader.problems.values():
            raise problem
        raise Failure("there is no root, Terragrunt unit or stack there")
    if len(roots) > 1 and os.path.isabs(manifest.data_directory()):
        raise Failure("TF_DATA_DIR is an absolute path, which can serve only one root. Name that root")
    return roots, stacks


def _is_single_unit(path: str, project: Project) -> bool:
    if set(UNIT_NAMES).isdisjoint(project.tree.names(path)):
        return False
    below = (file for file in project.tree.files_under(path) if file.endswith(UNIT_NAMES))
    return _is_in_cache(project) or all(file.rpartition("/")[0] == path for file in below)


def _install(root: Root, nodes: list[Node]) -> Iterator[str]:
    if not isinstance(root, UnitRoot):
        yield from writing.install_modules(root.path, nodes)
        return
    top, *others = (node for node in nodes if node.parent is None)
    if others:
        raise Failure("its source depends on a condition that cannot be worked out")
    cache = terragrunt_cache.place_of(root.unit, top.call)
    is_generated = os.path.isdir(root.runs_in)
    if cache and is_generated and top.package and not top.package.copy:
        yield from writing.install_source(cache, top.package)
    if cache and os.path.isdir(cache.working_directory):
        yield from writing.install_modules(cache.working_directory, nodes, keeps_outputs=True)
    elif any(node.package and not node.package.copy for node in nodes):
        # Only Terragrunt copies a local source, or generates a stack's unit.
        yield "nothing installed: Terragrunt has not made its cache, so this needs the before_hook"
