"""A directory of locked packages, which a web server can also serve as a module registry.

packages/HASH.tar                                   for `tfward install --from`
modules/HOST/NAMESPACE/NAME/SYSTEM/versions         the module registry protocol
modules/HOST/NAMESPACE/NAME/SYSTEM/VERSION/download, package.tar.gz and hash
"""

import gzip
import json
import os
import re
from collections.abc import Callable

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


def reader(directory: str) -> Callable[[str], Contents | None]:
    if not os.path.isdir(directory):
        raise Failure(f"--from {directory}: no such directory")

    def read(content_hash: str) -> Contents | None:
        contents = cache.unpacked(_path(directory, content_hash), content_hash)
        if contents:
            cache.keep(contents)  # for Terragrunt's hook, which is not told of the mirror
        return contents

    return read


def add(directory: str, contents: Contents) -> bool:
    """Whether it was not there yet, or was damaged."""
    path = _path(directory, contents.hash)
    if cache.unpacked(path, contents.hash):
        return False
    storage.write(path, cache.packed(contents.files()))
    return True


def publish(directory: str, package: Package) -> bool:
    """Adds a registry's release to the registry. Raises Refusal if that has other content for it."""
    address, version = package.identity
    if not re.fullmatch(r"\w[\w.:-]*(?:/\w[\w-]*){3}/\w[\w.+-]*", f"{address}/{version}"):
        raise Failure(f"{package.identity} has no name that can be a path")
    module = f"{directory}/modules/{address}"
    with write_lock.held(f"{module}/versions"):
        published = DISK.read(f"{module}/{version}/hash")
        if published not in (None, package.contents.hash.encode()):
            raise Refusal(f"the mirror has other content for {package.identity}, which stays as it is")
        if published is None:
            # `init` unpacks a link as an empty file.
            archive = gzip.compress(cache.packed(package.contents.files_without_links()), mtime=0)
            storage.write(f"{module}/{version}/{_ARCHIVE}", archive)
            storage.write(f"{module}/{version}/download", json.dumps({"location": f"./{_ARCHIVE}"}))
            storage.write(f"{module}/{version}/hash", package.contents.hash)
        names = [name for name in os.listdir(module) if os.path.exists(f"{module}/{name}/hash")]
        names.sort(key=lambda name: ((versions.parse_version(name) or versions.Version(())).order, name))
        listing = json.dumps({"modules": [{"versions": [{"version": name} for name in names]}]})
        if DISK.read(f"{module}/versions") != listing.encode():
            storage.write(f"{module}/versions", listing)
    return published is None
