"""The comments and baseline entries that have expired, or that no finding needed."""

import re
from collections.abc import Iterator, Mapping

from tfward.findings.suppressions import Suppression, Suppressions
from tfward.findings.triage import Triage
from tfward.model import NESTED, Document, Finding, ModuleCall, Span
from tfward.policy import catalogue
from tfward.repository import records
from tfward.system import clock
from tfward.terraform.project import Project
from tfward.text.redaction import quote


def suppressions(project: Project, triage: Triage, calls: list[ModuleCall]) -> Iterator[Finding]:
    used = set(triage.matched_suppressions)
    visible = project.offline_rules - {"not-checked"}  # which the hooks report where `check` reads the disk
    if project.has_locked_trees or project.records.migration_advice:
        if project.records.copies:  # which the hooks read as they stand, and the audit as packages
            visible -= catalogue.own_rules(catalogue.MODULES_LOCKED)
        visible -= {"lock-missing"}  # which the audit reports for a remote module's providers
        # A finding in a nested call may be one that only the audit sees.
        for call in calls:
            if call.source and not (call.parsed and call.parsed.is_local):
                around = triage.suppressions.around((call.source.span, call.block))
                used.update(comment for comment in around if comment.rule.startswith(NESTED))
    for comment in triage.suppressions.all():
        rule = comment.rule.removeprefix(NESTED)
        if rule not in catalogue.RULES:
            message = str(catalogue.unknown("rule", rule, list(catalogue.RULES)))
            yield Finding(
                "unused-suppression", comment.span, comment.rule, message, "correct the rule's name"
            )
        elif rule in visible and comment not in used and not comment.is_expired(clock.today()):
            message = f"this comment ignores {comment.rule}, but there is no such finding here"
            fix = "remove it, or move it to the line right above the finding or its block"
            yield Finding("unused-suppression", comment.span, comment.rule, message, fix)


def baseline_entries(project: Project, triage: Triage) -> Iterator[Finding]:
    of_other_commands = catalogue.RULES.keys() - project.offline_rules
    offline = [entry for entry in project.records.baseline if entry.rule not in of_other_commands]
    unused = [entry for entry in offline if entry.fingerprint not in triage.matched_fingerprints]
    if not unused:
        return
    document = project.records.document(records.BASELINE)
    offsets = {found[1]: found.start(1) for found in re.finditer('"([0-9a-f]+)"', document.text)}
    for entry in unused:
        start = offsets.get(entry.fingerprint, 0)
        span = Span(document, start, start + len(entry.fingerprint))
        message = f"{entry.rule} for {entry.subject} in {entry.path} is in the baseline, but covers nothing"
        fix = "delete the entry, or run `tfward check --prune-baseline`"
        yield Finding("unused-baseline", span, entry.subject, message, fix, entry.fingerprint)


def expired_suppressions(documents: Mapping[str, Document]) -> Iterator[Finding]:
    dated = {path: document for path, document in documents.items() if "until" in document.text.lower()}
    for comment in Suppressions(dated).all():
        if comment.is_expired(clock.today()):
            yield _expired(comment)


def _expired(comment: Suppression) -> Finding:
    until = comment.until or ""
    if comment.last_day:
        message = f"this comment ignored {comment.rule} until {until}, and now suppresses nothing"
        fix = "fix the finding and remove the comment, or agree on a later date"
    else:
        message = f"this comment suppresses nothing, because its until={quote(until)} is not a date"
        fix = "write the last day as YYYY-MM-DD, as in until=2027-03-01"
    return Finding("expired-suppression", comment.span, comment.rule, message, fix, until)
