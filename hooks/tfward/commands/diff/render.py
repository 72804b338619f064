"""A review as text, as JSON, and as Markdown for a pull request."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from tfward.commands.diff.results import KINDS, SUPPLY_CHAIN, Change, Review
from tfward.console.terminal import counted, paint, printable
from tfward.findings.formats.json_report import dump
from tfward.redaction import redact

_NOTHING = "No module pin has changed."
_FOLDED_FROM = 12


class _Item(NamedTuple):
    subject: str  # this and the last two come from files, and are shown as code
    message: str = ""
    detail: str = ""
    place: str = ""

    def line(self, code: Callable[[str], str]) -> str:
        said = ": ".join(filter(None, (code(self.subject), self.message, code(self.detail))))
        return f"{said} ({code(self.place)})" if self.place else said


class _Section(NamedTuple):
    heading: str
    items: list[_Item]
    verbatim: tuple[str, ...] = ()


def _verdict(review: Review) -> str:
    reason = {"major": "breaking changes", "minor": "additions or new behaviour"}.get(review.needed_step)
    if review.is_understated:
        return f"Understated: this {review.step} release has {reason}, so it should be {review.needed_step}."
    taken = f"This is a {review.step}{' release' * (review.step != 'downgrade')}. " if review.step else ""
    return f"{taken}The changes call for a {review.needed_step} release."


def _sections(review: Review, with_patch: bool) -> Iterator[_Section]:
    def listed(changes: list[Change]) -> Iterator[_Section]:
        for kind, group in groupby(changes, key=lambda change: change.kind):
            items = [_Item(*change[1:]) for change in group]
            yield _Section(f"{KINDS[kind][0]} ({len(items)})", items)

    pulled_in = [change for change in review.changes if change.kind in SUPPLY_CHAIN]
    yield from listed(pulled_in)
    if review.breaks:
        items = [_Item(found.place, found.message, found.subject) for found in review.breaks]
        yield _Section(f"Lines to change in this repository ({len(items)})", items)
    yield from listed(review.changes[len(pulled_in) :])
    yield _Section("Version step", [_Item("", _verdict(review))])
    added, removed = sum(file.added for file in review.files), sum(file.removed for file in review.files)
    items = [_Item(file.path, f"{file.status}, +{file.added} -{file.removed}") for file in review.files]
    yield _Section(f"{counted(len(items), 'file')} changed, +{added} -{removed}", items)
    if review.changelog:
        yield _Section("Changelog", [], tuple(review.changelog))
    if with_patch:
        yield _Section("Patch", [], tuple(line for file in review.files for line in file.patch))


def _title(review: Review) -> str:
    return f"{review.source} {review.old} -> {review.new}".strip()


def as_text(reviews: list[Review], with_patch: bool) -> str:
    lines = []
    for review in reviews:
        lines += [
            paint("bold", printable(_title(review))),
            *(printable(f"  called at {at}") for at in review.callers),
        ]
        for heading, items, verbatim in _sections(review, with_patch):
            lines += ["", paint("bold", heading), *(printable(f"  {line}") for line in verbatim)]
            lines += [printable(f"  {item.line(str)}") for item in items]
        lines.append("")
    return "\n".join(lines[:-1]) or _NOTHING


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    """In a code span, a module's text can be no link, image, mention or HTML."""
    text = printable(text)
    space = " " * ("`" in text)
    return f"{_fence(text, 1)}{space}{text}{space}{_fence(text, 1)}" if text else ""


def as_markdown(reviews: list[Review], with_patch: bool) -> str:
    parts = []
    for review in reviews:
        parts.append(f"## {_code(_title(review))}")
        parts += [f"Called at {', '.join(map(_code, review.callers))}."] * bool(review.callers)
        for number, (heading, items, verbatim) in enumerate(_sections(review, with_patch)):
            body = "\n".join(f"- {item.line(_code)}" for item in items)
            if verbatim:
                text = "\n".join(map(printable, verbatim))
                body = (
                    f"{_fence(text, 3)}{'diff' if heading == 'Patch' else 'text'}\n{text}\n{_fence(text, 3)}"
                )
            is_folded = (
                number and len(items) + len(verbatim) >= _FOLDED_FROM and not heading.startswith("Lines")
            )
            parts.append(
                f"<details><summary>{heading}</summary>\n\n{body}\n\n</details>"
                if is_folded
                else f"### {heading}\n\n{body}"
            )
    return "\n\n".join(parts) or _NOTHING


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_redacted, value))
    return redact(value) if isinstance(value, str) else value


def as_json(reviews: list[Review], with_patch: bool) -> str:
    listed = [
        review._asdict()
        | {
            "changes": [change._asdict() for change in review.changes],
            "breaks": [found._asdict() for found in review.breaks],
            "files": [
                {k: v for k, v in file._asdict().items() if with_patch or k != "patch"}
                for file in review.files
            ],
            "needed_step": review.needed_step,
            "is_understated": review.is_understated,
        }
        for review in reviews
    ]
    return dump({"format": 1, "reviews": _redacted(listed)})


FORMATS = {"text": as_text, "json": as_json, "markdown": as_markdown}
