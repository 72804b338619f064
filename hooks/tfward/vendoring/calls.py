"""The calls that lead into copies, and the part of the copies that they run."""

from collections.abc import Iterable, Iterator

from tfward.model import ModuleCall
from tfward.repository.vendor_record import Copies, Copy
from tfward.terraform.directories import Directory, Workspace
from tfward.terraform.inventory import Use
from tfward.terraform.project import Project
from tfward.terraform.roots import UnitRoot
from tfward.terraform.walks import reachable


def called_directories(workspace: Workspace, copies: Copies, start: str) -> list[Directory]:
    """The directories in copies that either tool loads from `start`. Examples and tests are not loaded."""

    def in_copies(paths: Iterable[str | None]) -> list[str]:
        return [path for path in paths if path and copies.holder(path)]

    def called(path: str) -> list[str]:
        return in_copies(map(workspace.local_target, workspace.shared_directory(path).calls))

    return list(map(workspace.shared_directory, reachable(in_copies([start]), called)))


def holders(copies: Copies, directories: Iterable[Directory]) -> list[Copy]:
    found = (copies.holder(directory.path) for directory in directories)
    return list({copy.path: copy for copy in found if copy}.values())


def unit_calls(root: UnitRoot) -> Iterator[tuple[ModuleCall, str]]:
    """A unit's local source and the local calls of its root module, each with the directory that it names."""
    unit = root.unit
    known = [call for call in unit.calls if call.source and not call.source.reason]
    local = [call for call in known if call.parsed and call.parsed.is_local]
    for call, source in zip(local, unit.local_sources, strict=True):
        yield call, source.directory
    for module in root.modules:
        for call in module.calls:
            yield from ((call, path) for path in root.workspace.local_children(module.path, [call]))


def target_of(workspace: Workspace, use: Use) -> str | None:
    """The directory that a local call names."""
    if not use.call.parsed or not use.call.parsed.is_local:
        return None
    if use.unit:
        return next((path for call, path in unit_calls(use.unit) if call == use.call), None)
    return workspace.local_target(use.call)


def named_copies(project: Project) -> set[str]:
    """Those that lie under the project's paths, or that one leads into."""
    copies = project.records.copies
    holding = map(copies.holder, [*project.named_files, *project.named_directories])
    return {copy.path for copy in holding if copy} | {
        copy.path for copy in copies if project.covers(copy.path)
    }
