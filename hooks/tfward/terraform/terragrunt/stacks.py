"""Follows the `unit` and `stack` blocks of stack files to the templates that they copy."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from tfward import hcl
from tfward.addresses.urls import without_file_scheme
from tfward.hcl.deferred import Context, within
from tfward.hcl.values import Dynamic, as_bool, as_text
from tfward.model import Document, ModuleCall, Span, Unreadable
from tfward.repository.filenames import STACK_DIRECTORY, STACK_NAME, UNIT_NAMES
from tfward.repository.root import upwards
from tfward.terraform.data_files import absolute
from tfward.terraform.terragrunt.configs import Config, Configs, Site
from tfward.terraform.terragrunt.sources import calls_of

_MOST_COPIES = 20_000


class StackMember(NamedTuple):
    """A directory that a `unit` or `stack` block generates from a template."""

    path: str  # of the template's own file; empty if that is in another repository
    site: Site
    block: Span | None = None  # its header; None for the outermost stack, which is no copy
    stack: str = ""  # the directory of the outermost stack


class StackBlock(NamedTuple):
    """A `unit` or `stack` block, worked out for one copy of its file."""

    keyword: str
    header: Span
    calls: list[ModuleCall]
    site: Site | None  # what it generates
    templates: list[str]  # the files in this repository that it can copy there
    reason: str = ""  # why the site is unknown

    @property
    def file_names(self) -> tuple[str, ...]:
        return UNIT_NAMES if self.keyword == "unit" else (STACK_NAME,)


class GeneratedUnit(NamedTuple):
    stack: str  # the directory of the outermost stack
    block: StackBlock
    copy: StackMember | None  # None if its file cannot be had. Then the block can be a whole stack.
    downloads: tuple[StackBlock, ...]  # the remote templates on the way to it


# A stack, the files of those that lead to it, and the remote templates among them.
_Pending = tuple[StackMember, tuple[str, ...], tuple[StackBlock, ...]]


def _too_many(stack: str) -> Unreadable:
    cause = f"it generates more than the limit of {_MOST_COPIES:,} units and stacks"
    return Unreadable(Document(stack), 0, cause, "split the stack")


def _outermost(path: str) -> StackMember:
    directory = posixpath.dirname(path)
    return StackMember(path, Site(directory), stack=directory)


def _is_local(call: ModuleCall) -> bool:
    return call.parsed is not None and call.parsed.is_local


class Stacks:
    def __init__(self, configs: Configs) -> None:
        self._configs = configs
        self._files = configs.files
        self.sites: dict[str, list[Site]] = {}  # a stack file -> where other stacks copy it
        self.outermost: list[str] = []  # the files of the stacks that are run where they are
        self.remote_blocks: dict[
            str, dict[str, StackBlock]
        ] = {}  # by outermost stack, and by what they generate
        self._generated_directories: set[str] = set()
        self._remote_stacks: set[str] = set()  # where they are copied to

    def expand(self, stacks: list[str]) -> list[StackMember]:
        """The units that the stacks generate. A stack that another one copies is expanded only there."""
        expansions = {}
        for path in sorted(stacks, key=len):  # so a stack comes before those that it generates in place
            if not self.is_untracked_copy(path):
                expansions[path] = self.copies_under(_outermost(path))
        templates = {copy.path for copies in expansions.values() for copy in copies}
        self.outermost = sorted(expansions.keys() - templates)
        units = []
        for path in self.outermost:
            for copy in expansions[path]:
                if copy.path.endswith(STACK_NAME):
                    self.sites.setdefault(copy.path, []).append(copy.site)
                else:
                    units.append(copy)
        return units

    def is_untracked_copy(self, path: str) -> bool:
        """Whether `terragrunt stack generate` left a file there. Its template is judged in its place."""
        if self._generated_directories.isdisjoint(upwards(posixpath.dirname(path))):
            return False
        return not self._files.reader.tree.is_tracked(path)

    def generates(self, directory: str) -> bool:
        if directory in self._generated_directories:
            return True
        return not self._remote_stacks.isdisjoint(upwards(directory))

    def copies_under(self, stack: StackMember) -> list[StackMember]:
        """Every copy that a stack makes, at any depth. A stack that contains itself is not followed."""
        found: list[StackMember] = []
        pending: list[tuple[StackMember, tuple[str, ...]]] = [(stack, (stack.path,))]
        while pending:
            if len(found) > _MOST_COPIES:
                with self._files.reader:
                    raise _too_many(stack.path)
                break
            current, ancestors = pending.pop()
            for copy in self._copies_in(current):
                if copy.path in ancestors:
                    continue
                found.append(copy)
                if copy.path.endswith(STACK_NAME):
                    pending.append((copy, (*ancestors, copy.path)))
        return found

    def generated(self, path: str) -> Iterator[GeneratedUnit]:
        """Every unit that a stack file generates, at any depth.

        A template from elsewhere is read where Terragrunt has put it, so this needs the disk.
        """
        top = posixpath.dirname(path)
        pending: list[_Pending] = [(_outermost(path), (path,), ())]
        count = 0
        while pending:
            stack, ancestors, downloads = pending.pop()
            for block in self.blocks_in(stack):
                count += 1
                if count > _MOST_COPIES:
                    raise _too_many(path)
                copy = self._copy_by(block, top)
                remote = downloads if all(map(_is_local, block.calls)) else (*downloads, block)
                if copy is None or block.keyword == "unit":
                    yield GeneratedUnit(top, block, copy, remote)
                elif copy.path in ancestors:
                    yield GeneratedUnit(top, block._replace(reason="the stack contains itself"), None, remote)
                else:
                    pending.append((copy, (*ancestors, copy.path), remote))

    def _copy_by(self, block: StackBlock, top: str) -> StackMember | None:
        if block.site is None:
            return None
        if len(block.calls) == len(block.templates) == 1:
            return StackMember(block.templates[0], block.site, block.header, top)
        self._files.copies.pop(block.site.directory, None)
        for name in block.file_names:
            if self._files.data.exists(f"{block.site.directory}/{name}"):
                return StackMember(f"{block.site.directory}/{name}", block.site, block.header, top)
        return None

    def _copies_in(self, stack: StackMember) -> Iterator[StackMember]:
        for block in self.blocks_in(stack):
            if block.site is None:
                continue
            self._generated_directories.add(block.site.directory)
            if not all(map(_is_local, block.calls)):
                self.remote_blocks.setdefault(stack.stack, {})[block.site.directory] = block
            if block.keyword == "stack" and not block.templates:
                self._remote_stacks.add(block.site.directory)
            for path in block.templates:
                yield StackMember(path, block.site, block.header, stack.stack)
            if block.keyword == "unit" and block.site.autoinclude and not block.templates:
                yield StackMember("", block.site, block.header, stack.stack)

    def blocks_in(self, stack: StackMember) -> list[StackBlock]:
        """The blocks of a stack's file. One in an `autoinclude` from above replaces that of the same name."""
        file = self._files.outline(stack.path)
        if file is None:
            return []
        own = Config(self._configs, file, f"{stack.site.directory}/{file.name}", stack.site)
        found: dict[tuple[str, ...], StackBlock] = {}
        with self._files.reader, within(Context(stack.site)):
            for config in filter(None, (own, stack.site.autoinclude)):
                for keyword in ("unit", "stack"):
                    for block in config.body.blocks(keyword, 1):
                        try:
                            worked_out = self._worked_out(keyword, block, config, own)
                        except Dynamic as problem:
                            worked_out = StackBlock(keyword, block.header, [], None, [], problem.reason)
                        found[keyword, *block.labels] = worked_out
        return list(found.values())

    def _worked_out(self, keyword: str, block: hcl.Block, config: Config, stack: Config) -> StackBlock:
        parent = stack.directory
        if not as_bool(config.attribute(block.body, "no_dot_terragrunt_stack", False)()):
            parent += f"/{STACK_DIRECTORY}"
        target = absolute(as_text(config.attribute(block.body, "path")()), parent)
        values = config.attribute(block.body, "values", {})
        site = Site(target, values, autoinclude=config.autoinclude_in(block))
        found = StackBlock(keyword, block.header, calls_of(keyword, block, config.scope), site, [])
        for call in found.calls:
            if path := self._template_file(call, found.file_names, stack):
                self._files.copies[target] = posixpath.dirname(path)
                found.templates.append(path)
        return found

    def _template_file(self, call: ModuleCall, names: tuple[str, ...], stack: Config) -> str | None:
        if not (call.parsed and call.parsed.is_local and call.source) or call.source.reason:
            return None
        location, _, _ = without_file_scheme(call.parsed.written).partition("?")
        # Terragrunt 1.0 counts from the copy of a nested stack. A path may also be meant from its original.
        for start in (stack.directory, posixpath.dirname(stack.file.document.path)):
            for name in names:
                path = f"{absolute(location, start)}/{name}"
                if self._files.data.exists(path):
                    return self._files.data.real_path(path)
        return None
