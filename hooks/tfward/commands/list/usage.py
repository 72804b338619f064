"""The modules and providers that a project uses, as rows."""

import posixpath
from collections.abc import Iterable, Iterator

from tfward.addresses import refs
from tfward.addresses.urls import without_file_scheme
from tfward.checking import tree, unseen
from tfward.checking.locked_tree import LockedTrees, chosen_roots
from tfward.commands.list.rows import Row, why_unknown, with_ref, with_registry_version, with_unknown_source
from tfward.model import (
    REGISTRY_OF,
    UNKNOWN_TEXT,
    Finding,
    Lock,
    ModuleCall,
    ModuleSource,
    Provider,
    Requirement,
    Span,
    Tool,
    Unreadable,
)
from tfward.packages.graph import Node, is_local
from tfward.packages.locked import NotLocked
from tfward.repository.filenames import kind_of
from tfward.repository.vendor_record import Copy
from tfward.system import storage
from tfward.terraform.data_files import absolute
from tfward.terraform.directories import Directory
from tfward.terraform.inventory import Use
from tfward.terraform.project import Project
from tfward.terraform.roots import Root, UnitRoot
from tfward.vendoring.calls import called_directories, target_of
from tfward.vendoring.origins import as_call, subdir_of


class Usage:
    """Files that cannot be read, locks aside, are left with the project's reader."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._workspace = project.workspace
        self._copies = project.records.copies
        self._listed_in_copies: set[str] = set()
        self.rows: list[Row] = []
        self.invalid_locks: list[Unreadable] = []
        self.unseen: list[Finding] = []  # files that could name more, and are not there to be read
        self._units_by_directory: dict[str, list[UnitRoot]] = {}
        for unit in project.inventory.units:
            if unit.directory.names("config"):
                self._units_by_directory.setdefault(unit.path, []).append(unit)
        for path, names in project.selection.items():
            directory = self._workspace.directory(path)
            self._add_calls(project.inventory.uses_in(directory, names))
            self._add_providers(directory, names)
        for unit in project.inventory.units_reading(project.selection):
            if not project.policy.is_exempt(unit.unit.path):
                self._add_unit(unit)
        if project.has_locked_trees:
            self._add_nested()

    def _add_nested(self) -> None:
        """What the module lock has under each call has its row at that call."""
        trees = LockedTrees(self._project)
        roots, stacks = chosen_roots(self._project)
        for nodes in (*map(trees.of_root, roots), *map(trees.of_stack, stacks)):
            for node in nodes:
                anchor = node.anchor
                if anchor is None or node.call is None or not self._project.covers(anchor.block.path):
                    continue
                if isinstance(node.failure, NotLocked):
                    self.unseen.append(tree.of_fault(node, node.failure, self._project.policy))
                if node.within and not is_local(node):
                    self.rows.append(self._nested_row(node, anchor))
                if node.is_loaded and node.package:
                    needs = list(tree.remote_requirements([node]))
                    root = node.root or Root(self._workspace, posixpath.dirname(anchor.block.path))
                    rows = self._unlocked_rows(needs, root, root.path if root.unit_file else "")
                    self.rows += [row._replace(note=f"nested: needed by {node.title}") for row in rows]

    def _nested_row(self, node: Node, anchor: ModuleCall) -> Row:
        assert node.call
        unit = node.root if isinstance(node.root, UnitRoot) else None
        directory = self._workspace.directory(posixpath.dirname(anchor.block.path))
        call = node.call._replace(block=anchor.block, keyword=anchor.keyword, name=anchor.name)
        row = self._module_row(Use(call, directory, unit))._replace(note=f"nested: {node.title}")
        if node.is_loaded and node.package and node.package.source.kind == "registry":
            return row._replace(version=node.package.release)
        if node.is_loaded and node.package:
            return row._replace(version_comment=node.package.release)
        return row

    def _add_calls(self, uses: Iterable[Use]) -> None:
        for use in uses:
            if not self._project.policy.is_exempt(use.call.block.path):
                self._add_call(use)

    def _add_call(self, use: Use) -> None:
        target = target_of(self._workspace, use) or ""
        if copy := self._copies.holder(target):
            self.rows.append(self._copy_row(use, copy, target))
            for directory in called_directories(self._workspace, self._copies, target):
                self._add_from_copy(use, directory)
        else:
            self.rows.append(self._module_row(use))
            self._add_beyond_git(unseen.behind_call(self._workspace, use.call))

    def _add_from_copy(self, use: Use, directory: Directory) -> None:
        """A nested copy has its row at the user's call, where the policy judges it."""
        own = self._copies.holder(directory.path)
        is_new = directory.path not in self._listed_in_copies
        self._listed_in_copies.add(directory.path)
        for call in directory.calls:
            target = self._workspace.local_target(call) or ""
            copy = self._copies.holder(target)
            if copy and copy is not own:
                row = self._copy_row(use, copy, target)
                nested = f"nested: {call.subject} in {storage.relative(directory.path, self._project.root)}"
                self.rows.append(row._replace(note="; ".join(filter(None, (nested, row.note)))))
            elif copy is None and is_new:
                self.rows.append(self._module_row(Use(call, directory)))
        if is_new:
            self._add_providers(directory, set(directory.names("config")))

    def _copy_row(self, use: Use, copy: Copy, target: str) -> Row:
        row = self._module_row(use._replace(call=as_call(copy.origin, use.call, subdir_of(copy, target))))
        row = row._replace(vendored=copy.path, version_comment="")
        if refs.is_full_commit(row.version):
            row = row._replace(version_comment=copy.origin.version)
        if copy.patches:
            return row._replace(note="patched")
        return row

    def _add_unit(self, root: UnitRoot) -> None:
        self._add_calls(self._project.inventory.uses_of(root))
        self._add_beyond_git(unseen.behind_unit(root))
        for generated, module in root.generated_modules():
            needs = [
                need for need in root.own_requirements(module) if need.span.document is generated.document
            ]
            self.rows += self._unlocked_rows(needs, root, root.path)

    def _add_beyond_git(self, found: Iterable[Finding | Directory]) -> None:
        for item in found:
            if isinstance(item, Finding):
                self.unseen.append(item)
            else:
                self.rows += [self._module_row(Use(call, item)) for call in item.calls]
                self._add_providers(item, set(item.names("config")))

    def _module_row(self, use: Use) -> Row:
        """Every call becomes a row here."""
        call, source = use.call, use.call.parsed
        place = use.generated_by or call.block
        tool = self._project.inventory.tool_of(use.unit or Root(self._workspace, use.directory.path))
        row = Row("module", "", place.path, place.line, call.subject, tool=tool)
        unit_file = ""
        if use.unit:
            row, unit_file = row._replace(unit=use.unit.path), use.unit.unit.path
        if source is None or source.kind == "invalid":
            return with_unknown_source(row, call)
        if call.source and call.source.reason:  # Terragrunt's source can be known in part
            row = row._replace(note=why_unknown("source", call.source))
        if source.is_local:
            return row._replace(source=self._local_path(use, source))
        if source.address is None or UNKNOWN_TEXT in str(source.address):
            return with_unknown_source(row, call)._replace(version=source.ref)
        settings = self._project.policy.settings(call.block.path, source.address, unit_file)
        address = source.address
        if source.default_host:
            address = address._replace(host=REGISTRY_OF[tool])
        row = row._replace(
            source="//".join(filter(None, (str(address), source.subdir))),
            note=source.problem or row.note,
            address=address,
            package=source,
            min_age=settings.min_age,
            bans=tuple(settings.bans_on(source.address, source.subdir)),
        )
        if source.kind == "registry":
            return with_registry_version(row, call)
        return with_ref(row, call, source, settings.tag_patterns)

    def _local_path(self, use: Use, source: ModuleSource) -> str:
        """It counts from the top of the checkout, so that all calls of one directory have one source."""
        target = self._workspace.local_target(use.call)
        if use.unit and not use.generated_by and len(use.unit.unit.local_sources) == 1:
            target = use.unit.unit.local_sources[0].directory
        if use.call.dialect == "stack":
            location = without_file_scheme(source.written)
            target = absolute(location, posixpath.dirname(use.call.block.path))
        if target is None and storage.is_absolute(source.written):
            target = storage.normalized(source.written)
        if target is None:
            return source.written
        path = storage.relative(target, self._project.root)
        if path.startswith("../"):
            return path
        return f"./{path}".removesuffix("/.")

    def _add_providers(self, directory: Directory, names: set[str]) -> None:
        root, lock = Root(self._workspace, directory.path), directory.lock
        needs = [need for module in directory.modules for need in module.requirements()]
        if units := self._units_by_directory.get(directory.path):  # Their source can rename a provider.
            needs = [
                need for unit in units for module in unit.modules for need in unit.own_requirements(module)
            ]
            needs = [need for need in needs if posixpath.dirname(need.span.path) == directory.path]
        needs += directory.stack_providers
        named = [need for need in needs if need.span.path.rpartition("/")[2] in names]
        if "lock" not in map(kind_of, names):
            self.rows += self._requirement_rows(named, root)
            return
        if isinstance(lock, Unreadable):
            self.invalid_locks.append(lock)
        self.rows += self._unlocked_rows(named, root)
        if isinstance(lock, Lock):
            for locked in lock.providers:
                own = [need for need in needs if lock.entry_for(need.provider) is locked]
                row = self._provider_row(locked.provider, locked.block, own, lock.tool)
                self.rows.append(row._replace(version=locked.version))

    def _unlocked_rows(self, needs: list[Requirement], root: Root, unit: str = "") -> Iterator[Row]:
        """A provider that is in the lock has its row there."""
        lock = root.lock
        if isinstance(lock, Lock):
            needs = [need for need in needs if not lock.entry_for(need.provider)]
        return (row._replace(unit=unit) for row in self._requirement_rows(needs, root))

    def _requirement_rows(self, needs: list[Requirement], root: Root) -> Iterator[Row]:
        by_provider: dict[Provider, list[Requirement]] = {}
        for need in needs:
            by_provider.setdefault(need.provider, []).append(need)
        for provider, own in by_provider.items():
            yield self._provider_row(provider, own[0].span, own, self._project.inventory.tool_of(root))

    def _provider_row(self, provider: Provider, place: Span, needs: list[Requirement], tool: Tool) -> Row:
        """Every provider becomes a row here."""
        settings = self._project.policy.settings(place.path, provider.address)
        provider = provider.for_tool(tool)
        constraints = dict.fromkeys(need.constraint for need in needs if need.constraint)
        return Row(
            "provider",
            str(provider),
            place.path,
            place.line,
            constraint=", ".join(constraints),
            address=provider.address,
            package=provider,
            tool=tool,
            min_age=settings.min_age,
            bans=tuple(settings.bans_on(provider.address)),
        )
