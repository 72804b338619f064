"""A directory of locked packages, which a web server can also serve as a module registry.

packages/HASH.tar                                   for `tfward install --from`
modules/HOST/NAMESPACE/NAME/SYSTEM/versions         the module registry protocol
modules/HOST/NAMESPACE/NAME/SYSTEM/VERSION/download, package.tar.gz and hash
"""

import gzip
import json
import os
import re
import zlib
from contextlib import suppress

from tfward.addresses import versions
from tfward.model import Failure, Refusal
from tfward.packages import cache
from tfward.packages.contents import Contents
from tfward.packages.package import Package
from tfward.repository import write_lock
from tfward.repository.trees import DISK
from tfward.system import storage

_ARCHIVE = "package.tar.gz"  # The web server sends this one name in a header, for every release.


def _path(directory: str, content_hash: str) -> str:
    return f"{directory}/packages/{content_hash.removeprefix('sha256:')}.tar"


def read(directory: str, content_hash: str) -> Contents | None:
    contents = cache.unpacked(_path(directory, content_hash), content_hash)
    return contents and cache.keep(contents)  # for Terragrunt's hook, which is not told of the mirror


def add(directory: str, contents: Contents) -> bool:
    """Whether it was not there yet, or was damaged."""
    path = _path(directory, contents.hash)
    if cache.unpacked(path, contents.hash):
        return False
    cache.save(path, contents)
    return True


def publish(directory: str, package: Package) -> bool:
    """Adds a registry's release to the registry. Raises Refusal if that has other content for it."""
    address, version = package.identity
    if not re.fullmatch(r"\w[\w.:-]*(?:/\w[\w-]*){3}/\w[\w.+-]*", f"{address}/{version}"):
        raise Failure(f"{package.identity} has no name that can be a path")
    module = f"{directory}/modules/{address}"
    contents, release = package.contents, f"{module}/{version}"
    served = contents.names_without_links()  # `init` unpacks a link as an empty file.
    with write_lock.held_in(directory):
        published = DISK.read(f"{release}/hash")
        if published not in (None, contents.hash.encode()):
            raise Refusal(f"the mirror has other content for {package.identity}, which stays as it is")
        location = json.dumps({"location": f"./{_ARCHIVE}"}).encode()
        is_new = not published or DISK.read(f"{release}/download") != location
        is_new = is_new or not _is_whole(f"{release}/{_ARCHIVE}", contents.hash_of(served))
        if is_new:
            _write_archive(f"{release}/{_ARCHIVE}", contents, served)
            storage.write(f"{release}/download", location)
            storage.write(f"{release}/hash", contents.hash)
        names = [name for name in os.listdir(module) if os.path.exists(f"{module}/{name}/hash")]
        names.sort(key=lambda name: ((versions.parse_version(name) or versions.Version(())).order, name))
        listing = json.dumps({"modules": [{"versions": [{"version": name} for name in names]}]})
        if DISK.read(f"{module}/versions") != listing.encode():
            storage.write(f"{module}/versions", listing)
    return is_new


def _write_archive(path: str, contents: Contents, names: dict[str, str]) -> None:
    with storage.replacing(path) as stream, gzip.GzipFile("", "wb", fileobj=stream, mtime=0) as packed:
        cache.pack(((name, contents.file(names[name])) for name in sorted(names)), packed)


def _is_whole(path: str, content_hash: str) -> bool:
    with suppress(OSError, EOFError, zlib.error), gzip.open(path) as stream:
        stream.seek(0, os.SEEK_END)  # which checks the checksum at its end
        return cache.unpacked(path, content_hash) is not None
    return False
