"""Takes what `tfward audit --accept` recorded over into the module lock. Only `tfward lock` calls this.

Releases 0.1.0 and 0.2.0 wrote `modules.json`. Release 0.3.0 wrote a lock that is marked `audit_only`, whose
entries are read like any others unless they have `unseen` files, which their hash leaves out. A shared
policy's old records cannot be rewritten from here, so each run consults them.
"""

import os
import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tfward.checking.locked_tree import LockedTrees, excluded_roots
from tfward.locking.base import Base
from tfward.locking.resolving import Resolved, resolve
from tfward.locking.sources import Flags
from tfward.model import REGISTRY_OF, Failure, Identity
from tfward.packages.accepted import ContentChanged
from tfward.packages.contents import Contents, File, content_hash, describe_differences
from tfward.packages.graph import Node
from tfward.packages.package import Package, identity_of
from tfward.packages.reviewed import PROVIDER_PREFIX, named_runs
from tfward.repository import module_lock, records
from tfward.repository.filenames import is_replaced_by_every_unit
from tfward.repository.index import LINK
from tfward.repository.module_lock import ModuleLock
from tfward.repository.trees import DISK, FileTree
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.terraform.roots import Root, UnitRoot
from tfward.vendoring.copy_files import CopyFiles, as_package, leaves_out
from tfward.vendoring.loader import download_identity

# `vendor` leaves the comment of a `version` argument on a line of its own.
_COMMENT_AFTER_VERSION = rb'(?m)^([ \t]*version[ \t]*=[ \t]*"[^"]*")\r?\n[ \t]*(?=#|//)'


class _Record(NamedTuple):
    reviews: tuple[str, ...]
    files: dict[str, str]  # from `modules.json`, with digests that know neither line endings nor run bits
    hash: str = ""  # from a lock
    commit: str = ""
    unseen: tuple[str, ...] = ()


_Records = dict[Identity, _Record]


def resolve_with_old_records(
    project: Project, before: ModuleLock, flags: Flags, base: Base | None
) -> tuple[Resolved, bool]:
    """Also says whether the lock may be saved, which it may not if that could drop a record in use."""
    own = _load(posixpath.dirname(project.record_path(records.MODULE_LOCK)), DISK)
    shared = [
        (_load(path, tree), "content-changed" in rules)
        for path, tree, rules in project.records.shared.sources
    ]
    known = {identity for found in (own, *(found for found, _ in shared)) for identity in found}
    more_roots = _excluded_callers(project, own)
    resolved = resolve(project, before, flags, more_roots=more_roots, preferred=known, base=base)
    entries, unverified, has_moved = dict(resolved.lock.entries), set(own), False
    uses: dict[Package, list[Node]] = {}
    for node, package in resolved.graphs.packages if known else ():
        uses.setdefault(package._replace(source=package.source._replace(subdir="", written="")), []).append(
            node
        )
    for package, nodes in uses.items():
        for found, is_enforced in ((own, False), *shared):
            identity = next((identity for identity in _identities(package) if identity in found), None)
            if identity is None or package.identity not in entries:
                continue
            changes = _changes(found[identity], package, nodes, is_of_download=identity != package.identity)
            is_binding = is_enforced or not (flags.accept_changed or package.identity in before.entries)
            if changes and is_binding:
                resolved.graphs.note_failure(nodes[0], ContentChanged(package, changes))
                has_moved = True
                if package.identity not in before.entries:
                    del entries[package.identity]
            elif not changes:
                entry = entries[package.identity]
                # The audit never asked about what one package passes to another.
                passed = [name for name, run in named_runs(entry) if run.effect == module_lock.PASSES]
                entries[package.identity] = entry.with_reviews([*found[identity].reviews, *passed])
            unverified.discard(identity)
    may_save = not (own and (has_moved or (unverified and resolved.graphs.failures)))
    return resolved._replace(lock=resolved.lock._replace(entries=entries)), may_save


def finish(project: Project) -> bool:
    """Once the lock is saved. It says whether there was a file to delete."""
    path = project.record_path(records.OLD_PACKAGES)
    if is_there := os.path.lexists(path):
        os.unlink(path)
    return is_there


def _load(directory: str, tree: FileTree) -> _Records:
    found = records.load(f"{directory}/{records.OLD_PACKAGES}", tree, "packages", _from_modules_json)
    path = f"{directory}/{records.MODULE_LOCK}"
    saved = tree.read(path) or b""
    for side in records.conflict_sides(saved) if records.PARTIAL_ENTRY.search(saved) else ():
        found |= records.parse_whole(path, side, _from_lock, "finish the merge")
    return found


def _from_modules_json(packages: Any) -> _Records:
    def record(fields: dict[str, Any]) -> _Record:
        files = dict(zip(fields["files"], records.texts(fields["files"].values()), strict=True))
        providers = [PROVIDER_PREFIX + name for name in records.texts(fields["providers"])]
        return _Record((*records.texts(fields["constructs"]), *providers), files)

    return {Identity(*key): found for key, found in records.flatten(packages, record).items()}


def _from_lock(content: Any) -> _Records:
    found = {}
    for key, fields in content["packages"].items():
        if "unseen" in fields:
            hashed, commit = records.texts([fields["hash"], fields.get("commit", "")])
            reviews, unseen = records.texts(fields.get("reviewed", ())), records.texts(fields["unseen"])
            found[module_lock.identity_in(key)] = _Record(reviews, {}, hashed, commit, unseen)
    return found


def _excluded_callers(project: Project, own: _Records) -> list[Root]:
    """The audit took no notice of `exclude`."""
    addresses, afresh, roots = {identity.address for identity in own}, project.at(project.tree), []
    for root in excluded_roots(afresh) if own else ():
        try:
            sources = [
                (node.call.parsed, node.tool) for node in LockedTrees(afresh).of_root(root) if node.call
            ]
        except Failure:
            continue
        if any(source and identity_of(source, "", tool).address in addresses for source, tool in sources):
            roots.append(root)
    return roots


def _identities(package: Package) -> Iterator[Identity]:
    """A record can be under either tool's registry, and a copy's under the download that it was made from."""
    yield package.identity
    for tool in REGISTRY_OF:
        if package.copy:
            yield download_identity(package.copy, tool)
        elif package.source.default_host:
            yield identity_of(package.source, package.identity.pin, tool)


def _changes(record: _Record, package: Package, nodes: list[Node], *, is_of_download: bool) -> str:
    contents, copy = package.contents, package.copy
    if record.hash:
        seen = {name: digest for name, digest in contents.digests.items() if name not in record.unseen}
        is_same = record.commit in ("", package.commit) and content_hash(seen) == record.hash
        is_unpatched_copy = copy and not copy.patches and record.commit == package.commit != ""
        return "" if is_same or is_unpatched_copy else "it is not what `audit --accept` saw"
    expected = contents.expected(record.files)
    if copy and is_of_download:
        contents = Contents(as_package(copy, CopyFiles(DISK).files(copy)))
        expected = {name: digest for name, digest in expected.items() if not leaves_out(copy, name)}
    found = {name: _digest(contents.file(name), expected.get(name, "")) for name in contents.names()}
    for name in found.keys() - expected.keys():
        if any(_is_replaced(name, node) for node in nodes) or (copy and is_replaced_by_every_unit(name)):
            del found[name]
    return describe_differences(expected, found)


def _digest(file: File, recorded: str) -> str:
    """The one that was recorded, if the file can have given that."""
    digest = storage.digest_of_text(file.content)
    if file.mode == LINK:  # Where git makes no links, it wrote a plain file.
        return digest if recorded == digest else f"link:{digest}"
    before_vendoring = re.sub(_COMMENT_AFTER_VERSION, rb"\1 ", file.content)
    return recorded if storage.digest_of_text(before_vendoring) == recorded else digest


def _is_replaced(name: str, node: Node) -> bool:
    """A record that was made in a unit's cache lacks the files that the unit hides."""
    if node.parent or not isinstance(node.root, UnitRoot):
        return False
    own = {posixpath.normpath(f"{node.subdir}/{inner}") for inner in node.root.own_names}
    return name in own or is_replaced_by_every_unit(name)
