"""A review as text, as JSON, and as Markdown for a pull request."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from tfward.addresses.modules import split_subdir
from tfward.console import pages
from tfward.console.pages import Code, Line, Part, Section, Table, Title
from tfward.console.terminal import counted
from tfward.findings.formats.json_report import dump
from tfward.model import Span
from tfward.repository.revisions import PACKAGE
from tfward.review import results
from tfward.review.results import ABOUT_STATE, KINDS, SUPPLY_CHAIN, Break, Change, Review
from tfward.system import storage
from tfward.text.redaction import redact

_NOTHING = "No module pin has changed."
_NAMED = 20  # callers and units
_LISTED = 10  # lines of a section that asks for no edit
_LONGEST_PART = 300


class Options(NamedTuple):
    cwd: str  # the caller's paths count from here
    with_patch: bool = False
    shows_all: bool = False
    fails: Callable[[Review], bool] = results.fails
    lock_page: Sequence[Part] = ()
    lock_fields: Mapping[str, Any] = {}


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


def _bump(review: Review) -> str:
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


def _verdict(review: Review, options: Options) -> str:
    kinds = [change.kind for change in review.changes]
    lines = [found for found in review.breaks if not found.is_about_state]
    counts = {
        "{} to change": (sum(found.is_certain for found in lines), "line"),
        "{} to check": (sum(not found.is_certain for found in lines), "line"),
        "{}": (
            0 if review.callers else sum(change.is_certain for change in review.changes),
            "breaking change",
        ),
        "{} at risk": (len(_at_risk(review)), "resource"),
        f"{{}} in what it runs{', accepted' * review.is_accepted}": (kinds.count("code-execution"), "change"),
        "{} refused": (kinds.count("nested-refused"), "nested module"),
        "{} not reviewed": (kinds.count("not-reviewed"), "nested module"),
        "{} added": (kinds.count("new-provider"), "provider"),
    }
    facts = [text.format(counted(*count)) for text, count in counts.items() if count[0]]
    if review.callers and not any(found.is_certain for found in lines):
        facts.insert(0, "no line to change")
    if review.is_understated:
        facts.append(f"released as a {review.bump}, though it needs a {review.needed_bump}")
    return f"{'fails' if options.fails(review) else 'passes'}: {', '.join(facts) or 'nothing breaks'}"


def _at_risk(review: Review) -> list[Change]:
    """Without the resources that every caller moves by itself."""
    subjects = {found.subject for found in review.breaks if found.is_about_state}
    changes = [change for change in review.changes if change.kind in ABOUT_STATE]
    return [change for change in changes if change.subject in subjects or not review.callers]


def _line_sections(review: Review, options: Options) -> Iterator[Section]:
    for verb, is_certain in (("change", True), ("check", False)):
        lines = [
            found for found in review.breaks if found.is_certain == is_certain and not found.is_about_state
        ]
        if lines:
            items = [_break_item(found, options) for found in lines]
            section = Section(f"Lines to {verb} in this repository ({len(items)})", items, may_fold=False)
            yield section if is_certain or options.shows_all else _cut(section, _LISTED)


def _break_item(found: Break, options: Options) -> Line:
    item = _item(storage.path_and_line(found.span, options.cwd), found.message, found.subject)
    return [*item, "; perhaps it is now ", Code(found.successor)] if found.successor else item


def _sections(review: Review, guides: list[str], options: Options) -> Iterator[Section]:
    yield from _line_sections(review, options)
    at_risk = _at_risk(review)
    if at_risk:
        items = [
            _item(
                change.subject,
                change.message or "it is gone, with no moved block",
                change.detail,
                _place(change),
            )
            for change in at_risk
        ]
        yield Section(f"May be replaced or destroyed ({len(items)})", items, may_fold=False)
    yield from _change_sections([change for change in review.changes if change.kind in SUPPLY_CHAIN])
    if guides:
        yield Section("Upgrade guides that are new or changed", [[Code(name)] for name in guides])
    shown = set(at_risk)
    rest = [change for change in review.changes if change.kind not in SUPPLY_CHAIN and change not in shown]
    if options.shows_all:
        yield from _all_of_the_rest(review, rest)
    elif review.old:
        yield from _summary(review, rest)
    if options.with_patch:
        files = *review.files, *review.other_files()
        yield Section("Patch", [], tuple(line for file in files for line in file.patch), "diff")


def _files_changed(review: Review) -> str:
    added, removed = sum(file.added for file in review.files), sum(file.removed for file in review.files)
    return f"{counted(len(review.files), 'file')} changed, +{added} -{removed}"


def _all_of_the_rest(review: Review, rest: list[Change]) -> Iterator[Section]:
    yield from _change_sections(rest)
    if review.old:
        yield Section("Version bump", [[_bump(review)]])
        items = [_item(file.path, f"{file.status}, +{file.added} -{file.removed}") for file in review.files]
        yield Section(_files_changed(review), items)
    if review.changelog:
        yield Section("Changelog", [], tuple(review.changelog))


def _summary(review: Review, rest: list[Change]) -> Iterator[Section]:
    # With no caller to go by, whatever breaks one matters.
    breaking = [change for change in rest if change.is_certain and not review.callers]
    yield from _change_sections(breaking)
    unjudged = [
        change for change in rest if change.kind in ("output-retyped", "resource-changed", "not-compared")
    ]
    for section in _change_sections(unjudged):
        yield _cut(
            section._replace(heading=f"Not judged: {section.heading.removeprefix('To review: ').lower()}"),
            _LISTED,
        )
    shown = {*breaking, *unjudged}
    counts = Counter(KINDS[change.kind].heading for change in rest if change not in shown)
    counted_rest = [f"{heading.lower()}: {count:,}" for heading, count in counts.items()]
    items = [["; ".join([_files_changed(review), *counted_rest])]]
    if not review.is_understated:  # which the verdict says
        items.append([_bump(review)])
    yield Section("The rest, which --all prints", items)


def _cut(section: Section, most: int) -> Section:
    items, verbatim = list(section.items), list(section.verbatim)
    if len(items) > most:
        items[most:] = [[f"and {len(items) - most:,} more"]]
    if len(verbatim) > most:
        verbatim[most:] = [f"and {len(verbatim) - most:,} more lines"]
    return section._replace(items=items, verbatim=verbatim)


def _named(start: str, names: list[str]) -> Line:
    return [start, *pages.first_codes(names, _NAMED)]


def _title(review: Review, options: Options) -> Title:
    notes: list[Line] = [[_verdict(review, options)]]
    if review.callers:
        notes.append(_named("called at ", _callers(review, options)))
    if review.pins:
        notes.append(_named("pinned at ", _places(review.pins, options)))
    if review.vendored:
        notes.append(["vendored in ", Code(_copy(review, options))])
    if names := _units(review, options):
        notes.append(_named(f"run by {counted(len(names), 'unit')}: ", names))
    releases = f"{review.old} -> {review.new}" if review.old else f"{review.new}, a new call"
    return Title(f"{review.source} {releases}".strip(), notes)


def _page(reviews: list[Review], options: Options) -> list[Part]:
    page: list[Part] = []
    guides: set[tuple[str, str, str]] = set()
    for review in reviews:
        # The submodules of one release share its guides.
        package, _ = split_subdir(review.source)
        unsaid = [name for name in review.guides if (package, review.new, name) not in guides]
        guides.update((package, review.new, name) for name in unsaid)
        page += [_title(review, options), *_sections(review, unsaid, options)]
    return [*page, *options.lock_page]


def as_text(reviews: list[Review], options: Options) -> str:
    return pages.as_text(_page(reviews, options)) or _NOTHING


def as_markdown(reviews: list[Review], options: Options) -> str:
    """It fits a pull request: sections are cut until it does, and each review keeps its verdict."""
    page = _page(reviews, options)
    text = pages.as_markdown(page)
    note = "\n\nThis is cut to fit. `tfward diff` prints all of it."
    for shorter in _shorter_pages(page):
        if len(text) <= pages.COMMENT_CHARACTERS:
            break
        text = pages.as_markdown(shorter) + note
    return text or _NOTHING


def _shorter_pages(page: list[Part]) -> Iterator[list[Part]]:
    for most in (200, 50, 10, 3):
        yield [_cut(part, most) if isinstance(part, Section) else part for part in page]
    titles = [part for part in page if isinstance(part, Title)]
    yield [Title(title.name[-_LONGEST_PART:], title.notes[:1]) for title in titles]
    room = max(1, pages.COMMENT_CHARACTERS // max(1, len(titles)) - len("| `` | `passes` |\n") - 1)
    rows = [(title.name[-room:], title.notes[0][0].partition(":")[0]) for title in titles]
    yield [Table(("Upgrade", "Verdict"), rows)]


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
            "successor": found.successor,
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
        "guides": review.guides,
        "changelog": review.changelog,
        "needed_step": review.needed_bump,
        "is_understated": review.is_understated,
        "is_accepted": review.is_accepted,
    }


def as_json(reviews: list[Review], options: Options) -> str:
    fields = [_fields(review, options) for review in reviews]
    return dump(_redacted({"format": 1, "reviews": fields, "locks": dict(options.lock_fields)}))


FORMATS = {"text": as_text, "json": as_json, "markdown": as_markdown}
