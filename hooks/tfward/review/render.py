"""A review as text, as JSON, and as Markdown for a pull request."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from tfward.console import pages
from tfward.console.pages import Code, Line, Part, Section, Title
from tfward.console.terminal import counted
from tfward.findings.formats.json_report import dump
from tfward.model import Span
from tfward.repository.revisions import PACKAGE
from tfward.review.results import KINDS, SUPPLY_CHAIN, Change, Review
from tfward.system import storage
from tfward.text.redaction import redact

_NOTHING = "No module pin has changed."
_UNITS_NAMED = 20


class Options(NamedTuple):
    cwd: str  # the caller's paths count from here
    with_patch: bool = False


def _item(subject: str, message: str, detail: str = "", place: str = "") -> Line:
    line: list[str] = []
    for part in filter(None, (Code(subject), message, Code(detail))):
        line += [": ", part]
    if place:
        line += [" (", Code(place), ")"]
    return line[1:]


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


def _change_sections(changes: list[Change]) -> Iterator[Section]:
    for heading, group in groupby(changes, key=_heading):
        items = [_item(change.subject, change.message, change.detail, _place(change)) for change in group]
        yield Section(f"{heading} ({len(items)})", items)


def _break_sections(review: Review, options: Options) -> Iterator[Section]:
    for verb, is_certain in (("change", True), ("check", False)):
        items = [
            _item(storage.path_and_line(found.span, options.cwd), found.message, found.subject)
            for found in review.breaks
            if found.is_certain == is_certain
        ]
        if items:
            yield Section(f"Lines to {verb} in this repository ({len(items)})", items, may_fold=False)


def _sections(review: Review, options: Options) -> Iterator[Section]:
    yield from _change_sections([change for change in review.changes if change.kind in SUPPLY_CHAIN])
    yield from _break_sections(review, options)
    yield from _change_sections([change for change in review.changes if change.kind not in SUPPLY_CHAIN])
    yield Section("Version bump", [_item("", _verdict(review))])
    added, removed = sum(file.added for file in review.files), sum(file.removed for file in review.files)
    items = [_item(file.path, f"{file.status}, +{file.added} -{file.removed}") for file in review.files]
    yield Section(f"{counted(len(items), 'file')} changed, +{added} -{removed}", items)
    if review.changelog:
        yield Section("Changelog", [], tuple(review.changelog))
    if options.with_patch:
        yield Section("Patch", [], tuple(line for file in review.files for line in file.patch), "diff")


def _title(review: Review, options: Options) -> Title:
    notes: list[Line] = []
    if review.callers:
        notes.append(["called at ", *pages.codes(_callers(review, options))])
    if review.pins:
        notes.append(["pinned at ", *pages.codes(_places(review.pins, options))])
    if review.vendored:
        notes.append(["vendored in ", Code(_copy(review, options))])
    if names := _units(review, options):
        note = [f"run by {counted(len(names), 'unit')}: ", *pages.codes(names[:_UNITS_NAMED])]
        if len(names) > _UNITS_NAMED:
            note.append(f" and {len(names) - _UNITS_NAMED:,} more")
        notes.append(note)
    return Title(f"{review.source} {review.old} -> {review.new}".strip(), notes)


def _page(reviews: list[Review], options: Options) -> Iterator[Part]:
    for review in reviews:
        first, *others = _sections(review, options)
        yield _title(review, options)
        yield first._replace(may_fold=False)
        yield from others


def as_text(reviews: list[Review], options: Options) -> str:
    return pages.as_text(_page(reviews, options)) or _NOTHING


def as_markdown(reviews: list[Review], options: Options) -> str:
    return pages.as_markdown(_page(reviews, options)) or _NOTHING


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
