"""Judges installed module trees, and records what the user accepts."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from tfward import storage
from tfward.addresses.refs import is_own_tag
from tfward.commands.audit import locks, rules, units
from tfward.commands.audit.reviews import Reviews
from tfward.findings.report import COULD_NOT_CHECK, Report
from tfward.findings.triage import Triage, unreadable
from tfward.installed import checkout
from tfward.installed.assembly import place_of
from tfward.installed.installations import Installations
from tfward.installed.named_roots import installed_trees
from tfward.installed.nodes import InstalledModule, Site
from tfward.installed.packages import Install, Package, fingerprint
from tfward.installed.tree import InstalledTree
from tfward.installed.unit_tree import UnitTree
from tfward.model import Failure, Finding
from tfward.repository import records
from tfward.repository.records import PackageRecord, PackageRecords
from tfward.repository.vendor_record import Copy
from tfward.rules import allowed_sources
from tfward.rules.calls import judge_call
from tfward.rules.denied import Resolved
from tfward.terraform import execution
from tfward.terraform.directories import Directory
from tfward.terraform.project import Project
from tfward.vendoring.origins import judge_origin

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


def _resolved(node: InstalledModule) -> Resolved:
    if node.install is None or node.entry is None:
        return Resolved()
    package = node.install.original
    if node.entry.version:
        return Resolved((node.entry.version,), package.commit)
    tags = [tag for tag in checkout.tags_on(package.root, package.commit) if is_own_tag(tag, package.source)]
    return Resolved(tuple(tags), package.commit)


def _executions_in(directory: Directory, is_root: bool) -> list[execution.Execution]:
    found = (execution.find(module, is_downloaded_root=is_root) for module in directory.modules)
    return list(dict.fromkeys(one for in_module in found for one in in_module))


def _joined(downloads: list[Package]) -> dict[str, str] | None:
    """The files of a package, from installs that may each hide a few. None if they disagree."""
    files = {name: digest for package in downloads for name, digest in package.files.items()}
    for package in downloads:
        if package.files != {name: digest for name, digest in files.items() if not package.is_hidden(name)}:
            return None
    return files


class Audit:
    def __init__(self, project: Project) -> None:
        self._project = project
        # A root that was asked for by name is never passed over.
        self._policy = project.policy = project.policy._replace(exclude=None)
        self._path = project.record_path(records.PACKAGES)
        self._shared = project.records.shared
        self._reviews = Reviews(records.load_packages(self._path), self._shared)
        self._installations = Installations(project)
        project.named_directories.sort()  # so that the order of the arguments cannot matter
        self._trees = installed_trees(self._installations)
        self._executions_in = cache(_executions_in)
        self.refusals: list[str] = []  # what `accept` left out, and why

    def report(self) -> Report:
        findings = []
        for tree in self._trees:
            for finding in self._with_units(tree):
                texts = finding.message, finding.fix, finding.offence
                message, fix, offence = map(tree.without_secrets, texts)
                findings.append(finding._replace(message=message, fix=fix, offence=offence))
        findings += locks.missing(self._trees, self._installations)
        roots = [storage.relative(path, self._project.cwd) for path in self._project.named_directories]
        findings = [rules.with_roots(finding, roots) for finding in findings]
        calls = sum(len(tree.sites) for tree in self._trees)
        files = 0
        if not calls:  # then the files are all that shows what was looked at
            files = sum(len(node.directory.config_files) for tree in self._trees for node in tree.nodes)
        return Triage(self._project).report(findings, files=files, module_calls=calls)

    def _with_units(self, tree: InstalledTree) -> Iterator[Finding]:
        if not isinstance(tree, UnitTree):
            yield from self._findings(tree)
            return
        yield from units.remote_templates(tree, self._policy)
        for finding in (*self._findings(tree), *units.doubtful_files(tree)):
            yield finding._replace(units=(tree.unit_file,))

    def _executions(self, node: InstalledModule) -> list[execution.Execution]:
        found = self._executions_in(node.directory, not node.chain)
        return [one for one in found if node.is_remote(one.header)]

    def _findings(self, tree: InstalledTree) -> Iterator[Finding]:
        for fault in tree.faults:
            yield rules.of_fault(fault, self._policy)
        yield from self._calls(tree)
        yield from locks.denied(tree, self._policy)
        own_providers = {name for node in tree.nodes for name in node.own_providers}
        for use in _uses_in(tree):
            for finding in self._of_use(use, tree, own_providers):
                # The call of a copy has no address, and overrides go by the origin's.
                yield finding._replace(address=finding.address or use.install.package.source.address)

    def _of_use(self, use: _Use, tree: InstalledTree, own_providers: set[str]) -> Iterator[Finding]:
        record = self._reviews.of(use.install)
        if use.node.starts_package:
            yield from rules.intact(use.site, use.install, tree.reinstall)
            yield from rules.recorded(use.site, use.install, record, tree.reinstall)
            if copy := use.node.vendored:
                called = _outermost_copy(use.node, tree)
                yield from judge_origin(
                    copy.origin, use.site.anchor, self._policy, tree.unit_file, called=called
                )
        yield from self._code(use, record)
        yield from self._providers(use, record, own_providers, tree.unit_file)
        yield from self._unreadable_files(use)

    def _calls(self, tree: InstalledTree) -> Iterator[Finding]:
        installed = {node.site: node for node in tree.nodes}
        for site in tree.sites:
            path, resolved = site.anchor.block.path, Resolved()
            if self._policy.defaults.bans and site in installed:
                resolved = _resolved(installed[site])
            for finding in judge_call(site.call, self._policy, path, unit=tree.unit_file, resolved=resolved):
                if site.within:
                    finding = rules.relocated(finding, site, site.within, self._policy)
                yield finding

    def _code(self, use: _Use, record: PackageRecord | None) -> Iterator[Finding]:
        node, site, install = use
        executions = self._executions(node)
        yield from rules.within_fingerprint(site, install, node.directory, executions)
        for found in executions:
            if not record or rules.recorded_name(node, found) not in record.constructs:
                yield rules.code_execution(site, found, rules.place(install, found.header, self._policy))

    def _providers(
        self, use: _Use, record: PackageRecord | None, own: set[str], unit: str
    ) -> Iterator[Finding]:
        node, site, install = use
        for name, needed in node.remote_providers.items():
            if name not in own and not (record and name in record.providers):
                yield rules.new_provider(
                    site, needed.provider, rules.place(install, needed.span, self._policy)
                )
            settings = self._policy.settings(site.anchor.block.path, needed.provider.address, unit)
            for finding in allowed_sources.judge_provider(
                needed.provider, needed.constraint, needed.span, needed.block, settings
            ):
                yield rules.relocated(finding, site, install, self._policy)

    def _unreadable_files(self, use: _Use) -> Iterator[Finding]:
        for path, problem in self._installations.remote.reader.problems.items():
            if place_of(use.node.directory) in (path, path.rpartition("/")[0]):
                yield rules.relocated(unreadable(problem), use.site, use.install, self._policy)

    def accept(self, *, changed: bool) -> list[Acceptance]:
        """Records every sound package. Nothing is recorded from a tree that could not be read whole."""
        report = self.report()
        if report.exit_code == COULD_NOT_CHECK:
            self.refusals.append("Nothing was accepted, because part of a tree could not be checked")
            return []
        uses = self._sound_uses(report)
        accepted = self._acceptances(uses, changed=changed)

        def merge(saved: PackageRecords) -> PackageRecords:
            # Another run may have recorded these or other packages since this one read the file.
            self._reviews = Reviews(saved, self._shared)
            accepted[:] = self._acceptances(uses, changed=changed)
            saved |= {acceptance.identity: acceptance.record for acceptance in accepted}
            self._reviews = Reviews(saved, self._shared)
            return saved

        if accepted:
            records.update_packages(self._path, merge)
        self.refusals += self._why_not_accepted(uses)
        return accepted

    def _why_not_accepted(self, sound: dict[tuple[str, str], list[_Use]]) -> list[str]:
        reasons = {}
        for use in (use for tree in self._trees for use in _uses_in(tree)):
            install, record = use.install, self._reviews.of(use.install)
            if record and install.expected(record.files) == install.original.files:
                continue
            if install.package.identity not in sound:
                reason = "what is installed is not known to be what its pin stands for"
            elif install.is_orphaned_copy:
                reason = "this copy lacks its dot files"
            elif record and self._reviews.overrules(install.package, record._replace(files={})):
                reason = "a shared policy has other content for it"
            else:
                reason = "other content under an accepted pin needs --accept-changed"
            reasons[install.package.identity] = reason
        return [
            f"Not accepted: {' '.join(identity)}, because {why}" for identity, why in sorted(reasons.items())
        ]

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
            install = uses[identity][0].install
            before = self._reviews.of(install)
            record = self._content(uses[identity], before, changed=changed)
            if record:
                record = self._with_code_of(uses[identity], record)
            if record and record != before and not self._reviews.overrules(install.package, record):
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
        files = _joined(downloads)
        if files is None:
            roots = " and ".join(sorted({self._policy.relative(package.root) for package in downloads})[:4])
            raise Failure(f"{roots} have one pin but differ. Reinstall them, then accept.")
        if before:  # other roots may see what all of these hide
            for name, digest in before.files.items():
                if all(package.is_hidden(name) for package in downloads):
                    files[name] = digest
        return PackageRecord(fingerprint(files), files, (), ())

    def _with_code_of(self, uses: list[_Use], record: PackageRecord) -> PackageRecord:
        names, providers = set(record.constructs), set(record.providers)
        for use in uses:
            names.update(rules.recorded_name(use.node, found) for found in self._executions(use.node))
            providers.update(use.node.remote_providers)
        return record._replace(constructs=tuple(sorted(names)), providers=tuple(sorted(providers)))


def _outermost_copy(node: InstalledModule, tree: InstalledTree) -> Copy | None:
    """The first vendored copy on the way from the root to a module."""
    above = [
        other for other in tree.nodes if other.vendored and node.chain[: len(other.chain)] == other.chain
    ]
    return min(above, key=lambda other: len(other.chain)).vendored
