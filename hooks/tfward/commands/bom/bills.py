"""Lists what an installed tree is made of."""

from tfward import storage
from tfward.addresses.modules import parse_source
from tfward.addresses.secrets import public_source
from tfward.commands.bom import purls
from tfward.commands.bom.formats import Bill, BilledModule, BilledProvider
from tfward.installed.assembly import AssembledDirectory, place_of
from tfward.installed.downloaded_source import registry_version
from tfward.installed.installations import Installations
from tfward.installed.named_roots import installed_trees
from tfward.installed.nodes import InstalledModule
from tfward.installed.tree import InstalledTree
from tfward.model import REGISTRY_OF, Failure, ModuleSource, Span
from tfward.redaction import redact
from tfward.repository.trees import DISK
from tfward.repository.vendor_record import Copy
from tfward.terraform.project import Project
from tfward.vendoring.contents import Contents, differences, fingerprints
from tfward.vendoring.origins import source_of, subdir_of

_SOURCE = "(source)"  # the key of a unit's source, which no module can be named


def bills(project: Project) -> list[Bill]:
    installations = Installations(project)
    trees = installed_trees(installations)
    found = [
        Bill(storage.relative(tree.path, project.cwd), _modules(tree, project.cwd), _providers(tree))
        for tree in trees
    ]
    # An incomplete bill would be mistaken for a complete one.
    for tree in trees:
        for fault in tree.faults:
            raise Failure(tree.without_secrets(f"{fault.site.title} {fault.cause}: {fault.fix}"))
    for workspace in (installations.own, installations.remote):
        for problem in workspace.reader.problems.values():
            raise problem
    return found


def _modules(tree: InstalledTree, cwd: str) -> list[BilledModule]:
    modules = []
    by_chain = {node.chain: node for node in tree.nodes}
    for node in tree.nodes:
        if node.site and node.entry:
            parent = _key_of(by_chain[node.chain[:-1]], node.site.call.block)
            _, source = tree.public_sources[node.chain]
            modules.append(_module(node, node.key, parent, source, node.entry.version, cwd))
        elif node.site and node.site.call.parsed and not node.chain:
            call = node.site.call
            source = node.site.call.parsed
            if source.is_local and call.source:  # a computed path differs from one clone to the next
                source = source._replace(written=call.source.text.strip('"'))
            public = public_source(call, source)
            modules.append(_module(node, _SOURCE, "", public, registry_version(source), cwd))
    return modules


def _module(
    node: InstalledModule, key: str, parent: str, source: ModuleSource, version: str, cwd: str
) -> BilledModule:
    copy = node.vendored
    if copy and node.starts_package:
        source = _origin(copy, place_of(node.directory))
        version = copy.origin.version
    commit = fingerprint = ""
    if node.install and node.starts_package:
        commit, fingerprint = node.install.original.commit, node.install.original.fingerprint
    version = version or redact(source.ref)
    purl = purls.of_module(source, version, commit)
    module = BilledModule(key, parent, redact(source.written), version, commit, fingerprint, purl)
    if copy and node.starts_package:
        return module._replace(vendored=storage.relative(copy.path, cwd), is_patched=_is_patched(copy))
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
    changed = differences(copy.files, fingerprints(Contents(DISK).files(copy)))
    return any(
        copy.files.get(name, "").partition(" ")[0] != found.partition(" ")[0]
        for name, found in changed.items()
    )


def _key_of(node: InstalledModule, code: Span) -> str:
    """Which module some code belongs to. A unit's root holds both its source and its own files."""
    if (
        isinstance(node.directory, AssembledDirectory)
        and not node.chain
        and code.path in node.directory.from_source
    ):
        return _SOURCE
    return node.key


def _providers(tree: InstalledTree) -> list[BilledProvider]:
    lock = tree.lock
    if isinstance(lock, Failure):
        raise lock
    providers: dict[str, BilledProvider] = {}
    for node in tree.nodes:
        for requirement in node.directory.providers.values():
            address, version = str(requirement.provider.for_tool(tree.tool)), ""
            if lock and (locked := lock.entry_for(requirement.provider)):
                address, version = locked.key
            providers.setdefault(address, BilledProvider(address, version, []))
            providers[address].needed_by.append(_key_of(node, requirement.span))
    return sorted(providers.values())
