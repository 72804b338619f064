"""Moves the reviews that release 0.3.0 kept in the module lock, or a baseline, to `reviews.json`."""

import os
from typing import NamedTuple

from tfward.findings.triage import Triage
from tfward.locking.pending import PackageReview, Pending
from tfward.locking.resolving import Resolved
from tfward.model import Failure
from tfward.packages import reviewed
from tfward.packages.accepted import Accepted
from tfward.packages.graph import walk
from tfward.policy.catalogue import REVIEW_RULES
from tfward.repository import records, reviews
from tfward.repository.module_lock import ModuleLock
from tfward.repository.reviews import Acceptances
from tfward.terraform.project import Project


class Moved(NamedTuple):
    resolved: Resolved  # with no review in its lock
    reviews: Acceptances  # all of the repository's own
    added: Acceptances


def are_left(project: Project, lock: ModuleLock) -> bool:
    return any(entry.reviewed for entry in lock.entries.values()) or project.records.has_baselined_reviews


def moved(project: Project, before: ModuleLock, resolved: Resolved) -> Moved:
    own = reviews.load_both_sides(project.record_path(records.REVIEWS))
    added = reviews.joined(reviewed.in_lock(resolved.lock), reviewed.in_lock(before))
    if own is None and (earlier := Accepted(project, before)).has_old_reviews:
        added |= _implied(project, resolved, earlier, added)
    added = {key: found for key, found in added.items() if key not in (own or {})}
    entries = {identity: entry._replace(reviewed=()) for identity, entry in resolved.lock.entries.items()}
    return Moved(resolved._replace(lock=resolved.lock._replace(entries=entries)), added | (own or {}), added)


def _implied(project: Project, resolved: Resolved, earlier: Accepted, known: Acceptances) -> Acceptances:
    """In content that was locked already: what the baseline covers, and what 0.3.0 did not ask about."""
    accepted = Accepted(project, resolved.lock, known)
    pending = Pending(project, resolved.graphs.by_owner.values(), accepted)
    not_baselined = {found.fingerprint for found in Triage(project).report(pending.raw_findings).findings}
    unchanged = []
    for identity, review in pending.packages.items():
        entry = earlier.entry(identity)
        if entry and entry.hash == review.package.contents.hash:
            unchanged.append(review)
    open_runs = {
        identity
        for identity, review in pending.packages.items()
        for name, finding in review.runs.items()
        if finding.fingerprint in not_baselined and not earlier.was_never_asked(review.package, name)
    }
    implied = {}
    for review in unchanged:
        below = {
            node.package.identity
            for top in review.nodes
            for node in walk(top)
            if node.is_loaded and node.package
        }
        covered = PackageReview(review.package)
        covered.nodes = review.nodes
        for name, finding in review.runs.items():
            is_implied = earlier.was_never_asked(review.package, name) and below.isdisjoint(open_runs)
            if is_implied or finding.fingerprint not in not_baselined:
                covered.runs[name] = finding
        covered.providers = {
            name: finding
            for name, finding in review.providers.items()
            if finding.fingerprint not in not_baselined
        }
        if covered.is_pending:
            implied[covered.id] = covered.acceptance(accepted)
    return implied


def save(project: Project, before: ModuleLock, found: Moved) -> bool:
    """Before the module lock is saved, so that a review is always in one file. It repairs a conflict too."""
    path = project.record_path(records.REVIEWS)
    if are_left(project, before) and found.resolved.graphs.failures:
        causes = "; ".join(found.resolved.graphs.failures)
        raise Failure(
            f"nothing is locked, since the earlier reviews move only when all can be read: {causes}"
        )
    if not (found.added or are_left(project, before) or os.path.lexists(path)):
        return False
    is_written = reviews.update(path, lambda now: found.added | now)
    if project.records.has_baselined_reviews:
        baseline = project.record_path(records.BASELINE)
        records.update_baseline(baseline, lambda old: [one for one in old if one.rule not in REVIEW_RULES])
    return is_written
