"""Check the installed module tree, after `init` and before `plan`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from tfward.commands import common
from tfward.commands.audit.run import Acceptance, Audit
from tfward.commands.installed_roots import outside_caches
from tfward.console.terminal import complain, counted, say
from tfward.model import Failure
from tfward.packages.contents import describe_differences


def configure(parser: ArgumentParser) -> None:
    common.add_paths(parser, "root modules, or Terragrunt units or stacks", "DIR")
    parser.add_argument("--accept", action="store_true", help="record new packages in .tfward/modules.json")
    parser.add_argument(
        "--accept-changed", action="store_true", help="with --accept, also other content under the same pin"
    )
    common.add_policy_options(parser)
    common.add_format_option(parser)


def run(options: Namespace) -> int:
    if options.accept_changed and not options.accept:
        raise Failure("--accept-changed goes with --accept")
    project = common.open_project(options, outside_caches(options.paths), from_disk=True)
    audit = Audit(project)
    if options.accept:
        accepted = audit.accept(changed=options.accept_changed)
        lines = [line for acceptance in accepted for line in _describe(acceptance)]
        for line in (*lines, *audit.refusals):
            if options.format == "text":
                say(line)
            else:  # standard output holds only the report
                complain(line)
    return common.publish(audit.report(), project, options.format)


def _describe(acceptance: Acceptance) -> Iterator[str]:
    identity, record, before = acceptance
    yield f"Accepted {identity} ({counted(len(record.files), 'file')}, {record.fingerprint[:19]})"
    if before and (changes := describe_differences(before.files, record.files)):
        yield f"  content: {changes}"
    for name in record.constructs:
        yield f"  code execution: {name}"
    for name in record.providers:
        yield f"  provider: {name}"
