"""The CI files for a repository."""

import json
import re
import shlex
from typing import NamedTuple

from tfward.addresses.policies import git_source
from tfward.commands.init.hook_config import HookRepository
from tfward.commands.init.templates import fill
from tfward.model import Document
from tfward.repository import policy_copy
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.text import yaml_nodes
from tfward.text.yaml_nodes import YamlNode

GITHUB_WORKFLOW, GITHUB_UPGRADES = ".github/workflows/tfward.yml", ".github/workflows/tfward-upgrade.yml"
GITHUB_BOTS = ".github/workflows/tfward-bots.yml"
_BOT_EMAIL = "41898282+github-actions[bot]@users.noreply.github.com"
GITLAB_MAIN, GITLAB_INCLUDE = ".gitlab-ci.yml", ".gitlab/tfward.yml"
# In a rule or under `only:`, and not in a comment.
_MERGE_REQUESTS = r"""==\s*["']merge_request_event|\bif:\s*["']?\$CI_MERGE_REQUEST_\w+"""
_ONLY_MERGE_REQUESTS = r"\bonly:\s*(?:refs:\s*)?(?:\[[^\]]*|(?:-\s*\S+\s+)*-\s*[\"']?)merge_requests\b"


class Pipelines:
    def __init__(self, project: Project, origin: HookRepository) -> None:
        self.files: dict[str, str] = {}
        self.notes: list[str] = []
        self._project = project
        self._install = fill("install.sh", requirement=origin.requirement.replace(" ", "%20"))

    def _script(self, output_format: str, base: str) -> str:
        """The job imposes the shared policy, so that a pull request cannot drop it from .tfward.toml."""
        policy = self._project.policy
        extends = verify = ""
        if policy.shared:
            path = policy.shared[0].origin.source
            if git_source(path):
                path = storage.relative(
                    f"{policy_copy.directory(policy.base)}/{policy_copy.POLICY}", policy.base
                )
                verify = "tfward vendor --verify || failed=1"
            extends = f"--extends {shlex.quote(path)} "
        return fill("locks.sh", policy=verify, extends=extends, format=output_format, base=f'"{base}"')

    def add_github(self, upgrades: str | None, *, has_bots: bool) -> None:
        setup = fill("github-setup.yml", install=self._install)
        self.files[GITHUB_WORKFLOW] = fill("github.yml", setup=setup, script=self._script("github", "$base"))
        if upgrades:
            self.files[GITHUB_UPGRADES] = fill(
                "github-upgrade.yml", setup=setup, bump=upgrades, email=_BOT_EMAIL
            )
            self.notes.append("In the repository's settings, allow GitHub Actions to create pull requests.")
        if has_bots:
            self.files[GITHUB_BOTS] = fill("github-bots.yml", setup=setup, email=_BOT_EMAIL)
            self.notes.append(
                f'With Renovate, set "gitIgnoredAuthors": ["{_BOT_EMAIL}"], '
                "or it stops updating a branch once the locks are pushed."
            )
        if upgrades or has_bots:
            self.notes.append(
                "Save a token that can write contents and pull requests as the secret TFWARD_TOKEN, for "
                "Actions and for Dependabot. Without it, a person must approve the checks after each push."
            )

    def add_gitlab(self, main: Document) -> None:
        """The jobs go into the main file, unless it holds the user's own."""
        name, placement = GITLAB_MAIN, Placement("test", workflow=fill("gitlab-workflow.yml"))
        if main.text and "tfward-hooks:" not in main.text:
            name, placement = GITLAB_INCLUDE, _placement_in(main, GITLAB_INCLUDE)
            if GITLAB_INCLUDE not in main.text:
                self.notes.append(f"Add `include: [local: {GITLAB_INCLUDE}]` to {GITLAB_MAIN}.")
            if "before_script:" in main.text:
                self.notes.append(
                    f"Your before_script does not run in tfward's jobs. Copy any sign-in from it to {name}."
                )
        self.notes.append(
            "Schedule a weekly pipeline of the default branch, which verifies all that is locked."
        )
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
            script=self._script("text", "${CI_MERGE_REQUEST_DIFF_BASE_SHA:-$before}"),
        )


class Placement(NamedTuple):
    stage: str  # as YAML
    rules: str = ""
    workflow: str = ""
    is_uncertain: bool = False  # an included file could say otherwise


def _placement_in(main: Document, own_file: str) -> Placement:
    # The configuration is the last document, after any `spec:` header.
    *_, top = yaml_nodes.absent(main), *yaml_nodes.documents(main)
    has_includes = any(own_file not in item.span.text for item in _includes(top))
    placement = Placement(_stage(top.get("stages"), has_includes=has_includes))
    # Jobs with no rules are in every pipeline that `workflow` allows, or else in branch and tag pipelines.
    if not top.get("workflow").get("rules").is_absent:
        return placement
    if _has_merge_request_jobs(main.text):
        return placement._replace(rules=fill("gitlab-rules.yml"))
    return placement._replace(is_uncertain=has_includes)


def _includes(top: YamlNode) -> list[YamlNode]:
    include = top.get("include")
    if include.is_absent or include.is_list:
        return include.items
    return [include]


def _stage(stages: YamlNode, *, has_includes: bool) -> str:
    """`.pre` is in every pipeline, and `test` in one that lists no stages."""
    if stages.is_absent and not has_includes:
        return "test"
    names = [item.text for item in stages.items if item.text not in ("", ".pre", ".post")]
    if "test" in names:
        return "test"
    if not names or stages.span.text.startswith("!reference"):
        return ".pre"
    return json.dumps(names[0])


def _has_merge_request_jobs(text: str) -> bool:
    code = re.sub(r"(?m)(?:^|\s)#.*", "", text)
    # A rule that keeps a job out of merge request pipelines does not start one.
    code = re.sub(r"(?m)^.*\bif:.*\n\s*when:\s*never\b", "", code)
    return bool(re.search(_MERGE_REQUESTS, code) or re.search(_ONLY_MERGE_REQUESTS, code))
