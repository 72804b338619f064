"""All the Terragrunt files of a repository: which of them are run, and where."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping

from tfward import hcl
from tfward.hcl.deferred import Context, within
from tfward.model import LOCK_NAME, Failure, ModuleCall, Span
from tfward.repository.filenames import SKIPPED_DIRECTORIES, STACK_DIRECTORY, STACK_NAME, UNIT_NAMES
from tfward.repository.root import upwards
from tfward.system import storage
from tfward.terraform.reader import OutlinedFile, Reader
from tfward.terraform.terragrunt.configs import Config, Configs, Site
from tfward.terraform.terragrunt.files import VALUES_NAME, Files
from tfward.terraform.terragrunt.functions import function_for
from tfward.terraform.terragrunt.generated import Generator
from tfward.terraform.terragrunt.sources import calls_of
from tfward.terraform.terragrunt.stacks import GeneratedUnit, StackBlock, StackMember, Stacks
from tfward.terraform.terragrunt.units import Unit

_NAMES_A_MODULE = re.compile(
    rb"(?m)(?:^|\xef\xbb\xbf|\*/)[ \t]*+"
    rb"""(?:terraform|(?:unit|stack)[ \t]*+(?:"[^"\n]{0,999}+"|[\w\x80-\xff-]++)?)[ \t]*+(?:\{|/\*)"""
)


class Estate:
    def __init__(self, reader: Reader, environment: Mapping[str, str] | None = None) -> None:
        """Give the environment only where it is the one that Terragrunt ran in. A hook never does."""
        self._reader = reader
        self._files = Files(reader, environment)
        self._configs = Configs(self._files, function_for)
        self._generator = Generator(reader)
        self._at: dict[str, Unit | None] = {}
        self._judged_in_units: set[str] = set()
        self._stacks = Stacks(self._configs)
        self._generated: dict[str, list[GeneratedUnit]] = {}

    def units(self, paths: Iterable[str]) -> list[Unit]:
        """The units that are really run, given all the Terragrunt files of the repository."""
        listed = sorted(set(paths))
        self._stacks = Stacks(self._configs)
        copies = self._stacks.expand([path for path in listed if posixpath.basename(path) == STACK_NAME])
        copied = {copy.path for copy in copies}
        directories = [
            posixpath.dirname(path)
            for path in listed
            if posixpath.basename(path) in UNIT_NAMES
            and path not in copied
            and not self.is_untracked_copy(path)
        ]
        found = [self.unit(directory) for directory in dict.fromkeys(directories)]
        found += map(self.unit_of, copies)
        candidates = [unit for unit in found if unit]
        included = {path for unit in candidates for path in unit.included if path != unit.path}
        units = [unit for unit in candidates if unit.path not in included or self._has_lock(unit)]
        self._judged_in_units = {path for unit in units for path in (unit.path, *unit.included)}
        return units

    def is_untracked_copy(self, path: str) -> bool:
        return self._stacks.is_untracked_copy(path)

    def generates(self, directory: str) -> bool:
        return self._stacks.generates(directory)

    @property
    def stacks(self) -> list[str]:
        """The directories of the stacks that are run, once `units` has been asked."""
        directories = []
        for path in self._stacks.outermost:
            file = self._files.outline(path)
            if not (file and self._awaits_values(file, posixpath.dirname(path))):
                directories.append(posixpath.dirname(path))
        return directories

    def remote_blocks(self, stack: str) -> list[StackBlock]:
        """The blocks under a stack that copy a template from elsewhere, once `units` has been asked."""
        return list(self._stacks.remote_blocks.get(stack, {}).values())

    def generated_from(self, keyword: str, site: Site) -> tuple[list[Unit], list[StackBlock]]:
        """The units that a template makes where it has been put, and its blocks that name remote ones."""
        names = UNIT_NAMES if keyword == "unit" else (STACK_NAME,)
        paths = filter(self._files.data.exists, (f"{site.directory}/{name}" for name in names))
        members = [StackMember(path, site, None, site.directory) for path in paths][:1]
        if members and keyword == "stack":
            members = self._stacks.copies_under(members[0])
        units = [self.unit_of(member) for member in members if not member.path.endswith(STACK_NAME)]
        return list(filter(None, units)), self.remote_blocks(site.directory)

    def templates_of(self, units: list[Unit]) -> set[str]:
        """The files that `file` and `templatefile` read for what the units generate."""
        for unit in units:
            _ = unit.generated
        return self._files.data.paths_read

    def _has_lock(self, unit: Unit) -> bool:
        """A lock shows that a file is run, even though others include it."""
        return self._files.data.exists(f"{unit.directory}/{LOCK_NAME}")

    def unit(self, directory: str) -> Unit | None:
        """The unit in a directory, whether or not it is ever run there."""
        if directory not in self._at:
            paths = [f"{directory}/{name}" for name in UNIT_NAMES]
            path = next(filter(self._files.outline, paths), None)
            self._at[directory] = self._unit(path, Site(directory)) if path else None
        return self._at[directory]

    def unit_of(self, copy: StackMember) -> Unit | None:
        if copy.site.autoinclude and not copy.path:
            return Unit(copy.site.autoinclude, copy.site, self._generator, copy, awaits_values=False)
        return self._unit(copy.path, copy.site, copy)

    def generated_by(self, directory: str) -> list[GeneratedUnit]:
        """The units of the stack in a directory. There are none if it has no stack."""
        if directory not in self._generated:
            self._generated[directory] = list(self._stacks.generated(f"{directory}/{STACK_NAME}"))
        return self._generated[directory]

    def generated_within(self, directory: str) -> Iterator[GeneratedUnit]:
        """The units that the stacks above a directory generate in it or below it."""
        for parent in upwards(posixpath.dirname(directory)):
            if STACK_DIRECTORY in parent.split("/"):
                continue
            for found in self.generated_by(parent):
                if found.block.site and storage.is_within(found.block.site.directory, directory):
                    yield found

    def run_in(self, directory: str, *, is_stack: bool) -> Iterator[tuple[Unit, GeneratedUnit | None]]:
        """The units that `terragrunt run` or `stack run` runs in a directory, each with its stack's block."""
        generated = list(self.generated_within(directory))
        if is_stack and not generated:
            generated = self.generated_by(directory)
        for found in generated:
            yield self._generated_unit(found), found
        # `terragrunt stack run` also runs what an earlier version of the stack left behind.
        for path in (directory, *_units_on_disk(f"{directory}/{STACK_DIRECTORY}")):
            if unit := self.unit(path):
                yield unit, None

    def _generated_unit(self, found: GeneratedUnit) -> Unit:
        cwd = storage.absolute(os.curdir)
        block = f"{storage.path_and_line(found.block.header, cwd)}: this {found.block.keyword}"
        if found.block.reason:
            raise Failure(f"{block} cannot be worked out: {found.block.reason}")
        if found.copy is None:
            stack = storage.relative(found.stack, cwd)
            raise Failure(f"{block} has not been generated. In {stack}/, run `terragrunt stack run init`.")
        unit = self.unit_of(found.copy)
        if unit is None:
            raise self._reader.problems[found.copy.path]
        return unit

    def _unit(self, path: str, site: Site, copy: StackMember | None = None) -> Unit | None:
        file = self._files.outline(path)
        if file is None:
            return None
        config = Config(self._configs, file, f"{site.directory}/{file.name}", None)
        awaits_values = copy is None and self._awaits_values(file, site.directory)
        return Unit(config, site, self._generator, copy, awaits_values=awaits_values)

    def _awaits_values(self, file: OutlinedFile, directory: str) -> bool:
        document = file.document
        if "values" not in document.text or self._files.data.exists(f"{directory}/{VALUES_NAME}"):
            return False
        if not re.search(r"(?<![\w.-])values\b(?![ \t]*+[=(-])", document.text):
            return False  # a quick refusal, which spares parsing every expression of the file
        whole = Span(document, document.start, len(document.text))
        with self._reader:
            return any(reference.parts[0] == "values" for reference in hcl.references_in(whole))
        return False

    def calls_in(self, path: str) -> list[ModuleCall]:
        """A file's `unit` and `stack` blocks, and its own source unless `units` has judged that."""
        calls: list[ModuleCall] = []
        with self._reader:
            file = self._file_with_calls(path)
            if file is None or self.is_untracked_copy(path):
                return []
            keywords = ["unit", "stack"]
            if path not in self._judged_in_units:
                keywords.insert(0, "terraform")
            for site in self._stacks.sites.get(path) or [Site(posixpath.dirname(path))]:
                config = Config(self._configs, file, f"{site.directory}/{file.name}", None)
                with within(Context(site)):
                    for keyword in keywords:
                        for block in _blocks(file, keyword):
                            calls += _with_injected(keyword, block, config.scope)
        return list(dict.fromkeys(calls))

    def _file_with_calls(self, path: str) -> OutlinedFile | None:
        is_terragrunt = posixpath.basename(path) in (*UNIT_NAMES, STACK_NAME)
        # Packer, Nomad and others use .hcl too.
        if is_terragrunt or _NAMES_A_MODULE.search(self._reader.tree.read(path) or b""):
            return self._files.outline(path)
        return None


def _units_on_disk(directory: str) -> Iterator[str]:
    for parent, children, names in os.walk(directory):
        children[:] = sorted(set(children) - (SKIPPED_DIRECTORIES - {STACK_DIRECTORY}))
        if not set(UNIT_NAMES).isdisjoint(names):
            children.clear()
            yield parent.replace(os.sep, "/")


def _with_injected(keyword: str, block: hcl.Block, scope: hcl.Scope) -> list[ModuleCall]:
    """A block's own source, and those of the units and stacks that its `autoinclude` adds to a stack."""
    calls = calls_of(keyword, block, scope)
    for autoinclude in block.body.blocks("autoinclude"):
        for inner in ("unit", "stack"):
            for injected in autoinclude.body.blocks(inner, 1):
                calls += _with_injected(inner, injected, scope)
    return calls


def _blocks(file: OutlinedFile, keyword: str) -> list[hcl.Block]:
    if keyword == "terraform":
        return file.body.blocks(keyword)
    is_terragrunt = file.name in (*UNIT_NAMES, STACK_NAME)
    return file.body.blocks(keyword, 1 if is_terragrunt else None)
