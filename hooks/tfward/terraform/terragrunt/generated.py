"""The files that `generate` and `remote_state` write into a unit's working directory."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from typing import Literal, NamedTuple

from tfward import hcl
from tfward.hcl.branching import across, attempt, join_parts, options_of
from tfward.hcl.deferred import Deferred, without_assumptions
from tfward.hcl.scanner import texts_and_interpolations
from tfward.hcl.values import Dynamic, Lazy, String, as_bool, as_map, as_text, concatenate, known
from tfward.model import Document, Piece, Span, Unreadable, literal_at
from tfward.repository.filenames import kind_of
from tfward.terraform.reader import Reader

_STAND_IN = "unknown"


class GeneratedDocument(Document):
    """Text that Terragrunt will write. Its path and positions are those of the file that holds the text.

    Its offsets are not that file's, so an edit must go through `as_written`.
    """

    def __init__(self, name: str, pieces: tuple[Piece, ...], block: Span) -> None:
        holder = _holder(pieces, block)
        super().__init__(holder.path, "".join(piece.text for piece in pieces))
        self.name = name
        self._pieces = pieces
        self._holder = holder
        self._starts = list(accumulate((len(piece.text) for piece in pieces), initial=0))

    def _index(self, offset: int) -> int:
        return min(bisect_right(self._starts, offset), len(self._pieces)) - 1

    @cached_property
    def _origins(self) -> list[Span]:
        """Each piece's place in the holder. Interpolated text is placed where it is brought in."""
        origins = []
        last = self._holder._replace(end=self._holder.start)
        starts_line = True
        for piece in self._pieces:
            span = piece.span
            if span and span.document is last.document and (starts_line or span.line == last.line):
                last = span
                origins.append(span)
            else:
                origins.append(last._replace(start=last.end))
            starts_line = piece.text.endswith("\n")
        return origins

    def _origin(self, offset: int) -> int:
        if not self._pieces:
            return self._holder.start
        index = self._index(offset)
        origin = self._origins[index]
        return min(origin.start + offset - self._starts[index], origin.end)

    def position(self, offset: int) -> tuple[int, int]:
        return self._holder.document.position(self._origin(offset))

    def line_around(self, offset: int) -> Span:
        return self._holder.document.line_around(self._origin(offset))

    def as_written(self, start: int, end: int) -> Span | None:
        return literal_at(self._pieces, start, end)

    def origins(self, start: int, end: int) -> tuple[Piece, ...]:
        return String(self._pieces).slice(start, end).pieces

    def reason_at(self, offset: int) -> str:
        return self._pieces[self._index(offset)].reason


def _holder(pieces: tuple[Piece, ...], block: Span) -> Span:
    """Where the text begins in the file that holds most of it."""
    spans = [piece.span for piece in pieces if piece.span]
    if not spans:
        return block
    lengths: Counter[Document] = Counter()
    for span in spans:
        lengths[span.document] += span.end - span.start
    document = max(lengths, key=lengths.__getitem__)
    return next(span for span in spans if span.document is document)


class Generated(NamedTuple):
    name: str  # its path in the working directory; empty if that is unknown
    block: Span  # the header of the block that writes it
    document: GeneratedDocument | None = None  # None if its contents are unknown
    body: hcl.Body | None = None  # set if its name makes it Terraform code or variables
    reason: str = ""  # why it is unknown, or why it may have more blocks than `body` shows
    is_certain: bool = True  # False if it is one of several branches, or may be disabled
    may_skip: bool = False  # an existing file of that name may be left as it is


class Generator:
    """Outlines each distinct text once, however many units it is written for."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._made: dict[tuple[str, Span, tuple[Piece, ...]], Generated] = {}

    def from_block(self, settings: Lazy, block: Span, exists: Callable[[str], bool]) -> list[Generated]:
        """What one `generate` block writes. `exists` says whether the unit already has a file."""
        branches = options_of(Deferred(settings).outcome().value)
        found = [file for branch in branches for file in self._from_settings(branch.value, block, exists)]
        if len(branches) > 1:
            return [file._replace(is_certain=False, may_skip=True) for file in found]
        return found

    def _from_settings(self, value: object, block: Span, exists: Callable[[str], bool]) -> list[Generated]:
        if value is None:
            return []
        try:
            settings = as_map(value)
            is_disabled = Deferred(lambda: _is_disabled(settings)).outcome().value
            if is_disabled is True:
                return []
            name = as_text(settings.get("path", known(None))()).removeprefix("./")
            skips = as_text(settings.get("if_exists", known(""))()) == "skip"
            if skips and exists(name):
                return []
        except Dynamic as problem:
            return [Generated("", block, reason=problem.reason)]
        contents = options_of(Deferred(settings.get("contents", known(None))).outcome().value)
        is_certain = is_disabled is False and len(contents) == 1
        may_skip = skips or is_disabled is not False
        files = [self._file(name, block, text.value) for text in contents]
        return [file._replace(is_certain=is_certain, may_skip=may_skip) for file in files]

    def _file(self, name: str, block: Span, contents: object) -> Generated:
        try:
            pieces = concatenate([contents]).pieces
        except Dynamic as problem:
            return Generated(name, block, reason=problem.reason)
        key = name, block, pieces
        if key not in self._made:
            self._made[key] = self._outlined(name, block, pieces)
        return self._made[key]

    def _outlined(self, name: str, block: Span, pieces: tuple[Piece, ...]) -> Generated:
        reasons = [piece.reason for piece in pieces if piece.reason]
        if reasons and not any(piece.text.strip() for piece in pieces if not piece.reason):
            return Generated(name, block, reason=reasons[0])
        filled, omitted = _with_stand_ins(pieces)
        document = GeneratedDocument(name, filled, block)
        if kind_of(name.rpartition("/")[2]) not in ("config", "tfvars"):
            return Generated(name, block, document, reason=omitted)
        with self._reader:
            try:
                body = hcl.outline(document)
                if reasons:
                    _read_all(body)
                return Generated(name, block, document, body, omitted)
            except Unreadable:
                if not reasons:
                    raise
        # A stand-in may be what broke it, so the file is not blamed.
        return Generated(name, block, reason=next(iter(reasons), "its text is not valid HCL"))


def _read_all(body: hcl.Body) -> None:
    for kind in body.block_kinds():
        for block in body.blocks(kind, None):
            _read_all(block.body)


def _is_disabled(settings: dict[str, Lazy]) -> object:
    return without_assumptions(lambda: as_bool(settings.get("disable", known(None))() or False))


def _with_stand_ins(pieces: tuple[Piece, ...]) -> tuple[tuple[Piece, ...], str]:
    """Replaces what is unknown by code that reads as dynamic. Also says why, if whole items are left out."""
    filled = list(pieces)
    omitted = ""
    for gap in _gaps(pieces):
        piece = pieces[gap.piece]
        following = pieces[gap.piece + 1].text if gap.piece + 1 < len(pieces) else ""
        if gap.place == "text":
            text = f"${{{_STAND_IN}}}" + ("\n" if gap.starts_line else "")
        elif gap.place == "interpolation" or not gap.starts_line or following.lstrip(" \t").startswith("="):
            text = _STAND_IN
        else:
            text = ""
            omitted = omitted or piece.reason
        filled[gap.piece] = piece._replace(text=text)
    return tuple(filled), omitted


class _Gap(NamedTuple):
    piece: int  # its index
    starts_line: bool
    place: Literal["code", "text", "interpolation"] = "code"  # text is a string, a heredoc or a comment


def _gaps(pieces: tuple[Piece, ...]) -> list[_Gap]:
    """Where in the syntax of the generated file each unknown piece stands."""
    gaps: list[_Gap] = []
    offsets = []
    draft = ""
    for index, piece in enumerate(pieces):
        if not piece.reason:
            draft += piece.text
            continue
        starts_line = not draft[draft.rfind("\n") + 1 :].strip()
        gaps.append(_Gap(index, starts_line))
        offsets.append(len(draft))
        # A loop's lines bring their own line break, so a heredoc's marker can come right after them.
        draft += _STAND_IN + ("\n" if starts_line else "")
    if not gaps:
        return gaps
    with suppress(Unreadable):  # not every generated file is HCL
        for span, is_text in texts_and_interpolations(Span(Document("", draft), 0, len(draft))):
            for index in range(bisect_left(offsets, span.start), bisect_left(offsets, span.end)):
                gaps[index] = gaps[index]._replace(place="text" if is_text else "interpolation")
    return gaps


def backend_settings(remote_state: Lazy) -> object:
    """`remote_state.generate` as the settings of a `generate` block. The backend's arguments are left out."""

    def settings(states: list[object]) -> object:
        state = as_map(states[0])
        generate = state.get("generate", known(None))()
        if generate is None:
            return None
        backend = attempt(state.get("backend", known(None)))
        text = join_parts(['terraform {\n  backend "', backend, '" {}\n}\n'])
        return as_map(generate) | {"contents": known(across([text], _without_origins))}

    return across([remote_state()], settings)


def _without_origins(texts: list[object]) -> String:
    string = concatenate(texts)
    return string._replace(pieces=tuple(piece._replace(span=None) for piece in string.pieces))
