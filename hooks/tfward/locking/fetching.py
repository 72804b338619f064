"""Gets the packages that the lock names, and says which roots may be installed or mirrored."""

import os
import posixpath
from collections.abc import Callable, Iterator
from contextlib import suppress

from tfward.checking import tree
from tfward.checking.locked_tree import LockedTrees
from tfward.findings.report import Report
from tfward.findings.triage import Triage
from tfward.installed.replacements import Replacements
from tfward.locking.graphs import Graphs, Owner, Request
from tfward.model import Failure, Finding, Identity
from tfward.packages import cache, mirror
from tfward.packages.accepted import Accepted, ContentChanged
from tfward.packages.contents import Contents
from tfward.packages.graph import Node
from tfward.packages.locked import NotLocked
from tfward.packages.package import Package
from tfward.remote.modules import Commit, ModuleLookup
from tfward.remote.parallel import Once
from tfward.repository.module_lock import Entry
from tfward.terraform.project import Project
from tfward.terraform.roots import Root


def fetch(request: Request, accepted: Accepted, lookup: ModuleLookup, from_mirror: str | None) -> Package:
    """Exactly what an entry names: from the mirror if there is one, or else from the cache or its source."""
    identity = request.identity
    entry = identity and accepted.entry(identity)
    if identity is None or entry is None:
        raise NotLocked(f"calls {identity or request.public.address}, which is not in the module lock")
    if accepted.is_overruled(identity):
        raise NotLocked(f"calls {identity}, for which a shared policy has other content")
    if contents := mirror.read(from_mirror, entry.hash) if from_mirror else cache.with_hash(entry.hash):
        return as_locked(identity, request, entry, contents)
    if from_mirror:
        raise Failure(f"the mirror lacks {identity}, or its copy is damaged")
    is_branch = entry.commit and lookup.follows_a_branch(request.source)
    locked_commit = Commit(entry.commit, is_vouched_for=True)
    package = download(identity, request, entry, lookup, locked_commit if is_branch else Commit())
    try:
        lookup.require_unchanged(package, request.source, accepted)
    except ContentChanged:
        if entry.commit not in ("", package.commit):
            with suppress(Failure):  # The repository may still have the commit that the tag has left.
                earlier = download(identity, request, entry, lookup, locked_commit)
                if earlier.contents.hash == entry.hash:
                    return as_locked(identity, request, entry, earlier.contents)
        raise
    return as_locked(identity, request, entry, package.contents)


def download(
    identity: Identity, request: Request, entry: Entry | None, lookup: ModuleLookup, at: Commit
) -> Package:
    version = identity.pin if request.source.kind == "registry" else None
    package = lookup.download(request.source, version, request.tool, at, entry.release if entry else "")
    if entry and request.source.kind == "git" and entry.commit == package.commit and not entry.release:
        package = package._replace(release="")  # A tag that came later does not move the entry.
    return package._replace(identity=identity, source=request.public)


def as_locked(identity: Identity, request: Request, entry: Entry, contents: Contents) -> Package:
    contents.modes = entry.modes or contents.modes
    release = identity.pin if request.source.kind == "registry" else entry.release
    return Package(identity, request.public, contents, release, entry.commit, entry.subdir)


class LockedGraphs(Graphs):
    """`judge` sorts the roots into the `ready`, with every package locked and reviewed, and the `stopped`."""

    def __init__(
        self, project: Project, from_mirror: str | None = None, replacements: Replacements | None = None
    ) -> None:
        self.replacements = replacements or Replacements()
        project.records.require_migrated()
        if from_mirror and not os.path.isdir(from_mirror):
            raise Failure(f"--from {from_mirror}: no such directory")
        self._trees = LockedTrees(project)
        self.accepted, self.lookup, once = self._trees.accepted, ModuleLookup(project), Once()

        def package_for(request: Request) -> Package:
            if identity := request.identity:
                entry = self.accepted.entry(identity)
                if replaced := self.replacements.package_for(identity, request.public, entry):
                    return replaced
            key = request.identity or request
            return once(key, lambda: fetch(request, self.accepted, self.lookup, from_mirror))

        super().__init__(project, self.accepted.identity_in_run, package_for)
        self.ready: dict[Owner, list[Node]] = {}
        self.stopped: list[Owner] = []

    def judge(self, more_findings: Callable[[Root], list[Finding]] = lambda root: []) -> Report:
        findings: dict[Owner, list[Finding]] = {}
        for owner, nodes in self.by_owner.items():
            findings[owner] = [*self.findings_by_owner.get(owner, ()), *self._judged(nodes)]
            findings[owner] += more_findings(owner) if isinstance(owner, Root) else []
        calls = sum(node.call is not None for node in self.nodes)
        all_findings = [found for own in findings.values() for found in own]
        report = Triage(self._project).report(all_findings, module_calls=calls)
        errors = {tree.place_of(finding) for finding in report.findings if finding.severity == "error"}
        unreadable = set(map(posixpath.dirname, self._project.workspace.reader.problems))
        unexplained = 0
        for owner, nodes in self.by_owner.items():
            has_error = not errors.isdisjoint(map(tree.place_of, findings[owner]))
            if has_error or owner in self.failed or any(node.directory.path in unreadable for node in nodes):
                self.stopped.append(owner)
                unexplained += not has_error
            else:
                self.ready[owner] = nodes
        # A comment can hide a finding, but it cannot make a package that is not locked installable.
        return report._replace(failures=max(len(self.failures), unexplained))

    def _judged(self, nodes: list[Node]) -> Iterator[Finding]:
        yield from tree.of_nested_calls(nodes, self._project.policy)
        yield from self._trees.unsigned(
            [node for node in nodes if not (node.is_loaded and node.package and node.package.checkout)]
        )
        for finding, package, _ in self._trees.code_rules.findings(nodes):
            if not (package.copy or package.checkout):  # Nothing of either is downloaded.
                yield finding
