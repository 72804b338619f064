"""Applies the rules to some directories and units. Each process of a check has one Inspection."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from tfward.addresses.providers import BUILT_IN
from tfward.checking import unseen
from tfward.model import Finding, Lock, ModuleCall, Provider, Requirement, Span, Unreadable
from tfward.policy import catalogue
from tfward.rules import allowed_sources, lock_platforms
from tfward.rules.calls import judge_call
from tfward.rules.lock_platforms import Unlocked
from tfward.terraform.directories import Directory
from tfward.terraform.inventory import Use
from tfward.terraform.project import Project
from tfward.terraform.reader import Reader
from tfward.terraform.roots import Root, UnitRoot
from tfward.vendoring.calls import called_directories, holders, unit_calls

if TYPE_CHECKING:
    from tfward.checking.locked_tree import LockedTrees

_LOCK_RULES = catalogue.own_rules(catalogue.LOCK_PLATFORMS)
_SOURCE_RULES = catalogue.own_rules(catalogue.ALLOWED_SOURCES)
_TREE_RULES = _LOCK_RULES | _SOURCE_RULES | catalogue.own_rules(catalogue.MODULES_LOCKED)


class Tally:
    """What was found, and what is left to be settled at the end. It can pass between processes."""

    def __init__(self, reader: Reader) -> None:
        self.findings: list[Finding] = []
        self.module_calls = 0
        self.unlocked: dict[str, Unlocked] = {}  # by the path that the lock should have
        self.annotated_calls: list[ModuleCall] = []
        self.seen = reader.seen
        self.problems = reader.problems
        self.annotated = reader.annotated

    def add(self, other: "Tally") -> None:
        self.findings += other.findings
        self.module_calls += other.module_calls
        self.unlocked |= other.unlocked
        self.annotated_calls += other.annotated_calls
        self.seen |= other.seen
        self.problems |= other.problems
        self.annotated |= other.annotated


class Inspection:
    def __init__(self, project: Project, rules: frozenset[str]) -> None:
        self._project = project
        self._policy = project.policy
        self._workspace = project.workspace
        self._rules = rules
        self._copies = project.records.copies
        self._judged_in_copies: set[str] = set()
        self.tally = Tally(project.workspace.reader)

    def files(self, directory: Directory, names: set[str]) -> None:
        """Where the modules and providers come from that some files of a directory name."""
        uses = list(self._project.inventory.uses_in(directory, names))
        self.tally.findings += self._calls(uses)
        self.tally.findings += self._providers_in(directory, names)
        self.tally.findings += unseen.links(self._workspace, directory)
        for use in uses:
            self.tally.findings += self._unlockable(use.call)
            self.tally.findings += self._beyond_git(unseen.behind_call(self._workspace, use.call))
            if self._copies and (target := self._workspace.local_target(use.call)):
                self.tally.findings += self._vendored(use.call, target)

    def _unlockable(self, call: ModuleCall) -> Iterator[Finding]:
        if call.dialect in ("component", "kubernetes") and self._project.needs_module_lock:
            from tfward.checking.locked_tree import is_unlockable, unlockable

            if is_unlockable(call):
                yield unlockable(call, self._policy)

    def unit(self, root: UnitRoot) -> None:
        findings = [
            *self._calls(self._project.inventory.uses_of(root)),
            *self._generated_providers(root),
            *self._beyond_git(unseen.behind_unit(root)),
        ]
        self.tally.findings += [finding._replace(units=(root.unit.path,)) for finding in findings]
        if self._copies:
            self.tally.findings += self._vendored_in_unit(root)
        self.root(root)
        self.tally.findings += self._source_locks(root)

    @cached_property
    def _trees(self) -> "LockedTrees | None":
        if not (self._rules & _TREE_RULES and self._project.has_locked_trees):
            return None
        from tfward.checking.locked_tree import LockedTrees

        return LockedTrees(self._project)

    def stack(self, path: str) -> None:
        if self._trees and path in self._project.inventory.terragrunt_stacks:
            self.tally.findings += self._trees.findings(self._trees.of_stack(path))

    def root(self, root: Root) -> None:
        """Its lock, and the locked modules under it."""
        nested: list[Requirement] = []
        is_all_seen = False
        if self._trees and (nodes := self._trees.of_root(root)):
            findings = [found for found in self._trees.findings(nodes) if found.rule in self._rules]
            if findings and self._project.inventory.is_run(root):
                self.tally.findings += findings
            nested, is_all_seen = self._trees.requirements(nodes)
        if self._rules & _LOCK_RULES:
            self._lock(root, nested, is_all_seen=is_all_seen)

    def _lock(self, root: Root, nested: list[Requirement], *, is_all_seen: bool) -> None:
        lock, findings = root.lock, self.tally.findings
        if isinstance(lock, Unreadable):
            findings.append(lock_platforms.invalid(lock, root.lock_command(root.tool), self._policy))
        elif lock:
            requirements = [*root.requirements(), *nested]
            findings += lock_platforms.platforms_covered(lock, self._project.records.platforms, self._policy)
            findings += lock_platforms.up_to_date(lock, requirements, self._policy)
            surplus = list(lock_platforms.surplus(lock, requirements))
            if (
                surplus
                and (is_all_seen or root.shows_all_requirements)
                and self._project.inventory.is_root(root)
            ):
                findings += surplus
        path = root.lock_directory.lock_path
        if self._project.tree.is_tracked(path) or self._policy.is_exempt(path):
            return
        is_needed = bool(nested) and not any(map(self._project.tree.is_tracked, root.lock_paths))
        if root.marker and (is_needed or root.needs_lock) and self._project.inventory.expects_lock(root):
            self.tally.unlocked[path] = self._unlocked(root, root.marker)

    def _unlocked(self, root: Root, marker: Span) -> Unlocked:
        command = root.lock_command(self._project.inventory.tool_of(root))
        return Unlocked(marker, root.lock_directory.lock_path, command)

    def _source_locks(self, root: UnitRoot) -> Iterator[Finding]:
        if self._rules & _LOCK_RULES and root.lock is None and root.marker:
            for lock in root.source_locks:
                added, requirements = root.added_requirements(), list(root.requirements())
                unit = self._unlocked(root, root.marker)
                yield from lock_platforms.fits_unit(lock, added, requirements, unit, self._policy)

    def _calls(self, uses: Iterable[Use]) -> Iterator[Finding]:
        for use in uses:
            call = use.call
            if call.block.path in self._workspace.reader.annotated and call.dialect in (
                "module",
                "terragrunt",
            ):
                self.tally.annotated_calls.append(call)
            if self._policy.is_exempt(call.block.path):
                continue
            self.tally.module_calls += 1
            for finding in judge_call(call, self._policy, unit=use.unit.unit.path if use.unit else ""):
                yield _under(finding, use.generated_by)

    def _beyond_git(self, found: Iterable[Finding | Directory]) -> Iterator[Finding]:
        for item in found:
            if isinstance(item, Finding):
                yield item
            else:
                yield from self._calls(Use(call, item) for call in item.calls)
                yield from self._providers_in(item, set(item.names("config")))

    def _vendored_in_unit(self, root: UnitRoot) -> Iterator[Finding]:
        for call, target in unit_calls(root):
            if not self._copies.holder(call.block.path):
                yield from self._vendored(call, target, root.unit.path)

    def _vendored(self, caller: ModuleCall, target: str, unit: str = "") -> Iterator[Finding]:
        """Where the copies came from that a call reaches, and what the part of them that runs draws on."""
        called = self._copies.holder(target)
        if not called:
            return
        from tfward.vendoring.origins import judge_origin

        directories = called_directories(self._workspace, self._copies, target)
        for copy in holders(self._copies, directories):
            yield from judge_origin(copy.origin, caller, self._policy, unit, called=called)
        for directory in directories:
            if directory.path not in self._judged_in_copies:
                self._judged_in_copies.add(directory.path)
                yield from self._in_copy(directory)

    def _in_copy(self, directory: Directory) -> Iterator[Finding]:
        names = set(directory.names("config"))
        for use in self._project.inventory.uses_in(directory, names):
            yield from judge_call(use.call, self._policy)
            yield from self._beyond_git(unseen.behind_call(self._workspace, use.call))
        yield from self._providers_in(directory, names)

    def _providers_in(self, directory: Directory, names: set[str]) -> Iterator[Finding]:
        if not self._rules & _SOURCE_RULES:
            return
        declared: list[Requirement] = []
        if not names.isdisjoint(directory.names("config")):
            declared += [
                found for module in directory.modules for found in module.declared_providers.values()
            ]
        if not names.isdisjoint(directory.names("stack")):
            declared += directory.stack_providers
        for found in declared:
            if found.span.document.name in names:
                yield from self._provider(found.provider, found.constraint, found.span, found.block)
        if names.isdisjoint(directory.names("lock")):
            return
        if isinstance(directory.lock, Lock):
            for locked in directory.lock.providers:
                yield from self._provider(locked.provider, locked.version, locked.block, locked.block)
        elif directory.lock and "lock-invalid" not in self._rules:
            self._workspace.reader.problems[directory.lock_path] = directory.lock

    def _generated_providers(self, root: UnitRoot) -> Iterator[Finding]:
        for generated, module in root.generated_modules():
            for found in module.declared_providers.values():
                if found.span.document is generated.document:
                    for finding in self._provider(
                        found.provider, found.constraint, found.span, found.block, root.unit.path
                    ):
                        yield _under(finding, generated.block)

    def _provider(
        self, provider: Provider, constraint: str, span: Span, block: Span, unit: str = ""
    ) -> Iterator[Finding]:
        if provider != BUILT_IN:
            settings = self._policy.settings(span.path, provider.address, unit)
            yield from allowed_sources.judge_provider(provider, constraint, span, block, settings)


def _under(finding: Finding, block: Span | None) -> Finding:
    """Generated text has no place for a comment, so one above the `generate` block counts."""
    return finding._replace(blocks=(*finding.blocks, block)) if block else finding
