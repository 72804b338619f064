"""`install` as a person or a pipeline runs it: on plain roots, and ahead of Terragrunt."""

import os
import posixpath
from argparse import Namespace
from collections.abc import Iterator, Sequence

from tfward.checking.locked_tree import chosen_roots, unlockable_calls
from tfward.checking.tree import OTHER_TEMPLATE, REGENERATE_FIX
from tfward.commands import common
from tfward.commands.install.hook import show_block
from tfward.commands.installed_roots import outside_caches
from tfward.console.terminal import complain, counted, say
from tfward.findings.report import Report
from tfward.installed import cache_contents, manifest, modules_directory, terragrunt_cache, writing
from tfward.installed.cache_contents import Cache
from tfward.installed.downloads import GeneratedTemplate
from tfward.installed.replacements import VARIABLE, Replacements, copy_for_unit
from tfward.installed.running import plain_run
from tfward.installed.unit_source import UnitSource, has_download_hooks
from tfward.locking.fetching import LockedGraphs
from tfward.model import Failure, Fault
from tfward.packages import templates
from tfward.packages.graph import Node
from tfward.repository import records, write_lock
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.terraform.roots import Root, UnitRoot
from tfward.terraform.terragrunt import Unit
from tfward.text.redaction import quote


class _Unguarded(Failure):
    """Terragrunt would download something for a unit, and no hook would verify it."""

    def __init__(self, unit: Unit) -> None:
        cause = "it has no before_hook that runs `tfward install`"
        for include in unit.unresolved_includes:
            cause += f", unless that is in an include that cannot be worked out: {include.reason}"
        super().__init__(f"Terragrunt would download its code unchecked, since {cause}")


def open_project(options: Namespace, paths: Sequence[str]) -> Project:
    project = common.open_project(options, paths, from_disk=True)
    write_lock.require_on_disk(project.record_path(records.MODULE_LOCK))
    return project


def publish(graphs: LockedGraphs, report: Report, project: Project, output_format: str) -> int:
    for complaint in graphs.failures:
        complain(complaint)
    if graphs.stopped:
        paths = [root if isinstance(root, str) else root.runs_in for root in graphs.stopped]
        names = ", ".join(storage.relative(path, project.top) for path in paths)
        complain(f"nothing was installed in {counted(len(paths), 'root')}: {names}")
    return common.publish(report, project, output_format)


def run(options: Namespace) -> int:
    if options.downloaded or options.terragrunt_source is not None:
        raise Failure("--downloaded and --terragrunt-source are only for Terragrunt's hooks")
    project = open_project(options, outside_caches(options.paths))
    roots, stacks = _roots(project)
    unlockable = list(unlockable_calls(project))
    if not roots and not stacks and not unlockable:
        for problem in project.workspace.reader.problems.values():
            raise problem
        raise Failure("there is no root, Terragrunt unit or stack there")
    graphs = LockedGraphs(project, options.mirror, Replacements.given(options.replace))
    graphs.add([r if isinstance(r, UnitRoot) else plain_run(r, options.assignments) for r in roots], stacks)
    _verify_templates(graphs, asks_sources=not options.mirror)
    report = graphs.judge()
    _tell_of_replacements(graphs, options)
    tell = say if options.format == "text" else complain  # Standard output then holds only the report.
    failures: list[Failure] = []
    for owner, nodes in graphs.ready.items():
        name = storage.relative(owner if isinstance(owner, str) else owner.runs_in, project.cwd)
        try:
            for line in _install(owner, nodes, options):
                tell(f"{name}: {line}")
        except Failure as failure:
            complain(f"{name}: {failure}")
            failures.append(failure)
    for call in unlockable:
        place = storage.path_and_line(call.block, project.cwd)
        complain(f"{place}: only its own platform installs this {call.keyword}, so tfward cannot guard it")
    if any(isinstance(failure, _Unguarded) for failure in failures):
        show_block("put")
    report = report._replace(failures=report.failures + len(failures) + len(unlockable))
    return publish(graphs, report, project, options.format)


def _roots(project: Project) -> tuple[list[Root], list[str]]:
    roots, stacks = chosen_roots(project)
    roots = [
        root
        for root in roots
        if project.covers(root.path) or project.covers(root.runs_in) or root.path in project.selection
    ]
    if sum(root.kind == "plain" for root in roots) > 1 and os.path.isabs(manifest.data_directory()):
        raise Failure("TF_DATA_DIR is an absolute path, which can serve only one root. Name that root")
    return roots, stacks


def _tell_of_replacements(graphs: LockedGraphs, options: Namespace) -> None:
    for pattern in graphs.replacements.unused:
        if any(flag.startswith(f"{pattern}=") for flag in options.replace) and not graphs.stopped:
            raise Failure(f"--replace: nothing here calls a package that matches {quote(pattern)}")
    for node, package in graphs.packages:
        if package.checkout and node.is_template:
            raise Failure(
                f"{package.identity.address} is a stack's template, which Terragrunt alone downloads"
            )
        if package.checkout and options.replace and isinstance(node.root, UnitRoot):
            raise Failure(f"Terragrunt's hook would undo --replace. Set {VARIABLE}=SOURCE=DIR for Terragrunt")
    for notice in graphs.replacements.notices:
        complain(notice)


def _verify_templates(graphs: LockedGraphs, *, asks_sources: bool) -> None:
    """Terragrunt downloads a stack's template for each run, and no hook comes between that and its code."""
    for node, package in graphs.packages:
        if package.checkout or not (node.is_template and node.call and node.call.parsed):
            continue
        try:
            if asks_sources:
                current = graphs.lookup.download(node.call.parsed, None, node.tool)
                current = current._replace(identity=package.identity)
                graphs.lookup.require_unchanged(current, node.call.parsed, graphs.accepted)
            for values in node.inputs:
                assert isinstance(values, templates.Values)
                _require_as_locked(node, values.site.directory, is_optional=asks_sources)
        except Failure as failure:
            graphs.note_failure(node, failure)


def _require_as_locked(node: Node, directory: str, *, is_optional: bool) -> None:
    assert node.package
    if not os.path.isdir(directory):
        if not is_optional:
            raise Failure(
                "Terragrunt cannot take a template from a mirror. Run `terragrunt stack generate` first"
            )
    elif GeneratedTemplate(directory).hash != templates.copied_hash(node.package.contents, node.subdir):
        raise Fault("content-changed", OTHER_TEMPLATE, REGENERATE_FIX)


def _install(owner: Root | str, nodes: list[Node], options: Namespace) -> Iterator[str]:
    if isinstance(owner, str):
        _require_hooks_in_templates(nodes)
    elif isinstance(owner, UnitRoot):
        yield from _prepare_unit(owner.unit, nodes, is_offline=bool(options.mirror))
    elif modules_directory.is_needed(owner.path, nodes):
        with write_lock.held_in(modules_directory.path_in(owner.path)):
            yield from modules_directory.install(owner.path, nodes)
        names = sorted(nodes[0].instances[0].variables_read)
        if names and not options.assignments and owner.workspace.var_files(owner.path):
            yield f"var.{names[0]} chooses a source, so give install the -var and -var-file that init gets"


def _has_guard(unit: Unit) -> bool:
    return any(hook.is_guard for hook in unit.hooks)


def _require_hooks_in_templates(nodes: list[Node]) -> None:
    for node in nodes:
        downloads = node.is_template and any(not child.is_template for child in node.children)
        for values in node.inputs if downloads else ():
            assert isinstance(values, templates.Values)
            _, units, _ = templates.generated(node, values)
            for unit in units:
                if not _has_guard(unit):
                    raise _Unguarded(unit)


def _prepare_unit(unit: Unit, nodes: list[Node], *, is_offline: bool) -> Iterator[str]:
    """Only the source is placed. Terragrunt takes a cache with a `.terraform` for initialised."""
    top, *branches = (node for node in nodes if node.parent is None)
    remote = [node for node in nodes if node.package and not node.package.copy and node.starts_package]
    cache = terragrunt_cache.place_of(unit, top.call)
    if cache:
        _remove_unused_modules(cache)
    is_placed = cache is not None and top in remote and not branches and _can_place(unit)
    if _has_guard(unit):
        is_placed = is_placed and (is_offline or not _needs_real_download(unit, nodes))
    elif remote != ([top] if is_placed else []):
        raise _Unguarded(unit)
    if cache and is_placed and top.package:
        with write_lock.held_in(posixpath.dirname(cache.root)):
            if summary := UnitSource(cache, copy_for_unit(top.package)).install():
                yield summary


def _can_place(unit: Unit) -> bool:
    """Terragrunt runs the hooks around a download only if it downloads."""
    return not unit.unresolved_includes and not has_download_hooks(unit)


def _needs_real_download(unit: Unit, nodes: list[Node]) -> bool:
    """Whether the unit could miss what only a download has: git's history, or Terragrunt's list of a copy."""
    package = nodes[0].package
    assert package
    may_run_git = any(map(modules_directory.may_run_git, nodes)) or not all(
        h.runs_install for h in unit.hooks
    )
    return bool(package.subdir or (package.commit and may_run_git))


def _remove_unused_modules(cache: Cache) -> None:
    """Release 0.3.0 put them in a cache that Terragrunt had never run in, where they hide its outputs."""
    data = f"{cache.working_directory}/.terraform"
    has_run = os.path.lexists(f"{cache.working_directory}/{cache_contents.MANIFEST_NAME}")
    if not has_run and os.path.isfile(f"{data}/modules/modules.json") and os.listdir(data) == ["modules"]:
        writing.remove(data)
