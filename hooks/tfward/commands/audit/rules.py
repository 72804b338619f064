"""Is what `init` installed the code that was named, and the code that was accepted?"""

import re
import shlex
from collections.abc import Iterator
from functools import partial

from tfward.addresses.refs import is_full_commit, is_short_commit
from tfward.addresses.secrets import public_source, without_secrets
from tfward.checking import generated_templates
from tfward.checking.tree import about
from tfward.installed.cache_contents import Cache
from tfward.installed.downloads import Download
from tfward.model import Finding
from tfward.packages import behaviour
from tfward.packages.accepted import Accepted
from tfward.packages.contents import content_hash
from tfward.packages.graph import Node
from tfward.packages.package import Package
from tfward.policy.settings import Policy
from tfward.rules.calls import judge_call
from tfward.terraform.roots import UnitRoot
from tfward.text.redaction import quote
from tfward.vendoring.reviews import Reviews

_ACCEPT = "then run `tfward audit --accept` and commit .tfward/modules.lock"
_ROOTS_SHOWN = 5
_ACCEPT_COMMAND = re.compile(r"`(tfward audit --accept[^`]*)`")


def with_roots(finding: Finding, roots: list[str]) -> Finding:
    """Completes the `--accept` command in a fix, which must be given the roots that the audit was."""
    if roots == ["."]:
        return finding

    def completed(command: re.Match[str]) -> str:
        if len(roots) > _ROOTS_SHOWN:
            return f"{command[0]} on the same directories"
        return f"`{command[1]} {shlex.join(roots)}`"

    return finding._replace(fix=_ACCEPT_COMMAND.sub(completed, finding.fix))


def at_pinned_commit(node: Node, package: Package, reinstall: str) -> Iterator[Finding]:
    ref = package.source.ref if package.source.kind == "git" else ""
    is_pinned = (is_full_commit(ref) or is_short_commit(ref)) and package.commit
    if is_pinned and isinstance(package.contents, Download) and not package.contents.is_at(ref):
        predicate = f"is pinned to {ref}, but {package.commit} is checked out"
        fix = f"{reinstall}. If it stays, a branch or tag in that repository is named like the commit"
        yield about("commit-mismatch", node, predicate, fix, package.commit)


def within_fingerprint(node: Node, package: Package) -> Iterator[Finding]:
    """A registry's archive could bring a `.git` of its own making, which no fingerprint covers."""
    if not isinstance(package.contents, Download) or not package.contents.is_checkout:
        return
    metadata, directory = package.contents.metadata, node.directory
    name = re.escape(metadata)
    any_path = re.compile(rf"(?i)(?<![\w.-]){name}[/\\]")
    own_path = re.compile(rf"(?i)path\.module\}}(?:/[\w.-]+)*/{name}(?![\w.-])")
    users = [
        execution.name
        for execution in behaviour.executions(node)
        if any(any_path.search(module.definition(execution.whole)) for module in directory.modules)
    ]
    if not users:  # `file()` and its like can feed any resource
        files = {file.name: file.document.text for module in directory.modules for file in module.files}
        users = [file_name for file_name, text in files.items() if own_path.search(text)]
    for user in users:
        predicate = f"uses a file under {metadata} in {user}, where a change would go unseen"
        yield about("escapes-package", node, predicate, "use a release that does not", user)


def recorded(node: Node, package: Package, reviews: Reviews, reinstall: str) -> Iterator[Finding]:
    name, contents = str(package.identity), package.contents
    is_recorded, changes = reviews.is_recorded(package), reviews.changes(package)
    if is_recorded and not changes:
        return
    is_orphaned = isinstance(contents, Download) and contents.is_orphaned_copy
    if not changes:
        fix = f"{reinstall}. Then review it, {_ACCEPT}" if is_orphaned else f"review it, {_ACCEPT}"
        yield about("not-recorded", node, f"installs {name}, which has no record", fix, name)
    elif is_orphaned:
        predicate = "is a copy that lacks its dot files, and the download that `init` made it from is gone"
        yield about("stale-install", node, predicate, reinstall, name)
    else:
        predicate = f"has other content than was accepted for {name}: {changes}"
        fix = (
            f"a module may have written into its own directory, so reinstall: {reinstall}. If it stays, the "
            "source changed under the same pin: review it, then run `tfward audit --accept --accept-changed`"
        )
        if package.copy:
            fix = "undo that in the copy, or review it and run `tfward audit --accept --accept-changed`"
        # A baseline knows the finding by this hash.
        yield about("content-changed", node, predicate, fix, content_hash(contents.format_1_digests))


def remote_templates(root: UnitRoot, accepted: Accepted, policy: Policy) -> Iterator[Finding]:
    """Terragrunt copies only a template's own directory, so only `tfward lock` can record its package."""
    for block in root.origin.downloads if root.origin else ():
        for call in block.calls:
            for found in judge_call(call, policy):
                if source := call.parsed:
                    hidden = partial(without_secrets, source=source, public=public_source(call, source))
                    found = found._replace(message=hidden(found.message), fix=hidden(found.fix))
                yield found
        yield from generated_templates.findings(block, root.tool, accepted)


def doubtful_files(cache: Cache | None) -> Iterator[Finding]:
    if cache is None:
        return
    for file in cache.doubtful:
        message = (
            f"{quote(file.name)} was not checked, though the source may have brought it in this one's place"
        )
        fix = 'always write it, with if_exists = "overwrite"'
        yield Finding("not-checked", file.block, f"generate.{file.name}", message, fix, blocks=(file.block,))
