"""Decides which files to write. A file of the user's is only ever added to."""

import os
from argparse import Namespace
from collections.abc import Mapping
from typing import NamedTuple

from tfward.addresses.policies import git_source
from tfward.checking.run import Check
from tfward.commands import shared_policy
from tfward.commands.init import hook_config, templates
from tfward.commands.init.hook_config import HookRepository
from tfward.commands.init.pipelines import GITLAB_MAIN, Pipelines
from tfward.findings.report import Report
from tfward.model import Document, Failure
from tfward.policy import catalogue, configuration
from tfward.remote.modules import ModuleLookup
from tfward.repository import policy_copy, records
from tfward.repository.filenames import CONFIG_NAME
from tfward.repository.index import Index
from tfward.repository.policy_copy import PolicyCopy
from tfward.repository.trees import AddedTree
from tfward.system import processes, storage
from tfward.terraform.project import Project
from tfward.text.redaction import quote


class Adoption(NamedTuple):
    before: Document  # empty for a new file
    text: str
    copy: PolicyCopy | None  # None for a path

    def files(self, top: str) -> dict[str, bytes | None]:
        files: dict[str, bytes | None] = {self.before.path: storage.encode(self.text)}
        if self.copy:
            files |= policy_copy.contents(top, self.copy)
        return files


def prepare_adoption(extends: str, top: str, flags: Mapping[str, object]) -> Adoption:
    """A relative path counts from the working directory here, and from `top` in the file."""
    is_remote = git_source(extends) is not None
    if not is_remote and not os.path.exists(extends):
        raise Failure(f"--extends {quote(extends)}: no such file or directory, and no pinned git source")
    if not is_remote and not os.path.isabs(extends):
        extends = storage.relative(storage.absolute(extends), top)
    path = f"{top}/{CONFIG_NAME}"
    if os.path.lexists(path):
        before = storage.read_document(path)
        text = _with_extends(before, extends)
    else:
        before, text = Document(path), templates.extending_policy(extends, flags)
    copy = None
    if is_remote:
        copy = shared_policy.fetch_again(top, extends, ModuleLookup())
    return Adoption(before, text, copy)


def _with_extends(document: Document, extends: str) -> str:
    """The key goes first, since a key after a table would belong to that table."""
    current = configuration.parse(document).extends
    if current == extends:
        return document.text
    if current:
        raise Failure(
            f"{CONFIG_NAME} extends {quote(current)} already. Edit that line and run `tfward vendor`."
        )
    line = templates.assignment("extends", extends) + document.newline
    return document.text[: document.start] + line + document.text[document.start :]


class FileWrite(NamedTuple):
    before: Document  # empty for a new file
    text: str


class SetupPlan:
    def __init__(
        self,
        project: Project,
        options: Namespace,
        adopted: Adoption | None,
    ) -> None:
        if project.git_root:  # The locks that were just written go into the same commit.
            project = project.at(AddedTree(Index(project.git_root, is_own=True)))
        self._project = project
        repo, rev, ci = options.repo, options.rev, options.ci
        self.changes: list[FileWrite] = []
        self.notes: list[str] = []
        with processes.work_limit():
            self._survey = templates.take_survey(project)
        self.calls_remote_modules = bool(self._survey.modules)
        self.had_policy = bool(project.config_path and os.path.lexists(project.config_path))
        if adopted and adopted.text != adopted.before.text:
            self.changes.append(FileWrite(adopted.before, adopted.text))
        elif not self.had_policy:
            self._add_policy()
        hooks = self._current(hook_config.NAME)
        entry = hook_config.existing_entry(hooks)
        if entry:
            asked = HookRepository(repo or entry.origin.repo, rev or entry.origin.rev)
        else:
            asked = hook_config.find_origin(repo, rev)
            hook_config.require_revision(asked)
            self.changes.append(FileWrite(hooks, hook_config.with_entry(hooks, templates.hook_entry(asked))))
            if asked.is_local:
                self.notes.append(
                    f"Point repo: in {hook_config.NAME} at an address that your team can clone, "
                    "and the `pip install` of any pipeline too."
                )
        # Later findings are new ones, which running `init` again must not add to the baseline.
        self.report = self._add_baseline(is_first_run=bool(self.changes))
        if ci:
            self._add_pipelines(options, hook_config.find_origin(*asked))
        if entry:
            self._note_existing(entry, asked, ci)
        for key in hook_config.filters(hooks):
            self.notes.append(f"See that the top-level {key}: in {hook_config.NAME} hides no Terraform file.")
        if ignored := project.tree.ignored(change.before.path for change in self.changes):
            self.notes.append(
                f"Git ignores {', '.join(sorted(map(project.policy.relative, ignored)))}: change that."
            )

    def _note_existing(self, entry: hook_config.HookEntry, asked: HookRepository, ci: str | None) -> None:
        # The other hooks can replace the id `tfward`, except in the pipeline, which runs that id.
        is_replaced = not ci and entry.ids.issuperset((*catalogue.FILE_HOOKS, catalogue.LOCK_KEPT))
        if "tfward" not in entry.ids and not is_replaced:
            self.notes.append(f"Add tfward to the hooks in {hook_config.NAME}.")
        if asked != entry.origin:
            self.notes.append(f"Edit {hook_config.NAME} to move from the repo and rev that it has.")
        if entry.has_arguments:
            self.notes.append(
                f"Move the hooks' args: to {CONFIG_NAME}, so that the baseline is for the same policy."
            )

    def _current(self, name: str) -> Document:
        path = f"{self._project.root}/{name}"
        if not os.path.lexists(path):
            return Document(path)
        return storage.read_document(path)

    def _add_policy(self) -> None:
        text = templates.policy(self._project.policy.defaults, self._survey)
        self.changes.append(FileWrite(self._current(CONFIG_NAME), text))
        written = configuration.parse(Document(self.changes[-1].before.path, text))
        self._project = self._project.under(configuration.merged_policy(self._project.root, written, {}, []))

    def _add_baseline(self, *, is_first_run: bool) -> Report:
        check, path = Check(self._project), self._project.record_path(records.BASELINE)
        report = check.report()
        is_needed = is_first_run and report.total("error") and not os.path.lexists(path)
        # A package is accepted by a review, and not in passing.
        reviewed_rules = catalogue.own_rules(catalogue.MODULES_LOCKED)
        if self._project.records.module_lock:  # `lock` has run, and could not reach what it lacks.
            reviewed_rules -= {"not-recorded"}
        entries = (
            [entry for entry in check.baseline_entries() if entry.rule not in reviewed_rules]
            if is_needed
            else []
        )
        self.baselined = {entry.fingerprint for entry in entries}
        if entries:
            # It is written first: once the policy and the hooks are there, a run is no longer the first.
            self.changes.insert(0, FileWrite(Document(path), records.render_baseline(entries)))
        return report

    def _add_pipelines(self, options: Namespace, source: HookRepository) -> None:
        generated = Pipelines(self._project, source)
        if options.ci == "gitlab":
            generated.add_gitlab(self._current(GITLAB_MAIN))
        else:
            generated.add_github(options.upgrades, has_bots=options.bots)
        self.notes += generated.notes
        for name, text in generated.files.items():
            current = self._current(name)
            if not os.path.lexists(current.path):
                self.changes.append(FileWrite(current, text))
            elif current.text.replace("\r\n", "\n") != text:
                self.notes.append(f"{name} exists and was left as it is. To get a fresh one, move it away.")
