"""Finds a module's own tags in a repository, which may hold several components."""

from collections.abc import Sequence

from tfward.addresses import refs
from tfward.model import ModuleSource
from tfward.remote.git_remotes import Remote
from tfward.versions import Version


def best_release(names: Sequence[str], source: ModuleSource, remote: Remote) -> str:
    """The module's own newest release among some tags, or nothing."""

    def rank(name: str) -> tuple[object, ...]:
        prefix, version = remote.releases[name]
        # A module in a subdirectory goes by its component's tags, and one at the top by the plain ones.
        is_own_style = bool(refs.component(prefix)) == bool(source.subdir)
        return is_own_style, not version.prerelease, version.order, name

    own = [name for name in names if name in remote.releases and refs.is_own_tag(name, source)]
    return max(own, key=rank, default="")


def release_on(commit: str, source: ModuleSource, remote: Remote, tag_patterns: Sequence[str] = ()) -> str:
    """The module's best tag on that commit, or nothing."""
    names = [name for name, target in remote.tags.items() if target == commit and name not in remote.branches]
    patterned = [name for name in names if name not in remote.releases and refs.is_tag(name, tag_patterns)]
    return best_release(names, source, remote) or max(patterned, default="")


def numbered_on(commit: str, source: ModuleSource, remote: Remote) -> str:
    """The module's highest tag of any count of numbers on that commit, or nothing."""
    orders = {}
    for name in remote.tags.keys() - remote.branches.keys():
        release = refs.parse_numbered(name) if remote.tags[name] == commit else None
        if release and refs.is_own_release(release, source):
            orders[name] = release.version.order
    return max(sorted(orders), key=orders.__getitem__, default="")


def same_line(current: refs.ReleaseTag, remote: Remote) -> dict[str, Version]:
    """The releases that can be ordered against the current one."""
    return refs.release_line(current, remote.tags.keys() - remote.branches.keys())
