"""Unified diffs, with the values of secret settings hidden."""

import os
import re
import tempfile
from contextlib import suppress
from difflib import unified_diff

from tfward import git
from tfward.console import secret_settings
from tfward.model import Failure

# difflib's time grows with the square of the lines or worse. Up to here it is quicker than starting git.
_FEW_LINES = 100
_HUNK_HEADER = re.compile(r"@@ -(\d+)\S* \+(\d+)\S* @@")
_GIT_DIFF = "diff", "--no-index", "--no-ext-diff", "--no-textconv", "--no-color", "--diff-algorithm=myers"


def unified(name: str, old: str, new: str, context: int = 3) -> list[str]:
    if old == new:
        return []
    before, after = (re.findall("[^\n]*\n|[^\n]+", text) for text in (old, new))
    shown_before, shown_after = (secret_settings.hidden(name, lines) for lines in (before, after))
    output = [f"--- a/{name}", f"+++ b/{name}"]
    old_index = new_index = 0
    for row in _hunks(before, after, context):
        if header := _HUNK_HEADER.match(row):
            output.append(header[0])
            old_index, new_index = int(header[1]) - 1, int(header[2]) - 1
            continue
        sign = row[0]
        if sign != "+":
            line = shown_before[old_index]
            old_index += 1
        if sign != "-":
            line = shown_after[new_index]
            new_index += 1
        output.append(sign + line.rstrip("\r\n"))
        if not line.endswith("\n"):
            output.append("\\ No newline at end of file")
    return output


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
