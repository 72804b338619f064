"""Unified diffs, with the values of secret settings hidden."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from difflib import unified_diff

from tfward.console import secret_settings
from tfward.console.terminal import printable
from tfward.model import Failure
from tfward.system import git

# difflib's time grows with the square of the lines or worse. Up to here it is quicker than starting git.
_FEW_LINES = 100
_HUNK_HEADER = re.compile(r"@@ -(\d+)\S* \+(\d+)\S* @@")
_NO_NEWLINE = "\\ No newline at end of file"
_GIT_DIFF = "diff", "--no-index", "--no-ext-diff", "--no-textconv", "--no-color", "--diff-algorithm=myers"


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
    shown_before, shown_after = (secret_settings.hidden(read_as, lines) for lines in (before, after))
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
