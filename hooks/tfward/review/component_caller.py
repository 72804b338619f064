"""Describes a `component` block of a Terraform Stack as a Caller."""

from functools import partial

from tfward import hcl
from tfward.model import ModuleCall, Span
from tfward.review.caller import Caller, OutputUse, PassedValue
from tfward.review.requirements import Constraint, Constraints
from tfward.terraform.directories import Directory, Workspace
from tfward.terraform.reader import OutlinedFile


def describe(workspace: Workspace, directory: Directory, call: ModuleCall) -> Caller:
    constraints: Constraints = {}
    for need in directory.stack_providers:
        constraints.setdefault(need.provider.short, []).append(Constraint(need.constraint, need.span))
    caller = Caller(
        block=call.block,
        source=call.source.span if call.source else call.block,
        constraints=constraints,
        locks=[directory.lock] if directory.lock else [],
    )
    if call.keyword != "component":
        return caller
    files = directory.files("stack")
    with workspace.reader:
        blocks = [block for file in files for block in file.body.blocks("component", 1)]
        body = next(block.body for block in blocks if block.labels[0] == call.name)
        caller = caller._replace(
            uses_of=partial(_uses_of, files, call.name, is_repeated=body.get("for_each") is not None)
        )
        inputs, providers = _members(body.get("inputs")), _members(body.get("providers"))
        if inputs is not None:
            caller = caller._replace(arguments={name: PassedValue(*found) for name, found in inputs.items()})
        if providers is not None:
            caller = caller._replace(passed_providers={name: found.name for name, found in providers.items()})
    return caller


def _members(value: Span | None) -> dict[str, hcl.Attribute] | None:
    """None if the object is computed."""
    if value is None:
        return {}
    return hcl.members(value)


def _uses_of(files: list[OutlinedFile], name: str, output: str, *, is_repeated: bool) -> list[OutputUse]:
    uses = []
    for file in files:
        document = file.document
        for found in hcl.references_in(Span(document, document.start, len(document.text))):
            keys = found.parts[2:]
            if is_repeated:
                keys = keys[1:]
            if found.parts[:2] == ("component", name) and keys[:1] == (output,):
                uses.append(OutputUse(found.span, is_guarded=found.is_guarded))
    return uses
