"""What a release newly runs, and what it newly pulls in."""

from collections.abc import Iterator

from tfward.commands.diff import scripts
from tfward.commands.diff.release import Release, place
from tfward.commands.diff.results import Change, FileChange
from tfward.model import ModuleCall
from tfward.repository.revisions import PACKAGE, SUBMODULE
from tfward.terraform import execution
from tfward.terraform.execution import Execution
from tfward.terraform.modules import Module


def changes(old: Release, new: Release, files: list[FileChange]) -> Iterator[Change]:
    before, after = _constructs(old), _constructs(new)
    for name, (construct, definition) in after.items():
        if name not in before or before[name][1] != definition:
            message = f"{'changed' if name in before else 'new'}; {construct.effect} at {construct.phase}"
            yield Change("code-execution", name, message, place=place(construct.header))
    yield from scripts.changes(
        new, [text for found, text in after.values() if found.effect == execution.RUNS], files
    )
    known = {need.provider.short for module in old.modules for need in module.requirements()}
    for need in (need for module in new.modules for need in module.requirements()):
        if need.provider.short not in known:
            known.add(need.provider.short)
            yield Change("new-provider", need.provider.short, place=place(need.span))
    yield from _nested(old, new, files)


def _constructs(release: Release) -> dict[str, tuple[Execution, str]]:
    """By name. Overrides and several provisioners of one resource share a name, and count as one."""
    found: dict[str, tuple[Execution, str]] = {}
    for module in release.modules:
        for construct in execution.find(module):
            name = release.qualified(module, construct.name)
            first, text = found.get(name, (construct, ""))
            definition = _definition(release, module, construct)
            found[name] = first, text if definition in text else text + definition
    return found


def _definition(release: Release, module: Module, construct: Execution) -> str:
    """Its code, and all that the package itself feeds into it, however many calls away."""
    texts, parts = [], [(module, construct.whole)]
    for owner, span in parts:
        texts.append(owner.definition(span))
        parts += [part for part in dict.fromkeys(release.origins(owner, texts[-1])) if part not in parts]
    return "\n".join(texts)


def _nested(old: Release, new: Release, files: list[FileChange]) -> Iterator[Change]:
    def outside(release: Release) -> dict[str, ModuleCall]:
        return {
            release.qualified(module, call.subject): call
            for module in release.modules
            for call in module.calls
            if not release.holds(module, call)
        }

    before = {name: " ".join(call.pin) for name, call in outside(old).items()}
    for name, call in outside(new).items():
        pin = " ".join(call.pin)
        if name not in before:
            yield Change("nested-module", name, "new", pin, place(call.block))
        elif before[name] != pin:
            yield Change("nested-module", name, "changed", f"{before[name]} -> {pin}", place(call.block))
    for file in files:
        if new.tree.files.get(f"{PACKAGE}/{file.path}", b"").startswith(SUBMODULE):
            yield Change("nested-module", file.path, f"{file.status} git submodule")
