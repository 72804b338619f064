"""Fetches a shared policy and says what it asks of the repository, for `vendor`, `pin` and `init`."""

import posixpath
from collections.abc import Callable

from tfward.addresses.policies import git_source
from tfward.commands import common
from tfward.console.terminal import say
from tfward.findings.report import CLEAN, Report
from tfward.model import Failure, Unreadable
from tfward.policy import configuration
from tfward.policy.catalogue import RULES
from tfward.policy.settings import PolicyOrigin
from tfward.remote.modules import ModuleLookup
from tfward.repository import module_lock, policy_copy, records
from tfward.repository.filenames import CONFIG_NAME, RECORDS_DIRECTORY
from tfward.repository.policy_copy import CopyNeeded, PolicyCopy
from tfward.repository.revisions import PACKAGE
from tfward.repository.trees import DISK, FileTree
from tfward.system import storage
from tfward.terraform.project import Project
from tfward.text.redaction import quote


def fetch(extends: str, lookup: ModuleLookup) -> PolicyCopy:
    """Refuses a policy that could not be used, so that it never replaces one that can."""
    source = git_source(extends)
    assert source
    fetched = lookup.fetch(source, None, "terraform")
    tree, path = fetched.contents.tree, posixpath.normpath(f"{PACKAGE}/{source.subdir}")
    if not path.endswith(".toml") or tree.exists(f"{path}/{CONFIG_NAME}"):
        path += f"/{CONFIG_NAME}"
    directory = f"{posixpath.dirname(path)}/{RECORDS_DIRECTORY}"
    try:
        policy = _usable_policy(tree, path)
        records.load_platforms(f"{directory}/{records.PLATFORMS}", tree)
        module_lock.load(f"{directory}/{records.MODULE_LOCK}", tree)
    except Unreadable as problem:
        where = storage.path_and_line(problem.span, PACKAGE)
        raise Failure(f"{quote(extends)} cannot be used: {where}: {problem.cause}") from problem
    if policy is None:
        raise Failure(f"{quote(extends)} has no {storage.relative(path, PACKAGE)}")
    files = {policy_copy.POLICY: policy}
    for name in records.SHARED:
        if content := tree.read(f"{directory}/{name}"):
            files[name] = content
    for key_file in configuration.parse_shared(storage.decode(path, policy)).key_files:
        name, keys = storage.relative(key_file, posixpath.dirname(path)), tree.read(key_file)
        if keys is None:
            raise Failure(f"{quote(extends)} lists {name} under signers, but has no such file")
        files[name] = keys
    return PolicyCopy(extends, fetched.commit, files)


def _usable_policy(tree: FileTree, path: str) -> bytes | None:
    content = tree.read(path)
    if content is not None:
        configuration.parse_shared(storage.decode(path, content))
    return content


def with_copy(open_project: Callable[[], Project]) -> Project:
    """Opens the project. If the copy of its shared policy is wrong, that is fetched first."""
    restored: set[str] = set()
    while True:
        try:
            return open_project()
        except CopyNeeded as needed:
            if needed.span.path in restored:
                raise
            restored.add(needed.span.path)
            base = posixpath.dirname(needed.span.path)
            save(base, fetch_again(base, needed.source, ModuleLookup()))


def fetch_again(base: str, extends: str, lookup: ModuleLookup) -> PolicyCopy:
    """Refuses a tag that has moved since the copy under `base` was made."""
    copy = fetch(extends, lookup)
    try:
        recorded = policy_copy.provenance(DISK, base)
    except Unreadable:
        recorded = None
    if recorded and recorded.source == extends and recorded.commit != copy.commit:
        raise Failure(
            f"{quote(extends)} has moved from {recorded.commit} to {copy.commit}. If you trust that, "
            f"delete {RECORDS_DIRECTORY}/shared/ and run this again."
        )
    return copy


def save(base: str, copy: PolicyCopy) -> None:
    policy_copy.save(base, copy)
    say(f"Fetched {quote(copy.source)} into {RECORDS_DIRECTORY}/shared/. Commit that directory.")


def fetched_origins(project: Project) -> list[PolicyOrigin]:
    """Of the shared policies that come from git."""
    origins = [shared.origin for shared in project.policy.shared]
    return [origin for origin in origins if origin.named_at and git_source(origin.source)]


def differences_from_source(project: Project, lookup: ModuleLookup) -> list[str]:
    """Offline, a copy is only compared with its own record, which someone may have edited with it."""
    problems = []
    for origin in fetched_origins(project):
        for path, content in policy_copy.contents(origin.base, fetch(origin.source, lookup)).items():
            if not _is_same(DISK.read(path), content):
                name = storage.relative(path, project.cwd)
                problems.append(f"{name} is not what {quote(origin.source)} gives")
    return problems


def _is_same(first: bytes | None, second: bytes | None) -> bool:
    if first is None or second is None:
        return first is second
    return first.splitlines() == second.splitlines()


def list_what_is_enforced(report: Report, project: Project) -> int:
    """Prints the errors that no baseline or comment can cover, and returns the exit code."""
    standing = [
        finding
        for finding in report.findings
        if finding.severity == "error" and (finding.enforced_by or RULES[finding.rule].fatal)
    ]
    if not standing:
        say("Nothing here breaks a rule that the shared policy enforces.")
        return CLEAN
    say("", "The shared policy enforces these, so fix them in the same commit:")
    return common.publish(Report(standing), project, "text")
