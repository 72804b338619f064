"""The diff that `--dry-run` prints. It is built from the edits, since comparing whole files is quadratic."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from tfward.console import patch
from tfward.console.terminal import complain, printable, show
from tfward.model import Span
from tfward.terraform.rewriting import RewrittenFile

_CONTEXT = 1  # The lines further away can hold anything, secrets included.
_NO_NEWLINE = "\\ No newline at end of file"


class _Stretch(NamedTuple):
    """The lines of the old text, counted from 0, and those that replace them."""

    old: range
    new: range


class _Lines:
    def __init__(self, text: str) -> None:
        self.written = re.findall("[^\n]*\n|[^\n]+", text)
        self.is_exact = True
        # In a diff from nothing, every line follows the three of the header, with its secrets hidden.
        self._hidden = [line[1:] for line in patch.unified("", "", text)[3:]]

    def shown(self, sign: str, numbers: range) -> Iterator[str]:
        for number in numbers:
            written = self.written[number].removesuffix("\n")
            line = printable(sign + self._hidden[number])
            # A terminal does not act on a BOM or a final CR, so they can be put back.
            if written.startswith("\ufeff"):
                line = line.replace("\\ufeff", "\ufeff", 1)
            if written.endswith("\r"):
                line += "\r"
            if line != sign + written:
                self.is_exact = False
            yield line
            if written == self.written[number]:
                yield _NO_NEWLINE


def show_diff(name: str, file: RewrittenFile) -> None:
    """Prints a diff that `git apply` takes, CRLF included, or says why this one will not apply."""
    old, new = _Lines(file.before.text), _Lines(file.after.text)
    lines = [printable(f"--- a/{name}"), printable(f"+++ b/{name}")]
    for hunk in _hunks(_changed(file, old.written, new.written)):
        lines += _hunk_lines(hunk, old, new)
    show("\n".join(lines))
    if not (old.is_exact and new.is_exact):
        complain(f"the diff of {name} will not apply: it hides a secret or escapes a character")


def _edited(file: RewrittenFile) -> list[_Stretch]:
    """The lines that edits touch. Edits on one line count as one."""
    stretches: list[_Stretch] = []
    added = 0
    for edit in sorted(file.authors):
        first, last = Span(file.before, edit.start).line - 1, Span(file.before, edit.end).line
        new_first = first + added
        added += edit.text.count("\n") - (last - first - 1)
        if stretches and first < stretches[-1].old.stop:
            previous = stretches.pop()
            first, new_first = previous.old.start, previous.new.start
        stretches.append(_Stretch(range(first, last), range(new_first, last + added)))
    return stretches


def _changed(file: RewrittenFile, old: list[str], new: list[str]) -> Iterator[_Stretch]:
    for before, after in _edited(file):
        matcher = SequenceMatcher(None, old[before.start : before.stop], new[after.start : after.stop])
        for kind, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
            if kind != "equal":
                yield _Stretch(
                    range(before.start + old_start, before.start + old_stop),
                    range(after.start + new_start, after.start + new_stop),
                )


def _hunks(stretches: Iterator[_Stretch]) -> list[list[_Stretch]]:
    hunks: list[list[_Stretch]] = []
    previous_stop = 0
    for stretch in stretches:
        if not hunks or stretch.old.start - previous_stop > 2 * _CONTEXT:
            hunks.append([])
        hunks[-1].append(stretch)
        previous_stop = stretch.old.stop
    return hunks


def _hunk_lines(hunk: list[_Stretch], old: _Lines, new: _Lines) -> Iterator[str]:
    first, last = hunk[0], hunk[-1]
    above = min(_CONTEXT, first.old.start)
    below = min(_CONTEXT, len(old.written) - last.old.stop)
    old_range = range(first.old.start - above, last.old.stop + below)
    new_range = range(first.new.start - above, last.new.stop + below)
    yield f"@@ -{old_range.start + 1},{len(old_range)} +{new_range.start + 1},{len(new_range)} @@"
    position = old_range.start
    for stretch in hunk:
        yield from old.shown(" ", range(position, stretch.old.start))
        yield from old.shown("-", stretch.old)
        yield from new.shown("+", stretch.new)
        position = stretch.old.stop
    yield from old.shown(" ", range(position, old_range.stop))
