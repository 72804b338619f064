"""Is what `init` installed the code that was named, and the code that was accepted?"""

import re
import shlex
from collections.abc import Iterator
from functools import partial

from tfward.addresses.refs import is_full_commit, is_short_commit
from tfward.addresses.secrets import public_source, without_secrets
from tfward.installed.cache_contents import Cache
from tfward.installed.downloads import Download
from tfward.model import Finding, ModuleCall, Provider, Span
from tfward.packages.contents import content_hash, describe_differences
from tfward.packages.graph import Fault, Node
from tfward.packages.package import Package
from tfward.policy.catalogue import RULES
from tfward.policy.settings import Policy
from tfward.repository.records import PackageRecord
from tfward.rules.calls import judge_call
from tfward.rules.wording import finding
from tfward.terraform.execution import Execution
from tfward.terraform.roots import UnitRoot
from tfward.text.redaction import quote, redact

ACCEPT = "then run `tfward audit --accept` and commit .tfward/modules.json"
_ROOTS_SHOWN = 5
_ACCEPT_COMMAND = re.compile(r"`(tfward audit --accept[^`]*)`")


def anchor_of(node: Node) -> ModuleCall:
    """The user's own block that leads to a node. A unit with no source still needs a place for findings."""
    if node.anchor:
        return node.anchor
    assert isinstance(node.root, UnitRoot)
    document = node.root.unit.own_file.document
    start = Span(document, document.start, document.start)
    return ModuleCall("terragrunt", "terraform", "", start, None, None, None)


def subject(node: Node) -> str:
    return ".".join(f"module.{name}" for name in node.chain) or anchor_of(node).subject


def about(rule: str, node: Node, predicate: str, fix: str, offence: str = "") -> Finding:
    """A finding stands at the user's own block, whichever module in the chain it is about."""
    anchor = anchor_of(node)
    source = node.call.parsed if node.call else None
    if source is None or source.is_local:
        source = anchor.parsed
    blocks = [anchor.block, *anchor.overrides]
    if anchor.source:
        blocks.append(anchor.source.span)
    message = f"{node.title} {predicate}"
    address = source.address if source else None
    return Finding(rule, anchor.block, subject(node), message, fix, redact(offence), tuple(blocks), address)


def of_fault(node: Node, fault: Fault, policy: Policy) -> Finding:
    predicate = fault.cause
    if node.within and node.call:
        predicate += f" ({place(node.call.block, policy)})"
    return about(fault.rule, node, predicate, fault.fix, fault.cause)


def place(span: Span, policy: Policy) -> str:
    return f"{policy.relative(span.path)}:{span.line}"


def with_roots(finding: Finding, roots: list[str]) -> Finding:
    """Completes the `--accept` command in a fix, which must be given the roots that the audit was."""
    if roots == ["."]:
        return finding

    def completed(command: re.Match[str]) -> str:
        if len(roots) > _ROOTS_SHOWN:
            return f"{command[0]} on the same directories"
        return f"`{command[1]} {shlex.join(roots)}`"

    return finding._replace(fix=_ACCEPT_COMMAND.sub(completed, finding.fix))


def relocated(finding: Finding, node: Node, policy: Policy) -> Finding:
    """A finding in a package's own code, moved to where the user can act on it."""
    predicate = f"({place(finding.span, policy)}): {finding.message}"
    fix = "use a release that fixes this"
    finding = finding._replace(is_nested=True)
    if RULES[finding.rule].is_fixed_by_caller:
        fix = finding.fix
    elif not finding.enforced_by:
        fix += f", or add `# tfward: ignore[{finding.ignore_name}] <reason>` above your block"
    moved = about(finding.rule, node, predicate, fix, finding.offence)
    return moved._replace(
        address=finding.address or moved.address,
        severity=finding.severity,
        enforced_by=finding.enforced_by,
        is_nested=True,
    )


def code_execution(node: Node, execution: Execution, where: str) -> Finding:
    predicate = f"{execution.effect} at {execution.phase}: {execution.name} ({where})"
    return about("code-execution", node, predicate, f"read it and all that it runs, {ACCEPT}", execution.name)


def new_provider(node: Node, provider: Provider, where: str) -> Finding:
    predicate = f"brings in the provider {provider.short}, which your own code never asks for ({where})"
    return about("new-provider", node, predicate, f"decide whether you trust it, {ACCEPT}", provider.short)


def intact(node: Node, package: Package, reinstall: str) -> Iterator[Finding]:
    for name in package.contents.escaping_links:
        predicate = f"has a symbolic link, {quote(name)}, that leads outside its package"
        yield about("escapes-package", node, predicate, "use a release without it", name)
    ref = package.source.ref if package.source.kind == "git" else ""
    is_pinned = (is_full_commit(ref) or is_short_commit(ref)) and package.commit
    if is_pinned and isinstance(package.contents, Download) and not package.contents.is_at(ref):
        predicate = f"is pinned to {ref}, but {package.commit} is checked out"
        fix = f"{reinstall}. If it stays, a branch or tag in that repository is named like the commit"
        yield about("commit-mismatch", node, predicate, fix, package.commit)


def within_fingerprint(node: Node, package: Package, executions: list[Execution]) -> Iterator[Finding]:
    """A registry's archive could bring a `.git` of its own making, which no fingerprint covers."""
    if not isinstance(package.contents, Download) or not package.contents.is_checkout:
        return
    metadata, directory = package.contents.metadata, node.directory
    name = re.escape(metadata)
    any_path = re.compile(rf"(?i)(?<![\w.-]){name}[/\\]")
    own_path = re.compile(rf"(?i)path\.module\}}(?:/[\w.-]+)*/{name}(?![\w.-])")
    users = [
        execution.name
        for execution in executions
        if any(any_path.search(module.definition(execution.whole)) for module in directory.modules)
    ]
    if not users:  # `file()` and its like can feed any resource
        files = {file.name: file.document.text for module in directory.modules for file in module.files}
        users = [file_name for file_name, text in files.items() if own_path.search(text)]
    for user in users:
        predicate = f"uses a file under {metadata} in {user}, where a change would go unseen"
        yield about("escapes-package", node, predicate, "use a release that does not", user)


def is_orphaned_copy(package: Package) -> bool:
    return isinstance(package.contents, Download) and package.contents.is_orphaned_copy


def changes_since(record: PackageRecord, package: Package) -> str:
    return describe_differences(package.contents.expected(record.files), package.contents.format_1_digests)


def recorded(node: Node, package: Package, record: PackageRecord | None, reinstall: str) -> Iterator[Finding]:
    name = str(package.identity)
    if record is None:
        fix = "review it"
        if is_orphaned_copy(package):
            fix = f"{reinstall}, as this copy lacks its dot files"
        yield about("not-recorded", node, f"installs {name}, which has no record", f"{fix}, {ACCEPT}", name)
    elif changes := changes_since(record, package):
        predicate = f"has other content than was accepted for {name}: {changes}"
        fix = (
            f"a module may have written into its own directory, so reinstall: {reinstall}. If it stays, the "
            "source changed under the same pin: review it, then run `tfward audit --accept --accept-changed`"
        )
        if package.copy:
            fix = "undo that in the copy, or review it and run `tfward audit --accept --accept-changed`"
        yield about("content-changed", node, predicate, fix, content_hash(package.contents.format_1_digests))


def remote_templates(root: UnitRoot, policy: Policy) -> Iterator[Finding]:
    """Terragrunt keeps no record of which release of a template it copied, so none can be accepted."""
    if root.origin is None:
        return
    for call in root.origin.downloads:
        for found in judge_call(call, policy):
            if source := call.parsed:
                hidden = partial(without_secrets, source=source, public=public_source(call, source))
                found = found._replace(message=hidden(found.message), fix=hidden(found.fix))
            yield found
        if not (call.parsed and is_full_commit(call.parsed.ref)):
            predicate = "copies a remote template, whose own files and hooks were not checked for a change"
            fix = "pin it to a full commit SHA, or write above it: # tfward: ignore[not-checked] <reason>"
            yield finding("not-checked", call, call.source, predicate, fix)


def doubtful_files(cache: Cache | None) -> Iterator[Finding]:
    if cache is None:
        return
    for file in cache.doubtful:
        message = (
            f"{quote(file.name)} was not checked, though the source may have brought it in this one's place"
        )
        fix = 'always write it, with if_exists = "overwrite"'
        yield Finding("not-checked", file.block, f"generate.{file.name}", message, fix, blocks=(file.block,))
