"""Onboard a repository: write a policy, the hook entries, a baseline if one is needed, and a pipeline."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir

from tfward.addresses import versions
from tfward.commands import common, shared_policy
from tfward.commands.init.plan import FileWrite, SetupPlan, prepare_adoption
from tfward.console import patch
from tfward.console.terminal import say
from tfward.findings.report import CLEAN
from tfward.model import Failure
from tfward.policy import catalogue
from tfward.repository import records
from tfward.system import storage
from tfward.terraform.project import Project, top_directory

_MENDED_BY_LOCK = ("lock-missing", "lock-outdated", "lock-platform-missing", "lock-unproven")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--extends", metavar="SOURCE", help="a shared policy: a path, or a pinned git source")
    parser.add_argument("--ci", choices=("github", "gitlab"), help="also write a pipeline")
    parser.add_argument(
        "--upgrades",
        choices=versions.BUMPS[::-1],
        help="with --ci github, also write a weekly workflow that proposes upgrades within this version bump",
    )
    parser.add_argument(
        "--bots",
        action="store_true",
        help="with --ci github, also refresh the locks for Renovate and Dependabot",
    )
    parser.add_argument(
        "--repo", metavar="URL", help="tfward's repository (default: where it was installed from)"
    )
    parser.add_argument("--rev", help="its tag or commit (default: the installed one)")
    parser.add_argument("--dry-run", action="store_true", help="print the changes and write nothing")
    common.add_setting_options(parser)
    parser.set_defaults(config=None)


def run(options: Namespace) -> int:
    if (options.upgrades or options.bots) and options.ci != "github":
        flag = "--upgrades" if options.upgrades else "--bots"
        raise Failure(f"{flag} goes with --ci github. There is no such pipeline for GitLab")
    if options.extends == "":
        raise Failure("--extends needs a path or a git source")
    top, adopted, pending = storage.absolute(top_directory()), None, {}
    if options.extends:
        adopted = prepare_adoption(options.extends, top, common.setting_flags(options))
        pending = adopted.files(top)
    # pre-commit reads its file from the git root, and runs the hooks there.
    with chdir(top):
        project = common.open_project(options, [], pending=pending)
        plan = SetupPlan(project, options, adopted)
    if adopted and adopted.copy and not options.dry_run:
        shared_policy.save(top, adopted.copy)
    for change in plan.changes:
        _write(change, project, is_dry_run=options.dry_run)
    fatal = [finding for finding in plan.report.findings if catalogue.RULES[finding.rule].fatal]
    say(*_baseline_lines(plan, project))
    if not plan.changes:
        say("Nothing to change: the files exist already.")
    code = CLEAN
    if project.policy.enforced:
        code = shared_policy.list_what_is_enforced(plan.report, project)
    elif fatal:
        code = common.publish(plan.report._replace(findings=fatal), project, "text")
    say("", "Next:")
    for number, task in enumerate(_next_tasks(plan, project, options), 1):
        say(f"  {number}. {task}")
    say("", "To have a second person approve each review, add to CODEOWNERS, with your own team:")
    base = f"/{storage.relative(project.policy.base, project.root)}/".replace("/./", "/")
    for name in (
        ".tfward.toml",
        f".tfward/{records.REVIEWS}",
        f".tfward/{records.BASELINE}",
        ".tfward/shared/",
    ):
        say(f"  {base}{name} @ORG/TEAM")
    return code


def _baseline_lines(plan: SetupPlan, project: Project) -> Iterator[str]:
    covered = [finding for finding in plan.report.findings if finding.fingerprint in plan.baselined]
    if covered:
        yield "The baseline accepts today's findings:"
    for rule, count in Counter(finding.rule for finding in covered).most_common():
        yield f"{count:7,} {rule}"
    for finding in covered:
        if finding.rule == "not-recorded":
            place = storage.path_and_line(finding.span, project.root)
            yield f"Unguarded until `tfward lock` can reach it: {place}: {finding.message}"


def _write(change: FileWrite, project: Project, *, is_dry_run: bool) -> None:
    before, text = change
    name = storage.relative(before.path, project.root)
    planned, done = "Would write", "Wrote"
    if before.text:
        planned, done = "Would update", "Updated"
    if is_dry_run:
        say(f"{planned} {name}")
        if not name.endswith(records.BASELINE):
            say(*patch.unified(name, before.text, text))
    else:
        storage.write(before.path, text)
        say(f"{done} {name}")


def _next_tasks(plan: SetupPlan, project: Project, options: Namespace) -> Iterator[str]:
    rules = {finding.rule for finding in plan.report.findings}
    if options.dry_run and plan.changes:
        yield "Run this again without --dry-run."
    if "unreadable" in rules:
        yield (
            "Fix the files that could not be read, or list them under exclude. "
            "Then `tfward check --update-baseline` accepts what they hold."
        )
    if "credential-in-source" in rules:
        yield "Revoke the credentials that stand in module sources (credential-in-source)."
    if not project.policy.shared:
        yield "Review the platforms and allowlists in .tfward.toml."
    if plan.had_policy and (options.platform or options.pin):
        yield "Put --platform and --pin in .tfward.toml by hand, since its settings were left as they are."
    yield from plan.notes
    if not project.git_root:
        yield "Run `git init`."
    if rules & catalogue.own_rules(catalogue.PINNED_MODULES):
        yield "Run `tfward pin` to fix the module pins."
    is_locked = project.records.module_lock is not None or not plan.calls_remote_modules
    if not is_locked or not rules.isdisjoint(_MENDED_BY_LOCK):
        yield "Run `tfward lock --add` to lock every module and provider."
    if not is_locked or not rules.isdisjoint(("code-execution", "new-provider")):
        yield "Run `tfward review` to read and accept what the modules run."
    yield "Run `pre-commit install`, and commit these files."
    units = [root.unit for root in project.inventory.units]
    if not all(any(hook.is_guard for hook in unit.hooks) for unit in units):
        yield "Run `tfward install`, which prints the hooks that each Terragrunt unit needs to deploy."
    elif not units:
        yield "To deploy, run `tfward install` and then `terraform init -get=false`."
    yield "To upgrade, run `tfward pin --upgrade minor`, `tfward diff` and `tfward review`."
