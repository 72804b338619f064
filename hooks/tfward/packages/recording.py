"""Turns graphs into the entries of the module lock.

An entry describes a module as its package has it. What a Terragrunt unit lays over that is in the repository,
so it is laid over again whenever the lock is read.
"""

import posixpath
from collections.abc import Iterable, Iterator

from tfward.model import LOCK_NAME, REGISTRY_OF, Identity, ModuleCall
from tfward.packages import behaviour, templates
from tfward.packages.graph import Inputs, Node, is_local
from tfward.packages.locked import called_path, is_from_lock, path_through_link, variant_of, written
from tfward.packages.package import Package, is_range, range_of
from tfward.repository.module_lock import Entry, LockedCall, LockedModule, LockedNeed, Run, module_key
from tfward.terraform.modules import Module
from tfward.terraform.roots import UnitRoot


class Recorder:
    def __init__(self) -> None:
        self.entries: dict[Identity, Entry] = {}
        self.ranges: dict[Identity, str] = {}
        self.packages: dict[Identity, Package] = {}
        self._constant: set[object] = set()  # the modules that no argument can change

    def add(self, nodes: Iterable[Node]) -> None:
        """Records each package that the user's own code leads into, and all that is under it."""
        for node in nodes:
            if not (node.is_loaded and node.package and node.is_called_by_user):
                continue
            if node.call and is_range(node.call) and not node.package.copy:
                self.ranges[range_of(node.package.identity, node.call)] = node.package.identity.pin
            for inputs in node.given:
                self._record(node, inputs)

    def _record(self, used: Node, inputs: Inputs) -> str:
        """Returns the variant."""
        package = used.package
        assert package
        if is_from_lock(package):  # Its entry stays as it is.
            return ""
        self._start(package, used, inputs)
        use = package.identity, used.subdir, used.entered_at, used.tool, used.is_root
        if use in self._constant:
            return ""
        node = used.as_packaged(inputs)
        module = self._template(node, inputs) if node.is_template else self._module(node)
        variant = variant_of(module.chosen_by, inputs)
        if not variant:
            self._constant.add(use)
        added = Entry("", modules={module_key(node.subdir, variant): module})
        entry = self.entries[package.identity]
        self.entries[package.identity] = entry._replace(modules=added.over(entry).modules)
        return variant

    def _start(self, package: Package, node: Node, inputs: Inputs) -> None:
        identity, contents = package.identity, package.contents
        self.packages.setdefault(identity, package)
        entry = self.entries.get(identity)
        if entry is None:
            entry = Entry(contents.hash, package.commit, subdir=package.subdir, modes=contents.modes)
            if package.source.kind == "registry" and not package.copy:
                served = contents.hash_of(contents.names_without_links())
                entry = entry._replace(mirror_hash="" if served == entry.hash else served)
        if package.subdir and node.is_root and not entry.subdir_hash:
            entry = entry._replace(subdir_hash=contents.hash_of(package.in_unit()))
        if package.source.kind == "git" and package.release not in identity.pin:
            entry = entry._replace(release=package.release)
        if not package.copy:
            path = called_path(node, package.subdir)
            if path != node.subdir:
                if node.parent and is_local(node):
                    path = path_through_link(node, package.subdir) or path
                entry = entry._replace(aliases={**entry.aliases, path: node.subdir})
            names = (posixpath.normpath(f"{node.subdir}/{name}") for name in _laid_over(node, inputs))
            replaced = {name: contents.digests[name] for name in names if name in contents.digests}
            entry = entry._replace(replaced={**entry.replaced, **replaced})
        self.entries[identity] = entry

    def _module(self, node: Node) -> LockedModule:
        views = node.directory.views
        calls = {}
        for child in node.children:
            assert child.call
            calls[child.call] = self._call(child)._replace(tool=_only_for(child.call, node))
        for tool, module in views.items():  # so that a root of the other tool finds them unresolved
            for call in module.calls:
                if _only_for(call, node) == tool != node.tool:
                    calls[call] = LockedCall(call.name, call.block.document.name, *written(call), tool=tool)
        for call in () if node.is_root else node.directory.test_calls:  # for a unit that runs it as its root
            calls[call] = LockedCall(call.name, call.block.document.name, *written(call), keyword="run")
        needs = {tool: list(_needs(module)) for tool, module in views.items()}
        providers = {
            need if all(need in others for others in needs.values()) else need._replace(tool=tool)
            for tool, own in needs.items()
            for need in own
        }
        chosen_by = {name for module in node.instances for name in module.variables_read}
        return LockedModule(
            tuple(sorted(set(calls.values()))),
            tuple(sorted(providers)),
            _runs(node),
            tuple(sorted(chosen_by)),
        )

    def _template(self, node: Node, values: Inputs) -> LockedModule:
        assert isinstance(values, templates.Values)
        assert node.package
        calls = {self._call(child) for child in node.children}
        runs, chosen_by = _runs(node), tuple(sorted(values.read))
        copied_hash = templates.copied_hash(node.package.contents, node.subdir)
        return LockedModule(tuple(sorted(calls)), (), runs, chosen_by, copied_hash)

    def _call(self, child: Node) -> LockedCall:
        call = child.call
        assert call
        locked = LockedCall(call.name, call.block.document.name, *written(call), keyword=call.keyword)
        if child.failure or child.package is None:
            return locked
        variants = {self._record(child, inputs) for inputs in child.inputs}
        locked = locked._replace(variants=" ".join(sorted(variants)))
        if is_local(child):
            return locked._replace(resolved=child.subdir)
        return locked._replace(resolved=child.package.identity.pin)


def _runs(node: Node) -> tuple[Run, ...]:
    return tuple(sorted(found.run for found in behaviour.definitions_of(node)))


def _laid_over(node: Node, inputs: Inputs) -> set[str]:
    if isinstance(inputs, templates.UnitInputs):
        return {*inputs.own_names, LOCK_NAME}
    if node.parent is None and isinstance(node.root, UnitRoot):
        return {*node.root.own_names, LOCK_NAME}
    return set()


def _only_for(call: ModuleCall, node: Node) -> str:
    """The one tool that loads the file of a call. Empty if both do."""
    views = node.directory.views
    tools = [
        tool for tool in REGISTRY_OF if any(f.document is call.block.document for f in views[tool].files)
    ]
    return tools[0] if len(tools) == 1 else ""


def _needs(module: Module) -> Iterator[LockedNeed]:
    names = {need.provider: name for name, need in module.declared_providers.items()}
    declared = {need: name for name, need in module.declared_providers.items()}
    seen = set()
    for need in module.requirements():
        file = need.span.document.name
        if need in declared:
            yield LockedNeed(declared[need], file, str(need.provider), need.constraint)
        elif (need.provider, need.constraint) not in seen:
            seen.add((need.provider, need.constraint))
            yield LockedNeed(names.get(need.provider, need.provider.name), file, "", need.constraint)
