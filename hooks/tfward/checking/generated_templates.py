"""Compares a remote template, where a Terragrunt stack has copied it, with the module lock."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import suppress

from tfward.installed.downloads import GeneratedTemplate
from tfward.model import Failure, Finding, ModuleCall, Tool
from tfward.packages.accepted import LOCK_FIX, Accepted, review_name
from tfward.packages.package import identity_of, lockable_source
from tfward.repository.module_lock import LockedModule
from tfward.rules.wording import finding
from tfward.terraform.terragrunt.stacks import StackBlock


def findings(block: StackBlock, tool: Tool, accepted: Accepted) -> Iterator[Finding]:
    """A block can have a call for each branch of a condition, and then one of them must fit."""
    assert block.site
    directory = block.site.directory
    verdicts = [list(_of_call(call, directory, tool, accepted)) for call in block.calls]
    yield from min(verdicts, key=len, default=[])


def _of_call(call: ModuleCall, directory: str, tool: Tool, accepted: Accepted) -> Iterator[Finding]:
    module, unreviewed = _locked(call, tool, accepted)
    if module is None:
        predicate = "copies a template that is not in the module lock"
        yield finding("not-recorded", call, call.source, predicate, LOCK_FIX)
    elif os.path.isdir(directory) and GeneratedTemplate(directory).hash != module.hash:
        predicate = "has copied other files than were locked for its template"
        fix = "delete .terragrunt-stack and generate it again. If it stays, run `tfward lock --check`"
        yield finding("content-changed", call, call.source, predicate, fix)
    for name in unreviewed:
        fix = "read it and all that it runs, then run `tfward lock --accept`"
        yield finding(
            "code-execution", call, call.source, f"has {name}, which is not reviewed", fix
        )._replace(offence=name)


def _locked(call: ModuleCall, tool: Tool, accepted: Accepted) -> tuple[LockedModule | None, list[str]]:
    with suppress(Failure):
        source = lockable_source(call, accepted.base)
        identity = identity_of(source, call.constraint or "", tool)
        if entry := accepted.entry(identity):
            path = posixpath.normpath(f"./{entry.subdir}/{source.subdir}")
            subdir = entry.aliases.get(path, path)
            for module in entry.variants_of(subdir).values():
                reviews = accepted.reviews(identity)
                return module, [
                    run.name for run in module.runs if review_name(subdir, run.name) not in reviews
                ]
    return None, []
