"""The names in Terragrunt's cache: DOWNLOAD_DIR/hash of the unit/hash of the source's URL/SUBDIR."""

import base64
import hashlib
import os
import re

from tfward.repository.trees import DISK

NAME = ".terragrunt-cache"
REPLACED_BY = ".tfward-replaced"  # names the checkout that stands in for a unit's source
VERSION_FILE = ".terragrunt-source-version"
INIT_REQUIRED = ".terragrunt-init-required"


def terragrunt_hash(text: str) -> str:
    digest = hashlib.sha1(os.fsencode(text), usedforsecurity=False).digest()
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


def download_above(directory: str) -> str | None:
    """The top of the download that a directory is in. The outermost counts, since a package can fake one."""
    for found in re.finditer(r"(?=(/[\w-]{27}/[\w-]{27})(?:/|\Z))", directory):
        if os.path.isfile(f"{directory[: found.end(1)]}/{VERSION_FILE}"):
            return directory[: found.end(1)]
    return None


def version_in(root: str) -> str:
    return (DISK.read(f"{root}/{VERSION_FILE}") or b"").decode(errors="replace").strip()


def is_copied_from_disk(root: str) -> bool:
    """A local source's version is a SHA-256 of file times, and a remote one's a SHA-1 of its query."""
    return bool(re.fullmatch("[0-9a-f]{64}", version_in(root)))


def unit_directory(path: str) -> str:
    """A directory in a unit's cache stands for the unit."""
    return path.partition(f"/{NAME}/")[0]
