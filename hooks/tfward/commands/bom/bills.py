"""Lists what an installed tree is made of."""

from tfward.addresses.modules import parse_source
from tfward.commands.bom import purls
from tfward.commands.bom.formats import Bill, BilledModule, BilledProvider
from tfward.commands.installed_roots import Installation, InstalledRoots
from tfward.installed.assembly import AssembledDirectory
from tfward.model import REGISTRY_OF, Failure, ModuleSource, Span
from tfward.packages.contents import content_hash, differences, digests_of
from tfward.packages.graph import Node
from tfward.repository.trees import DISK
from tfward.repository.vendor_record import Copy
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.text.redaction import redact
from tfward.vendoring.copy_files import CopyFiles
from tfward.vendoring.origins import source_of, subdir_of

_SOURCE = "(source)"  # the key of a unit's source, which no module can be named


def bills(project: Project) -> list[Bill]:
    installations = InstalledRoots(project).installations
    found = []
    for installation in installations:
        path = storage.relative(installation.loader.root.runs_in, project.cwd)
        found.append(Bill(path, _modules(installation, project.cwd), _providers(installation)))
    # An incomplete bill would be mistaken for a complete one.
    for installation in installations:
        for node, fault in installation.faults:
            raise Failure(installation.loader.without_secrets(f"{node.title} {fault.cause}: {fault.fix}"))
        packages = [node.package for node in installation.modules if node.package]
        for workspace in (project.workspace, *(package.contents.workspace for package in packages)):
            for problem in workspace.reader.problems.values():
                raise problem
    return found


def _modules(installation: Installation, cwd: str) -> list[BilledModule]:
    modules = []
    for node in installation.modules:
        call, source = node.call, installation.loader.shown_source(node)
        if call is None or source is None:
            continue
        if node.parent:
            modules.append(_module(node, node.key, _key_of(node.parent, call.block), source, cwd))
        elif source.is_local and call.source and call.parsed == source:
            # A computed path differs from one clone to the next.
            written = call.source.text.strip('"')
            modules.append(_module(node, _SOURCE, "", source._replace(written=written), cwd))
        else:
            modules.append(_module(node, _SOURCE, "", source, cwd))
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
    purl = purls.of_module(source, version, package.commit)
    fingerprint = content_hash(package.contents.format_1_digests)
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
    return node.key


def _providers(installation: Installation) -> list[BilledProvider]:
    lock = installation.loader.lock
    if isinstance(lock, Failure):
        raise lock
    providers: dict[str, BilledProvider] = {}
    for node in installation.modules:
        for requirement in node.directory.providers.values():
            address, version = str(requirement.provider.for_tool(node.tool)), ""
            if lock and (locked := lock.entry_for(requirement.provider)):
                address, version = locked.key
            providers.setdefault(address, BilledProvider(address, version, []))
            providers[address].needed_by.append(_key_of(node, requirement.span))
    return sorted(providers.values())
