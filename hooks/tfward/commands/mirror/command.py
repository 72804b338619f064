"""Write the locked, reviewed packages to a directory, which is also a static module registry."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from tfward.checking.locked_tree import chosen_roots
from tfward.commands import common
from tfward.console.terminal import complain, counted, say
from tfward.findings.report import FOUND_ERRORS
from tfward.locking.fetching import LockedGraphs
from tfward.model import Failure, Refusal
from tfward.packages import mirror
from tfward.packages.graph import Node, is_local


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("directory", metavar="DIR", help="the mirror, which may exist already")
    common.add_paths(parser, "roots or Terragrunt units, or directories that hold them")
    common.add_policy_options(parser)


def run(options: Namespace) -> int:
    project = common.open_project(options, options.paths)
    graphs = LockedGraphs(project)
    graphs.add(*chosen_roots(project))
    report = graphs.judge()
    nodes = [node for nodes in graphs.ready.values() for node in nodes]
    packages = {
        node.package.identity: node.package for node in nodes if node.package and not node.package.copy
    }
    if not packages and not graphs.stopped:
        raise Failure("no root there calls a remote module, so there is nothing to mirror")
    added, has_refusal = 0, False
    for identity, package in sorted(packages.items()):
        is_new = mirror.add(options.directory, package.contents)
        try:
            if package.source.kind == "registry" and package.subdir:
                complain(f"{identity} is in a subdirectory, so only `install --from` can use it")
            elif package.source.kind == "registry":
                is_new |= mirror.publish(options.directory, package)
        except Refusal as refusal:
            complain(str(refusal))
            has_refusal = True
        added += is_new
    say(f"{options.directory} has {counted(len(packages), 'package')} from here, {added:,} of them new")
    say(*sorted(set(_bypasses(nodes))))
    for complaint in graphs.failures:
        complain(complaint)
    if graphs.stopped:
        complain(f"the packages of {counted(len(graphs.stopped), 'root')} were not mirrored")
    return max(common.publish(report, project, "text"), FOUND_ERRORS if has_refusal else 0)


def _bypasses(nodes: list[Node]) -> Iterator[str]:
    for node in nodes:
        if node.within and node.package and not is_local(node) and node.package.source.kind != "registry":
            yield f"Plain `init` bypasses the mirror for {node.package.identity}, in {node.within.identity}"
