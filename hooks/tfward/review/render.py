"""A review as text, as JSON, and as Markdown for a pull request."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from tfward import storage
from tfward.console.markdown import code_span
from tfward.console.terminal import counted, paint, printable
from tfward.findings.formats.json_report import dump
from tfward.model import Span
from tfward.redaction import redact
from tfward.repository.revisions import PACKAGE
from tfward.review.results import KINDS, SUPPLY_CHAIN, Change, Review

_NOTHING = "No module pin has changed."
_FOLDED_FROM = 12
_UNITS_NAMED = 20


class Options(NamedTuple):
    cwd: str  # the caller's paths count from here
    with_patch: bool = False


class _Bullet(NamedTuple):
    subject: str  # this and the last two come from files, and are shown as code
    message: str = ""
    detail: str = ""
    place: str = ""

    def line(self, code: Callable[[str], str]) -> str:
        said = ": ".join(filter(None, (code(self.subject), self.message, code(self.detail))))
        if self.place:
            return f"{said} ({code(self.place)})"
        return said


class _Section(NamedTuple):
    heading: str
    items: list[_Bullet]
    verbatim: tuple[str, ...] = ()
    language: str = "text"
    may_fold: bool = True


def _place(change: Change) -> str:
    if change.span is None:
        return ""
    return storage.path_and_line(change.span, PACKAGE)


def _callers(review: Review, options: Options) -> list[str]:
    return _places(review.callers, options)


def _places(spans: Iterable[Span], options: Options) -> list[str]:
    return list(dict.fromkeys(storage.path_and_line(span, options.cwd) for span in spans))


def _units(review: Review, options: Options) -> list[str]:
    return [storage.relative(path, options.cwd) for path in review.units]


def _copy(review: Review, options: Options) -> str:
    if not review.vendored:
        return ""
    return storage.relative(review.vendored, options.cwd)


def _unit_list(review: Review, options: Options, code: Callable[[str], str]) -> str:
    names = _units(review, options)
    listed = ", ".join(map(code, names[:_UNITS_NAMED]))
    if len(names) > _UNITS_NAMED:
        listed += f" and {len(names) - _UNITS_NAMED:,} more"
    return f"{counted(len(names), 'unit')}: {listed}"


def _verdict(review: Review) -> str:
    if review.is_understated:
        reason = "additions or new behaviour"
        if any(change.is_certain for change in review.changes):
            reason = "breaking changes"
        return f"Understated: this {review.bump} release has {reason}, so it should be {review.needed_bump}."
    needed = f"The changes call for a {review.needed_bump} release."
    if review.bump == "downgrade":
        return f"This is a downgrade. {needed}"
    if review.bump:
        return f"This is a {review.bump} release. {needed}"
    return needed


def _heading(change: Change) -> str:
    heading = KINDS[change.kind].heading
    if change.is_certain:
        return f"Breaking: {heading[0].lower()}{heading[1:]}"
    if change.is_possible:
        return f"To review: {heading[0].lower()}{heading[1:]}"
    return heading


def _change_sections(changes: list[Change]) -> Iterator[_Section]:
    for heading, group in groupby(changes, key=_heading):
        items = [_Bullet(change.subject, change.message, change.detail, _place(change)) for change in group]
        yield _Section(f"{heading} ({len(items)})", items)


def _break_sections(review: Review, options: Options) -> Iterator[_Section]:
    for verb, is_certain in (("change", True), ("check", False)):
        items = [
            _Bullet(storage.path_and_line(found.span, options.cwd), found.message, found.subject)
            for found in review.breaks
            if found.is_certain == is_certain
        ]
        if items:
            yield _Section(f"Lines to {verb} in this repository ({len(items)})", items, may_fold=False)


def _sections(review: Review, options: Options) -> Iterator[_Section]:
    yield from _change_sections([change for change in review.changes if change.kind in SUPPLY_CHAIN])
    yield from _break_sections(review, options)
    yield from _change_sections([change for change in review.changes if change.kind not in SUPPLY_CHAIN])
    yield _Section("Version bump", [_Bullet("", _verdict(review))])
    added, removed = sum(file.added for file in review.files), sum(file.removed for file in review.files)
    items = [_Bullet(file.path, f"{file.status}, +{file.added} -{file.removed}") for file in review.files]
    yield _Section(f"{counted(len(items), 'file')} changed, +{added} -{removed}", items)
    if review.changelog:
        yield _Section("Changelog", [], tuple(review.changelog))
    if options.with_patch:
        yield _Section("Patch", [], tuple(line for file in review.files for line in file.patch), "diff")


def _title(review: Review) -> str:
    return f"{review.source} {review.old} -> {review.new}".strip()


def as_text(reviews: list[Review], options: Options) -> str:
    texts = []
    for review in reviews:
        lines = [paint("bold", printable(_title(review)))]
        lines += [printable(f"  called at {place}") for place in _callers(review, options)]
        lines += [printable(f"  pinned at {place}") for place in _places(review.pins, options)]
        if review.vendored:
            lines.append(printable(f"  vendored in {_copy(review, options)}"))
        if review.units:
            lines.append(f"  run by {_unit_list(review, options, printable)}")
        for section in _sections(review, options):
            lines += ["", paint("bold", section.heading)]
            lines += [printable(f"  {line}") for line in section.verbatim]
            lines += [printable(f"  {item.line(str)}") for item in section.items]
        texts.append("\n".join(lines))
    return "\n\n".join(texts) or _NOTHING


def _fence(text: str) -> str:
    return "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])


def _markdown_section(section: _Section, *, is_first: bool) -> str:
    body = "\n".join(f"- {item.line(code_span)}" for item in section.items)
    if section.verbatim:
        text = "\n".join(map(printable, section.verbatim))
        body = f"{_fence(text)}{section.language}\n{text}\n{_fence(text)}"
    is_long = len(section.items) + len(section.verbatim) >= _FOLDED_FROM
    if is_long and section.may_fold and not is_first:
        return f"<details><summary>{section.heading}</summary>\n\n{body}\n\n</details>"
    return f"### {section.heading}\n\n{body}"


def as_markdown(reviews: list[Review], options: Options) -> str:
    parts = []
    for review in reviews:
        parts.append(f"## {code_span(_title(review))}")
        if review.callers:
            parts.append(f"Called at {', '.join(map(code_span, _callers(review, options)))}.")
        if review.pins:
            parts.append(f"Pinned at {', '.join(map(code_span, _places(review.pins, options)))}.")
        if review.vendored:
            parts.append(f"Vendored in {code_span(_copy(review, options))}.")
        if review.units:
            parts.append(f"Run by {_unit_list(review, options, code_span)}.")
        for number, section in enumerate(_sections(review, options)):
            parts.append(_markdown_section(section, is_first=number == 0))
    return "\n\n".join(parts) or _NOTHING


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_redacted, value))
    if isinstance(value, str):
        return redact(value)
    return value


def _fields(review: Review, options: Options) -> dict[str, Any]:
    changes = [
        {
            "kind": change.kind,
            "subject": change.subject,
            "message": change.message,
            "detail": change.detail,
            "place": _place(change),
            "is_certain": change.is_certain,
        }
        for change in review.changes
    ]
    breaks = [
        {
            "place": storage.path_and_line(found.span, options.cwd),
            "subject": found.subject,
            "message": found.message,
            "is_certain": found.is_certain,
        }
        for found in review.breaks
    ]
    files = [file._asdict() for file in review.files]
    if not options.with_patch:
        for file in files:
            del file["patch"]
    return {
        "source": review.source,
        "old": review.old,
        "new": review.new,
        "callers": _callers(review, options),
        "pins": _places(review.pins, options),
        "units": _units(review, options),
        "vendored": _copy(review, options),
        "changes": changes,
        "breaks": breaks,
        "step": review.bump,
        "files": files,
        "changelog": review.changelog,
        "needed_step": review.needed_bump,
        "is_understated": review.is_understated,
    }


def as_json(reviews: list[Review], options: Options) -> str:
    return dump({"format": 1, "reviews": [_redacted(_fields(review, options)) for review in reviews]})


FORMATS = {"text": as_text, "json": as_json, "markdown": as_markdown}
