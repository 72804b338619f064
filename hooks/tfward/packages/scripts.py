"""Which files of a package a module's commands may run or read."""

import posixpath
import re

from tfward.packages.contents import Contents
from tfward.repository.filenames import kind_of
from tfward.system import storage

_SCRIPT = re.compile(r"\.(?:sh|bash|zsh|py|rb|pl|php|[cm]?js|ts|ps1|bat|cmd|exe|jar|go)$")
_NOT_LOADED = re.compile(r"(?:^|/)(\.git\w+|\.circleci|\.ci|examples?|tests?|docs?)/")
_INERT = re.compile(
    r"(?i)\.(?:md|rst|png|jpe?g|svg)$|(?:^|/)(?:licen[cs]e|notice|changelog|readme|codeowners|makefile|\.)[^/]*$"
)
# The module's directory as a whole, or a path into it that is only partly written out.
_OPEN_PATH = re.compile(r'path\.module(?!\}/[\w./ -]*\.\w+["\s\\])')


def reachable_files(contents: Contents, subdir: str, commands: list[str]) -> dict[str, str]:
    """Each with the reason. A command can reach a script under any name, so every script counts."""
    if not commands:
        return {}
    sides = {name: side_directory(name, subdir) for name in contents.names() if not _is_configuration(name)}
    found = dict.fromkeys(_named_by(commands, contents, sides), "a command uses this file")
    reaches_any = any(map(_OPEN_PATH.search, commands))
    for name, side in sides.items():
        if not side and (is_script(name, contents) or (reaches_any and not _INERT.search(name))):
            found.setdefault(name, "the module's commands can reach this file")
    return found


def may_read(contents: Contents, subdir: str, name: str) -> bool:
    """Whether a module's code names a file, or has it among its own files and not as a document."""
    directory = contents.directory(posixpath.normpath(f"{contents.root}/{subdir}"))
    if any(_is_named(name, file.document.text) for file in directory.config_files):
        return True
    is_inside = subdir == "." or storage.is_within(name, subdir)
    return is_inside and not side_directory(name, subdir) and not _INERT.search(name)


def is_script(name: str, contents: Contents) -> bool:
    return bool(_SCRIPT.search(name)) or contents.file(name).content.startswith((b"#!", b"\x7fELF"))


def _is_configuration(name: str) -> bool:
    return kind_of(posixpath.basename(name)) in ("config", "lock", "test")


def side_directory(name: str, subdir: str) -> str:
    """The directory of examples, tests, docs or CI settings that a file is in, if any."""
    found = _NOT_LOADED.search(name.removeprefix(f"{subdir}/"))
    return found[1] if found else ""


def _mentions(text: str, name: str) -> bool:
    return name in text and re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", text) is not None


def _is_named(name: str, text: str) -> bool:
    base_name = posixpath.basename(name)
    is_makefile = base_name.lower() in ("makefile", "gnumakefile")
    return _mentions(text, base_name) or (is_makefile and _mentions(text, "make"))


def _named_by(commands: list[str], contents: Contents, sides: dict[str, str]) -> set[str]:
    """The files whose names stand in a command, or in a file that one names."""
    named: set[str] = set()
    pending = [(command, "") for command in commands]
    for text, own_side in pending:
        for name, side in sides.items():
            if name in named or not _is_named(name, text):
                continue
            # A script that names "package.json" does not mean the one in an example, unless it says so.
            if side and side != own_side and not _mentions(text, side):
                continue
            named.add(name)
            target = storage.relative(contents.tree.resolve(f"{contents.root}/{name}"), contents.root)
            if target in sides:
                named.add(target)
                if not name.endswith(".md"):
                    code = contents.file(target).content.decode(errors="replace")
                    pending.append((re.sub(r"(?m)^[ \t]*#.*", "", code), side))
    return named
