"""Is what `init` installed the code that was named, and the code that was accepted?"""

import re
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
from tfward.packages.accepted import LOCK_FIX, Accepted, ContentChanged
from tfward.packages.contents import content_hash
from tfward.packages.graph import Node
from tfward.packages.package import Package
from tfward.policy.settings import Policy
from tfward.repository.index import LINK
from tfward.rules.calls import judge_call
from tfward.system import storage
from tfward.terraform.roots import UnitRoot
from tfward.text.redaction import quote
from tfward.vendoring import reviews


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


def recorded(node: Node, package: Package, accepted: Accepted, reinstall: str) -> Iterator[Finding]:
    name, changes = str(package.identity), reviews.changes(package, accepted)
    if not changes:
        if not reviews.is_recorded(package, accepted):
            yield about("not-recorded", node, f"installs {name}, which has no record", LOCK_FIX, name)
    elif isinstance(package.contents, Download) and package.contents.is_orphaned_copy:
        predicate = "is a copy that lacks its dot files, and the download that `init` made it from is gone"
        yield about("stale-install", node, predicate, reinstall, name)
    else:
        changed = ContentChanged(package, changes)
        fix = (
            f"a module may have written into its own directory, so reinstall: {reinstall}. If it stays, the "
            "source changed under the same pin, and `tfward lock --refresh` says how"
        )
        yield about(
            changed.rule, node, changed.cause, changed.fix if package.copy else fix, _as_baselined(package)
        )


def _as_baselined(package: Package) -> str:
    """A baseline knows a changed package by a hash that leaves out line endings and run bits."""
    files = ((name, package.contents.file(name)) for name in package.contents.names())
    return content_hash(
        {
            name: ("link:" if file.mode == LINK else "") + storage.digest_of_text(file.content)
            for name, file in files
        }
    )


def remote_templates(root: UnitRoot, accepted: Accepted, policy: Policy) -> Iterator[Finding]:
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
