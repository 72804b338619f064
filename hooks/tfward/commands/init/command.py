"""Onboard a repository: write a policy, the hook entries, a baseline if one is needed, and a pipeline."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from contextlib import chdir

from tfward import storage
from tfward.commands import common
from tfward.commands.init.plan import Plan
from tfward.console import patch
from tfward.console.terminal import say
from tfward.findings.report import CLEAN
from tfward.policy import catalogue
from tfward.repository import records
from tfward.terraform.project import Project, top_directory


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--ci", choices=("github", "gitlab"), help="also write a pipeline")
    parser.add_argument(
        "--repo", metavar="URL", help="tfward's repository (default: where it was installed from)"
    )
    parser.add_argument("--rev", help="its tag or commit (default: the installed one)")
    parser.add_argument("--dry-run", action="store_true", help="print the changes and write nothing")
    common.add_setting_options(parser)
    parser.set_defaults(config=None)


def run(options: Namespace) -> int:
    # pre-commit reads its file from the git root, and runs the hooks there.
    with chdir(top_directory()):
        project = common.open_project(options, [])
        plan = Plan(project, options.repo, options.rev, options.ci)
    for before, text in plan.changes:
        name = storage.relative(before.path, project.root)
        if options.dry_run:
            say(f"Would {'update' if before.text else 'write'} {name}")
            if not name.endswith(records.BASELINE):
                say(*patch.unified(name, before.text, text))
        else:
            storage.write(before.path, text)
            say(f"{'Updated' if before.text else 'Wrote'} {name}")
    fatal = [finding for finding in plan.report.findings if catalogue.RULES[finding.rule].fatal]
    if any(before.path.endswith(records.BASELINE) for before, _ in plan.changes):
        counts = Counter(finding.rule for finding in plan.report.findings if finding not in fatal)
        say("The baseline excuses today's findings:", *(f"{n:7,} {rule}" for rule, n in counts.most_common()))
    if not plan.changes:
        say("Nothing to change: the files exist already.")
    if fatal:
        common.publish(plan.report._replace(findings=fatal), project, "text")
    say("", "Next:", *(f"  {n}. {step}" for n, step in enumerate(_steps(plan, project, options), 1)))
    return plan.report.exit_code if fatal else CLEAN


def _steps(plan: Plan, project: Project, options: Namespace) -> list[str]:
    rules = {finding.rule for finding in plan.report.findings}
    has_credentials = "credential-in-source" in rules
    has_unused_flags = project.config_path and (options.platform or options.pin)
    steps = {
        "Run this again without --dry-run.": options.dry_run and plan.changes,
        "Mend the files that could not be read, or list them under exclude.": "unreadable" in rules,
        "Revoke the credentials that stand in module sources (credential-in-source).": has_credentials,
        "Review the platforms and allowlists in .tfward.toml.": True,
        "Put --platform and --pin there by hand, since it was left as it is.": has_unused_flags,
        **dict.fromkeys(plan.notes, True),
        "Run `git init`.": not project.git_root,
        "Run `pre-commit install`, and commit these files.": True,
        "Run `tfward lock --add` to prove and complete the locks.": any(project.locked_directories()),
        "Run `tfward pin` to mend the module pins.": rules & catalogue.rules_of(catalogue.PINNED_MODULES),
        "In each root, run `init` and `tfward audit --accept`. The audit job fails until then.": options.ci,
    }
    return [step for step, applies in steps.items() if applies]
