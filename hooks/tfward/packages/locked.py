"""Loads graphs from the module lock alone, for the hooks and for a fresh clone.

A locked module is read as a stand-in: files of the same names, which hold only its calls and providers. So a
unit's own files replace and override them as they do the real ones.
"""

import json
import posixpath
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from tfward import hcl
from tfward.addresses.modules import parse_source
from tfward.addresses.secrets import public_source
from tfward.addresses.terragrunt import parse_terragrunt_source
from tfward.hcl.deferred import Deferred
from tfward.hcl.values import String
from tfward.model import Dialect, Document, Fault, Identity, ModuleCall, Span, Tool, Value
from tfward.packages.accepted import LOCK_FIX, Accepted
from tfward.packages.contents import Contents, short_digest
from tfward.packages.graph import Inputs, Loaded, Loader, Node, is_local
from tfward.packages.package import Package, lockable_source
from tfward.repository.module_lock import Entry, LockedCall, LockedModule, Run
from tfward.repository.revisions import PACKAGE
from tfward.repository.trees import MemoryTree
from tfward.system import storage
from tfward.terraform.directories import Directory, Workspace
from tfward.terraform.reader import OutlinedFile
from tfward.text.redaction import redact


class NotLocked(Fault):
    def __init__(self, cause: str) -> None:
        super().__init__("not-recorded", cause, LOCK_FIX)


class StandIn(Document):
    """Its lines are not those of the real file."""

    is_json = True


class LockedContents(Contents):
    def __init__(self, entry: Entry) -> None:
        super().__init__(MemoryTree({}, {}))
        self.entry = entry
        self.hash = entry.hash


class _LockedDirectory(Directory):
    def __init__(self, contents: Contents, path: str, modules: list[LockedModule], tool: Tool) -> None:
        super().__init__(contents.workspace.reader, path)
        self._modules = modules
        self._tool = tool

    @cached_property
    def config_files(self) -> list[OutlinedFile]:
        files: dict[str, dict[str, list[Any]]] = {}
        for file, kind, block in self._blocks():
            blocks = files.setdefault(file, {}).setdefault(kind, [])
            if block not in blocks:
                blocks.append(block)
        outlined = []
        for name in sorted(files):
            text = json.dumps(files[name]).replace("${", "$${").replace("%{", "%%{")
            document = StandIn(f"{self.path}/{name}", text)
            outlined.append(OutlinedFile(name, document, hcl.outline(document)))
        return outlined

    def _blocks(self) -> Iterator[tuple[str, str, object]]:
        for module in self._modules:
            for call in module.calls:
                if call.tool in ("", self._tool) and call.keyword == "module":
                    arguments = {"source": call.source} | ({"version": call.version} if call.version else {})
                    yield call.file, "module", {call.name: arguments}
            for need in module.providers:
                if need.tool not in ("", self._tool):
                    continue
                settings = {"version": need.version} if need.version else {}
                if need.source:
                    declaration = {need.name: {"source": need.source, **settings}}
                    yield need.file, "terraform", {"required_providers": declaration}
                else:
                    yield need.file, "provider", {need.name: settings}


class LockedLoader(Loader):
    def __init__(self, own: Workspace, accepted: Accepted) -> None:
        super().__init__(own)
        self._accepted = accepted
        self._contents: dict[Identity, LockedContents] = {}
        self._directories: dict[object, Directory] = {}

    def load_remote(self, node: Node) -> Loaded:
        assert node.call
        source = lockable_source(node.call, self._accepted.base)
        identity = self._accepted.identity_for(node, source)
        entry = identity and self._accepted.entry(identity)
        if identity is None or entry is None:
            raise NotLocked(f"calls {identity or source.address}, which is not in the module lock")
        if self._accepted.is_overruled(identity):
            raise NotLocked(f"calls {identity}, for which a shared policy has other content")
        if identity not in self._contents:
            self._contents[identity] = LockedContents(entry)
        release = identity.pin if source.kind == "registry" else entry.release
        package = Package(identity, source, self._contents[identity], release, entry.commit, entry.subdir)
        return Loaded(
            self.directory_in(package, f"{PACKAGE}/{called_path(node, entry.subdir)}", node), package
        )

    def directory_in(self, package: Package, path: str, node: Node) -> Directory:
        subdir = storage.relative(posixpath.normpath(path), PACKAGE)
        entry = _entry_of(package)
        subdir = entry.aliases.get(subdir, subdir)
        if node.parent and is_local(node):
            subdir = entry.aliases.get(path_through_link(node, entry.subdir), subdir)
        modules = _modules(package, subdir, node)
        key = package.identity, subdir, node.tool, *modules
        if key not in self._directories:
            path = posixpath.normpath(f"{PACKAGE}/{subdir}")
            self._directories[key] = _LockedDirectory(package.contents, path, modules, node.tool)
        return self._directories[key]

    def calls(self, node: Node) -> Iterator[tuple[ModuleCall, Inputs]]:
        if not node.is_template:
            yield from super().calls(node)
        if node.package and (node.is_template or node.is_root):
            for locked in dict.fromkeys(call for module in modules_of(node) for call in module.calls):
                if node.is_template or locked.keyword == "run":
                    yield _as_call(locked, node), {}

    def runs(self, node: Node) -> list[Run]:
        return list(dict.fromkeys(run for module in modules_of(node) for run in module.runs))


def is_from_lock(package: Package | None) -> bool:
    return package is not None and isinstance(package.contents, LockedContents)


def _entry_of(package: Package) -> Entry:
    assert isinstance(package.contents, LockedContents)
    return package.contents.entry


def modules_of(node: Node) -> list[LockedModule]:
    assert node.package
    return _modules(node.package, node.subdir, node)


def _modules(package: Package, subdir: str, node: Node) -> list[LockedModule]:
    """The variants of a module that a node runs."""
    entry = _entry_of(package)
    variants = entry.variants_of(subdir)
    name = f"{package.identity}" + ("" if subdir == "." else f" at //{subdir}")
    if not variants:
        raise NotLocked(f"calls {name}, which is not in the module lock")
    wanted = set()
    if node.is_called_by_user or not is_from_lock(node.within):
        for inputs in node.given:
            matching = (key for key, found in variants.items() if variant_of(found.chosen_by, inputs) == key)
            wanted.add(next(matching, "none"))
    else:
        for call in _locked_calls(node):
            wanted.update(call.variants.split(" ") if call.resolved else ["none"])
    if not wanted or not wanted <= variants.keys():
        raise NotLocked(f"calls {name} with arguments that choose other nested modules than are locked")
    return [variants[key] for key in sorted(wanted)]


def _locked_calls(node: Node) -> list[LockedCall]:
    assert node.parent
    assert node.call
    wanted = node.call.name, *written(node.call)
    calls = (call for module in modules_of(node.parent) for call in module.calls)
    return [call for call in calls if (call.name, call.source, call.version) == wanted]


def _as_call(locked: LockedCall, node: Node) -> ModuleCall:
    span = Span(StandIn(f"{node.directory.path}/{locked.file}"))
    source = Value(span, "known", locked.source)
    if locked.keyword in ("module", "run"):
        version = Value(span, "known", locked.version) if locked.version else None
        dialect: Dialect = "test" if locked.keyword == "run" else "module"
        return ModuleCall(
            dialect, locked.keyword, locked.name, span, source, version, parse_source(locked.source)
        )
    is_template = locked.keyword != "terraform"
    parsed = parse_terragrunt_source(locked.source, in_stack=is_template)
    return ModuleCall(
        "stack" if is_template else "terragrunt", locked.keyword, locked.name, span, source, None, parsed
    )


def variant_of(chosen_by: Iterable[str], inputs: Inputs) -> str:
    """A digest of the arguments that choose a module's nested sources. Empty if none does."""
    parts = [f"{name}={_value_of(name, inputs)}" for name in chosen_by]
    return short_digest(parts) if parts else ""


def _value_of(name: str, inputs: Inputs) -> str:
    if name not in inputs:
        return ""
    from tfward.hcl.functions.encoding import jsonencode  # which loads python-hcl2

    value, trace = Deferred(lambda: jsonencode(inputs[name]())).outcome()
    if not isinstance(value, String) or trace.uses_environment:
        return "unknown"
    text = "".join(piece.text for piece in value.pieces)
    return "unknown" if any(piece.reason or piece.is_secret for piece in value.pieces) else redact(text)


def called_path(node: Node, registry_subdir: str) -> str:
    """The directory in its package that a call names, before any link or `*` in that is resolved."""
    assert node.call
    assert node.call.parsed
    if node.parent and node.parent.package and is_local(node):
        return posixpath.normpath(f"{node.parent.subdir}/{node.call.parsed.normalized}")
    return posixpath.normpath(f"./{registry_subdir}/{node.call.parsed.subdir}")


def path_through_link(node: Node, registry_subdir: str) -> str:
    """The directory that a local call names, counted from its caller's source with links left in."""
    assert node.parent
    assert node.call
    assert node.call.parsed
    if is_local(node.parent) or node.parent.is_root:
        return ""
    return posixpath.normpath(f"{called_path(node.parent, registry_subdir)}/{node.call.parsed.normalized}")


def written(call: ModuleCall) -> tuple[str, str]:
    """A call's source and version as the lock has them."""
    source = public_source(call, call.parsed).written if call.parsed and call.source else ""
    return redact(source), call.pinned_by.text if call.pinned_by else ""
