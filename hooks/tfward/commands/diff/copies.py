"""Lets each call of a vendored copy stand for the release that it is a copy of."""

from collections.abc import Collection, Iterable, Iterator

from tfward.repository.vendor_record import Copies
from tfward.review.call_sites import CallSite
from tfward.review.vendored import CalledCopy, CopyReader
from tfward.terraform.directories import Workspace
from tfward.terraform.inventory import Use
from tfward.terraform.roots import UnitRoot
from tfward.vendoring.calls import target_of
from tfward.vendoring.origins import as_call, subdir_of


def as_remote(
    sites: Iterable[CallSite], workspace: Workspace, copies: Copies, changed: Collection[str] = ()
) -> Iterator[CallSite]:
    """`changed` has the files that differ from the base."""
    reader = CopyReader(workspace.tree, copies)
    edited = {copy.path for copy in map(copies.holder, changed) if copy}
    for site in sites:
        target = _target(workspace, site) or ""
        if copy := copies.holder(target):
            is_edited = bool(edited and edited & reader.reached_from(target))
            call = as_call(copy.origin, site.call, subdir_of(copy, target))
            yield site._replace(call=call, copy=CalledCopy(reader, copy.path, target, is_edited))
        else:
            yield site


def _target(workspace: Workspace, site: CallSite) -> str | None:
    is_units_own = site.is_generated or site.call.dialect == "terragrunt"
    if is_units_own and isinstance(site.root, UnitRoot):
        return target_of(workspace, Use(site.call, site.directory, site.root))
    return workspace.local_target(site.call)
