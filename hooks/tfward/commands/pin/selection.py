"""The calls that a run is about, and what each is pinned to."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfward.addresses.patterns import matches_any
from tfward.addresses.pinning import source_with_ref
from tfward.addresses.urls import written_parameters
from tfward.model import ModuleCall, ModuleSource, Refusal, Span, Tool
from tfward.policy.settings import Ban, Settings
from tfward.repository.filenames import kind_of
from tfward.system import storage
from tfward.terraform.directories import Workspace
from tfward.terraform.project import Project
from tfward.terraform.rewriting import CallEdit
from tfward.terraform.rewriting.changes import CallKey
from tfward.terraform.rewriting.uses import CallRun, Uses
from tfward.text.redaction import quote


class PinSelection:
    def __init__(self, project: Project, patterns: Sequence[str] = (), without: str | None = None) -> None:
        """Takes the calls under the project's paths that match a pattern, and do not run in `without`."""
        self._project = project
        self._patterns = tuple(patterns)
        self._without = without and storage.absolute(without)
        self.calls: list[ModuleCall] = []
        self.jobs: dict[ModuleCall, Job] = {}  # those whose registry or repository can be asked
        self.shared: dict[ModuleCall, str] = {}  # with a unit that was not chosen, and has the very same pin
        for use in filter(self._is_wanted, self._terraform_uses()):
            self._add(use)
        if any(kind_of(name) == "terragrunt" for names in project.selection.values() for name in names):
            self._add_terragrunt()

    def _terraform_uses(self) -> Iterator[CallRun]:
        """The calls in the named files, and those in other modules to which a named file passes a pin."""
        project = self._project
        directories = project.directories() | project.selection.keys()
        uses = Uses(project.workspace, directories)
        for path, names in project.selection.items():
            yield from uses.outside_terragrunt(path, names)
        if project.is_whole:
            return
        aside = Uses(Workspace(project.tree), directories)  # so that a broken module there stops nothing
        called: set[str] = set()
        for path in project.selection:
            tool = aside.workspace.directory(path).tool
            called.update(module.path for module in aside.workspace.local_modules(path, tool))
        for path in sorted((called & directories) - project.selection.keys()):
            for use in aside.outside_terragrunt(path, aside.workspace.directory(path).names("config")):
                if any(project.covers(file) for file, _ in CallKey.of(use.call).origins):
                    yield use

    def _is_wanted(self, use: CallRun) -> bool:
        source = use.call.parsed
        if self._without and storage.is_within(use.directory, self._without):
            return False
        if self._patterns and not (source and source.address and matches_any(self._patterns, source.address)):
            return False
        return not self._project.policy.is_exempt(use.call.block.path)

    def _add(self, use: CallRun) -> None:
        call, source = use.call, use.call.parsed
        self.calls.append(call)
        if not source or source.kind not in ("git", "registry") or not source.address or source.problem:
            return
        if not call.pinned_by or call.pinned_by.state == "known":
            settings = self._project.policy.settings(call.block.path, source.address)
            tool = self._project.workspace.directory(use.directory).tool
            self.jobs[call] = Job(call, source, settings, tool, use.directory)

    def _add_terragrunt(self) -> None:
        chosen: dict[CallKey, CallRun] = {}
        others: dict[CallKey, CallRun] = {}
        for use in self._terragrunt_uses():
            group = others
            if self._is_named(use) and self._is_wanted(use):
                group = chosen
            group.setdefault(CallKey.of(use.call), use)
        for key, use in chosen.items():
            self._add(use)
            if key in others:
                self.shared[use.call] = others[key].directory

    def _terragrunt_uses(self) -> Iterator[CallRun]:
        """Those of the whole project, read aside so that a broken file that was not named stops nothing."""
        project = self._project
        aside = Workspace(project.tree)
        yield from Uses(aside, project.directories() | project.selection.keys()).in_terragrunt()
        reader = project.workspace.reader
        reader.annotated.update(aside.reader.annotated)
        reader.problems.update(
            (path, problem) for path, problem in aside.reader.problems.items() if project.covers(path)
        )

    def _is_named(self, use: CallRun) -> bool:
        """Whether the paths name the place where it runs, or a file that its source is written in."""
        project, call = self._project, use.call
        if project.covers(f"{use.directory}/terragrunt.hcl") or project.covers(call.block.path):
            return True
        return bool(call.source and not call.source.files.isdisjoint(project.named_files))


class FloatsOnPurpose(Refusal):
    """A comment or a setting allows the call to float, so leaving it is no error."""


class Job(NamedTuple):
    call: ModuleCall
    source: ModuleSource
    settings: Settings
    tool: Tool
    directory: str  # where it runs
    rules: frozenset[str] = frozenset()  # what the hooks report about it
    installed: frozenset[str] = frozenset()  # the versions or commits that roots have on disk for it

    @property
    def bans(self) -> list[Ban]:
        return self.settings.bans_on(self.source.address, self.source.subdir)


class Pin(NamedTuple):
    """Empty fields stay as they are."""

    version: str = ""
    ref: str = ""
    comment: str = ""
    old_comment: Span | None = None  # the one to replace
    drops_version: bool = False
    downgrades: str = ""  # the newer release that the call had

    def __str__(self) -> str:
        text = self.version or self.ref
        if self.comment not in ("", self.ref):
            text += f" ({self.comment})"
        if self.downgrades:
            text += f", a downgrade from {self.downgrades}"
        return text

    def as_change(self, call: ModuleCall) -> CallEdit:
        assert call.parsed
        if self.version and call.parsed.is_tfr:
            return CallEdit(parameters={"version": self.version})
        if self.version:
            return CallEdit(version=self.version)
        change = CallEdit(
            drops_version=self.drops_version, comment=self.comment, old_comment=self.old_comment
        )
        old, new = call.parsed.written, source_with_ref(call, self.ref)
        if new.partition("?")[0] == old.partition("?")[0]:
            removed = dict.fromkeys(written_parameters(old).keys() - written_parameters(new).keys())
            changed = dict(written_parameters(new).items() - written_parameters(old).items())
            return change._replace(parameters=dict(sorted(changed.items())) | removed)
        if call.source and call.source.indirect:
            raise Refusal(f"its address can take no ref as it is written, so change it to {quote(new)}")
        return change._replace(source=new)


def only_installed(installed: list[str]) -> str | None:
    if len(installed) > 1:
        raise Refusal(f"roots have different code installed for it ({' and '.join(sorted(installed))})")
    return next(iter(installed), None)
