"""Decides which files to write. A file of the user's is only ever added to."""

import os
from typing import NamedTuple

from tfward import storage
from tfward.engine.check import Check
from tfward.model import Document
from tfward.onboarding import hook_config, origin, survey, templates
from tfward.report import Report
from tfward.workspace import configuration, records
from tfward.workspace.filenames import CONFIG_NAME
from tfward.workspace.project import Project

GITLAB_MAIN, GITLAB_INCLUDE = ".gitlab-ci.yml", ".gitlab/tfward.yml"


class Change(NamedTuple):
    before: Document  # empty for a new file
    text: str


class Plan:
    def __init__(self, project: Project, repo: str | None, rev: str | None, ci: str | None) -> None:
        self._project = project
        self.changes: list[Change] = []
        self.notes: list[str] = []
        self._survey = survey.take(project)
        if project.config_path is None:
            self._add_policy()
        hooks = self._current(hook_config.NAME)
        entry = hook_config.existing_entry(hooks)
        if entry is None:
            source = origin.find(repo, rev)
            self.changes.append(Change(hooks, hook_config.with_entry(hooks, templates.hook_entry(source))))
            if source.is_local:
                self.notes.append(
                    f"Point repo: in {hook_config.NAME} at an address that your team can clone."
                )
        # Later findings are new ones, which running `init` again must not excuse.
        self.report = self._add_baseline(is_first_run=bool(self.changes))
        if ci and entry:
            source = origin.find(repo or entry[0].repo, rev or entry[0].rev)
            if lacking := sorted({"tfward", "tfward-lock-kept"} - entry[1]):
                self.notes.append(
                    f"The pipeline runs {' and '.join(lacking)}: add that to {hook_config.NAME}."
                )
        if ci:
            self._add_pipeline(ci, templates.pipeline(ci, source, self._survey.tool))

    def _current(self, name: str) -> Document:
        path = f"{self._project.root}/{name}"
        return storage.read_document(path) if os.path.lexists(path) else Document(path)

    def _add_policy(self) -> None:
        text = templates.policy(self._project.policy.defaults, self._survey.modules, self._survey.providers)
        self.changes.append(Change(self._current(CONFIG_NAME), text))
        self._project.policy = configuration.parse(Document(self.changes[-1].before.path, text))

    def _add_baseline(self, *, is_first_run: bool) -> Report:
        check, path = Check(self._project), self._project.record_path(records.BASELINE)
        report = check.report()
        entries = check.baseline_entries()
        if is_first_run and entries and report.total("error") and not os.path.lexists(path):
            self.changes.append(Change(Document(path), records.render_baseline(entries)))
        return report

    def _add_pipeline(self, system: str, text: str) -> None:
        name = ".github/workflows/tfward.yml" if system == "github" else GITLAB_MAIN
        if system == "gitlab" and (main := self._current(name).text) and "tfward-hooks:" not in main:
            name = GITLAB_INCLUDE
            if name not in main:
                self.notes.append(f"Add `include: [local: {name}]` to {GITLAB_MAIN}.")
        current = self._current(name)
        if not os.path.lexists(current.path):
            self.changes.append(Change(current, text))
        elif current.text.replace("\r\n", "\n") != text:
            self.notes.append(f"{name} exists and was left as it is. To get a fresh one, move it away.")
