"""Shows the code that awaits a review, from the locked bytes, or its difference from the last accepted."""

import re
from collections.abc import Iterator
from contextlib import suppress

from tfward.checking import tree
from tfward.console.pages import Code, Line, Part, Section, Title, codes, first_codes
from tfward.console.terminal import counted
from tfward.locking.pending import PackageReview
from tfward.model import Failure, Span
from tfward.packages import behaviour, cache
from tfward.packages.contents import Contents
from tfward.packages.definitions import Definition
from tfward.packages.graph import Node
from tfward.packages.reviewed import Reviews, review_name, without_versions
from tfward.remote.modules import Commit, ModuleLookup
from tfward.repository.reviews import Acceptance
from tfward.review.nested import by_line
from tfward.system import storage

LONGEST_SHOWN = 300  # lines of one file's difference
_CALLERS_SHOWN = 10
_BLOCK_HEADER = re.compile(r"(?m)^[a-z]+ [^{\n]*\{")


class ReviewPage:
    def __init__(self, review: PackageReview, reviews: Reviews, lookup: ModuleLookup, cwd: str) -> None:
        self._review, self._cwd = review, cwd
        self._contents = review.package.contents
        self._last = reviews.last_of(review.package.identity) if review.runs else None
        self._old = self._last and _contents_of(self._last, review, lookup)
        self._last_names = set(map(without_versions, self._last.runs)) if self._last else set()

    def parts(self, verdict: Line) -> list[Part]:
        review = self._review
        page: list[Part] = [Title(str(review.package.identity), [verdict, *self._notes()])]
        items: list[Line] = []
        shown: dict[str, list[str]] = {}  # by name, since several blocks can run one file
        for name, node, new in self._definitions():
            is_known = without_versions(name) in self._last_names
            state, run = "changed" if is_known else "new", new.run
            items.append([Code(name), f": {state}; {run.effect} at {run.phase} (", Code(run.place), ")"])
            old = self._earlier(node, new) if is_known else None
            for title, lines in self._differences(name, old, new):
                shown[title] = max(shown.get(title, []), lines, key=len)
        if items:
            page.append(Section("What it runs", items, may_fold=False))
        if review.providers:
            page.append(Section("Providers that your own code never asks for", [codes(review.providers)]))
        if code := [line for lines in shown.values() if len(lines) <= LONGEST_SHOWN for line in lines]:
            page.append(Section("The code", [], code, "diff", may_fold=False))
        long: list[Line] = [
            [Code(title), f": {counted(sum(line[0] in '+-' for line in lines[2:]), 'line')} to read"]
            for title, lines in shown.items()
            if len(lines) > LONGEST_SHOWN
        ]
        if long:
            how = [Code(f"tfward review --open {review.id}"), " unpacks the locked package"]
            page.append(Section("Too long to show", [*long, how], may_fold=False))
        return page

    def _notes(self) -> Iterator[Line]:
        callers = dict.fromkeys(
            f"{storage.path_and_line(tree.anchor_of(node).block, self._cwd)} ({node.title})"
            for node in self._review.nodes
            if node.starts_package
        )
        yield ["called at ", *first_codes(list(callers), _CALLERS_SHOWN)]
        if self._last and self._old:
            yield ["compared with ", Code(self._last.pin), ", which was accepted last"]
        elif self._last:
            yield ["shown whole, since ", Code(self._last.pin), " can no longer be had as it was accepted"]

    def _definitions(self) -> list[tuple[str, Node, Definition]]:
        found = {}
        for node in self._review.nodes:
            for definition in behaviour.definitions_of(node):
                name = review_name(node.subdir, definition.run.name)
                if name in self._review.runs:
                    found[name, definition.run.digest] = name, node, definition
        return [found[key] for key in sorted(found)]

    def _earlier(self, node: Node, new: Definition) -> Definition | None:
        """The same block in the last accepted release, if that is exactly what was accepted."""
        if not (self._old and self._last):
            return None
        with suppress(Failure):
            for old in behaviour.definitions_of(node, self._old):
                if old.run.name == new.run.name and old.run.digest in self._last.runs.values():
                    return old
        return None

    def _differences(
        self, name: str, old: Definition | None, new: Definition
    ) -> Iterator[tuple[str, list[str]]]:
        before = _text(old.spans, self._old) if old and self._old else b""
        yield f"{name} in HCL", by_line(f"{name}.tf", "", before, _text(new.spans, self._contents)).patch
        old_files = {file: self._old.file(file) for file in old.files} if old and self._old else {}
        new_files = {file: self._contents.file(file) for file in new.files}
        for path in sorted({*old_files, *new_files}):
            was, now = old_files.get(path), new_files.get(path)
            if was != now:
                lines = by_line(path, "", was.content if was else b"", now.content if now else b"").patch
                yield path, lines or [f"{path} is empty, or differs only in its mode or encoding"]


def _text(spans: list[Span], contents: Contents) -> bytes:
    """Each with its name and its block's header. Line numbers would differ in every release."""
    lines, last_path = [], ""
    for document, start, end in dict.fromkeys(spans):
        if document.path != last_path:
            lines.append(f"# {storage.relative(document.path, contents.root)}")
        last_path = document.path
        if not document.is_json:  # which may be one line
            start = document.text.rfind("\n", 0, start) + 1
            if document.text[start].isspace():
                lines += _BLOCK_HEADER.findall(document.text, 0, start)[-1:]
        lines.append(document.text[start:end].rstrip())
    return storage.encode("\n".join(lines) + "\n")


def _contents_of(accepted: Acceptance, review: PackageReview, lookup: ModuleLookup) -> Contents | None:
    """From the cache, or else from the source that the present call names."""
    if contents := cache.with_hash(accepted.hash):
        return contents
    node = next(node for node in review.nodes if node.starts_package)
    source = node.call.parsed if node.call else None
    if source is None or source.kind not in ("git", "registry"):
        return None
    version, commit = accepted.pin, Commit()
    if source.kind == "git":
        version, commit = "", Commit(accepted.commit, is_vouched_for=True)
    with suppress(Failure):
        contents = lookup.download(source, version or None, node.tool, commit).contents
    return contents if contents and contents.hash == accepted.hash else None
