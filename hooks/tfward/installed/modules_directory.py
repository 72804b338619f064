"""Fills a root's `.terraform/modules` as `init` would. The caller holds the directory's write lock."""

import json
import os
import posixpath
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from tfward.addresses.modules import split_subdir
from tfward.addresses.urls import without_file_scheme
from tfward.installed import manifest, writing
from tfward.installed.placing import Claim, Placement
from tfward.model import Failure
from tfward.packages import definitions
from tfward.packages.contents import Contents, DiskContents, tree_of
from tfward.packages.graph import Node, is_local
from tfward.packages.package import Package, local_package
from tfward.system import storage
from tfward.terraform import execution

_CLAIMS = ".tfward.json"  # tfward's own list of what it put here, which outlasts an interrupted run
_MOST_LINKS = 255


def path_in(directory: str) -> str:
    modules = os.path.normpath(os.path.join(directory, manifest.data_directory(), "modules"))
    if os.path.islink(modules) or os.path.islink(os.path.join(directory, ".terraform")):
        raise Failure(f"{modules} is behind a symbolic link, so nothing is put there. Use TF_DATA_DIR")
    return modules


def is_needed(directory: str, nodes: list[Node]) -> bool:
    return any(node.parent for node in nodes) or os.path.lexists(f"{path_in(directory)}/modules.json")


class _Earlier(NamedTuple):
    entries: dict[str, manifest.ManifestEntry]
    claims: dict[str, Claim]

    @property
    def keys(self) -> set[str]:
        """Those of the directories that `init` or tfward made."""
        return {
            key for key, entry in self.entries.items() if entry.source.kind != "local"
        } | self.claims.keys()


def install(directory: str, nodes: list[Node]) -> Iterator[str]:
    """Says what it did. It looks at every package before it changes one."""
    modules = path_in(directory)
    called = _in_order_of_init(nodes)
    earlier = _earlier(directory, modules)
    placements = list(_placements(called, modules, earlier, runs_git=any(map(may_run_git, nodes))))
    unused = earlier.keys - {placement.key for placement in placements}
    surplus = [
        Placement.of_surplus(key, modules, earlier.entries.get(key), earlier.claims.get(key))
        for key in sorted(unused)
    ]
    changes = [placement for placement in (*surplus, *placements) if placement.summary]
    if changes:
        _save_claims(modules, earlier.claims | {found.key: found.pending_claim for found in changes})
        writing.remove(f"{modules}/modules.json")  # Without it, `init` takes nothing here for installed.
    for placement in changes:
        placement.apply()
        yield placement.summary
    claims = {placement.key: placement.claim() for placement in placements}
    if changes or claims != earlier.claims:
        _save_claims(modules, claims)
    records = _records(directory, called)
    if changes or not _is_listed(records, called, earlier.entries):
        listed = [{"Key": "", "Source": "", "Dir": "."}, *(records[key] for key in sorted(records))]
        storage.write(f"{modules}/modules.json", json.dumps({"Modules": listed}))


def _in_order_of_init(nodes: list[Node]) -> list[Node]:
    """By name and depth first, with the modules of tests last."""
    called = sorted((node for node in nodes if node.parent), key=lambda n: ("." in n.chain[0], n.chain))
    counts = Counter(node.key for node in called)
    for node in called:
        if counts[node.key] > 1 or not manifest.is_call_key(node.key):
            raise Failure(f"{node.title} is not one module. If a variable decides which, give it with --var")
    return called


def _earlier(directory: str, modules: str) -> _Earlier:
    """A damaged file counts as none."""
    entries, claims = {}, {}
    with suppress(Failure):
        entries = manifest.read(directory)
    with suppress(Failure, AttributeError, TypeError, ValueError):
        saved = json.loads(storage.read_bytes(f"{modules}/{_CLAIMS}"))
        claims = {key: Claim(*claim) for key, claim in saved.items() if manifest.is_call_key(key)}
    return _Earlier(entries, claims)


def _save_claims(modules: str, claims: dict[str, Claim]) -> None:
    if claims:
        storage.write(f"{modules}/{_CLAIMS}", json.dumps(claims))
    else:
        writing.remove(f"{modules}/{_CLAIMS}")


def _placements(
    called: list[Node], modules: str, earlier: _Earlier, *, runs_git: bool
) -> Iterator[Placement]:
    """`init` downloads a package for its first call, and gives each further one a copy without dot files."""
    addresses = {node: address for node in called if (address := _package_address(node))}
    counts, seen = Counter(addresses.values()), set()
    subdirs: dict[Node, set[str]] = {node: set() for node in addresses}
    for node in called:
        start = next((other for other in (node, *node.ancestors()) if other in addresses), None)
        if start and node.package and not is_local(start):
            subdirs[start].add(node.subdir)
    for node, address in addresses.items():
        assert node.call
        entry, claim = earlier.entries.get(node.key), earlier.claims.get(node.key)
        placement = Placement(node.key, modules, entry, claim)
        if node.package and node.package.checkout and not is_local(node):
            placement.plan_link(node.package.checkout)
        elif is_local(node) and address not in seen:
            placement.plan_link(without_file_scheme(address))
        else:
            package = node.package if not is_local(node) else _local_copy(without_file_scheme(address))
            assert package
            is_same_call = entry is not None and _is_entry_of(entry, node)
            placement.plan_package(
                package,
                subdirs[node],
                is_copy=address in seen,
                is_shared=counts[address] > 1,
                is_same_call=is_same_call,
                may_run_git=runs_git,
            )
        seen.add(address)
        yield placement


def may_run_git(node: Node) -> bool:
    if any(name.endswith("/git") for name in node.directory.providers):
        return True
    if node.package and definitions.runs_of(node):
        return True
    has_own_code = node.package is None or node.is_root
    return has_own_code and any(map(execution.find, node.directory.modules))


def _package_address(node: Node) -> str:
    """What `init` tells one download from another by. Empty for a call that it installs nothing for."""
    assert node.call
    source = node.call.parsed
    assert source
    if source.kind == "registry" and node.package:
        return str(node.package.identity)
    return "" if source.kind == "local" else split_subdir(source.normalized)[0]


class _WithoutDotFiles(DiskContents):
    def is_hidden(self, name: str) -> bool:
        return posixpath.basename(name).startswith(".")


def _local_copy(path: str) -> Package:
    return local_package(path, Contents(tree_of(_WithoutDotFiles(path).files())))


def _version_of(node: Node) -> str:
    is_registry = node.call and node.call.parsed and node.call.parsed.kind == "registry"
    return node.package.identity.pin if is_registry and node.package else ""


def _is_entry_of(entry: manifest.ManifestEntry, node: Node) -> bool:
    """`init` respells the manifest, so it is compared by what it means."""
    assert node.call
    return not entry.difference_from(node.call) and entry.version == _version_of(node)


def _is_listed(
    records: dict[str, dict[str, str]], called: list[Node], entries: dict[str, manifest.ManifestEntry]
) -> bool:
    if entries.keys() != records.keys():
        return False
    return all(
        entries[node.key].written_directory == records[node.key]["Dir"]
        and _is_entry_of(entries[node.key], node)
        for node in called
    )


def _records(root: str, called: list[Node]) -> dict[str, dict[str, str]]:
    """Each source is as it is written, since `init` normalises it. `Dir` becomes `path.module`."""
    records: dict[str, dict[str, str]] = {}
    for node in called:
        assert node.parent
        assert node.call
        source = node.call.parsed
        assert source
        record = {"Key": node.key, "Source": source.written}
        if version := _version_of(node):
            record["Version"] = version
        if source.kind == "local":
            parent = records[node.parent.key]["Dir"] if node.parent.parent else "."
            path = posixpath.normpath(f"{parent}/{source.normalized}")
            # A checkout's `path.module` is that of its package, so that the plan shows only the edit.
            record["Dir"] = path if node.package and node.package.checkout else _without_links(root, path)
        else:
            inner = source.subdir
            if node.package and not is_local(node):
                inner = storage.relative(node.entered_at, node.package.contents.root)
            record["Dir"] = posixpath.normpath(f"{manifest.data_directory()}/modules/{node.key}/{inner}")
        records[node.key] = record
    return records


def _without_links(root: str, path: str) -> str:
    """Unlike `realpath`, this leaves a path relative unless a link's target is absolute."""
    resolved, pending, followed = "/" if path.startswith("/") else ".", path.split("/"), 0
    while pending and followed < _MOST_LINKS:
        step = posixpath.normpath(posixpath.join(resolved, pending.pop(0)))
        if os.path.islink(os.path.join(root, step)):
            target = os.readlink(os.path.join(root, step)).replace(os.sep, "/")
            resolved = "/" if target.startswith("/") else resolved
            pending[:0] = target.split("/")
            followed += 1
        else:
            resolved = step
    return resolved
