"""List the modules and providers under each root: those installed, or else those locked."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from tfward.addresses.modules import parse_source
from tfward.addresses.secrets import public_source
from tfward.checking.locked_tree import LockedTrees
from tfward.commands import common
from tfward.commands.bom import formats
from tfward.commands.bom.formats import FORMATS, Bill, BilledModule, BilledProvider
from tfward.commands.installed_roots import InstalledRoots, outside_caches
from tfward.console.terminal import show
from tfward.findings.report import CLEAN
from tfward.installed.terragrunt_cache import AssembledDirectory
from tfward.model import REGISTRY_OF, Failure, Fault, Lock, ModuleSource, Span, Unreadable
from tfward.packages.accepted import Accepted
from tfward.packages.contents import differences, digests_of
from tfward.packages.graph import Node
from tfward.repository.trees import DISK
from tfward.repository.vendor_record import Copy
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.text.redaction import redact
from tfward.vendoring.copy_files import CopyFiles
from tfward.vendoring.origins import source_of, subdir_of

_SOURCE = "(source)"  # the key of a unit's source, which no module can be named


def configure(parser: ArgumentParser) -> None:
    common.add_paths(parser, "root modules, or Terragrunt units or stacks", "DIR")
    parser.add_argument("--format", choices=list(FORMATS), default="tree", help="how to print the list")


def run(options: Namespace) -> int:
    show(FORMATS[options.format](_bills(Project(outside_caches(options.paths), from_disk=True))))
    return CLEAN


def _bills(project: Project) -> list[Bill]:
    found, trees = [], LockedTrees(project)
    for installation in InstalledRoots(project, project.policy.exclude).installations:
        loader, nodes, faults = installation
        shown_source = loader.shown_source
        if faults and not (loader.entries or loader.cache) and project.has_locked_trees:  # a fresh clone
            nodes, shown_source = trees.of_root(loader.root), _public_source
            faults = [(node, _as_fault(node.failure)) for node in nodes if node.failure]
        # An incomplete bill would be mistaken for a complete one.
        for node, fault in faults:
            raise Failure(loader.without_secrets(f"{node.title} {fault.cause}: {fault.fix}"))
        path = storage.relative(loader.root.runs_in, project.cwd)
        modules = _modules(nodes, shown_source, trees.accepted, project.cwd)
        found.append(Bill(path, modules, _providers(nodes, loader.lock)))
        workspaces = [node.package.contents.workspace for node in nodes if node.package]
        for workspace in (project.workspace, *workspaces):
            for problem in workspace.reader.problems.values():
                raise problem
    return found


def _public_source(node: Node) -> ModuleSource | None:
    return public_source(node.call, node.call.parsed) if node.call and node.call.parsed else None


def _as_fault(failure: Failure) -> Fault:
    if isinstance(failure, Fault):
        return failure
    raise failure


def _modules(
    nodes: list[Node], shown_source: Callable[[Node], ModuleSource | None], accepted: Accepted, cwd: str
) -> list[BilledModule]:
    modules = []
    for node in nodes:
        call, source = node.call, shown_source(node)
        if call is None or source is None:
            continue
        key, parent = (node.key, _key_of(node.parent, call.block)) if node.parent else (_SOURCE, "")
        if node.parent is None and source.is_local and call.source and call.parsed == source:
            # A computed path differs from one clone to the next.
            source = source._replace(written=call.source.text.strip('"'))
        module = _module(node, key, parent, source, cwd)
        if module.fingerprint and node.package and (entry := accepted.entry(node.package.identity)):
            # A unit hides a few files, whose digests the lock has.
            is_locked = node.package.contents.has_hash(entry)
            module = module._replace(fingerprint=entry.hash) if is_locked else module
        modules.append(module)
    return modules


def _module(node: Node, key: str, parent: str, source: ModuleSource, cwd: str) -> BilledModule:
    package = node.package if node.starts_package else None
    if package is None:
        return BilledModule(key, parent, redact(source.written), "", "", "", "")
    version = redact(source.ref)
    if package.copy:
        source = _origin(package.copy, node.directory.source_path)
    if package.copy or source.kind == "registry":
        version = package.release or redact(source.ref)
    purl = formats.module_purl(source, version, package.commit)
    fingerprint = package.contents.hash
    module = BilledModule(key, parent, redact(source.written), version, package.commit, fingerprint, purl)
    if package.copy:
        return module._replace(
            vendored=storage.relative(package.copy.path, cwd), is_patched=_is_patched(package.copy)
        )
    return module


def _origin(copy: Copy, directory: str) -> ModuleSource:
    """As the manifest would have it."""
    source = source_of(copy.origin, subdir_of(copy, directory))
    if source.default_host:
        return parse_source(f"{REGISTRY_OF[copy.tool]}/{source.written}")
    return source


def _is_patched(copy: Copy) -> bool:
    """An edit that is not accepted counts too. Without git, the disk says nothing sure of modes."""
    if copy.patches:
        return True
    changed = differences(copy.files, digests_of(CopyFiles(DISK).files(copy)))
    return any(
        copy.files.get(name, "").partition(" ")[0] != found.partition(" ")[0]
        for name, found in changed.items()
    )


def _key_of(node: Node, code: Span) -> str:
    """Which module some code belongs to. A unit's root holds both its source and its own files."""
    if (
        isinstance(node.directory, AssembledDirectory)
        and not node.chain
        and code.path in node.directory.from_source
    ):
        return _SOURCE
    if not node.chain and node.is_remote(code):
        return _SOURCE
    return node.key


def _providers(nodes: list[Node], lock: Lock | Unreadable | None) -> list[BilledProvider]:
    if isinstance(lock, Failure):
        raise lock
    providers: dict[str, BilledProvider] = {}
    for node in nodes:
        for requirement in node.directory.providers.values():
            address, version = str(requirement.provider.for_tool(node.tool)), ""
            if lock and (locked := lock.entry_for(requirement.provider)):
                address, version = locked.key
            providers.setdefault(address, BilledProvider(address, version, []))
            providers[address].needed_by.append(_key_of(node, requirement.span))
    return sorted(providers.values())
