"""A plan's report for a terminal."""

from functools import lru_cache

from tfward import storage
from tfward.commands.check_plan import layout
from tfward.commands.check_plan.gate import Entry, Outcome
from tfward.console.terminal import paint, printable

_DEEPEST_INDENT = 4

# The instances of one resource share most of their lines.
_printable = lru_cache(maxsize=4096)(printable)


def render(outcome: Outcome, start: str) -> str:
    lines = []
    for depth, entry in layout.nested(outcome.entries):
        indent = "    " * min(depth, _DEEPEST_INDENT)
        lines += [indent + line for line in _lines(entry, start)]
    lines += [printable(f"allowed: {change.subject} ({change.action})") for change in outcome.allowed]
    lines += map(printable, outcome.notices)
    return "\n".join([*lines, layout.summary(outcome)])


def _lines(entry: Entry, start: str) -> list[str]:
    finding = entry.finding
    line, column = finding.span.document.position(finding.span.start)
    place = paint("bold", _printable(f"{storage.relative(finding.span.path, start)}:{line}:{column}:"))
    rule = paint(finding.severity, f"{finding.severity}[{finding.rule}]")
    details = [_printable(f"  {label}: {text}") for label, text in layout.details(entry, start)]
    return [f"{place} {rule} {printable(finding.message)}", *details, f"  fix: {printable(finding.fix)}"]
