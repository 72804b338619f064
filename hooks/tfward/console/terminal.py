"""The one way to print."""

import errno
import io
import os
import re
import sys
from collections.abc import Sequence
from typing import TextIO

from tfward.model import Failure
from tfward.text.redaction import redact

_COLOURS = {"bold": "1", "error": "1;31", "warning": "1;33", "good": "32"}


def printable(text: str) -> str:
    """Text from a user's file as one inert line: no secret, terminal escape or CI workflow command."""
    text = redact(text)
    if not text.isprintable():
        text = "".join(map(_escaped, text))
    # CI runners take "##[...]" anywhere in a line, and "::" at its start, as a command.
    text = re.sub(r"##(?=\w*\[)", r"#\\x23", text)
    return re.sub(r"^(\s*):(?=:)", r"\1\\x3a", text)


def _escaped(char: str) -> str:
    if char.isprintable() or char == "\t":
        return char
    return ascii(char).strip("'")


def paint(style: str, text: str) -> str:
    is_coloured = (
        sys.stdout
        and sys.stdout.isatty()
        and not os.environ.get("NO_COLOR")
        and os.environ.get("TERM") != "dumb"
    )
    if is_coloured:
        return f"\x1b[{_COLOURS[style]}m{text}\x1b[0m"
    return text


def counted(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def first_few(names: Sequence[str], most: int) -> str:
    """With commas between them, and a count of the rest."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def show(text: str, stream: TextIO | None = None) -> None:
    """Prints text that is already safe. A closed pipe ends the output, but does not change the verdict."""
    stream = stream or sys.stdout
    if not text or stream is None:
        return
    _prefer_utf8(stream)
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not _is_closed_pipe(error):
            raise Failure(f"cannot write the output: {error.strerror}") from error


def _prefer_utf8(stream: TextIO) -> None:
    """On Windows, Python gives a pipe or file the old code page. pre-commit and CI logs expect UTF-8."""
    if sys.platform == "win32" and isinstance(stream, io.TextIOWrapper) and not os.getenv("PYTHONIOENCODING"):
        stream.reconfigure(encoding="utf-8")


def _is_closed_pipe(error: OSError) -> bool:
    return isinstance(error, BrokenPipeError) or (sys.platform == "win32" and error.errno == errno.EINVAL)


def say(*lines: str) -> None:
    show("\n".join(map(printable, lines)))


def complain(message: str) -> None:
    show(f"tfward: {printable(message)}", sys.stderr)
