"""Judges the packages under a root: what they call, run and bring. It takes the nodes of any loader."""

import os
import posixpath
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from tfward.addresses.secrets import public_source, without_secrets
from tfward.model import Failure, Fault, Finding, ModuleCall, Requirement, Span, Tool, Unreadable
from tfward.packages.accepted import LOCK_FIX, Accepted
from tfward.packages.graph import Node
from tfward.packages.locked import StandIn
from tfward.packages.package import Package, identity_of, is_range, lockable_source
from tfward.packages.reviewed import review_name
from tfward.policy import catalogue
from tfward.policy.catalogue import RULES
from tfward.policy.settings import Policy
from tfward.repository.module_lock import LockedModule
from tfward.repository.revisions import PACKAGE
from tfward.rules import denied, wording
from tfward.rules.calls import judge_call
from tfward.rules.denied import Resolved
from tfward.system import storage
from tfward.terraform.roots import UnitRoot
from tfward.text.redaction import quote, redact

if TYPE_CHECKING:
    from tfward.terraform.terragrunt.stacks import StackBlock

REVIEW_FIX = "run `tfward review`, which shows it, and commit .tfward/reviews.json"
OTHER_TEMPLATE = "has copied other files than were locked for its template"
REGENERATE_FIX = "delete .terragrunt-stack and generate it again. If it stays, run `tfward lock --check`"
_SOURCE_RULES = catalogue.rules_of(catalogue.ALLOWED_SOURCES)


def anchor_of(node: Node) -> ModuleCall:
    """The user's own block that leads to a node. A unit with no source still needs a place for findings."""
    if node.anchor:
        return node.anchor
    assert isinstance(node.root, UnitRoot)
    document = node.root.unit.own_file.document
    start = Span(document, document.start, document.start)
    return ModuleCall("terragrunt", "terraform", "", start, None, None, None)


def subject(node: Node) -> str:
    names = [f"module.{name}" for name in node.chain]
    if node.root is None:
        names.insert(0, anchor_of(node).subject)
    return ".".join(names) or anchor_of(node).subject


def unit_file(node: Node) -> str:
    return node.root.unit_file if node.root else ""


def about(rule: str, node: Node, predicate: str, fix: str, offence: str = "") -> Finding:
    """A finding stands at the user's own block, whichever module in the chain it is about."""
    anchor = anchor_of(node)
    source = node.call.parsed if node.call else None
    if source is None or source.is_local:
        source = anchor.parsed
    blocks = [anchor.block, *anchor.overrides]
    if anchor.source:
        blocks.append(anchor.source.span)
    return Finding(
        rule,
        anchor.block,
        subject(node),
        f"{node.title} {predicate}",
        fix,
        redact(offence),
        tuple(blocks),
        source.address if source else None,
        units=tuple(filter(None, [unit_file(node)])),
    )


def place_of(finding: Finding) -> object:
    """What tells a finding from others, before and after triage."""
    return finding.rule, finding.span.path, finding.span.start, finding.subject, finding.offence


def signers_for(node: Node, policy: Policy) -> tuple[str, ...]:
    """The key files, one of which must have signed the package that a node starts."""
    if not (node.is_loaded and node.starts_package and node.package) or node.package.copy:
        return ()
    settings = policy.settings(anchor_of(node).block.path, node.package.source.address, unit_file(node))
    return () if settings.severity("unsigned-release") == "off" else settings.signers


def unsigned(node: Node, reason: str, fix: str) -> Finding:
    assert node.package
    identity = str(node.package.identity)
    return about("unsigned-release", node, f"calls {identity}, but {reason}", fix, identity)


def place(span: Span, policy: Policy) -> str:
    if not storage.is_within(span.path, PACKAGE):
        return f"{policy.relative(span.path)}:{span.line}"
    name = storage.relative(span.path, PACKAGE)
    return name if isinstance(span.document, StandIn) else f"{name}:{span.line}"


def of_fault(node: Node, fault: Fault, policy: Policy) -> Finding:
    predicate = fault.cause
    if node.within and node.call:
        predicate += f" ({place(node.call.block, policy)})"
    return about(fault.rule, node, predicate, fault.fix, fault.offence)


def relocated(finding: Finding, node: Node, policy: Policy) -> Finding:
    """A finding in a package's own code, moved to where the user can act on it."""
    predicate = f"({place(finding.span, policy)}): {finding.message}"
    fix = _way_past_ban(node, policy) if finding.rule == denied.RULE else "use a release that fixes this"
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


def _way_past_ban(node: Node, policy: Policy) -> str:
    anchor = anchor_of(node)
    fix = f"move {anchor.subject} ({place(anchor.block, policy)}) to a release that does not bring it in"
    if anchor.parsed and anchor.parsed.kind in ("git", "registry"):
        fix += f", as with `tfward pin --upgrade minor --source {shlex.quote(str(anchor.parsed.address))}`"
    if node.call and is_range(node.call):
        return f"run `tfward lock --upgrade`, which looks for another release in that range. Or {fix}"
    return fix


def of_call(node: Node, policy: Policy) -> Iterator[Finding]:
    """The rules of the hooks, on a call at any depth, and on what it came to if that is known."""
    assert node.call
    resolved = Resolved()
    if node.is_loaded and node.starts_package and node.package and not node.package.copy:
        resolved = Resolved(node.package.releases, node.package.commit)
    path = anchor_of(node).block.path
    for finding in judge_call(node.call, policy, path, unit=unit_file(node), resolved=resolved):
        yield relocated(finding, node, policy) if node.within else finding


def of_nested_calls(nodes: Iterable[Node], policy: Policy) -> Iterator[Finding]:
    """The allowlists and bans. Of the user's own call, only what it came to is judged here."""
    for node in nodes:
        if node.call and node.within and not node.within.copy:
            yield from (found for found in of_call(node, policy) if found.rule in _SOURCE_RULES)
        elif node.call and node.is_loaded and node.package and policy.defaults.bans:
            yield from (found for found in of_call(node, policy) if found.rule == denied.RULE)


def escaping_links(node: Node, package: Package) -> Iterator[Finding]:
    for name in package.contents.escaping_links:
        predicate = f"has a symbolic link, {quote(name)}, that leads outside its package"
        yield about("escapes-package", node, predicate, "use a release without it", name)


def remote_requirements(nodes: Iterable[Node]) -> Iterator[Requirement]:
    """What the packages need, each placed at the user's call that brings it in."""
    for node in nodes:
        if node.is_loaded and node.package:
            block = anchor_of(node).block
            for need in node.directory.views[node.tool].requirements():
                if node.is_remote(need.span):
                    yield need._replace(span=block, block=block)


def problems_in(node: Node, package: Package) -> Iterator[Unreadable]:
    for path, problem in package.contents.workspace.reader.problems.items():
        if node.directory.source_path in (path, path.rpartition("/")[0]):
            yield problem


def without_secrets_of(node: Node, text: str) -> str:
    call = node.call
    if call and call.source and call.parsed:
        return without_secrets(text, call.parsed, public_source(call, call.parsed))
    return text


def of_generated_template(block: "StackBlock", tool: Tool, accepted: Accepted) -> Iterator[Finding]:
    """A block can have a call for each branch of a condition, and then one of them must fit."""
    assert block.site
    directory = block.site.directory
    verdicts = [list(_of_call(call, directory, tool, accepted)) for call in block.calls]
    yield from min(verdicts, key=len, default=[])


def _of_call(call: ModuleCall, directory: str, tool: Tool, accepted: Accepted) -> Iterator[Finding]:
    from tfward.installed.downloads import GeneratedTemplate  # which a hook does not need

    module, unreviewed = _locked(call, tool, accepted)
    if module is None:
        predicate = "copies a template that is not in the module lock"
        yield wording.finding("not-recorded", call, call.source, predicate, LOCK_FIX)
    elif os.path.isdir(directory) and GeneratedTemplate(directory).hash != module.hash:
        yield wording.finding("content-changed", call, call.source, OTHER_TEMPLATE, REGENERATE_FIX)
    for name in unreviewed:
        yield wording.finding(
            "code-execution", call, call.source, f"has {name}, which is not reviewed", REVIEW_FIX
        )._replace(offence=name)


def _locked(call: ModuleCall, tool: Tool, accepted: Accepted) -> tuple[LockedModule | None, list[str]]:
    with suppress(Failure):
        source = lockable_source(call, accepted.base)
        identity = identity_of(source, call.constraint or "", tool)
        if entry := accepted.entry(identity):
            path = posixpath.normpath(f"./{entry.subdir}/{source.subdir}")
            subdir = entry.aliases.get(path, path)
            for module in entry.variants_of(subdir).values():
                reviews = accepted.reviewed_names(identity)
                return module, [
                    run.name for run in module.runs if review_name(subdir, run.name) not in reviews
                ]
    return None, []
