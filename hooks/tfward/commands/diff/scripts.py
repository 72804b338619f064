"""Which changed files a module's commands may run or read."""

import posixpath
import re
from collections.abc import Iterator

from tfward.commands.diff.release import Release
from tfward.commands.diff.results import Change, FileChange
from tfward.repository.filenames import kind_of
from tfward.repository.revisions import PACKAGE

_SCRIPT = re.compile(r"\.(?:sh|bash|zsh|py|rb|pl|php|[cm]?js|ts|ps1|bat|cmd|exe|jar|go)$|/Makefile$")
_NOT_LOADED = re.compile(r"(?:^|/)(?:\.git\w+|examples?|tests?|docs?)/")
_INERT = re.compile(
    r"(?i)\.(?:md|rst|png|jpe?g|svg)$|/(?:licen[cs]e|notice|changelog|readme|codeowners|\.)[^/]*$"
)
# The module's directory as a whole, or a path into it that is only partly written out.
_OPEN_PATH = re.compile(r'path\.module(?!\}/[\w./ -]*\.\w+["\s\\])')


def changes(new: Release, commands: list[str], files: list[FileChange]) -> Iterator[Change]:
    """A command can reach a file under any name, so every script counts, and not only those that it names."""
    named = _named_by(commands, new)
    reaches_any = any(map(_OPEN_PATH.search, commands))
    for file in files if commands else ():
        path = f"{PACKAGE}/{file.path}"
        is_script = _SCRIPT.search(path) or new.tree.files.get(path, b"").startswith((b"#!", b"\x7fELF"))
        if path in named:
            yield Change("code-execution", file.path, f"{file.status}; a command uses this file")
        elif (
            file.status == "removed"
            or _is_configuration(path)
            or _NOT_LOADED.search(file.path.removeprefix(new.subdir))
        ):
            continue
        elif is_script or (reaches_any and not _INERT.search(path)):
            yield Change(
                "code-execution", file.path, f"{file.status}; the module's commands can reach this file"
            )


def _is_configuration(path: str) -> bool:
    return kind_of(posixpath.basename(path)) in ("config", "lock", "test")


def _named_by(commands: list[str], new: Release) -> set[str]:
    """The files whose names stand in a command, or in a file that one names."""
    named: set[str] = set()
    candidates = {path for path in (*new.tree.files, *new.tree.links) if not _is_configuration(path)}
    texts = list(commands)
    for text in texts:
        for path in sorted(candidates - named):
            name = posixpath.basename(path)
            if name in text and re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", text):
                target = new.tree.resolve(path)
                named |= {path, target}
                code = new.tree.files.get(target, b"").decode(errors="replace")
                texts.append("" if path.endswith(".md") else re.sub(r"(?m)^[ \t]*#.*", "", code))
    return named
