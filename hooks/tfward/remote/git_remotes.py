"""Asks git repositories for their refs, commits and files, through the user's own git."""

import re
import tempfile
from functools import cached_property

from tfward import git, limits
from tfward.addresses.modules import is_shallow
from tfward.addresses.refs import ReleaseTag, is_full_commit, is_short_commit, parse_release, tag_name
from tfward.model import Failure, ModuleSource
from tfward.redaction import quote
from tfward.repository import revisions
from tfward.repository.trees import MemoryTree

_SAFE_URL = re.compile(r"(?i:https?|ssh|git|file)://(?!-)(?![^/]*@-).*|\w[\w.-]*:(?![:/]).+")


class Remote:
    def __init__(self, url: str) -> None:
        if not _SAFE_URL.fullmatch(url):
            raise Failure(f"{quote(url)} is not an HTTPS, SSH, git or file address, so git is not run on it")
        self._url = url
        self.head = ""
        self.branches: dict[str, str] = {}
        self.tags: dict[str, str] = {}  # peeled to their commits
        self._tag_objects: dict[str, str] = {}
        with tempfile.TemporaryDirectory() as empty:
            listing = self._git(empty, "ls-remote", "--", url, "HEAD", "refs/heads/*", "refs/tags/*")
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
        try:
            return git.run_elsewhere(directory, *arguments)
        except Failure as failure:
            raise Failure(f"{quote(self._url)}: {failure}") from failure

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
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as clone:
            self._git(clone, "clone", "-q", "--bare", "--template=", "--filter=tree:0", "--", self._url, ".")
            return self._git(clone, "--git-dir=.", "rev-list", "--all").decode().split()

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

    def files(self, commit: str) -> MemoryTree:
        """Read straight from git's objects, so that no checkout filter or hook can run."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as clone:
            object_format = "sha256" if len(commit) == 64 else "sha1"
            self._git(clone, "init", "-q", "--template=", f"--object-format={object_format}")
            fetch = "fetch", "-q", "--no-tags", "--no-auto-gc"
            try:
                self._git(clone, *fetch, "--depth=1", "--", self._url, commit)
            except Failure:  # not every server hands out a commit by its id
                self._git(clone, *fetch, "--", self._url, "+refs/heads/*:refs/b/*", "+refs/tags/*:refs/t/*")
            return revisions.read(
                git.run_elsewhere, clone, commit, revisions.PACKAGE, limit=limits.MODULE_BYTES
            )
