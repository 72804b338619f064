"""Check a module's next version against its changes since the last release tag."""

import os
from argparse import ArgumentParser, Namespace

from tfward.addresses import refs
from tfward.addresses.versions import Version
from tfward.commands import common
from tfward.commands.release import discovery, rules
from tfward.commands.release.candidate import ReleaseCandidate, ReleaseRequest, examine
from tfward.commands.release.tags import Tags
from tfward.console.terminal import say
from tfward.findings.triage import Triage
from tfward.model import Failure
from tfward.policy import catalogue
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.text.redaction import quote


def configure(parser: ArgumentParser) -> None:
    common.add_paths(parser, "the modules to check", "DIR")
    parser.add_argument(
        "--version",
        metavar="V",
        help="the next version (default: an untagged one at the top of the changelog)",
    )
    parser.add_argument("--since", metavar="TAG", help="the release to compare with (default: the last one)")
    common.add_policy_options(parser)
    common.add_format_option(parser)
    parser.set_defaults(as_hook=parser.prog == catalogue.RELEASE)


def run(options: Namespace) -> int:
    for path in options.paths:
        if not os.path.isdir(path):
            raise Failure(f"{path}: no such directory")
    project = common.open_project(options, options.paths or ["."], as_hook=options.as_hook)
    if project.git_root is None:
        raise Failure("release compares a module with its last tag, so it must run in a git repository")
    tags = Tags(project.git_root)
    modules = discovery.modules(project, tags)
    chosen = discovery.chosen(
        project, modules, [options.version, options.since], is_named=bool(options.paths)
    )
    request = ReleaseRequest(_version(options.version), options.since, options.as_hook)
    if len(chosen) > 1 and (options.version or options.since):
        raise Failure("--version and --since are about one module, so name its directory")
    candidates = [examine(project, tags, module, modules, request) for module in chosen]
    return _publish(project, candidates, options)


def _version(written: str | None) -> Version | None:
    if written is None:
        return None
    tag = refs.parse_release(refs.tag_name(written))
    if tag is None:
        raise Failure(f"--version {quote(written)} is not a version such as 1.2.3 or vpc/v1.2.3")
    return tag.version


def _publish(project: Project, candidates: list[ReleaseCandidate], options: Namespace) -> int:
    findings = [finding for candidate in candidates for finding in rules.findings(candidate)]
    documents = {file.document.path: file.document for found in candidates for file in found.files}
    for document in documents.values():
        project.workspace.reader.annotate(document)
    report = Triage(project).report(findings, files=len(documents))
    if options.format == "text" and not options.as_hook:
        for candidate in candidates:
            name = storage.relative(candidate.module.path, project.cwd)
            say(*rules.summary(name, candidate), "")
    return common.publish(report, project, options.format, as_hook=options.as_hook)
