"""The permission bits and empty directories of an archive, which `init` keeps and the hash leaves out.

They are a map of octal modes. Three keys give the usual ones, and any other is the path of an exception or
of an empty directory. A directory's path ends in a slash.
"""

import posixpath
import stat
from collections import Counter
from collections.abc import Mapping

Modes = Mapping[str, str]


def _usual_key(name: str, is_executable: bool) -> str:
    if name.endswith("/"):
        return "/directories"
    return "/executables" if is_executable else "/files"


def compact(bits: Mapping[str, int]) -> Modes:
    """`bits` has the mode of each file and directory."""
    filled = {f"{posixpath.dirname(name.rstrip('/'))}/" for name in bits}
    by_key: dict[str, dict[str, str]] = {}
    for name, mode in sorted(bits.items()):
        by_key.setdefault(_usual_key(name, bool(mode & stat.S_IXUSR)), {})[name] = f"{mode & 0o777:03o}"
    modes = {}
    for key, alike in by_key.items():
        modes[key], _ = Counter(alike.values()).most_common(1)[0]
        for name, text in alike.items():
            if text != modes[key] or (name.endswith("/") and name not in filled):
                modes[name] = text
    return modes


def mode_of(modes: Modes, name: str, *, is_executable: bool = False) -> int | None:
    """None where it is left to the umask, as in a git checkout."""
    text = modes.get(name) or modes.get(_usual_key(name, is_executable))
    return int(text, 8) if text else None


def directories(modes: Modes) -> list[str]:
    return [name.removesuffix("/") for name in modes if name.endswith("/")]
