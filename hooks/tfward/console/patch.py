"""Unified diffs, with the values of secret settings hidden.

A diff is read to find harmful code, so a value that is a command or a reference stays visible.
"""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from difflib import unified_diff

from tfward.console.terminal import printable
from tfward.model import Failure
from tfward.system import git
from tfward.text.redaction import HIDDEN

# difflib's time grows with the square of the lines or worse. Up to here it is quicker than starting git.
_FEW_LINES = 100
_HUNK_HEADER = re.compile(r"@@ -(\d+)\S* \+(\d+)\S* @@")
_NO_NEWLINE = "\\ No newline at end of file"
_GIT_DIFF = "diff", "--no-index", "--no-ext-diff", "--no-textconv", "--no-color", "--diff-algorithm=myers"
_WORDS = (
    r"passw(?:or)?d|passphrase|secret|token|credential|authorization"
    r"|[_-](?:key|pass|pwd)(?![a-z])|(?:api|access|private)key"
)
_NAME = rf"""(?:{_WORDS})[\w-]{{0,20}}+["']?"""
_VALUE = (
    r'(?:"(?P<double>(?:[^"\\\n]|\\.){1,4096}+)"'
    r"|'(?P<single>[^'\n]{1,4096}+)'"
    r"""|(?P<bare>[^\s"';&|`<>]{1,4096}+))"""
)
_SEPARATOR = r"(?P<separator>[ \t]{0,80}+(?::?=(?![=>~])|:(?!:))[ \t]{0,80}+)"
_MARK = re.compile(rf"(?i){_WORDS}|private key")
_SETTING = re.compile(rf"""(?i){_NAME}{_SEPARATOR}(?P<scheme>(?:bearer|basic|token) )?{_VALUE}""")
_OPTION = re.compile(rf"""(?i)--[\w-]{{0,20}}?(?:password|secret|token|api-key) (?!-){_VALUE}""")
# In these files a value without quotes runs to the end of the line.
_LINE_SETTING = re.compile(
    rf"""(?i)^[\w \t."'-]{{0,200}}?{_NAME}{_SEPARATOR}(?P<bare>[^\s"'|>{{\[#][^\r\n]*+)"""
)
_LINE_FILES = (".yaml", ".yml", ".ini", ".cfg", ".properties")
_HCL_FILES = (".tf", ".tofu", ".hcl", ".tfvars")
_COMMAND = re.compile(r"\$\(|`")
_REFERENCE = re.compile(r"\$\{|\{\{|^\$[A-Za-z_]\w*$")
_EXPRESSION = re.compile(r"[\w.]*+[(\[{]|(?:var|local|data|module|each)\.|(?:true|false|null|None)\b")
# The lines after one of these are the secret: a private key, a heredoc or a YAML block.
_OPENING = re.compile(
    rf"""(?i)-----BEGIN [A-Z ]*PRIVATE KEY|{_NAME}[ \t]*[=:][ \t]*(?:[|>][+-]?|<<-?(?P<end>\w+))\s*$"""
)
_ONE_WORD = re.compile(r"(\s*+)([^\s`;|&(){}]++)(\s*+)")


def unified(name: str, old: str, new: str, context: int = 3) -> list[str]:
    return [shown.rstrip("\r\n") for shown, _ in _rows(name, old, new, context, name)]


def applicable(name: str, old: str, new: str) -> tuple[str, bool]:
    """A printable diff that `git apply` takes, CRLF included, and whether nothing in it had to be hidden."""
    lines, is_exact = [], True
    # One line of context, since those further away can hold anything, secrets included.
    for shown, written in _rows(name, old, new, 1, ""):
        written = written.removesuffix("\n")
        line = printable(shown.rstrip("\r\n"))
        # A terminal does not act on a BOM or a final CR, so they can be put back.
        if written.startswith("\ufeff", 1):
            line = line.replace("\\ufeff", "\ufeff", 1)
        if written.endswith("\r"):
            line += "\r"
        is_exact &= line == written
        lines.append(line)
    return "\n".join(lines), is_exact


def _rows(name: str, old: str, new: str, context: int, read_as: str) -> Iterator[tuple[str, str]]:
    """Each row as it may be shown, and as it is. The name `read_as` decides which settings are secret."""
    if old == new:
        return
    before, after = (re.findall("[^\n]*\n|[^\n]+", text) for text in (old, new))
    shown_before, shown_after = (_hidden(read_as, lines) for lines in (before, after))
    for row in (f"--- a/{name}", f"+++ b/{name}"):
        yield row, row
    old_index = new_index = 0
    for row in _hunks(before, after, context):
        if header := _HUNK_HEADER.match(row):
            yield header[0], header[0]
            old_index, new_index = int(header[1]) - 1, int(header[2]) - 1
            continue
        sign = row[0]
        if sign != "+":
            shown, line = shown_before[old_index], before[old_index]
            old_index += 1
        if sign != "-":
            shown, line = shown_after[new_index], after[new_index]
            new_index += 1
        yield sign + shown, sign + line
        if not line.endswith("\n"):
            yield _NO_NEWLINE, _NO_NEWLINE


def _hunks(before: list[str], after: list[str], context: int) -> list[str]:
    """The hunks of a diff in which each line is replaced by a number, so that no content reaches the disk."""
    numbers = {line: f"{number}\n" for number, line in enumerate(dict.fromkeys(before + after))}
    old, new = [numbers[line] for line in before], [numbers[line] for line in after]
    if old and new and max(len(old), len(new)) > _FEW_LINES:
        # Two directories can be compared on a machine that has no git.
        with suppress(Failure):
            return _hunks_from_git(old, new, context)
    return list(unified_diff(old, new, n=context))[2:]


def _hunks_from_git(old: list[str], new: list[str], context: int) -> list[str]:
    with tempfile.TemporaryDirectory() as directory:
        for name, lines in (("old", old), ("new", new)):
            with open(os.path.join(directory, name), "w", newline="") as stream:
                stream.writelines(lines)
        arguments = *_GIT_DIFF, "--text", f"--unified={context}", "--inter-hunk-context=0", "old", "new"
        output = git.run_elsewhere(directory, *arguments, accept=(1,)).decode(errors="replace")
    if "\n@@ " not in output:
        raise Failure("git diff showed no change")
    return output[output.index("\n@@ ") + 1 :].splitlines()


def _hidden(name: str, lines: list[str]) -> list[str]:
    """The same number of lines. All of a file is needed, since a hunk can start inside a private key."""
    shown = []
    opening: re.Match[str] | None = None
    for line in lines:
        word = _ONE_WORD.fullmatch(line)
        if opening and word and word[2] != opening["end"] and not word[2].endswith(":"):
            shown.append(word[1] + HIDDEN + word[3])
        elif _MARK.search(line):
            opening = _OPENING.search(line)
            shown.append(_hide_in_line(name, line))
        else:
            opening = None
            shown.append(line)
    return shown


def _hide_in_line(name: str, line: str) -> str:
    def hide_setting(match: re.Match[str]) -> str:
        if match["bare"] and not _is_literal(name, match):
            return match[0]
        return _hide_value(match)

    if name.endswith(_LINE_FILES) and not re.search(r"[;|&] ", line):
        line = _LINE_SETTING.sub(_hide_value, line)
    return _OPTION.sub(_hide_value, _SETTING.sub(hide_setting, line))


def _is_literal(name: str, match: re.Match[str]) -> bool:
    """Whether a value without quotes is text, and neither an expression nor the next word of a sentence."""
    if match["scheme"]:
        return True
    if "=" in match["separator"]:
        return match["separator"] == "=" or not name.endswith(_HCL_FILES)
    rest = match.string[match.end() :].strip()
    return not rest or rest.startswith(("#", "}", '"', "'")) or match["bare"].endswith(",")


def _hide_value(match: re.Match[str]) -> str:
    group = match.lastgroup or ""
    value = match[group]
    if _COMMAND.search(value) or _REFERENCE.search(value) or (group == "bare" and _EXPRESSION.match(value)):
        return match[0]
    return (
        match.string[match.start() : match.start(group)]
        + HIDDEN
        + match.string[match.end(group) : match.end()]
    )
