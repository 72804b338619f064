"""`.tfward/modules.lock`: each package that the roots call, and what it holds."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from tfward.model import Document, Identity, Unreadable
from tfward.repository import records
from tfward.repository.trees import DISK, FileTree

DIGEST_CHARS = 32  # enough that nobody can make other code with the digest of code that was reviewed
PASSES = "passes values to code that runs"  # the effect of a call of another package
_Record = TypeVar("_Record", "LockedCall", "LockedNeed", "Run")


class LockedCall(NamedTuple):
    name: str
    file: str
    source: str  # as the package has it, with no credential; empty if it cannot be worked out
    version: str = ""
    resolved: str = ""  # the version or ref that it came to
    variants: str = ""  # those of the module that it calls, with spaces between them
    keyword: str = "module"  # in a stack's template, also "terraform", "unit" or "stack"
    tool: str = ""  # set if only one tool loads it

    @property
    def run_name(self) -> str:
        """That of the run for what it passes on."""
        return f"{self.keyword}.{self.name}".rstrip(".")


class LockedNeed(NamedTuple):
    name: str  # its local name
    file: str
    source: str = ""  # empty if it is used here and not declared
    version: str = ""
    tool: str = ""


class Run(NamedTuple):
    """A block that runs a command or sends data."""

    name: str
    place: str  # its file and line
    effect: str
    phase: str
    digest: str  # of its code and the files that it can run, to tell whether an upgrade changes it


class LockedModule(NamedTuple):
    calls: tuple[LockedCall, ...] = ()
    providers: tuple[LockedNeed, ...] = ()
    runs: tuple[Run, ...] = ()
    chosen_by: tuple[str, ...] = ()  # the variables that choose a source under it
    hash: str = ""  # of a stack's template, which Terragrunt copies without the rest of its package

    def completed_by(self, other: "LockedModule") -> "LockedModule":
        """A walk resolves only the calls that its own tool makes."""
        known = {call._replace(resolved="", variants=""): call for call in other.calls}
        calls = [call if call.resolved else known.get(call, call) for call in self.calls]
        unseen = {call.run_name for call in self.calls if not call.resolved}
        unseen -= {run.name for run in self.runs}
        passed = [run for run in other.runs if run.effect == PASSES and run.name in unseen]
        return self._replace(calls=tuple(calls), runs=tuple(sorted({*self.runs, *passed})))


class Entry(NamedTuple):
    hash: str
    commit: str = ""
    release: str = ""  # the module's tag on a pinned commit
    signer: str = ""
    subdir: str = ""  # where a registry says that the module is
    subdir_hash: str = ""  # of that directory, where it is all that a Terragrunt unit gets
    mirror_hash: str = ""  # of a registry's release with its links replaced, as a mirror serves it
    modes: Mapping[str, str] = {}  # an archive's permission bits and empty directories
    aliases: Mapping[str, str] = {}  # the directory that a link or a `*` in a source stands for
    replaced: Mapping[str, str] = {}  # the digests of the files that Terragrunt units put their own over
    # By directory. Where variables choose a nested source, " #" and a digest of their values follow.
    modules: Mapping[str, LockedModule] = {}
    reviewed: tuple[str, ...] = ()  # only from release 0.3.0, until `lock` moves them to `reviews.json`

    @property
    def own_directory(self) -> str:
        """`subdir`, with any link or `*` in it resolved."""
        return self.aliases.get(self.subdir, self.subdir)

    def variants_of(self, subdir: str) -> dict[str, LockedModule]:
        split = ((*split_key(key), module) for key, module in self.modules.items())
        return {variant: module for directory, variant, module in split if directory == subdir}

    def resolution(self, subdir: str, name: str, version: str) -> str:
        """The version that a call in one of its modules came to."""
        for module in self.variants_of(subdir).values():
            for call in module.calls:
                if (call.name, call.version) == (name, version) and call.resolved:
                    return call.resolved
        return ""

    def over(self, earlier: "Entry") -> "Entry":
        """With what an entry for the same content has, and this one lacks."""
        modules = dict(earlier.modules)
        for key, module in self.modules.items():
            modules[key] = module.completed_by(earlier.modules.get(key, module))
        return self._replace(
            subdir_hash=self.subdir_hash or earlier.subdir_hash,
            modes=self.modes or earlier.modes,
            aliases={**earlier.aliases, **self.aliases},
            replaced={**earlier.replaced, **self.replaced},
            modules=modules,
        ).with_reviews(earlier.reviewed)

    def with_reviews(self, names: Iterable[str]) -> "Entry":
        return self._replace(reviewed=tuple(sorted({*self.reviewed, *names})))


class ModuleLock(NamedTuple):
    entries: Mapping[Identity, Entry] = {}
    ranges: Mapping[Identity, str] = {}  # what each range in the user's own calls came to
    repositories: Mapping[Identity, str] = {}  # where a registry says that a release comes from


def module_key(subdir: str, variant: str) -> str:
    return f"{subdir} #{variant}" if variant else subdir


def split_key(key: str) -> tuple[str, str]:
    found = re.fullmatch(f"(?s)(.*) #([0-9a-f]{{{DIGEST_CHARS}}})", key)
    return (found[1], found[2]) if found else (key, "")


def load(path: str, tree: FileTree = DISK) -> ModuleLock | None:
    """None until `tfward lock` has written it."""
    saved = tree.read(path)
    if saved is None:
        return None
    lock = parse(path, saved)
    return None if records.AUDIT_ONLY.search(saved) else lock


def load_both_sides(path: str) -> ModuleLock:
    """All that either side of a merge conflict has. It is empty if there is no file."""
    saved = DISK.read(path)
    if saved is None:
        return ModuleLock()
    first, *others = (parse(path, side) for side in records.conflict_sides(saved))
    for other in others:
        entries = dict(other.entries)
        for identity, entry in first.entries.items():
            if entries.get(identity, entry).hash != entry.hash:
                cause = f"the two sides of its merge conflict have other content for {identity}"
                raise Unreadable(Document(path), 0, cause, "find out which is right, and keep that side")
            entries[identity] = entry.over(entries.get(identity, entry))
        first = ModuleLock(
            entries, {**other.ranges, **first.ranges}, {**other.repositories, **first.repositories}
        )
    return first


@lru_cache(maxsize=1)  # A hook reads the commit's lock and its parent's, which are mostly the same.
def parse(path: str, saved: bytes) -> ModuleLock:
    return records.parse_whole(path, saved, _lock, "run `tfward lock`, which keeps both sides", _once_each)


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A merge can leave a key twice. Two contents for one pin must not come down to their order."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise records.Contradiction(f"it has two entries for {key}")
    return found


def _lock(content: dict[str, Any]) -> ModuleLock:
    # An entry with that key is an old record, which only `locking.migration` reads.
    current = {key: fields for key, fields in content["packages"].items() if "unseen" not in fields}
    entries = {identity_in(key): _entry(fields) for key, fields in current.items()}
    return ModuleLock(entries, *(_by_identity(content.get(key, {})) for key in ("ranges", "repositories")))


def _by_identity(fields: dict[str, Any]) -> dict[Identity, str]:
    return {identity_in(key): text for key, text in _text_map(fields).items()}


def identity_in(key: str) -> Identity:
    address, pin = key.split(" ", 1)
    return Identity(address.replace("\u00a0", " "), pin)


def _text_map(fields: dict[str, Any]) -> dict[str, str]:
    return dict(zip(fields, records.texts(fields.values()), strict=True))


def _entry(fields: dict[str, Any]) -> Entry:
    entry = Entry(**fields)
    records.texts(
        [entry.commit, entry.release, entry.signer, entry.subdir, entry.subdir_hash, entry.mirror_hash]
    )
    if not all(re.fullmatch("[0-7]{3}", mode) for mode in entry.modes.values()):
        raise ValueError
    records.require_content_id(entry.hash, entry.commit)
    return entry._replace(
        aliases=_text_map(fields.get("aliases", {})),
        replaced=_text_map(fields.get("replaced", {})),
        modules={key: _module(inner) for key, inner in fields.get("modules", {}).items()},
        reviewed=records.texts(entry.reviewed),
    )


def _module(fields: dict[str, Any]) -> LockedModule:
    def each(kind: Callable[..., _Record], key: str) -> tuple[_Record, ...]:
        return tuple(kind(**_text_map(item)) for item in fields.get(key, ()))

    (template_hash,) = records.texts([fields.get("hash", "")])
    chosen_by = records.texts(fields.get("chosen_by", ()))
    return LockedModule(
        each(LockedCall, "calls"), each(LockedNeed, "providers"), each(Run, "runs"), chosen_by, template_hash
    )
