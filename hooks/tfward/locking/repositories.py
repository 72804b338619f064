"""Learns which repository each registry module comes from, so that a ban on one address covers the other."""

from collections.abc import Iterator
from contextlib import suppress

from tfward.addresses.modules import parse_source
from tfward.locking.graphs import Graphs
from tfward.locking.sources import Sources
from tfward.model import Failure, Identity, ModuleSource, Tool
from tfward.packages.package import identity_of
from tfward.remote import parallel
from tfward.remote.registry import NotOffered
from tfward.remote.replies import NotFound
from tfward.repository.module_lock import ModuleLock

_ANY = "any"  # the pin of a module that only a ban names


def repositories_of(graphs: Graphs, sources: Sources, known: ModuleLock) -> dict[Identity, str]:
    """What is `known` is not asked again."""
    wanted = dict(_wanted(graphs, sources))
    found = {identity: known.repositories[identity] for identity in wanted.keys() & known.repositories.keys()}

    def ask(identity: Identity) -> str:
        source, tool = wanted[identity]
        with suppress(NotFound, NotOffered):  # A ban can name anything.
            return sources.lookup.repository_of(source, None if identity.pin == _ANY else identity.pin, tool)
        return ""

    for identity, answer in parallel.each(ask, wanted.keys() - found.keys()):
        if isinstance(answer, Failure):
            sources.notes.add(f"a ban does not know the repository of {identity.address}: {answer}")
            answer = sources.accepted.lock.repositories.get(identity, "")
        if answer:
            found[identity] = answer
    return found


def _wanted(graphs: Graphs, sources: Sources) -> Iterator[tuple[Identity, tuple[ModuleSource, Tool]]]:
    project, has_git_source = sources.project, False
    for node, package in graphs.packages:
        has_git_source |= package.source.kind == "git"
        if package.source.kind == "registry" and package.commit and not package.copy:
            yield package.identity, (package.source, node.tool)
    tool = project.inventory.tool_in(project.top)
    for ban in project.policy.defaults.bans if has_git_source else ():
        for source in map(parse_source, ban.sources):
            if source.kind == "registry" and not source.problem:
                yield identity_of(source, _ANY, tool), (source, tool)
