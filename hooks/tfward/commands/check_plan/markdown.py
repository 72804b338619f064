"""A plan's report as a pull request's comment."""

from tfward.commands.check_plan import layout
from tfward.commands.check_plan.gate import Entry, Outcome
from tfward.console.markdown import code_span

# GitHub refuses a comment of more than 65,536 characters.
_MOST_CHARACTERS = 60_000
_DEEPEST_INDENT = 4


def render(outcome: Outcome, start: str) -> str:
    items = [f"- {code_span(notice)}" for notice in outcome.notices]
    for depth, entry in layout.nested(outcome.entries):
        indent = "  " * min(depth, _DEEPEST_INDENT)
        items.append("\n".join(indent + line for line in _lines(entry, start)))
    items += [f"- allowed ({change.action}): {code_span(change.subject)}" for change in outcome.allowed]
    return "\n".join(["### tfward check-plan", "", layout.summary(outcome), "", *_fitting(items)]).rstrip()


def _lines(entry: Entry, start: str) -> list[str]:
    finding = entry.finding
    place = code_span(layout.place(finding.span, start))
    return [
        f"- **{finding.severity}** {finding.rule} at {place}: {code_span(finding.message)}",
        *(f"  - {label}: {code_span(text)}" for label, text in layout.details(entry, start)),
        f"  - fix: {code_span(finding.fix)}",
    ]


def _fitting(items: list[str]) -> list[str]:
    size = 0
    for count, item in enumerate(items):
        size += len(item) + 1
        if size > _MOST_CHARACTERS:
            return [*items[:count], "", f"{len(items) - count:,} more are left out. `--format text` has all."]
    return items
