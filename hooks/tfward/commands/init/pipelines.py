"""The CI files for a repository."""

import shlex

from tfward.addresses.policies import git_source
from tfward.commands.init import gitlab
from tfward.commands.init.origin import HookRepository
from tfward.commands.init.templates import fill
from tfward.model import Document
from tfward.repository import policy_copy
from tfward.system import storage
from tfward.terraform.project import Project

GITHUB_WORKFLOW, GITHUB_UPGRADES = ".github/workflows/tfward.yml", ".github/workflows/tfward-upgrade.yml"
GITHUB_BOTS = ".github/workflows/tfward-bots.yml"
GITLAB_MAIN, GITLAB_INCLUDE = ".gitlab-ci.yml", ".gitlab/tfward.yml"


class Pipelines:
    def __init__(self, project: Project, origin: HookRepository) -> None:
        self.files: dict[str, str] = {}
        self.notes: list[str] = []
        self._project = project
        self._install = fill("install.sh", requirement=origin.requirement.replace(" ", "%20"))

    def _script(self, output_format: str) -> str:
        """The job imposes the shared policy, so that a pull request cannot drop it from .tfward.toml."""
        policy = self._project.policy
        if not policy.shared:
            return fill("locks.sh", policy="", extends="", format=output_format)
        path, verify = policy.shared[0].origin.source, ""
        if git_source(path):
            path = storage.relative(f"{policy_copy.directory(policy.base)}/{policy_copy.POLICY}", policy.base)
            verify = "tfward vendor --verify || failed=1"
        return fill(
            "locks.sh", policy=verify, extends=f"--extends {shlex.quote(path)} ", format=output_format
        )

    def add_github(self, upgrades: str | None, *, has_bots: bool) -> None:
        setup = fill("github-setup.yml", install=self._install)
        self.files[GITHUB_WORKFLOW] = fill("github.yml", setup=setup, script=self._script("github"))
        if upgrades:
            self.files[GITHUB_UPGRADES] = fill("github-upgrade.yml", setup=setup, bump=upgrades)
            self.notes.append("In the repository's settings, allow GitHub Actions to create pull requests.")
        if has_bots:
            self.files[GITHUB_BOTS] = fill("github-bots.yml", setup=setup)

    def add_gitlab(self, main: Document) -> None:
        """The jobs go into the main file, unless it holds the user's own."""
        name, placement = GITLAB_MAIN, gitlab.Placement("test", workflow=fill("gitlab-workflow.yml"))
        if main.text and "tfward-hooks:" not in main.text:
            name, placement = GITLAB_INCLUDE, gitlab.placement_in(main, GITLAB_INCLUDE)
            if GITLAB_INCLUDE not in main.text:
                self.notes.append(f"Add `include: [local: {GITLAB_INCLUDE}]` to {GITLAB_MAIN}.")
        if placement.is_uncertain:
            self.notes.append(
                f"{GITLAB_MAIN} includes files that were not read. "
                f"See that the jobs in {name} run in the pipeline that gates a merge request."
            )
        self.files[name] = fill(
            "gitlab.yml",
            workflow=placement.workflow,
            stage=placement.stage,
            rules=placement.rules,
            install=self._install,
            script=self._script("text"),
        )
