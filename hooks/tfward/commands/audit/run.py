"""Judges installed module graphs, and records what the user accepts."""

from collections.abc import Iterator
from typing import NamedTuple

from tfward.commands.audit import locks, rules
from tfward.commands.audit.reviews import Reviews
from tfward.commands.installed_roots import Installation, InstalledRoots
from tfward.findings.report import COULD_NOT_CHECK, Report
from tfward.findings.triage import Triage, unreadable
from tfward.installed.downloads import Download
from tfward.model import Failure, Finding
from tfward.packages import behaviour
from tfward.packages.contents import Contents, content_hash
from tfward.packages.graph import Node, is_local
from tfward.packages.package import Identity, Package
from tfward.policy.catalogue import RULES
from tfward.repository import records
from tfward.repository.records import PackageRecord, PackageRecords
from tfward.rules import allowed_sources
from tfward.rules.calls import judge_call
from tfward.rules.denied import Resolved
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.terraform.roots import UnitRoot
from tfward.vendoring.origins import judge_origin


class Acceptance(NamedTuple):
    identity: Identity
    record: PackageRecord
    before: PackageRecord | None


def _in_packages(installation: Installation) -> list[tuple[Node, Package]]:
    return [(node, node.package) for node in installation.modules if node.package]


def _unit_file(node: Node) -> str:
    return node.root.unit_file if node.root else ""


def _resolved(node: Node) -> Resolved:
    package = node.package if node.is_loaded and node.parent and node.starts_package else None
    if package is None or not isinstance(package.contents, Download):
        return Resolved()
    if package.source.kind == "registry":
        return Resolved((package.release,), package.commit)
    return Resolved(tuple(package.contents.tags(package.source)), package.commit)


def _joined(downloads: list[Contents]) -> dict[str, str] | None:
    """The files of a package, from installs that may each hide a few. None if they disagree."""
    files = {name: digest for contents in downloads for name, digest in contents.format_1_digests.items()}
    for contents in downloads:
        if contents.format_1_digests != Contents.expected(contents, files):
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
        project.named_directories.sort()  # so that the order of the arguments cannot matter
        self._roots = InstalledRoots(project)
        self._installations = self._roots.installations
        self.refusals: list[str] = []  # what `accept` left out, and why

    def report(self) -> Report:
        findings = []
        for installation in self._installations:
            for finding in self._with_units(installation):
                texts = finding.message, finding.fix, finding.offence
                message, fix, offence = map(installation.loader.without_secrets, texts)
                findings.append(finding._replace(message=message, fix=fix, offence=offence))
        findings += locks.missing(self._roots)
        roots = [storage.relative(path, self._project.cwd) for path in self._project.named_directories]
        findings = [rules.with_roots(finding, roots) for finding in findings]
        nodes = [node for installation in self._installations for node in installation.calls]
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
        yield from rules.remote_templates(root, self._policy)
        for finding in (*self._findings(installation), *rules.doubtful_files(installation.loader.cache)):
            yield finding._replace(units=(root.unit.path,))

    def _findings(self, installation: Installation) -> Iterator[Finding]:
        for node, fault in installation.faults:
            yield rules.of_fault(node, fault, self._policy)
        for node in installation.calls:
            yield from self._call(node)
        yield from locks.denied(installation.loader.root, self._policy)
        own_providers = {name for node in installation.modules for name in behaviour.own_providers(node)}
        for node, package in _in_packages(installation):
            record = self._reviews.of(package)
            findings = [*self._providers(node, record, own_providers), *self._code(node, package, record)]
            if node.starts_package:
                findings += self._package(node, package, record, installation.loader.reinstall)
            for finding in findings:
                # The call of a copy has no address, and overrides go by the origin's.
                yield finding._replace(address=finding.address or package.source.address)

    def _call(self, node: Node) -> Iterator[Finding]:
        if node.call is None or (node.parent is None and not node.is_loaded):
            return
        path = rules.anchor_of(node).block.path
        resolved = _resolved(node) if self._policy.defaults.bans else Resolved()
        for finding in judge_call(node.call, self._policy, path, unit=_unit_file(node), resolved=resolved):
            yield rules.relocated(finding, node, self._policy) if node.within else finding

    def _package(
        self, node: Node, package: Package, record: PackageRecord | None, reinstall: str
    ) -> Iterator[Finding]:
        yield from rules.intact(node, package, reinstall)
        yield from rules.recorded(node, package, record, reinstall)
        if package.copy:
            copies = [other.package.copy for other in (node, *node.ancestors()) if other.package]
            *_, outermost = filter(None, copies)
            origin, caller = package.copy.origin, rules.anchor_of(node)
            yield from judge_origin(origin, caller, self._policy, _unit_file(node), called=outermost)

    def _code(self, node: Node, package: Package, record: PackageRecord | None) -> Iterator[Finding]:
        executions = behaviour.executions(node)
        yield from rules.within_fingerprint(node, package, executions)
        for found in executions:
            if not record or behaviour.recorded_name(node, found) not in record.constructs:
                yield rules.code_execution(node, found, rules.place(found.header, self._policy))
        for path, problem in package.contents.workspace.reader.problems.items():
            if node.directory.source_path in (path, path.rpartition("/")[0]):
                yield rules.relocated(unreadable(problem), node, self._policy)

    def _providers(self, node: Node, record: PackageRecord | None, own: set[str]) -> Iterator[Finding]:
        path = rules.anchor_of(node).block.path
        for name, needed in behaviour.remote_providers(node).items():
            if name not in own and not (record and name in record.providers):
                yield rules.new_provider(node, needed.provider, rules.place(needed.span, self._policy))
            settings = self._policy.settings(path, needed.provider.address, _unit_file(node))
            for finding in allowed_sources.judge_provider(
                needed.provider, needed.constraint, needed.span, needed.block, settings
            ):
                yield rules.relocated(finding, node, self._policy)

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
        self.refusals += self._why_not_accepted(set(uses))
        return accepted

    def _why_not_accepted(self, sound: set[Identity]) -> list[str]:
        reasons = {}
        for installation in self._installations:
            for _, package in _in_packages(installation):
                record = self._reviews.of(package)
                if record and not rules.changes_since(record, package):
                    continue
                if package.identity not in sound:
                    reason = "what is installed is not known to be what its pin stands for"
                elif rules.is_orphaned_copy(package):
                    reason = "this copy lacks its dot files"
                elif record and self._reviews.overrules(package, record._replace(files={})):
                    reason = "a shared policy has other content for it"
                else:
                    reason = "other content under an accepted pin needs --accept-changed"
                reasons[package.identity] = reason
        return [f"Not accepted: {identity}, because {why}" for identity, why in sorted(reasons.items())]

    def _sound_uses(self, report: Report) -> dict[Identity, list[tuple[Node, Package]]]:
        """By package. What an unsound package calls is unsound too."""
        unsound = {
            (finding.span.path, finding.span.start, finding.subject)
            for finding in report.findings
            if RULES[finding.rule].doubts_install
        }

        def is_unsound(node: Node) -> bool:
            block = rules.anchor_of(node).block
            return (block.path, block.start, rules.subject(node)) in unsound

        # A local call is part of the package that makes it.
        calls = [node for installation in self._installations for node in installation.calls]
        doubted = {node.within for node in calls if node.within and is_local(node) and is_unsound(node)}
        uses = [use for installation in self._installations for use in _in_packages(installation)]
        for node, package in uses:
            if is_unsound(node) or node.within in doubted:
                doubted.add(package)
        sound: dict[Identity, list[tuple[Node, Package]]] = {}
        for node, package in uses:
            if package not in doubted:
                sound.setdefault(package.identity, []).append((node, package))
        return sound

    def _acceptances(
        self, uses: dict[Identity, list[tuple[Node, Package]]], *, changed: bool
    ) -> list[Acceptance]:
        accepted = []
        for identity in sorted(uses):
            packages = [package for _, package in uses[identity]]
            before = self._reviews.of(packages[0])
            record = self._content(packages, before, changed=changed)
            if record:
                record = self._with_code_of([node for node, _ in uses[identity]], record)
            if record and record != before and not self._reviews.overrules(packages[0], record):
                accepted.append(Acceptance(identity, record, before))
        return accepted

    def _content(
        self, packages: list[Package], before: PackageRecord | None, *, changed: bool
    ) -> PackageRecord | None:
        """The record of the files, or None if they cannot be accepted."""
        if before and not any(rules.changes_since(before, package) for package in packages):
            return before
        downloads = [package.contents for package in packages if not rules.is_orphaned_copy(package)]
        if not downloads or (before and not changed):
            return None
        files = _joined(downloads)
        if files is None:
            roots = " and ".join(sorted({self._policy.relative(contents.root) for contents in downloads})[:4])
            raise Failure(f"{roots} have one pin but differ. Reinstall them, then accept.")
        if before:  # other roots may see what all of these hide
            for name, digest in before.files.items():
                if all(contents.is_hidden(name) for contents in downloads):
                    files[name] = digest
        return PackageRecord(content_hash(files), files, (), ())

    def _with_code_of(self, nodes: list[Node], record: PackageRecord) -> PackageRecord:
        names, providers = set(record.constructs), set(record.providers)
        for node in nodes:
            names.update(behaviour.recorded_name(node, found) for found in behaviour.executions(node))
            providers.update(behaviour.remote_providers(node))
        return record._replace(constructs=tuple(sorted(names)), providers=tuple(sorted(providers)))
