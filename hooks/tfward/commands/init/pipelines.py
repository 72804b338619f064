"""The CI files for a repository, given its roots."""

from collections import Counter

from tfward.commands.init import gitlab
from tfward.commands.init.origin import HookRepository
from tfward.commands.init.templates import fill
from tfward.commands.list.roots import Roots
from tfward.console.terminal import counted
from tfward.model import Document
from tfward.system import storage
from tfward.terraform.project import Project

GITHUB_WORKFLOW, GITHUB_UPGRADES = ".github/workflows/tfward.yml", ".github/workflows/tfward-upgrade.yml"
GITLAB_MAIN, GITLAB_INCLUDE = ".gitlab-ci.yml", ".gitlab/tfward.yml"

_ACTIONS = {
    "terraform": "hashicorp/setup-terraform@dfe3c3f87815947d99a8997f908cb6525fc44e9e # v4.0.1",
    "tofu": "opentofu/setup-opentofu@a1320f892987e89d278cc92dc5adc984fb93aca4 # v2.0.2",
}
_IMAGES = {"terraform": "hashicorp/terraform:1.15", "tofu": "ghcr.io/opentofu/opentofu:1.11"}


class Pipelines:
    def __init__(self, project: Project, roots: Roots, origin: HookRepository) -> None:
        self.files: dict[str, str] = {}
        self.notes: list[str] = []
        self.audited = [root for root in roots.rows if root.kind != "stack"]
        self._requirement = origin.requirement.replace(" ", "%20")
        self._tools = [tool for tool, _ in Counter(root.tool for root in self.audited).most_common()]
        self._has_units = any(root.kind != "plain" for root in self.audited)
        self._note_what_is_not_audited(roots, project.root)

    def _note_what_is_not_audited(self, roots: Roots, top: str) -> None:
        stacks = len(roots.rows) - len(self.audited)
        if not self.audited:
            cause = "this repository has no root"
            if stacks:
                cause = "every root here is a Terraform Stack, which cannot be audited"
            self.notes.append(
                f"The audit job was left out: {cause}. "
                "When that changes, move the pipeline away and run this again."
            )
        elif stacks:
            self.notes.append(
                f"The audit job fails for {counted(stacks, 'Terraform Stack')} that it cannot audit. "
                "To accept that, set skip_stacks=true in its script."
            )
        if roots.uncertain:
            example = storage.relative(roots.uncertain[0], top)
            self.notes.append(
                f"See that no root is among the directories that `tfward list --roots` takes for modules, "
                f"such as {example!r}. A backend block marks a root."
            )

    def add_github(self, upgrades: str | None) -> None:
        audit = ""
        if self.audited:
            steps = [fill("github-tool.yml", action=_ACTIONS[tool], tool=tool) for tool in self._tools]
            if self._has_units:
                steps.append(fill("github-terragrunt.yml", install=fill("terragrunt.sh")))
            script = fill("audit.sh", format="github")
            audit = fill(
                "github-audit.yml", tools="".join(steps), requirement=self._requirement, script=script
            )
        self.files[GITHUB_WORKFLOW] = fill("github.yml", audit=audit)
        if upgrades:
            self.files[GITHUB_UPGRADES] = fill(
                "github-upgrade.yml", requirement=self._requirement, bump=upgrades
            )
            self.notes.append("In the repository's settings, allow GitHub Actions to create pull requests.")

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
            audit=self._gitlab_audit(),
        )

    def _gitlab_audit(self) -> str:
        if not self.audited:
            return ""
        tool, *others = self._tools
        for other in others:
            self.notes.append(f"Install {other} in the audit job too: its image has only {tool}.")
        terragrunt = ""
        if self._has_units:
            terragrunt = fill("gitlab-terragrunt.yml", install=fill("terragrunt.sh"))
        return fill(
            "gitlab-audit.yml",
            image=_IMAGES[tool],
            terragrunt=terragrunt,
            requirement=self._requirement,
            script=fill("audit.sh", format="text"),
        )
