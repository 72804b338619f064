"""Files in Git LFS. A package has the pointer, which names the content by its SHA-256."""

import posixpath
import re
import tempfile
from collections.abc import Collection

from tfward.packages import scripts
from tfward.packages.contents import Contents, File
from tfward.system import git

_VERSION = b"version https://git-lfs.github.com/spec/v1\n"


def pointer_to(file: File) -> bytes:
    return b"%boid %b\nsize %d\n" % (_VERSION, File(file.content).digest.encode(), len(file.content))


def is_pointer(file: File) -> bool:
    return bool(re.fullmatch(re.escape(_VERSION) + rb"oid sha256:[0-9a-f]{64}\nsize \d+\n", file.content))


def needed_files(contents: Contents, subdirs: Collection[str]) -> list[str]:
    """The pointers that the modules in some directories may read, and that `init` would fill in here."""
    attributes = [name for name in contents.names() if posixpath.basename(name) == ".gitattributes"]
    if not any(b"filter=lfs" in contents.file(name).content for name in attributes):
        return []
    pointers = [name for name in contents.names() if is_pointer(contents.file(name))]
    needed = [name for name in pointers if any(scripts.may_read(contents, s, name) for s in subdirs)]
    return needed if needed and _is_set_up() else []


def _is_set_up() -> bool:
    settings = "config", "--get-regexp", r"^filter\.lfs\.(process|smudge)$"
    return bool(git.run_elsewhere(tempfile.gettempdir(), *settings, accept=(0, 1)))
