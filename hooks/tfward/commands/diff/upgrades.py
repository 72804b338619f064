"""Reviews the upgrades that a repository's changed pins make, or two releases on disk."""

import os
import posixpath
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tfward.addresses import refs, versions
from tfward.addresses.modules import parse_source
from tfward.addresses.pinning import source_with_ref
from tfward.addresses.urls import with_parameters
from tfward.commands.diff.changed_pins import ChangedPin
from tfward.console.terminal import complain
from tfward.installed.manifest import InUse
from tfward.model import LOCK_NAME, Failure, ModuleCall, Span, Tool, Value
from tfward.packages.graph import Loader
from tfward.packages.package import identity_of
from tfward.policy.settings import Policy
from tfward.remote import parallel
from tfward.remote.modules import ModuleLookup, RemoteLoader
from tfward.repository import revisions
from tfward.repository.filenames import kind_of
from tfward.repository.trees import MemoryTree
from tfward.review import nested, submodules
from tfward.review.call_sites import CallSite, values_of
from tfward.review.callers import Callers
from tfward.review.comparison import Comparison
from tfward.review.release import Release
from tfward.review.results import Change, Review
from tfward.rules.wording import title
from tfward.system import storage
from tfward.terraform.instances import uses_variables
from tfward.terraform.project import Project


class _SharedUpgrade(NamedTuple):
    """Callers that make the same upgrade share one review."""

    tool: Tool
    pins: list[ChangedPin]


def review_all(
    project: Project, changed: list[ChangedPin], loader: RemoteLoader, progress: Callable[[int, int], None]
) -> tuple[list[Review], list[str]]:
    """The reviews, most serious first, and why any upgrade has none."""
    if not changed:
        return [], []
    callers = Callers(project)
    upgrades = _grouped(project, changed, callers)
    reviews, failures = [], []
    results = parallel.each(lambda upgrade: _compare(upgrade, loader, project.policy), upgrades)
    for done, (upgrade, result) in enumerate(results, 1):
        progress(done, len(upgrades))
        if isinstance(result, Failure):
            failures.append(f"{label(upgrade.pins[0].site, project.cwd)} was not reviewed: {result}")
        else:
            reviews += [_review(pins, comparison, callers) for pins, comparison in result]
    return sorted(reviews, key=_seriousness), failures + _unreadable(project, changed)


def label(site: CallSite, cwd: str) -> str:
    """The place and the name of a call, with its root if that is elsewhere."""
    named = f"{storage.path_and_line(site.call.block, cwd)}: {title(site.call)}"
    if site.runs_in == posixpath.dirname(site.call.block.path):
        return named
    return f"{named} (in {storage.relative(site.runs_in, cwd)})"


def _unreadable(project: Project, changed: list[ChangedPin]) -> list[str]:
    """A file that cannot be read may hide a use of the module. Any unit can use another one's outputs."""
    directories = {pin.site.directory.path for pin in changed}
    has_units = any(pin.new.dialect == "terragrunt" for pin in changed)
    failures = []
    for path, problem in project.workspace.reader.problems.items():
        directory, name = posixpath.split(path)
        is_of_units = has_units and kind_of(name) == "terragrunt" and not project.policy.excludes(path)
        if directory in directories or is_of_units:
            failures.append(f"{storage.path_and_line(problem.span, project.cwd)}: {problem.cause}")
    return failures


def _grouped(project: Project, changed: list[ChangedPin], callers: Callers) -> list[_SharedUpgrade]:
    upgrades: dict[object, _SharedUpgrade] = {}
    in_use = InUse(project)
    for pin in changed:
        old, tool = pin.old_site, callers.tool_of(pin.site)
        if old and not old.copy:
            old = old._replace(call=_as_in_use(old.call, in_use, project.policy))
        key = old and _release_key(old, tool), _release_key(pin.site, tool)
        upgrades.setdefault(key, _SharedUpgrade(tool, [])).pins.append(pin._replace(old_site=old))
    return list(upgrades.values())


def _release_key(site: CallSite, tool: Tool) -> object:
    """The same for every spelling of a pin, in Terraform and in Terragrunt."""
    source = site.call.parsed
    if source is None or source.address is None or any(value.reason for value in values_of(site.call)):
        return site.call.pin
    return identity_of(source, site.call.constraint or "", tool), source.subdir, site.copy


def _as_in_use(call: ModuleCall, in_use: InUse, policy: Policy) -> ModuleCall:
    """A floating pin stands for the code that is installed, where that is known."""
    source, candidates = call.parsed, in_use.of(call)
    if not source or not call.source or len(candidates) != 1:
        return call
    (installed,) = candidates
    if source.kind == "registry":
        if not versions.newest_module_version(call.constraint, [installed]):
            return call
        return call._replace(version=Value(call.block, "known", installed))
    if refs.is_tag(source.ref, policy.settings(call.block.path, source.address).tag_patterns):
        return call
    written = source_with_ref(call, installed)
    parsed = parse_source(with_parameters(source.normalized, ref=installed))._replace(written=written)
    return call._replace(source=call.source._replace(text=written), parsed=parsed)


def _compare(
    upgrade: _SharedUpgrade, loader: RemoteLoader, policy: Policy
) -> list[tuple[list[ChangedPin], Comparison]]:
    """One comparison, unless the callers' arguments choose different nested modules."""
    groups: dict[object, tuple[list[ChangedPin], Release, Release]] = {}
    for pin in upgrade.pins:
        old, new = (_release(site, loader, upgrade.tool) for site in (pin.old_site, pin.site))
        nested_pins = tuple(
            node.call.pin for release in (old, new) for node in release.remote_calls if node.call
        )
        groups.setdefault(nested_pins, ([], old, new))[0].append(pin)
        if not any(uses_variables(module) for release in (old, new) for module in release.modules):
            groups = {nested_pins: (upgrade.pins, old, new)}
            break
    comparisons = []
    for pins, old, new in groups.values():
        if pins[0].new.keyword in ("unit", "stack") and not old.has_configuration:
            raise Failure("its source is a template or a stack, and only modules are compared")
        if old.name:
            old.require_configuration()
        # A subdirectory that is gone is a break, which the comparison reports.
        if not new.subdir or not old.name:
            new.require_configuration()
        judge = nested.judge_under(policy, sorted({pin.new.block.path for pin in pins}))
        comparisons.append((pins, Comparison(old, new, judge=judge)))
    return comparisons


def _release(site: CallSite | None, loader: RemoteLoader, tool: Tool) -> Release:
    if site is None:
        return Release.at_hand("", MemoryTree({}, {}))
    if site.copy:
        return Release.of(
            site.copy.loader.as_released(site.copy.directory), site.copy.loader, tool, site.inputs
        )
    return Release.of(loader.fetch(site.call, tool), loader, tool, site.inputs)


def _review(pins: list[ChangedPin], comparison: Comparison, callers: Callers) -> Review:
    now = _source_of(pins[0].new)
    was = _source_of(pins[0].old_site.call) if pins[0].old_site else now
    known = []
    if was != now:
        known.append(Change("source-changed", now, "was", was))
    review = callers.add_to(comparison.review(now, known), [pin.site for pin in pins], comparison)
    if copy := pins[0].site.copy:
        review = review._replace(vendored=copy.path)
    return review._replace(pins=tuple(span for pin in pins for span in _written_elsewhere(pin)))


def _written_elsewhere(pin: ChangedPin) -> Iterator[Span]:
    """The changed parts of a pin that come from a local, a variable or another file."""
    earlier = values_of(pin.old_site.call) if pin.old_site else []
    unchanged = {piece.text for value in earlier for piece in value.pieces}
    for value in values_of(pin.new):
        for piece in value.pieces:
            if piece.span and piece.text not in unchanged and not _is_inside(piece.span, value.span):
                yield piece.span


def _is_inside(inner: Span, outer: Span) -> bool:
    return inner.document is outer.document and outer.start <= inner.start < outer.end


def _source_of(call: ModuleCall) -> str:
    assert call.parsed
    if call.parsed.subdir:
        return f"{call.parsed.address}//{call.parsed.subdir}"
    return str(call.parsed.address)


def _seriousness(review: Review) -> tuple[object, ...]:
    ranks = [change.rank for change in review.changes[:1]]
    return not ranks, ranks, [(span.path, span.start) for span in review.callers]


def review_directories(
    old_directory: str, new_directory: str, config: str | None, *, fetches: bool
) -> Review:
    project = Project([], config=config)
    loader = RemoteLoader(project.workspace, ModuleLookup(project)) if fetches else None
    old, new = _release_on_disk(old_directory, loader), _release_on_disk(new_directory, loader)
    if _is_root(old) and _is_root(new):
        complain(
            f"comparing {old.name} with {new.name} as two releases of one module. "
            "To review the changed pins in both, add --base HEAD."
        )
    judge = nested.judge_under(project.policy, [f"{storage.absolute(new_directory)}/main.tf"])
    return Comparison(old, new, judge=judge, with_submodules=True).review()


def _release_on_disk(directory: str, loader: Loader | None) -> Release:
    if not os.path.isdir(directory):
        raise Failure(f"{directory}: no such directory")
    name = directory.rstrip("/\\") or directory
    release = Release.at_hand(name, revisions.from_directory(directory), loader=loader)
    if not release.has_configuration and "modules" not in {
        name.split("/")[0] for name in submodules.directories(release)
    }:
        raise Failure(
            f"{name} has no Terraform configuration, so it is no release of a module. "
            "To review the changed pins in both directories, add --base HEAD."
        )
    return release


def _is_root(release: Release) -> bool:
    return release.module.backend is not None or LOCK_NAME in release.tree.names(release.top)
