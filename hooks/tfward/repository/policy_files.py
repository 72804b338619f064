"""Finds and reads a project's policy and its records."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tfward import storage
from tfward.policy import configuration
from tfward.policy.settings import Policy
from tfward.repository.filenames import RECORDS_DIRECTORY
from tfward.repository.record_set import Records
from tfward.repository.snapshots import Snapshot
from tfward.repository.trees import DISK, FileTree


class PolicyFiles(NamedTuple):
    config_path: str | None
    policy: Policy
    records: Records
    paths: set[str]


def load(
    tree: FileTree, candidates: list[str], base: str, flags: Mapping[str, Any], imposed: str | None
) -> PolicyFiles:
    """The first candidate that exists is the policy. Without one, the records lie in `base`."""
    config_path, policy = None, Policy(base)
    for path in candidates:
        if (content := _tree_with(tree, path).read(path)) is not None:
            config_path, policy = path, configuration.parse(storage.decode(path, content))
            break
    policy = policy._replace(defaults=policy.defaults._replace(**flags))
    records = Records(f"{policy.base}/{RECORDS_DIRECTORY}", _tree_with(tree, policy.base))
    return PolicyFiles(config_path, policy, records, set(candidates))


def _tree_with(tree: FileTree, path: str) -> FileTree:
    """A flag can name a policy in a submodule or outside the repository, which no commit holds."""
    if isinstance(tree, Snapshot) and tree.why_elsewhere(path):
        return DISK
    return tree
