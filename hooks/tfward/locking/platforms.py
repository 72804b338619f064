"""Learns the platform record for a project's locks, adds missing hashes, and judges the result."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from tfward.findings.report import Report
from tfward.findings.triage import Triage
from tfward.locking import provenance
from tfward.locking.base import Base
from tfward.locking.lookup import Installer, PlatformLookup, Question, installer_of
from tfward.locking.provider_cooldown import ProviderCooldown
from tfward.locking.signed_checksums import Unsigned
from tfward.model import (
    LOCK_NAME,
    Document,
    Failure,
    Finding,
    Lock,
    LockedProvider,
    PlatformEntry,
    PlatformRecord,
    Provider,
    Span,
    Unreadable,
)
from tfward.remote import parallel
from tfward.repository import records
from tfward.rules import lock_platforms
from tfward.system import storage
from tfward.terraform import lockfile
from tfward.terraform.project import Project
from tfward.text import edits
from tfward.text.redaction import quote

_Release = tuple[Provider, str, Installer]  # a version, as some roots get it


class Need(NamedTuple):
    """One platform that one provider in one lock must cover."""

    lock: Lock
    locked: LockedProvider
    platform: str

    @property
    def release(self) -> _Release:
        return _release_of(self.lock, self.locked)


def _release_of(lock: Lock, locked: LockedProvider) -> _Release:
    return locked.provider, locked.version, installer_of(lock, locked.provider)


def _questions(needs: Iterable[Need], *, needs_zip: bool = False) -> list[Question]:
    """One question for each platform of each provider version, however many locks have it."""
    locks: dict[_Release, set[frozenset[str]]] = {}
    asked: dict[tuple[_Release, str], None] = {}
    for need in needs:
        release = need.release
        locks.setdefault(release, set()).add(frozenset(need.locked.hashes))
        asked[release, need.platform] = None
    return [
        Question(
            provider, version, platform, installer, frozenset(locks[provider, version, installer]), needs_zip
        )
        for (provider, version, installer), platform in asked
    ]


def _span_in(document: Document, keys: tuple[str, ...]) -> Span:
    """Of the last of some nested keys. It is empty if one of them is not there."""
    start = 0
    for key in keys:
        start = document.text.find(f'"{key}"', start)
        if start < 0:
            return Span(document)
    return Span(document, start, start + len(keys[-1]) + 2)


class LockRun:
    def __init__(
        self,
        project: Project,
        lookup: PlatformLookup,
        progress: Callable[[int, int], None],
        *,
        resolve_conflicts: bool = False,
        base: Base | None = None,
    ) -> None:
        self._base = base
        self._project = project
        self._lookup = lookup
        self._progress = progress
        self._path = project.record_path(records.PLATFORMS)
        self._resolve_conflicts = resolve_conflicts
        own = records.load_platforms(self._path, resolve_conflicts=resolve_conflicts)
        self._committed = project.records.shared.platforms_with(own)
        self._shared = project.records.shared.platforms_with({})
        self._findings: list[Finding] = []
        self._unsigned: set[tuple[str, str]] = set()
        self.record: PlatformRecord = {}
        self.failures: dict[tuple[str, str, str], Failure] = {}
        locks = list(self._read_locks())
        self._in_use = {locked.key for lock in locks for locked in lock.providers}
        self.locks = [lock for lock in map(self._since_base, locks) if lock.providers or not base]
        self.left_out = sum(len(lock.providers) for lock in locks) - sum(
            len(lock.providers) for lock in self.locks
        )
        self._is_complete = project.is_whole and not self._findings and not project.workspace.reader.problems

    def _read_locks(self) -> Iterator[Lock]:
        for path, names in self._project.selection.items():
            if LOCK_NAME not in names:
                continue
            directory = self._project.workspace.directory(path)
            lock = directory.lock
            if isinstance(lock, Unreadable):
                self._findings.append(lock_platforms.invalid(lock, directory.command, self._project.policy))
            elif lock:
                yield lock

    def _since_base(self, lock: Lock) -> Lock:
        if self._base is None:
            return lock
        changed = [one for one in lock.providers if not self._base.has_entry(self._project, lock, one)]
        return lock._replace(providers=tuple(changed))

    def needs(self) -> Iterator[Need]:
        for lock in self.locks:
            for locked in lock.providers:
                for platform in lock_platforms.required_platforms(self._project.policy, locked):
                    yield Need(lock, locked, platform)

    def entry_of(self, locked: LockedProvider, platform: str) -> PlatformEntry | None:
        return self.record.get(locked.key, {}).get(platform)

    def learn(self, *, trust_committed: bool) -> None:
        trusted: PlatformRecord = {}
        if trust_committed:
            trusted = self._committed

        def answer(question: Question) -> PlatformEntry:
            return self._lookup.entry(question, trusted.get(question.key, {}).get(question.platform))

        self._ask(self.needs(), answer)

    def _ask(self, needs: Iterable[Need], answer: Callable[[Question], PlatformEntry]) -> None:
        questions = _questions(needs)
        self._progress(0, len(questions))
        for done, (question, result) in enumerate(parallel.each(answer, questions), 1):
            entries = self.record.setdefault(question.key, {})
            if isinstance(result, Failure):
                self.failures[question.provider.short, question.version, question.platform] = result
                entries.pop(question.platform, None)
            else:
                entries[question.platform] = result
            self._progress(done, len(questions))

    def add_missing(self, leaving: Collection[str]) -> dict[str, int]:
        """Returns how many hashes each lock gained."""
        lacking = [need for need in self.needs() if self._can_be_added(need)]
        lacking = self._without_unsigned([need for need in lacking if need.lock.document.path not in leaving])
        self._ask(lacking, self._lookup.entry_to_add)
        additions: dict[str, dict[tuple[str, Provider], edits.Edit]] = {}
        for lock, locked, platform in lacking:
            entry = self.entry_of(locked, platform)
            if entry is None or entry.zh not in locked.hashes or entry.h1 in locked.hashes:
                continue
            if edit := lockfile.insertion(locked, entry.h1):
                additions.setdefault(lock.document.path, {})[entry.h1, locked.provider] = edit
        for index, lock in enumerate(self.locks):
            if changes := additions.get(lock.document.path):
                self.locks[index] = self._rewrite(lock, [changes[key] for key in sorted(changes)])
        return {path: len(changes) for path, changes in additions.items()}

    def not_added(self) -> Iterator[tuple[Need, str]]:
        """The hashes that the locks still lack, each with the reason. A failed lookup has its own message."""
        for need in self.needs():
            state = lock_platforms.coverage(need.locked, self.entry_of(need.locked, need.platform))
            if state == "unpublished":
                yield need, "no such build is published"
            elif state == "missing" and need.locked.key in self._unsigned:
                yield need, "its checksums are not signed"
            elif state == "missing" and not need.locked.hashes_of("zh"):
                yield need, "the lock has no zh: hash to verify a download against"
            elif state == "missing":
                yield need, "the lock does not have the zh: hash of that build"

    def _can_be_added(self, need: Need) -> bool:
        """Without a `zh:`, nothing in the lock says which zip is the right one."""
        state = lock_platforms.coverage(need.locked, self.entry_of(need.locked, need.platform))
        return state == "missing" and bool(need.locked.hashes_of("zh"))

    def _rewrite(self, lock: Lock, changes: list[edits.Edit]) -> Lock:
        document = edits.apply(lock.document, changes)
        providers = lockfile.parse(document)
        storage.save_edited(lock.document, document)
        self._project.workspace.reader.annotate(document)
        return self._since_base(lock._replace(document=document, providers=providers))

    def save(self) -> bool:
        return records.update_platforms(
            self._path, self._merged_into, resolve_conflicts=self._resolve_conflicts
        )

    def _merged_into(self, current: PlatformRecord) -> PlatformRecord:
        """Applies only what this run changed, so that the entries of a run at the same time are kept."""
        if self._is_complete:
            for key in self._committed.keys() - self._in_use:
                current.pop(key, None)
        for key, entries in self.record.items():
            committed = self._committed.get(key, {})
            merged = current.setdefault(key, {})
            for platform, entry in entries.items():
                if platform not in merged and entry == self._shared.get(key, {}).get(platform):
                    continue  # a shared policy has it
                if platform not in merged or entry != committed.get(platform):
                    merged[platform] = entry
        return current

    def compare_with_committed(self) -> None:
        for question in _questions(list(self.needs()), needs_zip=True):
            key, platform = question.key, question.platform
            committed = self._committed.get(key, {}).get(platform)
            actual = self.record.get(key, {}).get(platform)
            if not (committed and actual and _contradicts(committed, actual)):
                continue
            if actual.evidence == "claimed":
                # The claim may be the other form of the same build's h1:, which only the zip can show.
                computed = parallel.attempt(self._lookup.entry, question)
                if not isinstance(computed, Failure) and not _contradicts(committed, computed):
                    continue
            span = self._span_of(*key, platform)
            self._findings.append(_wrong_entry(span, key, platform, committed, actual))

    def judge_ages(self, cooldown: ProviderCooldown) -> None:
        for lock in self.locks:
            for locked in lock.providers:
                try:
                    self._findings += cooldown.judge_entry(lock, locked)
                except Failure as failure:
                    self.failures[locked.provider.short, locked.version, "its date"] = failure

    def account_for_hashes(self) -> None:
        holders: dict[_Release, list[LockedProvider]] = {}
        for lock in self.locks:
            for locked in lock.providers:
                holders.setdefault(_release_of(lock, locked), []).append(locked)

        def account_for(key: _Release) -> provenance.Account:
            provider, version, _ = key
            hashes = frozenset(value for locked in holders[key] for value in locked.hashes)
            platforms = tuple(sorted(self.record.get((str(provider), version), ())))
            locked = provenance.LockedVersion(provider, version, hashes, platforms)
            return provenance.account_for(locked, self._lookup.sources_to_judge_by(*key), self._lookup)

        for key, account in parallel.each(account_for, holders):
            if isinstance(account, Failure):
                account = provenance.Account(failure=account)
            for locked in holders[key]:
                self._report_account(locked, account)
        self._without_unsigned([need for need in self.needs() if need.locked.key not in self._unsigned])

    def _without_unsigned(self, needs: list[Need]) -> list[Need]:
        """Reports the providers whose checksums cannot be trusted, and leaves their needs out."""
        platforms: dict[_Release, set[str]] = {}
        for lock, locked, platform in needs:
            if (locked.provider.short, locked.version, platform) not in self.failures:
                platforms.setdefault(_release_of(lock, locked), set()).add(platform)
        verdicts = dict(
            parallel.each(lambda key: self._lookup.require_signed(*key, sorted(platforms[key])), platforms)
        )
        signed = []
        for need in needs:
            locked = need.locked
            verdict = verdicts.get(need.release)
            if isinstance(verdict, Unsigned):
                self._report_unsigned(locked, str(verdict))
            elif verdict and not self._has_failed(locked):
                self.failures[locked.provider.short, locked.version, need.platform] = verdict
            elif not verdict:
                signed.append(need)
        return signed

    def _report_unsigned(self, locked: LockedProvider, reason: str) -> None:
        self._unsigned.add(locked.key)
        self._findings.append(unsigned(locked.provider, locked.block, reason))

    def _has_failed(self, locked: LockedProvider) -> bool:
        return any(key[:2] == (locked.provider.short, locked.version) for key in self.failures)

    def _report_account(self, locked: LockedProvider, account: provenance.Account) -> None:
        for value in account.foreign & locked.hashes.keys():
            self._findings.append(_foreign_hash(locked, value))
        if unproven := sorted(account.unproven & locked.hashes.keys()):
            self._findings.append(_unproven_hashes(locked, unproven, account.why_unproven))
        if account.why_unsigned:
            self._report_unsigned(locked, account.why_unsigned)
        if account.failure and not self._has_failed(locked):
            self.failures[locked.provider.short, locked.version, "its other hashes"] = account.failure

    def _span_of(self, *keys: str) -> Span:
        """In the repository's own record, or else in that of a shared policy."""
        paths = filter(os.path.exists, [self._path, *self._project.records.shared.paths(records.PLATFORMS)])
        spans = [_span_in(storage.read_document(path), keys) for path in paths]
        return next((span for span in spans if span.text == f'"{keys[-1]}"'), spans[0])

    def report(self, more: list[Finding], *, shows_baselined: bool) -> Report:
        findings = [*self._findings, *more]
        for lock in self.locks:
            found = lock_platforms.platforms_covered(lock, self.record, self._project.policy)
            # Only a failed lookup leaves a platform unproven here, and that has its own message.
            findings += [finding for finding in found if finding.rule != "lock-unproven"]
        if shows_baselined:  # `--add` has just been tried.
            findings = list(map(lock_platforms.without_add, findings))
        triage = Triage(self._project)
        judge = triage.report_with_baselined if shows_baselined else triage.report
        report = judge(findings, files=len(self.locks))
        return report._replace(failures=len(self.failures))


def _contradicts(committed: PlatformEntry, actual: PlatformEntry) -> bool:
    if committed.h1 != actual.h1:
        return True
    return bool(committed.zh and actual.zh and committed.zh != actual.zh)


def _wrong_entry(
    span: Span, key: tuple[str, str], platform: str, committed: PlatformEntry, actual: PlatformEntry
) -> Finding:
    provider, version = key
    if committed.h1 != actual.h1:
        was, now = committed.h1 or "unpublished", actual.h1 or "unpublished"
    else:
        was, now = committed.zh, actual.zh
    message = (
        f"{provider} {version} for {platform} is recorded as {quote(was)}, but its source gives {quote(now)}"
    )
    fix = "find out who changed the platform record or the package, then run `tfward lock --refresh`"
    return Finding("label-wrong", span, provider, message, fix, f"{version} {platform} {was}")


def _foreign_hash(locked: LockedProvider, value: str) -> Finding:
    predicate = f"has the hash {quote(value)}, which belongs to no published build"
    fix = "find out who added it (`git log -S` with the hash), then delete it from the lock"
    return _about("lock-foreign-hash", locked, locked.hashes[value], predicate, fix, value)


def _unproven_hashes(locked: LockedProvider, values: list[str], reason: str) -> Finding:
    listed = quote(values[0])
    if len(values) > 1:
        listed += f" and {len(values) - 1} more"
    predicate = f"has hashes that match no build which could be examined ({listed}): {reason}"
    fix = "run `tfward lock --check` where the provider's registry can be reached, or mirror every platform"
    return _about("lock-unproven", locked, locked.hashes[values[0]], predicate, fix, " ".join(values))


def _about(rule: str, locked: LockedProvider, span: Span, predicate: str, fix: str, hashes: str) -> Finding:
    provider = locked.provider
    message = f"{provider.short} {locked.version} {predicate}"
    offence = f"{locked.version} {hashes}"
    return Finding(rule, span, str(provider), message, fix, offence, (locked.block,), provider.address)


def unsigned(provider: Provider, block: Span, reason: object) -> Finding:
    message = f"the checksums of {provider.short} cannot be trusted: {reason}"
    fix = "do not use this release. Tell its publisher, or whoever runs its registry"
    return Finding(
        "lock-unsigned", block, str(provider), message, fix, str(reason), (block,), provider.address
    )
