"""What a release newly runs, and what it newly pulls in."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tfward.model import Span
from tfward.repository.revisions import SUBMODULE
from tfward.review import scripts
from tfward.review.release import Release
from tfward.review.results import Change
from tfward.terraform import execution
from tfward.terraform.execution import Execution
from tfward.terraform.modules import Module

# Blocks that only pass on what the module wrote into them. Any other's attributes come from outside.
_CARRIERS = ("local_file", "local_sensitive_file", "null_resource", "template_file", "terraform_data")

_ModuleCode = tuple[Module, Span]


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
    yield from scripts.changes(new, commands, statuses)
    for path, status in statuses.items():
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
    defined: dict[str, _Defined] = {}
    for module in release.modules:
        for found in execution.find(module):
            name = release.qualified(module, found.name)
            known = defined.setdefault(name, _Defined(found, ""))
            definition = _definition(release, module, found)
            if definition not in known.definition:
                defined[name] = known._replace(definition=known.definition + definition)
    return defined


def _definition(release: Release, module: Module, found: Execution) -> str:
    """Its code, and all that the package itself feeds into it, however many calls away.

    Names are matched in the text, so that code which the parser refuses hides nothing.
    """
    texts = []
    pending: list[_ModuleCode] = [(module, found.whole)]
    seen = set(pending)
    for owner, span in pending:
        text = owner.definition(span)
        texts.append(text)
        for origins in (
            _arguments(release, owner, text),
            _outputs(release, owner, text),
            _carriers(owner, text),
        ):
            unseen = [origin for origin in dict.fromkeys(origins) if origin not in seen]
            seen.update(unseen)
            pending += unseen
    return "\n".join(texts)


def _arguments(release: Release, module: Module, code: str) -> Iterator[_ModuleCode]:
    """What the package's own calls of a module pass for the variables in some code."""
    variables = sorted(set(re.findall(r"\bvar\.([\w-]+)", code)))
    if not variables:
        return
    for caller in release.modules:
        children = release.local_children(caller)
        for block in caller.blocks("module", 1):
            child = children.get(block.labels[0])
            if child and child.path == module.path:
                yield from ((caller, value) for value in map(block.body.get, variables) if value)


def _outputs(release: Release, module: Module, code: str) -> Iterator[_ModuleCode]:
    for name, child in release.local_children(module).items():
        used = re.findall(rf"\bmodule\.{re.escape(name)}\b(?: ?\[.*?\] ?)?(?:\.([\w-]+))?", code)
        uses_all = "" in used
        for block in child.blocks("output", 1):
            if (uses_all or block.labels[0] in used) and (value := block.body.get("value")):
                yield child, value


def _carriers(module: Module, code: str) -> Iterator[_ModuleCode]:
    for block in (*module.blocks("resource", 2), *module.blocks("data", 2)):
        if block.labels[0] in _CARRIERS and ".".join(block.labels) in code:
            yield module, block.whole
