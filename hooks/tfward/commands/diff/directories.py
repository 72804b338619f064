"""Reviews two releases that are on disk."""

import os

from tfward.console.terminal import complain
from tfward.model import LOCK_NAME, Failure
from tfward.packages.graph import Loader
from tfward.remote.modules import ModuleLookup, RemoteLoader
from tfward.repository import revisions
from tfward.review import nested, submodules
from tfward.review.comparison import Comparison
from tfward.review.release import Release
from tfward.review.results import Review
from tfward.system import storage
from tfward.terraform.project import Project


def review(old_directory: str, new_directory: str, config: str | None, *, fetches: bool) -> Review:
    project = Project([], config=config)
    loader = RemoteLoader(project.workspace, ModuleLookup(project)) if fetches else None
    old, new = _release(old_directory, loader), _release(new_directory, loader)
    if _is_root(old) and _is_root(new):
        complain(
            f"comparing {old.name} with {new.name} as two releases of one module. "
            "To review the changed pins in both, add --base HEAD."
        )
    judge = nested.judge_under(project.policy, [f"{storage.absolute(new_directory)}/main.tf"])
    return Comparison(old, new, judge=judge, with_submodules=True).review()


def _release(directory: str, loader: Loader | None) -> Release:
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
