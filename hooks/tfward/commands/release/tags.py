"""The release tags of a repository."""

import os
from functools import cached_property
from typing import NamedTuple

from tfward.addresses import refs
from tfward.addresses.versions import Version
from tfward.model import Failure
from tfward.review import call_sites
from tfward.system import git


class Tag(NamedTuple):
    name: str
    component: str  # "vpc" in vpc/v1.2.3; empty where the tag is the whole repository's
    version: Version


def parse(name: str) -> Tag | None:
    release = refs.parse_release(name)
    if release is None:
        return None
    prefix = release.prefix
    if prefix.endswith(("v", "V")):
        prefix = prefix[:-1]
    return Tag(name, prefix[:-1], release.version)


class Tags:
    def __init__(self, root: str) -> None:
        self._root = root
        self.all = list(filter(None, map(parse, self._names())))
        self.components = {tag.component for tag in self.all}

    def _names(self, *filters: str) -> list[str]:
        listing = git.run(self._root, "for-each-ref", "--format=%(refname:lstrip=2)", *filters, "refs/tags")
        return os.fsdecode(listing).splitlines()

    @cached_property
    def _heads(self) -> list[str]:
        """The parents of the commit that is being made."""
        return list(
            filter(None, [call_sites.find_commit(self._root, name) for name in ("HEAD", "MERGE_HEAD")])
        )

    @cached_property
    def _merged(self) -> set[str]:
        return {name for head in self._heads for name in self._names(f"--merged={head}")}

    def of(self, component: str) -> list[Tag]:
        return [tag for tag in self.all if tag.component == component]

    def is_on_head(self, tag: Tag) -> bool:
        return call_sites.find_commit(self._root, f"refs/tags/{tag.name}") in self._heads

    def last(self, component: str, excluding: Tag | None) -> Tag | None:
        """The highest full release that this commit descends from. None if there never was one."""
        releases = [tag for tag in self.of(component) if not tag.version.prerelease and tag != excluding]
        reachable = [tag for tag in releases if tag.name in self._merged]
        if not reachable:
            self._require_history()
            # Some projects tag a release commit that is never merged back. Later releases do not count.
            later = {name for head in self._heads for name in self._names(f"--contains={head}")}
            reachable = [tag for tag in releases if tag.name not in later]
        return max(reachable, key=lambda tag: tag.version.order, default=None)

    def _require_history(self) -> None:
        if git.run(self._root, "rev-parse", "--is-shallow-repository").strip() == b"true":
            raise Failure(
                "this clone is shallow, and its history has no release tag to compare with. "
                "Fix: git fetch --unshallow --tags"
            )
        settings = git.run(self._root, "config", "--get-regexp", r"^remote\..*\.tagopt$", accept=(0, 1))
        if b"--no-tags" in settings and not self.all:
            raise Failure(
                "this clone was made without tags, so the last release is unknown. Fix: git fetch --tags"
            )
