"""Lists what an installed tree is made of."""

from tfward import storage
from tfward.commands.bom.formats import Bill, BilledModule, BilledProvider
from tfward.installed.tree import Installations, InstalledTree, installed_trees
from tfward.model import Failure, Lock
from tfward.redaction import redact
from tfward.terraform.project import Project


def bills(project: Project) -> list[Bill]:
    installations = Installations(project.workspace)
    trees = installed_trees(project, installations)
    found = [Bill(storage.relative(t.root.path, project.cwd), _modules(t), _providers(t)) for t in trees]
    # A bill that left something out would be taken for a whole one.
    for _, site, cause, fix in (fault for tree in trees for fault in tree.faults):
        raise Failure(f"{' > '.join(site.chain)} {cause}: {fix}")
    for workspace in (installations.own, installations.remote):
        for problem in workspace.reader.problems.values():
            raise problem
    return found


def _modules(tree: InstalledTree) -> list[BilledModule]:
    modules = []
    for site, entry, _, install, _ in tree.nodes:
        if site and entry:
            package = install.original if install and install is not site.within else None
            modules.append(
                BilledModule(
                    site.key,
                    ".".join(site.chain[:-1]),
                    redact(entry.source.written),
                    entry.version or redact(entry.source.ref),
                    package.commit if package else "",
                    package.fingerprint if package else "",
                )
            )
    return modules


def _providers(tree: InstalledTree) -> list[BilledProvider]:
    lock = tree.root.lock
    if isinstance(lock, Failure):
        raise lock
    providers: dict[str, BilledProvider] = {}
    for node in tree.nodes:
        for provider, *_ in node.directory.providers.values():
            locked = lock.entry_for(provider) if isinstance(lock, Lock) else None
            address, version = locked.key if locked else (str(provider.for_tool(tree.tool)), "")
            providers.setdefault(address, BilledProvider(address, version, []))
            providers[address].needed_by.append(node.site.key if node.site else "")
    return sorted(providers.values())
