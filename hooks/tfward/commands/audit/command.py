"""Compare the installed module tree with the module lock, after `init` and before `plan`."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial

from tfward.checking import tree
from tfward.checking.code_rules import CodeRules
from tfward.commands import common
from tfward.commands.audit import rules
from tfward.commands.installed_roots import Installation, InstalledRoots, outside_caches
from tfward.console.terminal import complain
from tfward.findings.report import Report
from tfward.findings.triage import Triage, unreadable
from tfward.model import Failure, Finding, Identity
from tfward.packages.accepted import Accepted
from tfward.packages.graph import Node
from tfward.packages.package import Package, is_range
from tfward.policy.catalogue import RULES
from tfward.terraform.roots import UnitRoot
from tfward.vendoring import changes
from tfward.vendoring.origins import judge_origin


def configure(parser: ArgumentParser) -> None:
    common.add_paths(parser, "root modules, Terragrunt units or stacks, or directories that hold them", "DIR")
    parser.add_argument("--accept", "--accept-changed", action="store_true", help=SUPPRESS)
    common.add_policy_options(parser)
    common.add_format_option(parser)


def run(options: Namespace) -> int:
    if options.accept:
        raise Failure("the audit no longer records anything. Run `tfward lock`, and then `tfward review`")
    project = common.open_project(options, outside_caches(options.paths), from_disk=True)
    project.records.require_migrated()
    # A root that was asked for by name is never passed over.
    roots = InstalledRoots(project.under(project.policy._replace(exclude=None)), project.policy.exclude)
    for note in roots.notes:
        complain(note)
    return common.publish(Audit(roots).report(), roots.project, options.format)


class Audit:
    def __init__(self, roots: InstalledRoots) -> None:
        self._roots = roots
        self._project = project = roots.project
        self._policy = project.policy
        self._accepted = Accepted(project)
        # What is installed may lack files of its package, so the digests in the lock count too.
        self._code_rules = CodeRules(
            project, self._accepted, partial(changes.reviewed_names, accepted=self._accepted)
        )

    def report(self) -> Report:
        findings, installations = [], self._roots.installations
        for installation in installations:
            for finding in self._with_units(installation):
                texts = finding.message, finding.fix, finding.offence
                message, fix, offence = map(installation.loader.without_secrets, texts)
                findings.append(finding._replace(message=message, fix=fix, offence=offence))
        findings += rules.missing_locks(self._roots)
        nodes = [node for installation in installations for node in installation.calls]
        calls = sum(node.call is not None and (node.parent is not None or node.is_loaded) for node in nodes)
        files = 0
        if not calls:  # then the files are all that shows what was looked at
            files = sum(len(node.directory.config_files) for node in nodes if node.is_loaded)
        return Triage(self._project).report(findings, files=files, module_calls=calls)

    def _with_units(self, installation: Installation) -> Iterator[Finding]:
        root = installation.loader.root
        if not isinstance(root, UnitRoot):
            yield from self._findings(installation)
            return
        yield from rules.remote_templates(root, self._accepted, self._policy)
        for finding in (*self._findings(installation), *rules.doubtful_files(installation.loader.cache)):
            yield finding._replace(units=(root.unit.path,))

    def _findings(self, installation: Installation) -> Iterator[Finding]:
        for node, fault in installation.faults:
            yield tree.of_fault(node, fault, self._policy)
        for node in installation.calls:
            if node.call and (node.parent or node.is_loaded):
                for finding in tree.of_call(node, self._policy):
                    if not (RULES[finding.rule].is_settled_by_lock and self._is_nested_and_locked(node)):
                        yield finding
        yield from rules.denied_in_lock(installation.loader.root, self._policy)
        yield from (finding for finding, _, _ in self._code_rules.findings(installation.calls))
        for node in installation.modules:
            if package := node.package:
                for finding in self._package(node, package, installation.loader.reinstall):
                    yield finding._replace(address=finding.address or package.source.address)

    def _is_nested_and_locked(self, node: Node) -> bool:
        package = node.package if node.within and node.is_loaded else None
        if package is None or not self._accepted.entry(package.identity) or self._accepted.changes(package):
            return False
        return self._locked_identity(node, package) == package.identity

    def _locked_identity(self, node: Node, package: Package) -> Identity | None:
        has_default_host = node.call and node.call.parsed and node.call.parsed.default_host
        source = node.call.parsed if has_default_host and node.call and node.call.parsed else package.source
        return self._accepted.identity_in_run(node, source)

    def _package(self, node: Node, package: Package, reinstall: str) -> Iterator[Finding]:
        yield from rules.within_fingerprint(node, package)
        for problem in tree.problems_in(node, package):
            yield tree.relocated(unreadable(problem), node, self._policy)
        if not node.starts_package:
            return
        yield from tree.escaping_links(node, package)
        yield from rules.at_pinned_commit(node, package, reinstall)
        yield from rules.recorded(node, package, self._accepted, reinstall)
        if node.call and is_range(node.call):
            locked = self._locked_identity(node, package)
            if locked not in (None, package.identity):
                predicate = f"installs {package.identity}, but it is locked to {locked}"
                fix = "run `tfward install`, or move the lock with `tfward lock --upgrade`"
                yield tree.about("stale-install", node, predicate, fix, package.identity.pin)
        if package.copy:
            copies = [other.package.copy for other in (node, *node.ancestors()) if other.package]
            *_, outermost = filter(None, copies)
            origin, caller = package.copy.origin, tree.anchor_of(node)
            yield from judge_origin(origin, caller, self._policy, tree.unit_file(node), called=outermost)
