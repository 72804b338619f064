"""Finds the lines in a caller that a new release breaks."""

import re
from collections.abc import Iterator

from tfward import hcl, storage, versions
from tfward.model import ModuleCall, Span
from tfward.review import interface, types
from tfward.review.release import Release
from tfward.review.results import Break, Change
from tfward.workspace import edits
from tfward.workspace.edits import Edit
from tfward.workspace.modules import Module

_INDEXES = r"(?:\[(?:[^\[\]]|\[[^\[\]]*\])*\]|\.\*|\.[0-9]+)*?"


class Caller:
    def __init__(self, module: Module, call: ModuleCall, cwd: str) -> None:
        self._module = module
        self._call = call
        self._cwd = cwd

    def _at(self, span: Span, subject: str, message: str, *, is_certain: bool = True) -> Break:
        return Break(f"{storage.relative(span.path, self._cwd)}:{span.line}", subject, message, is_certain)

    def breaks(self, new: Release, changes: list[Change]) -> Iterator[Break]:
        def subjects(kind: str) -> set[str]:
            return {change.subject for change in changes if change.kind == kind}

        blocks = [block for block in self._module.blocks("module", 1) if block.labels[0] == self._call.name]
        blocks += [escaped for block in blocks for escaped in block.body.blocks("_")]
        arguments = {name: found for block in blocks for name, found in block.body.attributes().items()}
        variables = interface.variables(new.module)
        for name, (key, value) in arguments.items():
            if name in subjects("variable-removed"):
                yield self._at(key, name, "this variable no longer exists")
            elif name in subjects("variable-retyped"):
                is_certain = types.refuses(variables[name].type, value)
                message = "does not fit the new type" if is_certain else "may not fit the new type"
                yield self._at(key, name, f"this value {message}", is_certain=is_certain)
        for name in sorted(subjects("variable-required") - arguments.keys()):
            yield self._at(self._call.block, name, "this variable is now required, and is not set")
        yield from self._uses_of(subjects("output-removed"))
        yield from self._conflicts(new, subjects("requirement-raised"))

    def _uses_of(self, removed: set[str]) -> Iterator[Break]:
        names = "|".join(map(re.escape, sorted(removed)))
        member = rf'(?:\.({names})(?![\w-])|\[\\?"({names})\\?"\])'
        use = rf"(?<![\w.-])module\.{re.escape(self._call.name)}{_INDEXES}{member}"
        for _, document, _ in self._module.files if removed else ():
            comments = () if document.is_json else hcl.comments(document)
            code = edits.apply(
                document, (Edit(c.start, c.end, " " * (c.end - c.start)) for c in comments)
            ).text
            for found in re.finditer(use, code):
                before = code[document.line_around(found.start()).start : found.start()]
                is_prose = before.count('"') % 2 and before.count("{") <= before.count("}")
                if not is_prose:
                    span = Span(document, *found.span())
                    yield self._at(span, found[1] or found[2], "this output no longer exists")

    def _conflicts(self, new: Release, raised: set[str]) -> Iterator[Break]:
        theirs, ours = interface.constraints(new.modules), interface.constraints([self._module])
        for name in sorted(raised):
            for constraint, span in ours.get(name, ()):
                if any(versions.are_disjoint(constraint, wanted) for wanted, _ in theirs[name]):
                    yield self._at(span, name, "this constraint admits no version that the module accepts")
