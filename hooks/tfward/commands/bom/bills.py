"""Lists what an installed tree is made of."""

from tfward import storage
from tfward.commands.bom import purls
from tfward.commands.bom.formats import Bill, BilledModule, BilledProvider
from tfward.installed.tree import Installations, InstalledTree, installed_trees
from tfward.model import Failure
from tfward.redaction import redact
from tfward.terraform.project import Project


def bills(project: Project) -> list[Bill]:
    installations = Installations(project.workspace)
    trees = installed_trees(project, installations)
    found = [
        Bill(storage.relative(tree.root.path, project.cwd), _modules(tree), _providers(tree))
        for tree in trees
    ]
    # An incomplete bill would be mistaken for a complete one.
    for tree in trees:
        for fault in tree.faults:
            raise Failure(f"{' > '.join(fault.site.chain)} {fault.cause}: {fault.fix}")
    for workspace in (installations.own, installations.remote):
        for problem in workspace.reader.problems.values():
            raise problem
    return found


def _modules(tree: InstalledTree) -> list[BilledModule]:
    modules = []
    for node in tree.nodes:
        if not node.site or not node.entry:
            continue
        commit = fingerprint = ""
        if node.install and node.install is not node.site.within:
            commit, fingerprint = node.install.original.commit, node.install.original.fingerprint
        source = node.entry.source
        parent = ".".join(node.site.chain[:-1])
        version = node.entry.version or redact(source.ref)
        purl = purls.of_module(source, version, commit)
        modules.append(
            BilledModule(node.site.key, parent, redact(source.written), version, commit, fingerprint, purl)
        )
    return modules


def _providers(tree: InstalledTree) -> list[BilledProvider]:
    lock = tree.root.lock
    if isinstance(lock, Failure):
        raise lock
    providers: dict[str, BilledProvider] = {}
    for node in tree.nodes:
        for requirement in node.directory.providers.values():
            address, version = str(requirement.provider.for_tool(tree.tool)), ""
            if lock and (locked := lock.entry_for(requirement.provider)):
                address, version = locked.key
            providers.setdefault(address, BilledProvider(address, version, []))
            providers[address].needed_by.append(node.key)
    return sorted(providers.values())
