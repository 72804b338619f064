"""Learns the labels for a project's locks, adds missing hashes, and judges the result."""

from collections.abc import Callable, Iterator

from tfward import edits, storage
from tfward.commands.lock import rules
from tfward.commands.lock.lookup import Labeller, Question
from tfward.findings.report import Report
from tfward.findings.triage import Triage
from tfward.model import (
    LOCK_NAME,
    Failure,
    Finding,
    Lock,
    LockedProvider,
    PlatformEntry,
    PlatformRecord,
    Span,
    Unreadable,
)
from tfward.remote import parallel
from tfward.repository import records
from tfward.rules import lock_platforms
from tfward.terraform import lockfile
from tfward.terraform.project import Project


class LockRun:
    def __init__(self, project: Project, labeller: Labeller, progress: Callable[[int, int], None]) -> None:
        self._project = project
        self._labeller = labeller
        self._progress = progress
        self._path = project.record_path(records.PLATFORMS)
        self._committed = records.load_platforms(self._path)
        self._findings: list[Finding] = []
        self.labels: PlatformRecord = {}
        self.failures: dict[tuple[str, str, str], Failure] = {}
        self.locks = list(self._read_locks())
        self._is_complete = project.is_whole and not self._findings and not project.workspace.reader.problems

    def _read_locks(self) -> Iterator[Lock]:
        for path, names in self._project.selection.items():
            directory = self._project.workspace.directory(path)
            lock = directory.lock if LOCK_NAME in names else None
            if isinstance(lock, Unreadable):
                self._findings.append(lock_platforms.invalid(lock, directory.command, self._project.policy))
            elif lock:
                yield lock

    def needs(self) -> Iterator[tuple[Lock, LockedProvider, str]]:
        for lock in self.locks:
            for locked in lock.providers:
                for platform in lock_platforms.required_platforms(self._project.policy, locked):
                    yield lock, locked, platform

    def label_of(self, locked: LockedProvider, platform: str) -> PlatformEntry | None:
        return self.labels.get(locked.key, {}).get(platform)

    def learn(self, *, trust_committed: bool) -> None:
        self._ask(list(self.needs()), self._committed if trust_committed else {}, needs_zip=False)

    def _ask(
        self, needs: list[tuple[Lock, LockedProvider, str]], known: PlatformRecord, *, needs_zip: bool
    ) -> None:
        hashes: dict[tuple[str, str], frozenset[str]] = {}
        for _, locked, _ in needs:
            hashes[locked.key] = hashes.get(locked.key, frozenset()).union(locked.hashes)
        questions = {
            (locked.key, platform): Question(
                locked.provider, locked.version, platform, lock.tool, hashes[locked.key], needs_zip
            )
            for lock, locked, platform in needs
        }

        def answer(question: Question) -> PlatformEntry:
            return self._labeller.label(question, known.get(question.key, {}).get(question.platform))

        self._progress(0, len(questions))
        for done, (question, result) in enumerate(parallel.each(answer, questions.values()), 1):
            entry = self.labels.setdefault(question.key, {})
            if isinstance(result, Failure):
                self.failures[question.provider.short, question.version, question.platform] = result
                entry.pop(question.platform, None)
            else:
                entry[question.platform] = result
            self._progress(done, len(questions))

    def add_missing(self) -> dict[str, int]:
        """Returns how many hashes each lock gained."""
        lacking = [
            (lock, locked, platform)
            for lock, locked, platform in self.needs()
            if locked.hashes_of("zh")
            and lock_platforms.coverage(locked, self.label_of(locked, platform)) == "missing"
        ]
        # Anyone who can open a pull request can edit the committed labels, so they are no evidence here.
        self._ask(lacking, {}, needs_zip=True)
        additions: dict[str, dict[str, edits.Edit]] = {}
        for lock, locked, platform in lacking:
            label = self.label_of(locked, platform)
            is_proven = label and label.zh in locked.hashes and label.h1 not in locked.hashes
            if label and is_proven and (edit := lockfile.insertion(locked, label.h1)):
                additions.setdefault(lock.document.path, {})[f"{label.h1} {locked.provider}"] = edit
        for index, lock in enumerate(self.locks):
            if changes := additions.get(lock.document.path):
                document = edits.apply(lock.document, [changes[name] for name in sorted(changes)])
                self.locks[index] = lock._replace(document=document, providers=lockfile.parse(document))
                edits.save(lock.document, document)
                self._project.workspace.reader.annotate(document)
        return {path: len(changes) for path, changes in additions.items()}

    def save(self) -> bool:
        return records.update_platforms(self._path, self._merged_into)

    def _merged_into(self, current: PlatformRecord) -> PlatformRecord:
        """Applies only what this run changed, so that the entries of a run at the same time are kept."""
        if self._is_complete:
            used = {locked.key for lock in self.locks for locked in lock.providers}
            for key in self._committed.keys() - used:
                current.pop(key, None)
        for key, entries in self.labels.items():
            committed = self._committed.get(key, {})
            merged = current.setdefault(key, {})
            for platform, entry in entries.items():
                if platform not in merged or entry != committed.get(platform):
                    merged[platform] = entry
        return current

    def compare_with_committed(self) -> None:
        for key, entry in self.labels.items():
            for platform, actual in entry.items():
                committed = self._committed.get(key, {}).get(platform)
                if committed and rules.contradicts(committed, actual):
                    place = self._place_of(*key, platform)
                    self._findings.append(rules.wrong_label(place, key, platform, committed, actual))

    def _place_of(self, *keys: str) -> Span:
        document, start = storage.read_document(self._path), 0
        for key in keys:
            start = max(start, document.text.find(f'"{key}"', start))
        return Span(document, start, start + len(keys[-1]) + 2)

    def report(self) -> Report:
        findings = list(self._findings)
        for lock in self.locks:
            found = lock_platforms.platforms_covered(lock, self.labels, self._project.policy)
            # Only a failed lookup leaves a platform unproven here, and that has its own message.
            findings += [finding for finding in found if finding.rule != "lock-unproven"]
        report = Triage(self._project).report(findings, files=len(self.locks))
        return report._replace(failures=len(self.failures))
