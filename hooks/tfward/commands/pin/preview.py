"""The diff that `--dry-run` prints."""

import re

from tfward.console import patch
from tfward.console.terminal import complain, printable, show
from tfward.model import Document

_HUNK = re.compile(r"@@ -([0-9]+)(?:,[0-9]+)? \+([0-9]+)")


def show_diff(name: str, before: Document, after: Document) -> None:
    """Prints a diff that `git apply` takes, CRLF included, or says why this one will not apply."""
    old, new = before.text.split("\n"), after.text.split("\n")
    # One line of context, because the lines further away can hold anything, secrets included.
    diff = patch.unified(name, before.text, after.text, context=1)
    shown = [printable(line) for line in diff[:2]]
    is_exact = True
    old_index = new_index = 0
    for line in map(printable, diff[2:]):
        if hunk := _HUNK.match(line):
            old_index, new_index = int(hunk[1]) - 1, int(hunk[2]) - 1
        elif not line.startswith("\\"):
            sign = line[0]
            if sign in " -":
                original = old[old_index]
                old_index += 1
            if sign in " +":
                original = new[new_index]
                new_index += 1
            line = _with_marks_of(original, line)
            is_exact = is_exact and line[1:] == original
        shown.append(line)
    show("\n".join(shown))
    if not is_exact:
        complain(f"the diff of {name} will not apply: it hides a secret or escapes a character")


def _with_marks_of(original: str, line: str) -> str:
    """Puts back the BOM and the CR, which a terminal does not act on there."""
    if original.startswith("\ufeff"):
        line = line.replace("\\ufeff", "\ufeff", 1)
    if original.endswith("\r"):
        line += "\r"
    return line
