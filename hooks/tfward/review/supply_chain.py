"""What a release newly runs, and what it newly pulls in."""

from collections.abc import Iterator
from typing import NamedTuple

from tfward import hcl
from tfward.model import Span
from tfward.repository.revisions import SUBMODULE
from tfward.review import scripts
from tfward.review.release import Release
from tfward.review.results import Change
from tfward.terraform import execution
from tfward.terraform.execution import Execution
from tfward.terraform.modules import Module
from tfward.terraform.references import Expression, References

# Blocks that only pass on what the module wrote into them. Any other's attributes come from outside.
_CARRIERS = ("local_file", "local_sensitive_file", "null_resource", "template_file", "terraform_data")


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
    found = [(module, one) for module in release.modules for one in execution.find(module)]
    if not found:
        return {}
    references = References(release.workspace, release.modules)
    defined: dict[str, _Defined] = {}
    for module, one in found:
        name = release.qualified(module.path, one.name)
        known = defined.setdefault(name, _Defined(one, ""))
        definition = _definition(references, module, one)
        if definition not in known.definition:
            defined[name] = known._replace(definition=known.definition + definition)
    return defined


def _definition(references: References, module: Module, found: Execution) -> str:
    """Its code, and all that the package itself feeds into it, however many calls away."""
    document, start, end = found.whole
    own = [
        expression
        for expression in references.expressions
        if expression.module is module
        and expression.value.document is document
        and start <= expression.value.start < end
    ]
    feeding = references.feeding(own, _passes_code_on)[len(own) :]
    return "\n".join(hcl.normalized(span) for span in (found.whole, *(other.value for other in feeding)))


def _passes_code_on(expression: Expression) -> bool:
    return expression.kind not in ("resource", "data", "ephemeral") or expression.block.labels[0] in _CARRIERS
