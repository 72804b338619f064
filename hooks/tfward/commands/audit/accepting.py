"""`audit --accept`: writes what is installed into the module lock."""

from typing import NamedTuple

from tfward.checking import tree
from tfward.commands.installed_roots import Installation
from tfward.findings.report import COULD_NOT_CHECK, Report
from tfward.installed.downloads import Download, UnitDownload
from tfward.locking.updates import LockUpdate
from tfward.model import Failure, Identity
from tfward.packages import cache
from tfward.packages.accepted import Accepted
from tfward.packages.contents import Contents, content_hash
from tfward.packages.graph import Node, is_local
from tfward.packages.package import Package
from tfward.packages.recording import Recorder
from tfward.policy.catalogue import RULES
from tfward.repository.module_lock import Entry
from tfward.terraform.project import Project
from tfward.vendoring.reviews import Reviews


class Acceptance(NamedTuple):
    identity: Identity
    entry: Entry
    files: int
    changes: str  # since what was accepted before


def accept(
    project: Project, installations: list[Installation], report: Report, *, takes_changes: bool
) -> tuple[list[Acceptance], list[str]]:
    """Records every sound package, and says what it left out."""
    if report.exit_code == COULD_NOT_CHECK:
        return [], ["Nothing was accepted, because part of a tree could not be checked"]
    nodes = [node for installation in installations for node in installation.calls]
    accepted = Accepted(project)
    reviews, recorder = Reviews(project, accepted), Recorder()
    recorder.add(nodes)
    sound = _sound_packages(nodes, report)
    refusals, changes, entries = {}, {}, {}
    for identity, entry in recorder.entries.items():
        packages = sound.get(identity, [])
        changes[identity] = next(filter(None, map(reviews.changes, packages)), "")
        if not packages:
            refusals[identity] = "what is installed is not known to be what its pin stands for"
        elif any(reviews.changes(package, only_enforced=True) for package in packages):
            refusals[identity] = "a shared policy has other content for it"
        elif changes[identity] and not takes_changes:
            refusals[identity] = "other content under an accepted pin needs --accept-changed"
        else:
            earlier = accepted.entry(identity)
            if earlier and not changes[identity]:
                entries[identity] = _with_new_uses(earlier, entry)
            else:
                entries[identity] = _with_content(entry, packages, earlier, project)
            recorder.packages[identity] = packages[0]
    recorder.entries = entries
    update = LockUpdate(project, accepted, recorder, nodes)
    for identity, names in update.items.items():
        is_known = reviews.is_recorded(sound[identity][0]) and not changes[identity]
        is_new_use = not accepted.lock.is_audit_only or identity in accepted.lock.entries
        if is_known and not is_new_use and names <= reviews.names(sound[identity][0]):
            del update.entries[identity]  # A shared policy, or a record of format 1, has all of it.
    update.accept()
    lock = update.applied_to(accepted.lock)
    if lock != accepted.lock:
        update.save()
    written = [
        Acceptance(
            identity, lock.entries[identity], len(sound[identity][0].contents.names()), changes[identity]
        )
        for identity in sorted(update.entries)
        if lock.entries[identity] != accepted.lock.entries.get(identity)
    ]
    return written, [f"Not accepted: {identity}, because {why}" for identity, why in sorted(refusals.items())]


def _sound_packages(nodes: list[Node], report: Report) -> dict[Identity, list[Package]]:
    """What an unsound package calls is unsound too."""
    unsound = {
        (finding.span.path, finding.span.start, finding.subject)
        for finding in report.findings
        if RULES[finding.rule].doubts_install
    }

    def is_unsound(node: Node) -> bool:
        block = tree.anchor_of(node).block
        return (block.path, block.start, tree.subject(node)) in unsound

    # A local call is part of the package that makes it.
    doubted = {node.within for node in nodes if node.within and is_local(node) and is_unsound(node)}
    uses = [(node, node.package) for node in nodes if node.is_loaded and node.package]
    for node, package in uses:
        if is_unsound(node) or node.within in doubted:
            doubted.add(package)
    sound: dict[Identity, list[Package]] = {}
    for package in dict.fromkeys(package for _, package in uses if package not in doubted):
        if not (isinstance(package.contents, Download) and package.contents.is_orphaned_copy):
            sound.setdefault(package.identity, []).append(package)
    return sound


def _with_new_uses(earlier: Entry, entry: Entry) -> Entry:
    replaced = {**earlier.replaced, **entry.replaced}
    return earlier._replace(aliases=entry.aliases, modules=entry.modules, replaced=replaced, reviewed=())


def _with_content(entry: Entry, packages: list[Package], earlier: Entry | None, project: Project) -> Entry:
    """The hash of a package, from installs that may each hide a few of its files."""
    installs = [package.contents for package in packages]
    digests = {name: digest for contents in installs for name, digest in contents.digests.items()}
    if any(contents.digests != Contents.expected(contents, digests) for contents in installs):
        roots = " and ".join(sorted({project.policy.relative(contents.root) for contents in installs})[:4])
        raise Failure(f"{roots} have one pin but differ. Reinstall them, then accept.")
    in_units = [contents for contents in installs if isinstance(contents, UnitDownload)]
    unseen: set[str] = set()
    if len(in_units) == len(installs):
        unseen = set.intersection(*(contents.possibly_replaced_names for contents in in_units))
    replaced = {name: digest for name, digest in digests.items() if any(c.is_hidden(name) for c in in_units)}
    commit = next((package.commit for package in packages if package.commit), "")
    if earlier and commit and earlier.commit == commit:
        # Other units of this commit showed what these hide, and hid what these show.
        kept = cache.with_hash(earlier.hash)
        seen = {**(kept.digests if kept else {}), **earlier.replaced}
        digests |= {name: seen[name] for name in unseen & seen.keys()}
        replaced |= {
            name: digests[name] for name in digests.keys() & {*unseen, *earlier.unseen, *earlier.replaced}
        }
        unseen -= seen.keys()
    entry = entry._replace(
        hash=content_hash(digests), commit=commit, replaced=replaced, unseen=tuple(sorted(unseen))
    )
    for contents in installs:
        if contents.hash == entry.hash:
            cache.keep(contents)  # so that a later finding can name the files that changed
            break
    return entry
