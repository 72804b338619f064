"""A root as one run has it: with that run's variables, and for a unit with the files in its cache."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from functools import cached_property, partial

from tfward import hcl
from tfward.addresses.terragrunt import parse_terragrunt_source
from tfward.addresses.urls import with_parameters
from tfward.hcl.deferred import from_environment
from tfward.installed import terragrunt_cache
from tfward.installed.cache_contents import Cache
from tfward.installed.unit_source import CannotTell, is_written_as
from tfward.model import REGISTRY_OF, Document, ModuleCall, ModuleSource, Span, Tool, Value
from tfward.packages.accepted import Accepted
from tfward.packages.package import identity_of, lockable_source
from tfward.repository.trees import DISK
from tfward.system import storage
from tfward.terraform.directories import Directory
from tfward.terraform.modules import argument
from tfward.terraform.reader import OutlinedFile
from tfward.terraform.roots import Root, UnitDirectory, UnitRoot
from tfward.terraform.terragrunt import Unit

# Each `--var` as a name and its value, and each `--var-file` as "" and its path, in the order given.
Assignments = Sequence[tuple[str, str]]


def values_in(directory: Directory, assignments: Assignments) -> dict[str, hcl.Lazy]:
    """The environment, the tfvars files that load by themselves, and the command line. The last one wins."""
    values: dict[str, hcl.Lazy] = {}
    types = {}
    for module in directory.modules:
        for blocks in module.merged("variable", 1):
            name = blocks[0].labels[0]
            with module.reader:
                types[name] = argument(blocks, "type")
            # By name, because on Windows Python lists the environment in upper case.
            if (text := os.environ.get(f"TF_VAR_{name}")) is not None:
                values[name] = _given(text, types.get(name))
    loaded = sorted(directory.names("tfvars"), key=lambda name: ".auto." in name)
    for name, text in (*(("", f"{directory.path}/{name}") for name in loaded), *assignments):
        if name:
            values[name] = _given(text, types.get(name))
        elif file := directory.reader.outline(*posixpath.split(text)):
            with directory.reader:
                values.update(hcl.lazy_members(file.body.attributes().items(), None))
    return values


def _given(text: str, constraint: Span | None) -> hcl.Lazy:
    """A value is code where its variable's type is not a simple one."""
    if constraint and constraint.text != "string" and text.lstrip().startswith(("{", "[")):
        return hcl.lazy(Span(Document("", text.strip()), 0, len(text.strip())), None)
    return partial(from_environment, text)


def plain_run(root: Root, assignments: Assignments) -> Root:
    run = Root(root.workspace, root.path)
    run.values = values_in(root.directory, assignments)
    return run


def downloaded_call(unit: Unit, root: str, flag: str, accepted: Accepted) -> ModuleCall:
    """The call with the pin that Terragrunt downloaded. `flag` is the value of its `--source`."""
    calls = [_call_of_flag(unit, flag)] if flag else unit.calls
    caches = [Cache(unit, call, root, "") for written in calls for call in _with_each_pin(written, accepted)]
    fitting = [cache for cache in caches if cache.is_downloaded and cache.has_version]
    for cache in sorted(fitting, key=lambda cache: not terragrunt_cache.is_at_its_address(cache)):
        assert cache.call
        return cache.call
    reason = next((call.source.reason for call in calls if call.source and call.source.reason), "")
    raise CannotTell(
        "Terragrunt has downloaded a pin that is neither the unit's own nor in the module lock"
        + (f": {reason}" if reason else ". A flag, a variable or a source map may have chosen it")
    )


def _call_of_flag(unit: Unit, flag: str) -> ModuleCall:
    document = unit.own_file.document
    block = unit.calls[0].block if unit.calls else Span(document, document.start, document.start)
    source = parse_terragrunt_source(flag, in_stack=False, directory=lambda: unit.directory)
    return ModuleCall("terragrunt", "terraform", "", block, Value(block, "known", flag), None, source)


def _with_each_pin(call: ModuleCall, accepted: Accepted) -> list[ModuleCall]:
    """As it is written, and with each other pin that is locked for its address."""
    source = call.parsed
    if source is None or source.is_local or source.address is None:
        return []
    public = lockable_source(call, accepted.base)
    addresses = {identity_of(public, "", tool).address for tool in REGISTRY_OF}
    pins = [pin for address in sorted(addresses) for pin in accepted.pins_of(address)]
    return [call, *(call._replace(parsed=_pinned_to(source, pin)) for pin in pins)]


def _pinned_to(source: ModuleSource, pin: str) -> ModuleSource:
    name = "version" if source.is_tfr else source.ref_parameter
    query = (*(pair for pair in source.query if pair[0] != name), (name, pin))
    return source._replace(written=with_parameters(source.written, **{name: pin}), query=query)


class RunningUnit(UnitRoot):
    """A unit as Terragrunt has just put it together. It has no source unless that was downloaded."""

    def __init__(self, root: UnitRoot, cache: Cache, tool: Tool | None, given: Assignments) -> None:
        super().__init__(root.workspace, root.unit, root.origin)
        self.cache = cache
        self.own_files: set[str] | None = None  # in the cache, once a download has been verified
        self.known_tool = tool
        self._assignments = given

    @property
    def sources(self) -> list[ModuleCall]:
        return [self.cache.call] if self.cache.call else []

    def over(self, source: Directory) -> UnitDirectory:
        on_disk = Directory(self.workspace.reader, self.cache.working_directory)
        self.values = values_in(on_disk, self._assignments)
        directory = UnitDirectory(self, source if self.cache.call else on_disk, ".", [])
        directory.generators = {file.document: block for file, block in self._generated.values()}
        return directory

    @cached_property
    def _generated(self) -> Mapping[str, tuple[OutlinedFile, Span]]:
        found = {}
        for file in self.generated_code:
            path = f"{self.cache.working_directory}/{file.name}"
            if file.document and file.body and is_written_as(file, path):
                found[path] = OutlinedFile(file.name, file.document, file.body), file.block
        return found

    def files_at(self, place: str) -> list[OutlinedFile]:
        directory = storage.absolute(f"{self.cache.working_directory}/{place}")
        if not storage.is_within(directory, self.cache.root):
            return []
        paths = [
            f"{directory}/{name}" for name in Directory(self.workspace.reader, directory).names("config")
        ]
        own = [path for path in paths if self.own_files is None or self.cache.name_of(path) in self.own_files]
        return list(filter(None, map(self._read, own)))

    def _read(self, path: str) -> OutlinedFile | None:
        """From its original if that is the same, so that findings, comments and the baseline stand there."""
        if path in self._generated:
            return self._generated[path][0]
        name, content = self.cache.name_of(path), DISK.read(path)
        originals = [self.cache.copied.get(name), f"{self.path}/{name}"]
        originals += [f"{source.package}/{name}" for source in self.unit.local_sources]
        same = (
            found for found in originals if found and os.path.isfile(found) and DISK.read(found) == content
        )
        return self.workspace.reader.outline(*posixpath.split(next(same, path)))
