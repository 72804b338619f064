"""Judges installed module trees, and records what the user accepts."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tfward.commands.audit import rules as rules
from tfward.findings.report import COULD_NOT_CHECK, Report
from tfward.findings.triage import Triage, unreadable
from tfward.installed.packages import Install
from tfward.installed.tree import Installations, InstalledModule, InstalledTree, Site, installed_trees
from tfward.model import Failure, Finding
from tfward.repository import records
from tfward.repository.records import PackageRecord
from tfward.rules import allowed_sources
from tfward.rules.calls import judge_call
from tfward.terraform import execution
from tfward.terraform.directories import Directory
from tfward.terraform.project import Project

# With one of these, the files on disk are not known to be what the pin stands for.
_UNSOUND = ("stale-install", "commit-mismatch", "escapes-package")


class Acceptance(NamedTuple):
    identity: tuple[str, str]
    record: PackageRecord
    before: PackageRecord | None


def _constructs_of(directory: Directory) -> list[execution.Execution]:
    return list(dict.fromkeys(found for module in directory.modules for found in execution.find(module)))


class Audit:
    def __init__(self, project: Project) -> None:
        self._project = project
        # A root that was asked for by name is never passed over.
        self._policy = project.policy = project.policy._replace(exclude=None)
        self._path = project.record_path(records.PACKAGES)
        self._records = records.load_packages(self._path)
        self._installations = Installations(project.workspace)
        self._trees = installed_trees(project, self._installations)
        self._constructs = cache(_constructs_of)

    def report(self) -> Report:
        findings = [finding for tree in self._trees for finding in self._findings(tree)]
        calls = sum(len(tree.sites) for tree in self._trees)
        return Triage(self._project).report(findings, module_calls=calls)

    def _findings(self, tree: InstalledTree) -> Iterator[Finding]:
        for rule, site, cause, fix in tree.faults:
            where = f" ({rules.place(site.within, site.call.block, self._policy)})" if site.within else ""
            yield rules.about(rule, site, cause + where, fix, cause)
        for site in tree.sites:
            for finding in judge_call(site.call, self._policy, site.anchor.block.path):
                yield rules.relocated(finding, site, site.within, self._policy) if site.within else finding
        own = {name for node in tree.nodes if not node.install for name in node.directory.providers}
        for node in tree.nodes:
            if node.site and node.install:
                yield from self._remote_module(node, node.site, node.install, own)

    def _remote_module(
        self, node: InstalledModule, site: Site, install: Install, own: set[str]
    ) -> Iterator[Finding]:
        policy, record = self._policy, self._records.get(install.package.identity)
        if install is not site.within:
            yield from rules.intact(site, install)
            yield from rules.recorded(site, install, record)
        for construct in self._constructs(node.directory):
            yield from rules.within_fingerprint(site, install, construct)
            if not record or rules.recorded_name(node, construct) not in record.constructs:
                yield rules.code_execution(site, construct, rules.place(install, construct.header, policy))
        for name, (provider, _, span, block) in node.directory.providers.items():
            if name not in own and not (record and name in record.providers):
                yield rules.new_provider(site, provider, rules.place(install, span, policy))
            settings = policy.settings(site.anchor.block.path, provider.address)
            for finding in allowed_sources.allowed_provider(provider, span, block, settings):
                yield rules.relocated(finding, site, install, policy)
        for path, problem in self._installations.remote.reader.problems.items():
            if node.directory.path in (path, path.rpartition("/")[0]):
                yield rules.relocated(unreadable(problem), site, install, policy)

    def accept(self, *, changed: bool) -> list[Acceptance]:
        """Records every sound package. Nothing is recorded from a tree that could not be read whole."""
        report = self.report()
        if report.exit_code == COULD_NOT_CHECK:
            return []
        unsound = {(found.span, found.subject) for found in report.findings if found.rule in _UNSOUND}
        offers: dict[tuple[str, str], list[tuple[InstalledModule, Install]]] = {}
        doubted: set[Install] = set()
        for node in (node for tree in self._trees for node in tree.nodes):
            if node.site and node.install:
                is_unsound = (node.site.anchor.block, rules.subject(node.site)) in unsound
                if is_unsound or node.site.within in doubted:
                    doubted.add(node.install)
                offers.setdefault(node.install.package.identity, []).append((node, node.install))
        accepted = []
        for identity, uses in sorted(offers.items()):
            before = self._records.get(identity)
            record = self._record([use for use in uses if use[1] not in doubted], before, changed=changed)
            if record and record != before:
                accepted.append(Acceptance(identity, record, before))
                self._records[identity] = record
        if accepted:
            records.save_packages(self._path, self._records)
        return accepted

    def _record(
        self, uses: list[tuple[InstalledModule, Install]], before: PackageRecord | None, *, changed: bool
    ) -> PackageRecord | None:
        whole = [install.original for _, install in uses if not install.is_orphaned_copy]
        if before and all(install.expected(before.files) == install.original.files for _, install in uses):
            base = before
        elif whole and (changed or not before):
            if len({package.fingerprint for package in whole}) > 1:
                roots = " and ".join(sorted({self._policy.relative(package.root) for package in whole})[:4])
                raise Failure(f"{roots} have one pin but differ. Reinstall them, then accept.")
            base = PackageRecord(whole[0].fingerprint, whole[0].files, (), ())
        else:
            return None
        names = {rules.recorded_name(node, c) for node, _ in uses for c in self._constructs(node.directory)}
        providers = {name for node, _ in uses for name in node.directory.providers}
        return base._replace(
            constructs=tuple(sorted(names.union(base.constructs))),
            providers=tuple(sorted(providers.union(base.providers))),
        )
