"""Decides which changes are findings, and gives each its cause and its severity."""

from typing import NamedTuple

from tfward.commands.check_plan import wording
from tfward.commands.check_plan.causes import Cause, explain
from tfward.commands.check_plan.code import module_name
from tfward.commands.check_plan.history import CodeHistory
from tfward.commands.check_plan.plans import Plan, ResourceChange, calls_of, renamed_calls
from tfward.commands.check_plan.trace import ValueSources
from tfward.console.terminal import counted, printable
from tfward.findings.report import Report
from tfward.findings.triage import Triage
from tfward.model import Finding, Span
from tfward.policy.catalogue import SEVERITIES
from tfward.terraform.project import Project

_RULES = {"replace": "plan-replaces", "destroy": "plan-destroys", "forget": "plan-forgets"}
_NOT_EMPTY = "plan-not-empty"
_ENFORCED_FIX = "undo the change, or ask for an exception in the shared policy. --allow does not count here"


class Entry(NamedTuple):
    finding: Finding  # its message is only the headline
    change: ResourceChange | None
    cause: Cause
    moved_block: tuple[str, ...] = ()  # the lines that would keep a renamed module


class PlanVerdict(NamedTuple):
    plan: Plan
    entries: list[Entry]
    allowed: list[ResourceChange]
    notices: list[str]

    @property
    def report(self) -> Report:
        return Report([entry.finding for entry in self.entries], suppressed=len(self.allowed))


class Allowances:
    """The `--allow` addresses. Only a final `[*]` or `.*` is a wildcard, since a key can hold a star."""

    def __init__(self, addresses: list[str]) -> None:
        self._given = dict.fromkeys(addresses)
        self._prefixes = {address: address[:-2] for address in addresses if address.endswith("[*]")}
        self._prefixes |= {address: address[:-1] for address in addresses if address.endswith(".*")}
        self._used: set[str] = set()

    def accept(self, address: str) -> bool:
        if not self._given:
            return False
        matches = {spelling for spelling in (address, printable(address)) if spelling in self._given}
        matches.update(given for given, prefix in self._prefixes.items() if address.startswith(prefix))
        self._used |= matches
        return bool(matches)

    def unused(self) -> list[str]:
        return [address for address in self._given if address not in self._used]


def judge(
    project: Project,
    sources: ValueSources,
    history: CodeHistory | None,
    allowances: Allowances,
    *,
    expects_none: bool,
) -> PlanVerdict:
    plan, start = sources.code.plan, sources.code.start
    settings = project.policy.settings(start.path)
    enforced = {rule for rule in (*_RULES.values(), _NOT_EMPTY) if settings.enforcers(rule)}
    entries, allowed = [], []
    for change in plan.changes:
        rules = _rules_for(change, expects_none)
        if rules and allowances.accept(change.address):
            rules = [rule for rule in rules if rule in enforced]
            if not rules:
                allowed.append(change)
        if rules:
            rule = _rule_to_report(project, start, rules)
            cause = explain(change, sources, history)
            fix = wording.fix(change, cause.follows)
            if rule in enforced:
                fix = _ENFORCED_FIX
            finding = Finding(rule, start, change.subject, wording.headline(change), fix, change.subject)
            entries.append(Entry(finding, change, cause))
    entries = _with_renamed_modules(entries, plan, is_enforced="plan-destroys" in enforced)
    if expects_none:
        entries += _other_entries(plan, start, allowances, is_enforced=_NOT_EMPTY in enforced)
    standing = _with_severities(project, entries)
    notices = [f"--allow {address} matches nothing that needs it." for address in allowances.unused()]
    if len(standing) < len(entries):
        notices.append(f"The configuration turns off {counted(len(entries) - len(standing), 'finding')}.")
    if not plan.is_complete:
        notices.append(wording.incompleteness(plan))
    if not plan.records_failure:
        notices.append("This plan does not record whether it failed. Check the exit code of `plan` too.")
    return PlanVerdict(plan, standing, allowed, notices)


def _with_renamed_modules(entries: list[Entry], plan: Plan, *, is_enforced: bool) -> list[Entry]:
    """All that a renamed call destroys is one finding."""
    for old, new in renamed_calls(plan.changes).items():
        inside = [
            entry
            for entry in entries
            if entry.change
            and entry.change.action == "destroy"
            and calls_of(entry.change.instance.module)[: len(old)] == old
        ]
        if not inside:
            continue
        name, first = module_name(old), inside[0]
        what = counted(len(inside), "resource")
        message = f"{name} is destroyed with its {what}, which {module_name(new)} creates anew"
        block = "moved {", f"  from = module.{old[-1]}", f"  to   = module.{new[-1]}", "}"
        fix = "if you renamed it, add this block beside the call" + (
            "" if is_enforced else ", or accept each resource with --allow"
        )
        finding = first.finding._replace(subject=name, message=message, fix="\n".join((f"{fix}:", *block)))
        replaced = set(map(id, inside))
        entries = [entry for entry in entries if id(entry) not in replaced]
        entries.append(Entry(finding, first.change, first.cause, block))
    return entries


def _rules_for(change: ResourceChange, expects_none: bool) -> list[str]:
    rules = []
    if change.action in _RULES:
        rules.append(_RULES[change.action])
    if expects_none:
        rules.append(_NOT_EMPTY)
    return rules


def _rule_to_report(project: Project, start: Span, rules: list[str]) -> str:
    """A change is reported once, under the first of its rules that weighs most."""
    if len(rules) == 1:
        return rules[0]
    settings = project.policy.settings(start.path)
    return min(rules, key=lambda rule: SEVERITIES.index(settings.severity(rule)))


def _other_entries(plan: Plan, start: Span, allowances: Allowances, *, is_enforced: bool) -> list[Entry]:
    entries = []
    for address, verb in plan.other_changes:
        if not allowances.accept(address) or is_enforced:
            fix = f"undo the change, or {wording.acceptance(address)}"
            if is_enforced:
                fix = _ENFORCED_FIX
            finding = Finding(_NOT_EMPTY, start, address, f"{address} {verb}", fix, f"{address} {verb}")
            entries.append(Entry(finding, None, Cause(start)))
    return entries


def _with_severities(project: Project, entries: list[Entry]) -> list[Entry]:
    """The settings of the root decide, wherever a trace ends.

    Accepting a destroy is a decision about one plan. So nothing that stays in the repository for another
    purpose may hide one: no `exclude`, no ignore comment and no baseline.
    """
    triage = Triage(project.under(project.policy._replace(exclude=None)))
    standing = triage.standing(entry.finding for entry in entries)
    by_offence = {finding.offence: finding for finding in standing}
    return [
        entry._replace(finding=by_offence[entry.finding.offence]._replace(span=entry.cause.span))
        for entry in entries
        if entry.finding.offence in by_offence
    ]
