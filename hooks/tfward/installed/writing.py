"""Puts locked packages where `init` and Terragrunt look for them. Files are copied, and never linked."""

import json
import os
import posixpath
import shutil
import tempfile
from collections.abc import Iterator

from tfward.installed import manifest
from tfward.installed.cache_contents import VERSION_FILE, Cache
from tfward.installed.downloads import Download, UnitDownload
from tfward.model import LOCK_NAME, Failure
from tfward.packages.contents import EXECUTABLE, File, describe_differences, differences
from tfward.packages.graph import Node, is_local
from tfward.packages.package import Package
from tfward.repository.filenames import kind_of
from tfward.repository.index import LINK
from tfward.system import storage
from tfward.text.redaction import quote


def install_modules(directory: str, nodes: list[Node], *, keeps_outputs: bool = False) -> Iterator[str]:
    """Fills a root's modules directory, and says what it did.

    `keeps_outputs` leaves the files that a module has written beside its own, which `apply` may need.
    """
    modules = os.path.normpath(os.path.join(directory, manifest.data_directory(), "modules"))
    called = [node for node in nodes if node.parent]
    if not called and not os.path.lexists(modules):
        return
    if os.path.islink(modules) or os.path.islink(os.path.join(directory, ".terraform")):
        raise Failure(f"{modules} is behind a symbolic link, so nothing is put there. Use TF_DATA_DIR")
    packages = {node.key: node.package for node in called if node.package and not is_local(node)}
    records = _records(called)
    earlier = _earlier_records(directory)
    changes = {key: _changes(f"{modules}/{key}", package, keeps_outputs) for key, package in packages.items()}
    names = os.listdir(modules) if os.path.isdir(modules) else []
    surplus = sorted(set(names) - packages.keys() - {"modules.json"})
    is_recorded = earlier.keys() == records.keys() and all(
        _is_record_of(earlier[n.key], n, records, directory) for n in called
    )
    if is_recorded and not surplus and not any(changes.values()):
        return
    os.makedirs(modules, exist_ok=True)
    _remove(f"{modules}/modules.json")  # Without it, `init` takes nothing here for installed.
    for name in surplus:
        _remove(f"{modules}/{name}")
        if not name.startswith("."):
            yield f"removed {name}"
    for node in called:
        if package := packages.get(node.key) if changes.get(node.key) else None:
            _replace(f"{modules}/{node.key}", package)
            was_there = (
                node.key in names
                and node.key in earlier
                and _is_record_of(earlier[node.key], node, records, directory)
            )
            yield (
                f"repaired {node.key}: {changes[node.key]}"
                if was_there
                else f"installed {node.key}: {package.identity}"
            )
    listed = [{"Key": "", "Source": "", "Dir": "."}, *(records[key] for key in sorted(records))]
    storage.write(f"{modules}/modules.json", json.dumps({"Modules": listed}))


def _earlier_records(directory: str) -> dict[str, manifest.ManifestEntry]:
    try:
        return manifest.read(directory)
    except Failure:
        return {}


def _is_record_of(
    entry: manifest.ManifestEntry, node: Node, records: dict[str, dict[str, str]], root: str
) -> bool:
    """`init` respells the manifest, so it is compared by what it means."""
    record = records[node.key]
    assert node.call
    is_same_place = entry.directory == storage.absolute(os.path.join(root, record["Dir"]))
    return (
        is_same_place and not entry.difference_from(node.call) and entry.version == record.get("Version", "")
    )


def _records(called: list[Node]) -> dict[str, dict[str, str]]:
    """A parent comes before its children. Each source is as it is written, since `init` normalises it."""
    records: dict[str, dict[str, str]] = {}
    for node in called:
        assert node.parent
        assert node.call
        source = node.call.parsed
        assert source
        if node.key in records or not manifest.is_call_key(node.key):
            raise Failure(f"{node.title} is not one module. If a variable decides which, set TF_VAR_<name>")
        record = {"Key": node.key, "Source": source.written}
        if source.kind == "local":
            parent = records[node.parent.key]["Dir"] if node.parent.parent else "."
            record["Dir"] = posixpath.normpath(f"{parent}/{source.normalized}")
        elif is_local(node):
            record["Dir"] = node.directory.path
        else:
            assert node.package
            if source.kind == "registry":
                record["Version"] = node.package.identity.pin
            record["Dir"] = posixpath.normpath(
                f"{manifest.data_directory()}/modules/{node.key}/{node.subdir}"
            )
        records[node.key] = record
    return records


def _changes(path: str, package: Package, keeps_outputs: bool) -> str:
    if os.path.islink(path) or not os.path.isdir(path):
        return "it is missing"
    locked = package.contents.digests
    try:
        download = Download(path, package.source)
        found = download.digests
    except Failure as failure:
        return str(failure)
    if keeps_outputs:
        found = {name: digest for name, digest in found.items() if name in locked or _is_code(name, download)}
    return describe_differences(locked, found)


def _is_code(name: str, download: Download) -> bool:
    """Whether a file is loaded, or came with the download, and so is no module's output."""
    return kind_of(posixpath.basename(name)) in ("config", "tfvars", "test") or download.is_tracked(name)


def _replace(path: str, package: Package) -> None:
    draft = tempfile.mkdtemp(prefix=".tfward-", dir=os.path.dirname(path))
    _write_files(f"{draft}/package", package.contents.files())
    _remove(path)
    os.rename(f"{draft}/package", path)
    os.rmdir(draft)


def install_source(cache: Cache, package: Package) -> Iterator[str]:
    """Makes a unit's cache hold its locked source. What the unit, `init` and `plan` put there stays."""
    is_there = os.path.isdir(cache.working_directory)
    os.makedirs(cache.root, exist_ok=True)
    download, locked = UnitDownload(package.source, cache), package.contents
    found = {
        name: digest
        for name, digest in download.digests.items()
        if name in locked.digests or _is_code(name, download)
    }
    is_other_download = not cache.has_version or download.commit not in ("", package.commit)
    wanted = download.expected(locked.digests)
    lock_name = cache.name_of(LOCK_NAME)
    if is_other_download and lock_name not in cache.copied:  # The source's provider lock decides what runs.
        _remove(f"{cache.root}/{lock_name}")
    if lock_name in locked.digests and not os.path.lexists(f"{cache.root}/{lock_name}"):
        wanted[lock_name] = locked.digests[lock_name]
    changed = differences(wanted, found)
    if not changed and not is_other_download:
        return
    was_current = is_there and cache.has_version
    _remove(f"{cache.root}/{VERSION_FILE}")  # Without it, Terragrunt downloads the source again.
    if download.is_checkout and is_other_download:
        _remove(f"{cache.root}/{download.metadata}")
    for name in changed:
        if name in found:
            _remove(f"{cache.root}/{name}")
    _write_files(cache.root, {name: locked.file(name) for name in changed if name in wanted})
    storage.write(f"{cache.root}/{VERSION_FILE}", cache.version_mark)
    if was_current and changed:
        yield f"repaired its source: {describe_differences(wanted, found)}"
    else:
        yield f"installed its source: {package.identity}"


def _write_files(root: str, files: dict[str, File]) -> None:
    os.makedirs(root, exist_ok=True)
    real_root, made = storage.absolute(root), set()
    # Links come last, so that no file is written through one.
    for name, file in sorted(files.items(), key=lambda item: item[1].mode == LINK):
        parent = posixpath.dirname(f"{real_root}/{name}")
        is_plain = {"", ".", "..", ".git"}.isdisjoint(name.lower().replace("\\", "/").split("/"))
        if not is_plain or (parent not in made and storage.absolute(parent) != parent):
            raise Failure(f"the package has a path that cannot be written safely: {quote(name)}")
        if parent not in made:
            os.makedirs(parent, exist_ok=True)
            made.add(parent)
        if file.mode == LINK:
            os.symlink(os.fsdecode(file.content), f"{real_root}/{name}")
            continue
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        with open(
            os.open(f"{real_root}/{name}", flags, 0o777 if file.mode == EXECUTABLE else 0o666), "wb"
        ) as stream:
            stream.write(file.content)


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)
