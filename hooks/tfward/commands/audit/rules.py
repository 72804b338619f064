"""Is what `init` installed the code that was named, and the code that was accepted?"""

import re
import shlex
from collections.abc import Iterator, Mapping

from tfward.addresses.refs import is_full_commit, is_short_commit
from tfward.installed.nodes import Fault, InstalledModule, Site
from tfward.installed.packages import Install
from tfward.model import Finding, Provider, Span
from tfward.policy.settings import Policy
from tfward.redaction import quote, redact
from tfward.repository.records import PackageRecord
from tfward.terraform.directories import Directory
from tfward.terraform.execution import Execution

ACCEPT = "then run `tfward audit --accept` and commit .tfward/modules.json"
_NAMES_SHOWN, _ROOTS_SHOWN = 8, 5
_ACCEPT_COMMAND = re.compile(r"`(tfward audit --accept[^`]*)`")


def subject(site: Site) -> str:
    return ".".join(f"module.{name}" for name in site.chain) or site.call.subject


def about(rule: str, site: Site, predicate: str, fix: str, offence: str = "") -> Finding:
    """A finding stands at the user's own block, whichever module in the chain it is about."""
    anchor, source = site.anchor, site.call.parsed
    if source is None or source.is_local:
        source = anchor.parsed
    blocks = [anchor.block, *anchor.overrides]
    if anchor.source:
        blocks.append(anchor.source.span)
    message = f"{site.title} {predicate}"
    address = source.address if source else None
    return Finding(rule, anchor.block, subject(site), message, fix, redact(offence), tuple(blocks), address)


def place(install: Install, span: Span, policy: Policy) -> str:
    return f"{policy.relative(install.own_path(span.path))}:{span.line}"


def of_fault(fault: Fault, policy: Policy) -> Finding:
    site, predicate = fault.site, fault.cause
    if site.within:
        predicate += f" ({place(site.within, site.call.block, policy)})"
    return about(fault.rule, site, predicate, fault.fix, fault.cause)


def with_roots(finding: Finding, roots: list[str]) -> Finding:
    """Completes the `--accept` command in a fix, which must be given the roots that the audit was."""
    if roots == ["."]:
        return finding

    def completed(command: re.Match[str]) -> str:
        if len(roots) > _ROOTS_SHOWN:
            return f"{command[0]} on the same directories"
        return f"`{command[1]} {shlex.join(roots)}`"

    return finding._replace(fix=_ACCEPT_COMMAND.sub(completed, finding.fix))


def relocated(finding: Finding, site: Site, install: Install, policy: Policy) -> Finding:
    """A finding in a package's own code, moved to where the user can act on it."""
    predicate = f"({place(install, finding.span, policy)}): {finding.message}"
    fix = "use a release that fixes this"
    finding = finding._replace(is_nested=True)
    if finding.rule in ("source-not-allowed", "provider-not-allowed", "unreadable"):
        fix = finding.fix
    elif not finding.enforced_by:
        fix += f", or add `# tfward: ignore[{finding.ignore_name}] <reason>` above your block"
    moved = about(finding.rule, site, predicate, fix, finding.offence)
    return moved._replace(
        address=finding.address or moved.address,
        severity=finding.severity,
        enforced_by=finding.enforced_by,
        is_nested=True,
    )


def recorded_name(node: InstalledModule, execution: Execution) -> str:
    if node.subdir == ".":
        return execution.name
    return f"{node.subdir}: {execution.name}"


def code_execution(site: Site, execution: Execution, where: str) -> Finding:
    predicate = f"{execution.effect} at {execution.phase}: {execution.name} ({where})"
    return about("code-execution", site, predicate, f"read it and all that it runs, {ACCEPT}", execution.name)


def new_provider(site: Site, provider: Provider, where: str) -> Finding:
    predicate = f"brings in the provider {provider.short}, which your own code never asks for ({where})"
    return about("new-provider", site, predicate, f"decide whether you trust it, {ACCEPT}", provider.short)


def intact(site: Site, install: Install, reinstall: str) -> Iterator[Finding]:
    package, original = install.package, install.original
    for name in package.escaping_links:
        predicate = f"has a symbolic link, {quote(name)}, that leads outside its package"
        yield about("escapes-package", site, predicate, "use a release without it", name)
    ref = package.source.ref if package.source.kind == "git" else ""
    if (is_full_commit(ref) or is_short_commit(ref)) and original.commit and not original.is_at(ref):
        predicate = f"is pinned to {ref}, but {original.commit} is checked out"
        fix = f"{reinstall}. If it stays, a branch or tag in that repository is named like the commit"
        yield about("commit-mismatch", site, predicate, fix, original.commit)


def within_fingerprint(
    site: Site, install: Install, directory: Directory, executions: list[Execution]
) -> Iterator[Finding]:
    """A registry's archive could bring a `.git` of its own making, which no fingerprint covers."""
    if not install.package.is_checkout:
        return
    metadata = install.package.metadata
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
        yield about("escapes-package", site, predicate, "use a release that does not", user)


def recorded(site: Site, install: Install, record: PackageRecord | None, reinstall: str) -> Iterator[Finding]:
    name, fingerprint = " ".join(install.package.identity), install.original.fingerprint
    if record is None:
        fix = "review it"
        if install.is_orphaned_copy:
            fix = f"{reinstall}, as this copy lacks its dot files"
        yield about("not-recorded", site, f"installs {name}, which has no record", f"{fix}, {ACCEPT}", name)
    elif changes := differences(install.expected(record.files), install.original.files):
        predicate = f"has other content than was accepted for {name}: {changes}"
        fix = (
            f"a module may have written into its own directory, so reinstall: {reinstall}. If it stays, the "
            "source changed under the same pin: review it, then run `tfward audit --accept --accept-changed`"
        )
        if install.package.copy:
            fix = "undo that in the copy, or review it and run `tfward audit --accept --accept-changed`"
        yield about("content-changed", site, predicate, fix, fingerprint)


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    changes = []
    for name in sorted({*old, *new}):
        if name not in old:
            changes.append(f"{name} added")
        elif name not in new:
            changes.append(f"{name} removed")
        elif old[name] != new[name]:
            changes.append(f"{name} changed")
    shown = ", ".join(changes[:_NAMES_SHOWN])
    if len(changes) > _NAMES_SHOWN:
        return f"{shown} and {len(changes) - _NAMES_SHOWN:,} more"
    return shown
