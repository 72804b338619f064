"""Works out a module's last release, its declared next one, and what changed in between."""

import os
import posixpath
from typing import NamedTuple

from tfward import limits
from tfward.addresses import refs
from tfward.addresses.versions import Version
from tfward.commands.release import tags
from tfward.commands.release.discovery import Released
from tfward.commands.release.tags import Tag, Tags
from tfward.model import Document, Failure, Span
from tfward.repository import records, revisions, vendor_record
from tfward.repository.filenames import RECORDS_DIRECTORY, SKIPPED_DIRECTORIES, kind_of
from tfward.repository.trees import MemoryTree
from tfward.review import call_sites, changelog, nested, submodules
from tfward.review.changelog import ChangelogEntry
from tfward.review.comparison import Comparison
from tfward.review.release import Release
from tfward.system import git, storage
from tfward.terraform.project import Project
from tfward.terraform.reader import OutlinedFile
from tfward.text.redaction import quote

_NOW = "the working tree"


class ReleaseRequest(NamedTuple):
    version: Version | None
    since: str | None
    as_hook: bool


class ReleaseCandidate(NamedTuple):
    module: Released
    release: Release
    files: list[OutlinedFile]  # its configuration, with that of its children and submodules
    last: Tag | None  # None before the first release
    comparison: Comparison | None
    is_changed: bool
    version: Version | None  # the declared one
    taken_by: Tag | None  # a tag on another commit that already has that version
    changelog: Document | None
    entry: ChangelogEntry | None  # of the declared version

    @property
    def anchor(self) -> Span:
        """Where to report what has no line of its own."""
        if self.entry:
            return self.entry.span
        documents = [file.document for file in self.files]
        main = [document for document in documents if document.path == f"{self.module.path}/main.tf"]
        return Span([*main, *documents][0])


def examine(
    project: Project, known: Tags, module: Released, others: list[Released], request: ReleaseRequest
) -> ReleaseCandidate:
    root = project.root
    subdir = "" if module.path == root else storage.relative(module.path, root)
    snapshots = Snapshots(root, module.path, with_untracked=not request.as_hook)
    same = [
        tag
        for tag in known.of(module.component)
        if request.version and tag.version.order == request.version.order
    ]
    # A job that runs when the tag is pushed compares it with the release before.
    own_tag = next(filter(known.is_on_head, same), None)
    last = (
        _named_tag(known, module, request.since) if request.since else known.last(module.component, own_tag)
    )
    apart = [other.path for other in others if other.path.startswith(f"{module.path}/")]
    apart += [copy.path for copy in project.records.copies]
    comparison = None
    if last:
        commit = call_sites.commit_of(root, f"refs/tags/{last.name}")
        old = Release.at_hand(last.name, snapshots.at(commit), subdir, root)
        new = Release.at_hand(_NOW, snapshots.now(commit, old.tree), subdir, root)
        apart += [copy.path for copy in vendor_record.load(project.record_path(records.VENDOR), old.tree)]
        comparison = Comparison(old, new, apart=apart, with_submodules=True)
    else:
        new = Release.at_hand(_NOW, snapshots.without_history(), subdir, root)
    configuration = _configuration(new, apart)
    notes, entries = _changelog(new, module)
    version = request.version or _untagged(entries, known.of(module.component), last)
    if not request.version and last and comparison and _is_abandoned(version, last, comparison.old, module):
        version = None
    entry = next((entry for entry in entries if version and entry.version.order == version.order), None)
    taken_by = same[0] if same and not own_tag else None
    is_changed = comparison is None or _is_changed(comparison)
    return ReleaseCandidate(
        module, new, configuration, last, comparison, is_changed, version, taken_by, notes, entry
    )


def _named_tag(known: Tags, module: Released, since: str) -> Tag:
    name = refs.tag_name(since)
    wanted = tags.parse(name)
    if wanted is None:
        raise Failure(f"--since {quote(since)} is not a release tag such as v1.2.3 or vpc/v1.2.3")
    exact = [tag for tag in known.all if tag.name == name]
    by_version = [
        tag for tag in known.of(module.component) if tag.version == wanted.version and not wanted.component
    ]
    for tag in exact + by_version:
        return tag
    raise Failure(f"this repository has no tag {quote(name)}. Fix: git fetch --tags")


def _configuration(release: Release, apart: list[str]) -> list[OutlinedFile]:
    parts = [release, *(submodule.release for submodule in submodules.find(release, apart).values())]
    found = [file for part in parts for module in part.modules for file in module.files]
    for part in parts:
        part.require_readable()
    if not found:
        raise Failure(f"there is no module to check in {release.subdir or 'this repository'}")
    return found


def _changelog(release: Release, module: Released) -> tuple[Document | None, list[ChangelogEntry]]:
    """The module's own changelog, or else the repository's if that has entries for the module."""
    if own := changelog.in_directory(release, module.path):
        return own, changelog.entries(own)
    shared = changelog.in_directory(release, release.root)
    if shared is None:
        return None, []
    names = {module.component}
    if module.component:
        names.add(posixpath.basename(module.path))
    entries = [entry for entry in changelog.entries(shared) if entry.component in names]
    if not entries:
        return None, []
    return shared, entries


def _untagged(entries: list[ChangelogEntry], released: list[Tag], last: Tag | None) -> Version | None:
    if not entries:
        return None
    top = entries[0].version
    if any(tag.version.order == top.order for tag in [*released, *filter(None, [last])]):
        return None
    return top


def _is_abandoned(top: Version | None, last: Tag, old: Release, module: Released) -> bool:
    """A changelog that had already fallen behind the tags at the last release declares nothing."""
    _, entries = _changelog(old, module)
    return any(entry.version == top and top.order < last.version.order for entry in entries if top)


def _is_changed(comparison: Comparison) -> bool:
    new = comparison.new
    directories = {new.top, *(module.path for module in new.modules)}
    changed = [f"{new.root}/{name}" for name in nested.statuses(comparison.old, new)]
    return any(storage.is_within(path, directory) for path in changed for directory in directories)


class Snapshots:
    """They hold all of the module's own files, and elsewhere only what a local call or a changelog needs."""

    def __init__(self, root: str, module: str, *, with_untracked: bool) -> None:
        self._root = root
        self._module = module
        self._with_untracked = with_untracked

    def _is_wanted(self, path: str) -> bool:
        if not SKIPPED_DIRECTORIES.isdisjoint(storage.relative(path, self._root).split("/")):
            return False
        if path.endswith(f"/{RECORDS_DIRECTORY}/{records.VENDOR}"):
            return True
        name = posixpath.basename(path)
        return (
            storage.is_within(path, self._module) or kind_of(name) == "config" or changelog.is_changelog(name)
        )

    def at(self, commit: str) -> MemoryTree:
        return revisions.read(git.run, self._root, commit, self._root, self._is_wanted)

    def now(self, commit: str, base: MemoryTree) -> MemoryTree:
        """Only what git calls changed is read from disk, so converted line endings are no change."""
        changed = call_sites.changed_since(self._root, commit)
        if self._with_untracked:
            changed |= dict.fromkeys(call_sites.untracked(self._root), True)
        files = {path: content for path, content in base.files.items() if path not in changed}
        links = {path: target for path, target in base.links.items() if path not in changed}
        present = [path for path, is_present in changed.items() if is_present]
        links |= {path: os.readlink(path) for path in present if os.path.islink(path)}
        targets = set(map(MemoryTree({}, links).resolve, links))
        for path in present:
            if path not in links and os.path.isfile(path) and (self._is_wanted(path) or path in targets):
                files[path] = _content(path)
        return MemoryTree(files, links)

    def without_history(self) -> MemoryTree:
        empty_tree = git.run(self._root, "hash-object", "-t", "tree", "--stdin").decode().strip()
        return self.now(empty_tree, MemoryTree({}, {}))


def _content(path: str) -> bytes:
    """Of a very large file that is not configuration, it is enough to know that it changed."""
    if os.path.getsize(path) > limits.FILE_BYTES and kind_of(posixpath.basename(path)) != "config":
        return b"\0changed"
    return storage.read_bytes(path)
