"""Judges installed module trees, and records what the user accepts."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tfward import storage
from tfward.commands.audit import locks, rules
from tfward.findings.report import COULD_NOT_CHECK, Report
from tfward.findings.triage import Triage, unreadable
from tfward.installed.packages import Install
from tfward.installed.tree import Installations, InstalledModule, InstalledTree, Site, installed_trees
from tfward.model import Failure, Finding
from tfward.repository import records
from tfward.repository.records import PackageRecord, PackageRecords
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


class _Use(NamedTuple):
    """One directory of a package that a tree loads."""

    node: InstalledModule
    site: Site
    install: Install


def _uses_in(tree: InstalledTree) -> list[_Use]:
    return [_Use(node, node.site, node.install) for node in tree.nodes if node.site and node.install]


def _is_local(site: Site) -> bool:
    return site.call.parsed is not None and site.call.parsed.is_local


def _executions_in(directory: Directory) -> list[execution.Execution]:
    return list(dict.fromkeys(found for module in directory.modules for found in execution.find(module)))


class Audit:
    def __init__(self, project: Project) -> None:
        self._project = project
        # A root that was asked for by name is never passed over.
        self._policy = project.policy = project.policy._replace(exclude=None)
        self._path = project.record_path(records.PACKAGES)
        self._records = records.load_packages(self._path)
        self._installations = Installations(project.workspace)
        project.named_directories.sort()  # so that the order of the arguments cannot matter
        self._trees = installed_trees(project, self._installations)
        self._executions = cache(_executions_in)

    def report(self) -> Report:
        findings = [finding for tree in self._trees for finding in self._findings(tree)]
        findings += locks.missing(self._trees, self._project)
        roots = [storage.relative(path, self._project.cwd) for path in self._project.named_directories]
        findings = [rules.with_roots(finding, roots) for finding in findings]
        calls = sum(len(tree.sites) for tree in self._trees)
        return Triage(self._project).report(findings, module_calls=calls)

    def _findings(self, tree: InstalledTree) -> Iterator[Finding]:
        for fault in tree.faults:
            yield rules.of_fault(fault, self._policy)
        for site in tree.sites:
            for finding in judge_call(site.call, self._policy, site.anchor.block.path):
                if site.within:
                    finding = rules.relocated(finding, site, site.within, self._policy)
                yield finding
        own_providers = {name for node in tree.nodes if not node.install for name in node.directory.providers}
        for use in _uses_in(tree):
            record = self._records.get(use.install.package.identity)
            if use.install is not use.site.within:
                yield from rules.intact(use.site, use.install)
                yield from rules.recorded(use.site, use.install, record)
            yield from self._code(use, record)
            yield from self._providers(use, record, own_providers)
            yield from self._unreadable_files(use)

    def _code(self, use: _Use, record: PackageRecord | None) -> Iterator[Finding]:
        node, site, install = use
        executions = self._executions(node.directory)
        yield from rules.within_fingerprint(site, install, node.directory, executions)
        for found in executions:
            if not record or rules.recorded_name(node, found) not in record.constructs:
                yield rules.code_execution(site, found, rules.place(install, found.header, self._policy))

    def _providers(self, use: _Use, record: PackageRecord | None, own: set[str]) -> Iterator[Finding]:
        node, site, install = use
        for name, needed in node.directory.providers.items():
            if name not in own and not (record and name in record.providers):
                yield rules.new_provider(
                    site, needed.provider, rules.place(install, needed.span, self._policy)
                )
            settings = self._policy.settings(site.anchor.block.path, needed.provider.address)
            for finding in allowed_sources.allowed_provider(
                needed.provider, needed.span, needed.block, settings
            ):
                yield rules.relocated(finding, site, install, self._policy)

    def _unreadable_files(self, use: _Use) -> Iterator[Finding]:
        for path, problem in self._installations.remote.reader.problems.items():
            if use.node.directory.path in (path, path.rpartition("/")[0]):
                yield rules.relocated(unreadable(problem), use.site, use.install, self._policy)

    def accept(self, *, changed: bool) -> list[Acceptance]:
        """Records every sound package. Nothing is recorded from a tree that could not be read whole."""
        report = self.report()
        if report.exit_code == COULD_NOT_CHECK:
            return []
        uses = self._sound_uses(report)
        accepted = self._acceptances(uses, changed=changed)

        def merge(saved: PackageRecords) -> PackageRecords:
            # Another run may have recorded these or other packages since this one read the file.
            self._records = saved
            accepted[:] = self._acceptances(uses, changed=changed)
            self._records = saved | {acceptance.identity: acceptance.record for acceptance in accepted}
            return self._records

        if accepted:
            records.update_packages(self._path, merge)
        return accepted

    def _sound_uses(self, report: Report) -> dict[tuple[str, str], list[_Use]]:
        """By package. What an unsound package calls is unsound too."""
        unsound = {
            (finding.span.path, finding.span.start, finding.subject)
            for finding in report.findings
            if finding.rule in _UNSOUND
        }

        def is_unsound(site: Site) -> bool:
            return (site.anchor.block.path, site.anchor.block.start, rules.subject(site)) in unsound

        # A local call is part of the package that makes it.
        local_calls = [site for tree in self._trees for site in tree.sites if _is_local(site)]
        doubted = {site.within for site in local_calls if site.within and is_unsound(site)}
        uses = [use for tree in self._trees for use in _uses_in(tree)]
        for use in uses:
            if is_unsound(use.site) or use.site.within in doubted:
                doubted.add(use.install)
        sound: dict[tuple[str, str], list[_Use]] = {}
        for use in uses:
            if use.install not in doubted:
                sound.setdefault(use.install.package.identity, []).append(use)
        return sound

    def _acceptances(self, uses: dict[tuple[str, str], list[_Use]], *, changed: bool) -> list[Acceptance]:
        accepted = []
        for identity in sorted(uses):
            before = self._records.get(identity)
            record = self._content(uses[identity], before, changed=changed)
            if record:
                record = self._with_code_of(uses[identity], record)
            if record and record != before:
                accepted.append(Acceptance(identity, record, before))
        return accepted

    def _content(
        self, uses: list[_Use], before: PackageRecord | None, *, changed: bool
    ) -> PackageRecord | None:
        """The record of the files, or None if they cannot be accepted."""
        installs = [use.install for use in uses]
        if before and all(install.expected(before.files) == install.original.files for install in installs):
            return before
        downloads = [install.original for install in installs if not install.is_orphaned_copy]
        if not downloads or (before and not changed):
            return None
        if len({package.fingerprint for package in downloads}) > 1:
            roots = " and ".join(sorted({self._policy.relative(package.root) for package in downloads})[:4])
            raise Failure(f"{roots} have one pin but differ. Reinstall them, then accept.")
        return PackageRecord(downloads[0].fingerprint, downloads[0].files, (), ())

    def _with_code_of(self, uses: list[_Use], record: PackageRecord) -> PackageRecord:
        names, providers = set(record.constructs), set(record.providers)
        for use in uses:
            names.update(
                rules.recorded_name(use.node, found) for found in self._executions(use.node.directory)
            )
            providers.update(use.node.directory.providers)
        return record._replace(constructs=tuple(sorted(names)), providers=tuple(sorted(providers)))
