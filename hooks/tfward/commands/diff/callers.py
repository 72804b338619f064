"""Finds the lines in a caller that a new release breaks."""

import re
from collections.abc import Iterator

from tfward import edits, hcl, storage, versions
from tfward.commands.diff import interface, types
from tfward.commands.diff.release import Release
from tfward.commands.diff.results import Break, Change
from tfward.edits import Edit
from tfward.model import ModuleCall, Span
from tfward.terraform.modules import Module

_HEREDOC = r"(?ms)<<-?(\w+)\r?$.*?^\s*\1\s*$"
_INDEXES = r"(?:\[(?:[^\[\]]|\[[^\[\]]*\])*\]|\.\*|\.[0-9]+)*?"


class Caller:
    def __init__(self, module: Module, call: ModuleCall, cwd: str) -> None:
        self._module = module
        self._call = call
        self._cwd = cwd

    def _at(self, span: Span, subject: str, message: str, *, is_certain: bool = True) -> Break:
        return Break(storage.path_and_line(span, self._cwd), subject, message, is_certain)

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
        yield from self._conflicts(new)

    def _uses_of(self, removed: set[str]) -> Iterator[Break]:
        names = "|".join(map(re.escape, sorted(removed)))
        member = rf'(?:\.({names})(?![\w-])|\[\\?"({names})\\?"\])'
        call = rf"(?<![\w.-])module\.{re.escape(self._call.name)}"
        # The second form is `for m in module.name : m.output`.
        loop = rf"\bfor\s+(?:\w+\s*,\s*)?(?P<each>\w+)\s+in\s+(?:values\()?{call}\)?\s*:[^\]}}]*?\b(?P=each)"
        for _, document, _ in self._module.files if removed else ():
            comments = () if document.is_json else hcl.comments(document)
            code = edits.apply(
                document, (Edit(c.start, c.end, " " * (c.end - c.start)) for c in comments)
            ).text
            heredocs = [found.span() for found in re.finditer(_HEREDOC, code)]
            for found in re.finditer(rf"(?:{call}{_INDEXES}|{loop}){member}", code):
                before = code[document.line_around(found.start()).start : found.start()]
                is_text = before.count('"') % 2 or any(start < found.start() < end for start, end in heredocs)
                if not is_text or before.count("{") > before.count("}"):
                    span, is_guarded = Span(document, *found.span()), re.search(r"\b(?:try|can)\(", before)
                    message = "this output no longer exists" + ", so the fallback applies" * bool(is_guarded)
                    yield self._at(span, found[2] or found[3], message, is_certain=not is_guarded)

    def _conflicts(self, new: Release) -> Iterator[Break]:
        theirs = interface.constraints(new.modules)
        for name, ours in sorted(interface.constraints([self._module]).items()):
            for constraint, span in ours:
                if any(versions.are_disjoint(constraint, wanted) for wanted, _ in theirs.get(name, ())):
                    yield self._at(span, name, "this constraint admits no version that the module accepts")
