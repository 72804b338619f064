"""Moves the pin in `extends`, as `--upgrade` moves a module's."""

from collections.abc import Sequence
from typing import NamedTuple

from tfward.addresses.patterns import matches_any
from tfward.addresses.pinning import source_with_ref
from tfward.addresses.policies import git_source
from tfward.commands import shared_policy
from tfward.commands.pin import git_pins
from tfward.commands.pin.jobs import Job, Pin
from tfward.commands.pin.upgrades import Upgrades
from tfward.model import ModuleCall, Refusal, Span, Value
from tfward.policy import configuration
from tfward.policy.settings import PolicyOrigin
from tfward.remote.modules import ModuleLookup
from tfward.repository import policy_copy
from tfward.repository.policy_copy import PolicyCopy
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.terraform.rewriting import RewrittenFile
from tfward.text import edits


class PolicyUpgrade(NamedTuple):
    base: str
    file: RewrittenFile
    pin: Pin
    copy: PolicyCopy

    @property
    def files(self) -> dict[str, bytes | None]:
        after = self.file.after
        return policy_copy.contents(self.base, self.copy) | {after.path: storage.encode(after.text)}

    def save(self) -> None:
        storage.save_edited(self.file.before, self.file.after)
        shared_policy.save(self.base, self.copy)


def selected(project: Project, patterns: Sequence[str]) -> Job | None:
    """The pin of the project's own policy, if the paths and `--source` take it in."""
    for origin in shared_policy.fetched_origins(project):
        job = _job(origin, project)
        is_named = job.call.block.path == project.config_path and project.covers(job.call.block.path)
        if is_named and (
            not patterns or (job.source.address and matches_any(tuple(patterns), job.source.address))
        ):
            return job
    return None


def _job(origin: PolicyOrigin, project: Project) -> Job:
    source, text = git_source(origin.source), origin.named_at
    assert source
    assert text
    with_quote = text._replace(end=text.end + 1)  # a version comment follows that
    call = ModuleCall("module", "extends", "", text, Value(with_quote, "known", origin.source), None, source)
    return Job(call, source, project.policy.settings(text.path, source.address), "terraform", origin.base)


def upgraded(job: Job, lookup: ModuleLookup, upgrades: Upgrades) -> PolicyUpgrade | None:
    """None if it is at the newest release. Raises Refusal."""
    pin = git_pins.fixed_or_upgraded(job, lookup, upgrades)
    if pin is None:
        return None
    text = job.call.block
    extends = source_with_ref(job.call, pin.ref)
    file = RewrittenFile(text.document)
    for edit in (edits.Edit(text.start, text.end, extends), *_comment(pin, text)):
        file.authors[edit] = [job.call]
    if text.text != job.source.written or configuration.parse(file.after).extends != extends:
        raise Refusal("its value is not one plain string")
    return PolicyUpgrade(job.directory, file, pin, shared_policy.fetch(extends, lookup))


def _comment(pin: Pin, text: Span) -> list[edits.Edit]:
    if pin.old_comment:
        return [edits.Edit(pin.old_comment.start, pin.old_comment.end, pin.comment)]
    line = text.document.line_around(text.end)
    if pin.comment and "#" not in text.document.text[text.end : line.end]:
        return [edits.Edit(line.end, line.end, f" # {pin.comment}")]
    return []
