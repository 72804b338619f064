"""Which changed files a module's commands may run or read."""

import posixpath
import re
from collections.abc import Iterator

from tfward.repository.filenames import kind_of
from tfward.review.release import Release
from tfward.review.results import Change
from tfward.system import storage

_SCRIPT = re.compile(r"\.(?:sh|bash|zsh|py|rb|pl|php|[cm]?js|ts|ps1|bat|cmd|exe|jar|go)$|/Makefile$")
_NOT_LOADED = re.compile(r"(?:^|/)(\.git\w+|examples?|tests?|docs?)/")
_INERT = re.compile(
    r"(?i)\.(?:md|rst|png|jpe?g|svg)$|/(?:licen[cs]e|notice|changelog|readme|codeowners|\.)[^/]*$"
)
# The module's directory as a whole, or a path into it that is only partly written out.
_OPEN_PATH = re.compile(r'path\.module(?!\}/[\w./ -]*\.\w+["\s\\])')


def changes(new: Release, commands: list[str], statuses: dict[str, str]) -> Iterator[Change]:
    """A command can reach a file under any name, so every script counts, and not only those that it names."""
    if not commands:
        return
    named = _named_by(commands, new)
    reaches_any = any(map(_OPEN_PATH.search, commands))
    for name, status in statuses.items():
        path = f"{new.root}/{name}"
        if path in named:
            reason = "a command uses this file"
        elif status == "removed" or _is_configuration(path) or _side_directory(path, new):
            continue
        elif _is_script(path, new) or (reaches_any and not _INERT.search(path)):
            reason = "the module's commands can reach this file"
        else:
            continue
        yield Change("code-execution", name, f"{status}; {reason}", may_be_patch=True)


def _is_script(path: str, release: Release) -> bool:
    return bool(_SCRIPT.search(path)) or release.tree.files.get(path, b"").startswith((b"#!", b"\x7fELF"))


def _is_configuration(path: str) -> bool:
    return kind_of(posixpath.basename(path)) in ("config", "lock", "test")


def _side_directory(path: str, release: Release) -> str:
    """The directory of examples, tests or docs that a file is in, if any."""
    found = _NOT_LOADED.search(storage.relative(path, release.root).removeprefix(release.subdir))
    return found[1] if found else ""


def _mentions(text: str, name: str) -> bool:
    return name in text and re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", text) is not None


def _named_by(commands: list[str], new: Release) -> set[str]:
    """The files whose names stand in a command, or in a file that one names."""
    named: set[str] = set()
    paths = [path for path in (*new.tree.files, *new.tree.links) if not _is_configuration(path)]
    sides = {path: _side_directory(path, new) for path in sorted(paths)}
    pending = [(command, "") for command in commands]
    for text, own_side in pending:
        for path, side in sides.items():
            if path in named or not _mentions(text, posixpath.basename(path)):
                continue
            # A script that names "package.json" does not mean the one in an example, unless it says so.
            if side and side != own_side and not _mentions(text, side):
                continue
            target = new.tree.resolve(path)
            named |= {path, target}
            if not path.endswith(".md"):
                pending.append((re.sub(r"(?m)^[ \t]*#.*", "", new.document(target).text), side))
    return named
