"""Asks git repositories for their refs, commits and files, through the user's own git."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from tfward import limits
from tfward.addresses.modules import is_shallow
from tfward.addresses.refs import ReleaseTag, is_full_commit, is_short_commit, parse_release, tag_name
from tfward.console import progress
from tfward.model import Failure, ModuleSource
from tfward.packages.contents import Contents, tree_of
from tfward.repository import revisions
from tfward.repository.revisions import PACKAGE, SUBMODULE
from tfward.repository.root import git_root
from tfward.repository.trees import MemoryTree
from tfward.system import git, storage
from tfward.text.redaction import HIDDEN, quote, without_url_secrets

_SAFE_URL = re.compile(r"(?i:https?|ssh|git|file)://(?!-)(?![^/]*@-).*|\w[\w.-]*:(?![:/]).+")
# AWS's helper is the only remote helper that may run.
_CODECOMMIT_URL = re.compile(r"codecommit(?:::[a-z][a-z0-9-]*)?://(?:[\w.+=,-]+@)?\w[\w.-]*")
_USERINFO = re.compile(r"(?i)(https?://)([^/?#]*)@")
_FETCH = "fetch", "-q", "--no-tags", "--no-auto-gc"
_ALL_REFS = "+refs/heads/*:refs/b/*", "+refs/tags/*:refs/t/*"
_SHORTEST_SECRET = 4
_CONVERTS = re.compile(rb"eol=|crlf|ident|working-tree-encoding=")


class Remote:
    def __init__(self, url: str, near: str | None = None) -> None:
        """Git runs with the settings that apply in the directory `near`, or else in the working directory."""
        self._name = quote(without_url_secrets(url))
        if not (_SAFE_URL.fullmatch(url) or _CODECOMMIT_URL.fullmatch(url)):
            raise Failure(f"{self._name} is not an HTTPS, SSH, git or file address, so git is not run on it")
        self._url = _with_escaped_userinfo(url)
        self._near = near
        self.head = ""
        self.branches: dict[str, str] = {}
        self.tags: dict[str, str] = {}  # peeled to their commits
        self._tag_objects: dict[str, str] = {}
        with _scratch_repository(near) as empty:
            listing = self._git(empty, "ls-remote", "origin", "HEAD", "refs/heads/*", "refs/tags/*")
        for commit, name in re.findall(r"(?m)^([0-9a-f]+)\t(\S+)$", listing.decode(errors="replace")):
            kind, _, short = name.removeprefix("refs/").partition("/")
            if name == "HEAD":
                self.head = commit
            elif kind == "heads":
                self.branches[short] = commit
            elif kind == "tags":
                if short.endswith("^{}"):
                    self._tag_objects[self.tags.get(short[:-3], "")] = commit
                self.tags[short.removesuffix("^{}")] = commit

    def _git(self, directory: str, *arguments: str) -> bytes:
        # `includeIf "hasconfig:..."` needs a named remote. Its URL can hold a password, so no file gets it.
        try:
            return git.run_elsewhere(directory, "-c", f"remote.origin.url={self._url}", *arguments)
        except Failure as failure:
            raise type(failure)(f"{self._name}: {_without_password(str(failure), self._url)}") from None

    @cached_property
    def releases(self) -> dict[str, ReleaseTag]:
        """The tags that are shaped like a release, and are not also a branch."""
        names = self.tags.keys() - self.branches.keys()
        return {name: release for name in names if (release := parse_release(name))}

    @cached_property
    def _tips(self) -> dict[str, str]:
        """The commit for each id that a ref has, which for an annotated tag is not the commit's own."""
        commits = {commit: commit for commit in (*self.branches.values(), *self.tags.values())}
        return commits | self._tag_objects

    @cached_property
    def _history(self) -> list[str]:
        """The commits that a clone would have. One that only a pull request or fork has is not among them."""
        if not self._tips:
            return []
        with _scratch_repository(self._near, _object_format(min(self._tips))) as clone:
            self._git(clone, *_FETCH, "--filter=tree:0", "origin", *_ALL_REFS)
            return self._git(clone, "rev-list", "--all").decode().split()

    def tag_called(self, word: str) -> str:
        """The tag that a comment means, which may leave out the "v"."""
        return next((name for name in (tag_name(word), f"v{word}") if name in self.tags), "")

    def commit_by_id(self, prefix: str) -> str | None:
        prefix = prefix.lower()
        if prefix in self._tips:
            return self._tips[prefix]
        found = {commit for name, commit in self._tips.items() if name.startswith(prefix)}
        found = found or {commit for commit in self._history if commit.startswith(prefix)}
        if len(found) != 1:
            return None
        return found.pop()

    def resolve(self, source: ModuleSource) -> str | None:
        """The commit that `init` would check out."""
        ref = source.ref
        if ref in ("", "HEAD"):
            return self.head or None
        if is_full_commit(ref):
            return self.commit_by_id(ref)
        tag = self.tags.get(tag_name(ref))
        branch = self.branches.get(ref) or self.branches.get(re.sub("^(?:(?:refs/)?heads|origin)/", "", ref))
        named = tag or branch
        if is_shallow(source):  # `git clone --branch` prefers a branch, and `git checkout` a tag.
            named = branch or tag
        if not named and is_short_commit(ref):
            return self.commit_by_id(ref)
        return named

    def tag_dates(self) -> dict[str, list[str]]:
        """Each tag's own date and its commit's, as git writes them."""
        if not self.tags:
            return {}
        fields = "%(refname:lstrip=2) %(creatordate:iso-strict) %(*committerdate:iso-strict)"
        with _scratch_repository(self._near, _object_format(min(self._tips))) as clone:
            self._git(clone, *_FETCH, "--filter=tree:0", "origin", "+refs/tags/*:refs/tags/*")
            listing = self._git(clone, "for-each-ref", f"--format={fields}", "refs/tags")
        rows = (line.decode(errors="replace").split(" ") for line in listing.splitlines())
        return {tag: dates for tag, *dates in rows}

    def commit_date(self, commit: str) -> str:
        with self.clone_of(commit) as clone:
            return (
                self._git(clone, "log", "-1", "--no-show-signature", "--format=%cI", commit).decode().strip()
            )

    @contextmanager
    def clone_of(self, commit: str, tag: str = "") -> Iterator[str]:
        """A repository that has one commit, and one tag."""
        tags = [f"+refs/tags/{tag}:refs/tags/{tag}"] if tag else []
        with _scratch_repository(self._near, _object_format(commit)) as clone:
            progress.measure(lambda: sum(path.stat().st_size for path in Path(clone).glob("**/objects/*/*")))
            try:
                self._git(clone, *_FETCH, "--depth=1", "origin", commit, *tags)
            except Failure:  # Not every server hands out a commit by its id.
                self._git(clone, *_FETCH, "origin", *_ALL_REFS, *tags)
            yield clone

    def files(self, commit: str, level: int = 0) -> MemoryTree:
        """What `init` checks out, with the files of the submodules."""
        with self.clone_of(commit) as clone:
            tree = _checked_out(clone, commit)
            if not tree.submodules:
                return tree
            urls = _submodule_urls(clone, commit, self._url)
        files = Contents(tree).files()
        for path, inner_commit in _submodule_commits(tree).items():
            name = storage.relative(path, revisions.PACKAGE)
            del files[name]
            if path not in urls:
                raise Failure(f"{self._name} has the git submodule {quote(name)}, and no URL for it")
            if level >= limits.PACKAGE_LEVELS:
                raise Failure(
                    f"its git submodules nest deeper than the limit of {limits.PACKAGE_LEVELS} levels"
                )
            if url := urls[path]:
                inner = Contents(Remote(url, self._near).files(inner_commit, level + 1)).files()
                files.update({f"{name}/{inner_name}": file for inner_name, file in inner.items()})
                size = sum(len(file.content) for file in files.values())
                revisions.refuse_past(limits.MODULE_BYTES, size, len(files))
        return tree_of(files)


def _object_format(commit: str) -> str:
    if len(commit) == 64:
        return "sha256"
    return "sha1"


def _with_escaped_userinfo(url: str) -> str:
    """Terraform ends the password at the last "@" and git at the first, so the others are escaped."""
    found = _USERINFO.match(url)
    if not found:
        return url
    scheme, userinfo = found.groups()
    return f"{scheme}{userinfo.replace('@', '%40')}@{url[found.end() :]}"


def _without_password(message: str, url: str) -> str:
    """A server can repeat the password in its refusal, which git passes on."""
    found = _USERINFO.match(url)
    if not found:
        return message
    user, _, password = found[2].partition(":")
    secret = password or user
    for spelling in (secret, unquote(secret)):
        if len(spelling) >= _SHORTEST_SECRET:
            message = message.replace(spelling, HIDDEN)
    return message


def _checked_out(clone: str, commit: str) -> MemoryTree:
    """With the conversions that its own `.gitattributes` ask for. Each submodule is a marker file."""
    tree = revisions.read(git.run_elsewhere, clone, commit, PACKAGE, limit=limits.MODULE_BYTES)
    attributes = [content for path, content in tree.files.items() if path.endswith("/.gitattributes")]
    if not any(map(_CONVERTS.search, attributes)):
        return tree
    names = [storage.relative(path, PACKAGE) for path in tree.files if path not in tree.submodules]
    git.run_unconfigured(clone, "read-tree", commit)
    listed = b"".join(os.fsencode(name) + b"\0" for name in names)
    converted = dict(tree.files)
    for row in git.names(
        git.run_unconfigured(clone, "checkout-index", "--temp", "-z", "--stdin", stdin=listed)
    ):
        temporary, _, name = row.partition("\t")
        with open(os.path.join(clone, temporary), "rb") as stream:
            converted[f"{PACKAGE}/{name}"] = stream.read()
    return MemoryTree(converted, tree.links, tree.executables, tree.submodules)


def _submodule_commits(tree: MemoryTree) -> dict[str, str]:
    """The commit of each, by its path."""
    return {path: tree.files[path].removeprefix(SUBMODULE).decode() for path in tree.submodules}


def _submodule_urls(clone: str, commit: str, own_url: str) -> dict[str, str | None]:
    """By path. It is None for a submodule that `git submodule update` passes over."""
    listing = git.run_elsewhere(
        clone, "config", "-z", "--blob", f"{commit}:.gitmodules", "--list", accept=(0, 128)
    )
    sections: dict[str, dict[str, str]] = {}
    for row in git.names(listing):
        key, _, value = row.partition("\n")
        section, _, setting = key.rpartition(".")
        sections.setdefault(section, {})[setting] = value
    urls: dict[str, str | None] = {}
    for settings in sections.values():
        if "path" in settings and "url" in settings:
            is_skipped = settings.get("update") == "none"
            urls[f"{PACKAGE}/{settings['path']}"] = (
                None if is_skipped else _absolute(settings["url"], own_url)
            )
    return urls


def _absolute(url: str, base: str) -> str:
    if url.startswith(("./", "../")):
        base = base.rstrip("/")
        while url.startswith(("./", "../")):
            step, _, url = url.partition("/")
            if step == "..":
                base = base.rpartition("/")[0]
        url = f"{base}/{url}"
    elif url.startswith("/"):
        url = f"file://{url}"
    # git refuses this too, since a stranger's repository could then read the disk.
    if url.lower().startswith("file:") and not base.lower().startswith("file:"):
        raise Failure(f"it has a git submodule on the local disk, {quote(url)}")
    return url


@contextmanager
def _scratch_repository(near: str | None, object_format: str = "sha1") -> Iterator[str]:
    """It is in the project, like the clones of `init`, so `includeIf "gitdir:..."` applies to it."""
    with _temporary_directory(storage.absolute(near or os.curdir)) as directory:
        with open(os.path.join(directory, ".gitignore"), "w") as ignore_file:
            ignore_file.write("*\n")
        # One level down, the file above hides it from the project's git.
        repository = os.path.join(directory, "remote")
        git.run_elsewhere(
            directory, "init", "-q", "--template=", f"--object-format={object_format}", "remote"
        )
        yield repository


def _temporary_directory(near: str) -> tempfile.TemporaryDirectory[str]:
    root = git_root(near) or near
    # A linked worktree has no .git directory, and a read-only project takes no directory at all.
    for parent in (f"{root}/.git", root):
        with suppress(OSError):
            return tempfile.TemporaryDirectory(prefix=".tfward-", dir=parent, ignore_cleanup_errors=True)
    return tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
