"""What a run wants of each call: a fixed pin, a newer one, a named one, or the one of another directory."""

import posixpath
from collections.abc import Iterable
from typing import Protocol

from tfward.addresses import refs
from tfward.addresses.versions import Version
from tfward.commands.pin import git_pins, registry_pins
from tfward.commands.pin.git_pins import Revision
from tfward.commands.pin.registry_pins import Upgrades
from tfward.commands.pin.selection import Job, Pin
from tfward.model import PUBLIC_REGISTRIES, ModuleSource, Refusal
from tfward.remote.modules import ModuleLookup


class Goal(Protocol):
    moves_good_pins: bool  # also those that the hooks accept
    must_be_met: bool  # a call that is left is an error

    def choose(self, job: Job, lookup: ModuleLookup) -> Pin | None:
        """None if the call is right as it is. Raises Refusal."""


def package_of(source: ModuleSource) -> str:
    """The same for every spelling of one repository, or of one module in a registry."""
    assert source.address
    if source.address.host in PUBLIC_REGISTRIES:
        return "/".join(source.address.segments).lower()
    return str(source.address)


class FixOrUpgrade:
    must_be_met = False

    def __init__(self, upgrades: Upgrades | None) -> None:
        self._upgrades = upgrades
        self.moves_good_pins = upgrades is not None

    def choose(self, job: Job, lookup: ModuleLookup) -> Pin | None:
        if job.source.kind == "registry":
            return registry_pins.fixed_or_upgraded(job, lookup, self._upgrades)
        return git_pins.fixed_or_upgraded(job, lookup, self._upgrades)


class ToRelease:
    moves_good_pins = must_be_met = True

    def __init__(self, name: str) -> None:
        self._name = name

    def choose(self, job: Job, lookup: ModuleLookup) -> Pin | None:
        if job.source.kind == "registry":
            return registry_pins.moved_to(job, registry_pins.published(job, lookup, self._name))
        wanted = git_pins.published(job, lookup, self._name)
        return git_pins.moved_to(job, lookup, wanted, as_commit=refs.is_full_commit(self._name))


class LikeDirectory:
    moves_good_pins = must_be_met = True

    def __init__(self, name: str, models: Iterable[Job]) -> None:
        """`models` are the calls under the directory of that name."""
        self._name = name
        self._pins: dict[tuple[str, ...], set[Version | Revision | None]] = {}
        for model in models:
            for key in _keys(model):
                self._pins.setdefault(key, set()).add(_pin_of(model))

    def choose(self, job: Job, lookup: ModuleLookup) -> Pin | None:
        wanted = self._wanted(job)
        if isinstance(wanted, Version):
            pin = registry_pins.moved_to(job, wanted)
            if pin:
                registry_pins.refuse_downgrade(job, pin.version)
            return pin
        pin = git_pins.moved_to(job, lookup, wanted, as_commit=bool(wanted.commit))
        if pin and pin.downgrades and job.installed:
            raise Refusal(
                f"{wanted.tag} would be a downgrade from the installed {pin.downgrades}. "
                f"If you mean that, use --to {wanted.tag}"
            )
        return pin

    def _wanted(self, job: Job) -> Version | Revision:
        key = next((key for key in _keys(job) if key in self._pins), None)
        if key is None:
            raise Refusal(f"{self._name} has no call of that module")
        pins = self._pins[key]
        if None in pins:
            raise Refusal(f"{self._name} has no exact pin for that module, so run `tfward pin` there first")
        exact = sorted(filter(None, pins), key=str)
        if len(set(map(_code, exact))) > 1:
            listed = " and ".join(sorted(set(map(_code, exact))))
            raise Refusal(f"{self._name} has different pins for that module ({listed})")
        return exact[-1]


def _keys(job: Job) -> list[tuple[str, ...]]:
    """Ways to pair two calls of one module, the closest first: by directory and name, by name, or at all."""
    module = job.source.kind, package_of(job.source), job.source.subdir
    directory = posixpath.basename(job.directory)
    return [(*module, job.call.subject, directory), (*module, job.call.subject), module]


def _pin_of(job: Job) -> Version | Revision | None:
    if job.source.kind == "registry":
        return registry_pins.exact_version(job.call)
    revision = git_pins.written_revision(job)
    if revision == Revision():
        return None
    return revision


def _code(pin: Version | Revision) -> str:
    if isinstance(pin, Revision):
        return pin.commit or pin.tag
    return str(pin)
