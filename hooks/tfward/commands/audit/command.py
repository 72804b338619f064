"""Compare the installed module tree with the module lock, after `init` and before `plan`."""

from argparse import SUPPRESS, ArgumentParser, Namespace

from tfward.commands import common
from tfward.commands.audit.run import Audit
from tfward.commands.installed_roots import InstalledRoots, outside_caches
from tfward.console.terminal import complain
from tfward.model import Failure


def configure(parser: ArgumentParser) -> None:
    common.add_paths(parser, "root modules, Terragrunt units or stacks, or directories that hold them", "DIR")
    parser.add_argument("--accept", "--accept-changed", action="store_true", help=SUPPRESS)
    common.add_policy_options(parser)
    common.add_format_option(parser)


def run(options: Namespace) -> int:
    if options.accept:
        raise Failure(
            "the audit no longer records anything. Run `tfward lock`, and then `tfward lock --accept`"
        )
    project = common.open_project(options, outside_caches(options.paths), from_disk=True)
    project.records.require_migrated()
    # A root that was asked for by name is never passed over.
    roots = InstalledRoots(project.under(project.policy._replace(exclude=None)), project.policy.exclude)
    for note in roots.notes:
        complain(note)
    return common.publish(Audit(roots).report(), roots.project, options.format)
