"""Verifies the unit that Terragrunt is about to run, and installs its modules."""

import os
from argparse import Namespace

from tfward.checking import tree
from tfward.commands.install.hook import show_block
from tfward.commands.install.roots import open_project, publish
from tfward.console.terminal import complain, say
from tfward.findings.report import CLEAN
from tfward.installed import cache_layout, modules_directory
from tfward.installed.cache_contents import Cache
from tfward.installed.receipts import Verdict
from tfward.installed.replacements import Replacements, copy_for_unit
from tfward.installed.running import RunningUnit, downloaded_call
from tfward.installed.unit_source import CannotTell, UnitSource
from tfward.locking.fetching import LockedGraphs
from tfward.model import Failure, Finding
from tfward.packages.graph import Node, tops
from tfward.packages.package import Package
from tfward.repository import records
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.terraform.roots import Root, UnitRoot
from tfward.terraform.terragrunt.units import tool_named


def install(options: Namespace, root: str, directory: str) -> tuple[int, Verdict | None]:
    """`root` is the top of the download, and `directory` the one that Terraform will run in."""
    project = open_project(options, [os.curdir])
    graphs = LockedGraphs(
        project, options.mirror, Replacements.given(options.replace, needs_absolute_paths=True)
    )
    try:
        unit = _running_unit(project, graphs, options, root, directory)
        if unit.cache.call:
            (top,) = tops(unit, graphs, project.inventory.tool_of(unit))
            if not top.failure and top.package:
                _install_source(unit, top.package, is_watched=options.terragrunt_source is not None)
    except CannotTell:
        if options.terragrunt_source is None:
            show_block("with its older hook, tfward cannot see what Terragrunt downloads. Put")
        raise

    def templates_of(_: Root) -> list[Finding]:
        blocks = unit.origin.downloads if unit.origin else ()
        return [found for b in blocks for found in tree.of_generated_template(b, unit.tool, graphs.accepted)]

    graphs.add([unit], [])
    report = graphs.judge(templates_of)
    nodes = graphs.ready.get(unit, [])
    if nodes and modules_directory.is_needed(directory, nodes):
        say(*modules_directory.install(directory, nodes))
    for notice in graphs.replacements.notices:
        complain(notice)
    if nodes and not report.findings:
        return CLEAN, None if graphs.replacements.notices else _verdict(project, unit, nodes)
    return publish(graphs, report, project, options.format), None


def _running_unit(
    project: Project, graphs: LockedGraphs, options: Namespace, root: str, directory: str
) -> RunningUnit:
    found = (unit for unit in project.inventory.run_in(project.cwd) if unit.runs_in == project.cwd)
    unit = next((unit for unit in found if isinstance(unit, UnitRoot)), None)
    if unit is None:
        for problem in project.workspace.reader.problems.values():
            raise problem
        raise Failure(f"{project.cwd} has no terragrunt.hcl")
    subdir, call = storage.relative(directory, root), None
    if not cache_layout.is_copied_from_disk(root):
        call = downloaded_call(unit.unit, root, options.terragrunt_source or "", graphs.accepted)
        assert call.parsed
        call = call._replace(parsed=call.parsed._replace(subdir=subdir))
    tool = tool_named(os.environ.get("TG_CTX_TF_PATH", ""))
    return RunningUnit(unit, Cache(unit.unit, call, root, subdir), tool, options.assignments)


def _install_source(unit: RunningUnit, package: Package, *, is_watched: bool) -> None:
    source = UnitSource(unit.cache, copy_for_unit(package), has_paused=is_watched)
    if summary := source.install():
        say(summary)
    if source.needs_new_run:
        raise Failure("what the download had may have changed what Terragrunt wrote after it. Run it again")
    unit.own_files = source.own


def _verdict(project: Project, unit: RunningUnit, nodes: list[Node]) -> Verdict | None:
    """None where code outside the cache runs, which the next hook then has to read again."""
    directories = [node.directory.path for node in nodes if not node.package or node.package.copy]
    directories.append(modules_directory.path_in(unit.cache.working_directory))
    if not all(storage.is_within(path, unit.cache.root) for path in directories):
        return None
    paths = {*project.policy_files, *project.policy.key_files, *project.workspace.reader.seen}
    paths.update(map(project.record_path, records.ALL))
    variables = {f"TF_VAR_{name}" for module in nodes[0].instances for name in module.variables_read}
    return Verdict(sorted(paths), sorted(variables), "")
