"""Check the installed module tree, after `init` and before `plan`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from tfward.commands import common
from tfward.commands.audit import accepting
from tfward.commands.audit.run import Audit
from tfward.commands.installed_roots import InstalledRoots, outside_caches
from tfward.console.terminal import complain, counted, say
from tfward.model import Failure


def configure(parser: ArgumentParser) -> None:
    common.add_paths(parser, "root modules, Terragrunt units or stacks, or directories that hold them", "DIR")
    common.add_accept_options(parser, "record new packages in .tfward/modules.lock")
    common.add_policy_options(parser)
    common.add_format_option(parser)


def run(options: Namespace) -> int:
    if options.accept_changed and not options.accept:
        raise Failure("--accept-changed goes with --accept")
    project = common.open_project(options, outside_caches(options.paths), from_disk=True)
    # A root that was asked for by name is never passed over.
    exclude, project.policy = project.policy.exclude, project.policy._replace(exclude=None)
    project.named_directories.sort()  # so that the order of the arguments cannot matter
    roots = InstalledRoots(project, exclude)
    for note in roots.notes:
        complain(note)
    report = Audit(roots).report()
    if options.accept:
        accepted, refusals = accepting.accept(
            project, roots.installations, report, takes_changes=options.accept_changed
        )
        for line in (*(line for acceptance in accepted for line in _describe(acceptance)), *refusals):
            if options.format == "text":
                say(line)
            else:  # standard output holds only the report
                complain(line)
        report = Audit(roots).report()
    return common.publish(report, project, options.format)


def _describe(acceptance: accepting.Acceptance) -> Iterator[str]:
    identity, entry, files, changes = acceptance
    yield f"Accepted {identity} ({counted(files, 'file')}, {entry.hash[:19]})"
    if changes:
        yield f"  content: {changes}"
    for name in entry.reviewed:
        if name.startswith("provider "):
            yield f"  provider: {name.removeprefix('provider ')}"
        else:
            yield f"  code execution: {name}"
