"""Finds the calls whose pin differs from the one at a base revision."""

import posixpath
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from tfward.model import Failure, ModuleCall, Unreadable
from tfward.packages.graph import Loader
from tfward.remote.modules import RemoteLoader
from tfward.repository import module_lock, records, vendor_record
from tfward.repository.snapshots import Snapshot
from tfward.repository.vendor_record import Copies
from tfward.review.call_sites import CalledCopy, CallSite, CallSites, is_indirect, values_of
from tfward.system import storage
from tfward.terraform.directories import Workspace
from tfward.terraform.inventory import Inventory, Use
from tfward.terraform.project import Project
from tfward.terraform.roots import UnitRoot
from tfward.vendoring.calls import named_copies, target_of
from tfward.vendoring.loader import VendoredLoader
from tfward.vendoring.origins import as_call, subdir_of


class ChangedPin(NamedTuple):
    old_site: CallSite | None  # None for a new call
    site: CallSite

    @property
    def new(self) -> ModuleCall:
        return self.site.call


def since(
    project: Project, base: str, snapshot: Snapshot, changed: set[str], remote: RemoteLoader
) -> tuple[list[ChangedPin], list[CallSite]]:
    """The changed pins that the project's paths ask about, and the remote calls that are new."""
    touched = set(map(posixpath.dirname, changed))
    if not changed:
        return [], []
    with suppress(Unreadable):  # The old pins may have left the lock since.
        remote.lookup.accept_also(module_lock.load(project.record_path(records.MODULE_LOCK), snapshot))
    present = CallSites(project.workspace, project.inventory, project.selection | project.everything())
    # A pin that is written out in its block can only change along with that directory.
    new = [
        site
        for site in as_remote(present, project.workspace, project.records.copies, remote, changed)
        if site.root
        or (site.copy and site.copy.is_edited)
        or site.directory.path in touched
        or is_indirect(site.call)
    ]
    past = Workspace(snapshot.with_untracked(_outside_git(project, new)))
    directories = touched | {site.directory.path for site in new}
    copies = vendor_record.load(project.record_path(records.VENDOR), past.tree)
    paths = copies.outside(f"{path}/{name}" for path in directories for name in past.tree.names(path))
    inventory = Inventory(past, project.top, lambda: copies.outside(past.tree.files_under(project.top)))
    old = list(as_remote(CallSites(past, inventory, project.select(paths)), past, copies, remote))
    _require_readable(project, past, touched, base)
    pins, added = _pair(old, new)
    pins = [pin for pin in pins if _is_asked(project, pin.site)]
    return pins, [site for site in added if _is_asked(project, site)]


def _files_of(site: CallSite) -> set[str]:
    """Those that its pin is worked out from."""
    files = {site.call.block.path}.union(*(value.files for value in values_of(site.call)))
    if isinstance(site.root, UnitRoot):
        files |= {site.root.unit.path, *site.root.unit.included}
    return files


def _outside_git(project: Project, sites: list[CallSite]) -> list[str]:
    """No commit has an ignored file or one of a submodule, so both revisions read it as it is now."""
    read = {path for site in sites for path in _files_of(site) if not project.tree.is_tracked(path)}
    return [path for path in read if project.tree.why_not_held(path)]


def _is_asked(project: Project, site: CallSite) -> bool:
    if project.policy.excludes(site.call.block.path):
        return False
    if isinstance(site.root, UnitRoot) and project.policy.excludes(site.root.unit.path):
        return False
    if site.copy and not site.copy.loader.reached_from(site.copy.directory).isdisjoint(named_copies(project)):
        return True
    return any(map(project.covers, (site.runs_in, *_files_of(site))))


def _require_readable(project: Project, past: Workspace, touched: set[str], base: str) -> None:
    def matters(path: str) -> bool:
        is_asked = project.covers(path) and not project.policy.excludes(path)
        return is_asked and posixpath.dirname(path) in touched

    for path, problem in project.workspace.reader.problems.items():
        if matters(path):
            raise problem
    for path, problem in past.reader.problems.items():
        if matters(path):
            place = storage.path_and_line(problem.span, project.policy.base)
            raise Failure(f"at {base}, {place}: {problem.cause}")


def _block(site: CallSite) -> object:
    call = site.call
    home = call.block.path
    if site.is_generated or (site.root and call.dialect == "terragrunt"):
        # What a unit runs keeps its identity when it moves to a file that the unit includes.
        home = site.runs_in
    elif call.dialect in ("module", "component"):
        # So does a block that moves to another file of its directory.
        home = posixpath.dirname(home)
    return call.subject, call.only_for, home


def _identity(site: CallSite) -> object:
    return _block(site), site.runs_in, site.via


def _likenesses(site: CallSite) -> list[object]:
    """What still ties a call to its old self after a move or a new name, surest first."""
    call = site.call
    module = call.parsed and (call.parsed.address, call.parsed.subdir)
    return [(call.subject, call.pin), (call.subject, module), module]


def _is_remote(call: ModuleCall) -> bool:
    return call.parsed is None or not call.parsed.is_local


def _by_identity(sites: Iterable[CallSite]) -> dict[object, list[CallSite]]:
    """A call has several pins where an unknown condition chooses between them."""
    grouped: dict[object, list[CallSite]] = {}
    for site in sites:
        grouped.setdefault(_identity(site), []).append(site)
    return grouped


def _pair(old: list[CallSite], new: list[CallSite]) -> tuple[list[ChangedPin], list[CallSite]]:
    before, after = _by_identity(old), _by_identity(new)
    vanished: dict[object, list[CallSite]] = {}
    for site in old:
        if _identity(site) not in after:
            vanished.setdefault(_block(site), []).append(site)
            vanished |= {mark: [site] for mark in _likenesses(site)}
    changed, added = [], []
    for identity, branches in after.items():
        remote = [site for site in branches if _is_remote(site.call)]
        marks = [mark for site in remote for mark in (_block(site), *_likenesses(site))]
        earlier = before.get(identity) or next(filter(None, map(vanished.get, marks)), [])
        if was := [site for site in earlier if _is_remote(site.call)]:
            changed += _changed_branches(was, remote)
        else:
            added += remote
    return changed, added


def _changed_branches(old: list[CallSite], new: list[CallSite]) -> list[ChangedPin]:
    before, after = set(map(_code_of, old)), set(map(_code_of, new))
    pairs: Iterable[tuple[CallSite, CallSite]]
    if before == after:
        return []
    if len(old) == len(new):
        pairs = zip(old, new, strict=True)
    else:
        gone = [site for site in old if _code_of(site) not in after]
        come = [site for site in new if _code_of(site) not in before]
        pairs = product(gone or old, come or new)
    return [ChangedPin(was, now) for was, now in pairs if _code_of(was) != _code_of(now)]


def _code_of(site: CallSite) -> object:
    """The same for two calls that run the same code."""
    if site.copy:
        return site.call.pin, site.copy.directory, site.copy.is_edited
    return site.call.pin


def as_remote(
    sites: Iterable[CallSite],
    workspace: Workspace,
    copies: Copies,
    remote: Loader,
    changed: Collection[str] = (),
) -> Iterator[CallSite]:
    """`changed` has the files that differ from the base."""
    loader = VendoredLoader(workspace.tree, copies, remote)
    edited = {copy.path for copy in map(copies.holder, changed) if copy}
    for site in sites:
        target = _target(workspace, site) or ""
        if copy := copies.holder(target):
            is_edited = bool(edited and edited & loader.reached_from(target))
            call = as_call(copy.origin, site.call, subdir_of(copy, target))
            yield site._replace(call=call, copy=CalledCopy(loader, copy.path, target, is_edited))
        else:
            yield site


def _target(workspace: Workspace, site: CallSite) -> str | None:
    is_units_own = site.is_generated or site.call.dialect == "terragrunt"
    if is_units_own and isinstance(site.root, UnitRoot):
        return target_of(workspace, Use(site.call, site.directory, site.root))
    return workspace.local_target(site.call)
