"""`.tfward/vendor.json`: where each vendored copy came from, and what it must hold."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from tfward.model import REGISTRY_OF, Tool
from tfward.repository import records
from tfward.repository.trees import DISK, FileTree
from tfward.system import storage

DELETED = "deleted"  # stands for the fingerprint of a file that is not there


class Origin(NamedTuple):
    """One release of a package."""

    source: str  # as Terraform would take it, with no credential and no subdirectory
    version: str = ""  # a registry's version, or a repository's tag
    commit: str = ""  # empty for an archive


class NestedCall(NamedTuple):
    """A remote call in a copy, which now points at another copy."""

    file: str
    name: str
    source: str  # as upstream has it, with no credential
    constraint: str
    target: str  # the directory that it calls now


class Copy(NamedTuple):
    path: str
    origin: Origin
    tool: Tool  # whose registry an address with no host means
    subdir: str  # where a registry's module is in the package that it stands for
    left_out: tuple[str, ...]  # the package's directories that nothing uses, such as `examples`
    calls: tuple[NestedCall, ...]
    files: Mapping[str, str]  # each file's fingerprint as it was vendored, by its path in the copy
    patches: Mapping[str, str]  # the accepted differences from those
    hash: str = ""  # the content hash of the release, which older records lack

    @property
    def accepted(self) -> dict[str, str]:
        """The fingerprint of each file that it must hold."""
        patched = {**self.files, **self.patches}
        return {name: fingerprint for name, fingerprint in patched.items() if fingerprint != DELETED}


class Copies:
    def __init__(self, copies: Iterable[Copy] = ()) -> None:
        """Of two with one path, the later counts."""
        self._by_path = {copy.path: copy for copy in copies}
        self._prefixes = tuple(f"{path}/" for path in self._by_path)

    def __iter__(self) -> Iterator[Copy]:
        return (self._by_path[path] for path in sorted(self._by_path))

    def __len__(self) -> int:
        return len(self._by_path)

    def at(self, directory: str) -> Copy | None:
        return self._by_path.get(directory)

    def holder(self, path: str) -> Copy | None:
        """The copy that a file or directory is part of."""
        if not f"{path}/".startswith(self._prefixes):
            return None
        while path not in self._by_path:
            path = posixpath.dirname(path)
        return self._by_path[path]

    def outside(self, paths: Iterable[str]) -> list[str]:
        """Those of the files that are in no copy."""
        if not self._prefixes:
            return list(paths)
        return [path for path in paths if not path.startswith(self._prefixes)]


def load(path: str, tree: FileTree = DISK) -> Copies:
    base = _base_of(path)

    def copies(entries: Any) -> Copies:
        return Copies(_copy(base, name, fields) for name, fields in entries.items())

    return records.load(path, tree, "copies", copies)


def save(path: str, copies: Iterable[Copy]) -> bool:
    """The caller holds the write lock, and has loaded the record under it."""
    base = _base_of(path)
    entries = {storage.relative(copy.path, base): _fields(base, copy) for copy in Copies(copies)}
    return records.save(path, records.render("copies", entries))


def _base_of(path: str) -> str:
    return posixpath.dirname(posixpath.dirname(path))


def _copy(base: str, name: str, fields: dict[str, Any]) -> Copy:
    origin = Origin(*records.texts([fields[key] for key in Origin._fields]))
    calls = [
        NestedCall(*records.texts([call[key] for key in NestedCall._fields])) for call in fields["calls"]
    ]
    files, patches = fields["files"], fields["patches"]
    "".join([*files.values(), *patches.values()])  # raises TypeError unless all are text
    _require_inner_paths([name, fields["subdir"] or name, *files, *patches, *(call.target for call in calls)])
    if fields["tool"] not in REGISTRY_OF:
        raise ValueError
    resolved = tuple(call._replace(target=f"{base}/{call.target}") for call in calls)
    left_out = records.texts(fields["left_out"])
    return Copy(
        f"{base}/{name}",
        origin,
        fields["tool"],
        fields["subdir"],
        left_out,
        resolved,
        files,
        patches,
        *records.texts([fields.get("hash", "")]),
    )


def _require_inner_paths(paths: list[str]) -> None:
    """`tfward vendor` writes and deletes at these paths. A hook loads thousands, so it is one search."""
    joined = "/".join(["", *paths, ""]).replace("\\", "/")
    if "\0" in joined or re.search(r"/(?:\.{0,2}|\.[gG][iI][tT])/", joined):
        raise ValueError


def _fields(base: str, copy: Copy) -> dict[str, object]:
    calls = [call._replace(target=storage.relative(call.target, base)) for call in sorted(copy.calls)]
    return {
        **copy.origin._asdict(),
        **({"hash": copy.hash} if copy.hash else {}),
        "tool": copy.tool,
        "subdir": copy.subdir,
        "left_out": sorted(copy.left_out),
        "calls": [call._asdict() for call in calls],
        "patches": dict(sorted(copy.patches.items())),
        "files": dict(sorted(copy.files.items())),
    }
