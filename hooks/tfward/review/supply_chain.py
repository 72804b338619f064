"""What a release newly runs, and what it newly pulls in."""

from collections.abc import Iterator
from typing import NamedTuple

from tfward.model import Span
from tfward.packages import behaviour, scripts
from tfward.repository.revisions import SUBMODULE
from tfward.review.release import Release
from tfward.review.results import Change
from tfward.terraform import execution
from tfward.terraform.execution import Execution
from tfward.terraform.references import References


class _Defined(NamedTuple):
    execution: Execution
    definition: str


def changes(old: Release, new: Release, statuses: dict[str, str]) -> Iterator[Change]:
    """`statuses` says of each file that differs whether it was added, removed or changed."""
    before, after = _executions(old), _executions(new)
    for name, (found, definition) in after.items():
        effect = f"{found.effect} at {found.phase}"
        if name not in before:
            yield Change("code-execution", name, f"new; {effect}", span=found.header)
        elif before[name].definition != definition:
            yield Change("code-execution", name, f"changed; {effect}", span=found.header, may_be_patch=True)
    commands = [definition for found, definition in after.values() if found.effect == execution.RUNS]
    reachable = scripts.reachable_files(new.package.contents, new.subdir, commands)
    for path, status in statuses.items():
        if path in reachable:
            yield Change("code-execution", path, f"{status}; {reachable[path]}", may_be_patch=True)
        if new.tree.files.get(f"{new.root}/{path}", b"").startswith(SUBMODULE):
            yield Change("nested-module", path, f"{status} git submodule")


def new_providers(old: Release, new: Release) -> Iterator[Change]:
    def providers(release: Release) -> dict[str, Span]:
        first_mentions: dict[str, Span] = {}
        for part in release.with_nested():
            for module in part.modules:
                for need in module.requirements():
                    first_mentions.setdefault(need.provider.short, need.span)
        return first_mentions

    known = providers(old)
    for name, span in providers(new).items():
        if name not in known:
            yield Change("new-provider", name, span=span)


def _executions(release: Release) -> dict[str, _Defined]:
    """By name. Overrides and several provisioners of one resource share a name, and count as one."""
    found = [(module, one) for module in release.modules for one in execution.find(module)]
    if not found:
        return {}
    references = References(release.workspace, release.modules)
    defined: dict[str, _Defined] = {}
    for module, one in found:
        name = release.qualified(module.path, one.name)
        known = defined.setdefault(name, _Defined(one, ""))
        definition = behaviour.definition(references, module, one)
        if definition not in known.definition:
            defined[name] = known._replace(definition=known.definition + definition)
    return defined
