"""Which release a commit is, which tag a version means, and which releases there are."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tfward.addresses import refs, versions
from tfward.addresses.versions import Version
from tfward.model import ModuleSource, Refusal
from tfward.remote.git_remotes import Remote
from tfward.text.redaction import quote


class Offer(NamedTuple):
    versions: Mapping[str, Version]  # by the name of the release
    commits: Mapping[str, str]  # by tag; empty for a registry


def offer_of(listed: Iterable[str]) -> Offer:
    return Offer({str(version): version for version in map(versions.parse_version, listed) if version}, {})


def release_on(
    commit: str, source: ModuleSource, remote: Remote, tag_patterns: Sequence[str] = (), hint: str = ""
) -> str:
    """The module's own best tag on a commit, or nothing. A repository may tag several components on one."""
    names = [name for name, target in remote.tags.items() if target == commit and name not in remote.branches]
    patterned = [name for name in names if name not in remote.releases and refs.is_tag(name, tag_patterns)]
    return refs.release_among(names, source, remote.tag_called(hint)) or max(patterned, default="")


def numbered_on(commit: str, source: ModuleSource, remote: Remote) -> str:
    """The module's highest tag of any count of numbers on that commit, or nothing."""
    orders = {}
    for name in remote.tags.keys() - remote.branches.keys():
        release = refs.parse_numbered(name) if remote.tags[name] == commit else None
        if release and refs.is_own_release(release, source):
            orders[name] = release.version.order
    return max(sorted(orders), key=orders.__getitem__, default="")


def tags_of(version: Version | None, source: ModuleSource, remote: Remote) -> list[str]:
    return [
        name
        for name, release in remote.releases.items()
        if version and release.version.order == version.order and refs.is_own_tag(name, source)
    ]


def only_one(names: list[str], written: str, source: ModuleSource, remote: Remote) -> str:
    if source.subdir:  # Its component's tag wins over a plain one.
        names = [name for name in names if not re.match("[vV]?[0-9]", name)] or names
    if not names:
        raise Refusal(f"the repository has no tag for version {quote(written)}")
    if len({remote.tags[name] for name in names}) > 1:
        raise Refusal(f"the repository has several tags for version {quote(written)}")
    return min(names)


def tag_named(wanted: str, current_tag: str, source: ModuleSource, remote: Remote) -> str:
    """The tag that `--to` means for this call. A bare version keeps the component of the current tag."""
    wanted = refs.tag_name(wanted)
    current, release = refs.parse_release(current_tag), refs.parse_release(wanted)
    if release is None:
        tag = remote.tag_called(wanted)
        if not tag or tag in remote.branches:
            raise Refusal(f"the repository has no tag {quote(wanted)} that is not also a branch")
        return tag
    if component := refs.component(release.prefix):
        is_current = current and refs.component(current.prefix) == component
        if not is_current and not refs.is_own_tag(wanted, source):
            raise Refusal(f"{quote(wanted)} is a tag of another component")
        return only_one([wanted] if wanted in remote.releases else [], wanted, source, remote)
    if current is None:
        return only_one(tags_of(release.version, source, remote), wanted, source, remote)
    same_style = current.prefix + wanted.removeprefix(release.prefix)
    if same_style in remote.releases:
        return same_style
    names = [
        name
        for name, found in remote.releases.items()
        if found.version == release.version and refs.component(found.prefix) == refs.component(current.prefix)
    ]
    return only_one(names, same_style, source, remote)
