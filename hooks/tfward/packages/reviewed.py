"""Which commands and providers the reviews cover."""

import re
from collections.abc import Iterable, Iterator

from tfward.addresses import refs
from tfward.model import Identity
from tfward.packages.contents import short_digest
from tfward.repository.module_lock import Entry, ModuleLock, Run, split_key
from tfward.repository.reviews import Acceptance, Acceptances

# These can reach neither a host nor a file.
HARMLESS_PROVIDERS = frozenset(f"hashicorp/{name}" for name in ("cloudinit", "null", "random", "time"))
PROVIDER_PREFIX = "provider "


def review_name(subdir: str, name: str) -> str:
    """What a review calls a block that runs something."""
    return name if subdir == "." else f"{subdir}: {name}"


def named_runs(entry: Entry) -> Iterator[tuple[str, Run]]:
    for key, module in entry.modules.items():
        for run in module.runs:
            yield review_name(split_key(key)[0], run.name), run


def without_versions(text: str) -> str:
    """An archive has its release in its name, and often in that of its top directory."""
    return re.sub(r"\d+(?:\.\d+)+", "", text)


def in_lock(lock: ModuleLock) -> Acceptances:
    """The reviews that release 0.3.0 kept in the module lock."""
    found, known = {}, set(HARMLESS_PROVIDERS)
    for identity, entry in sorted(item for item in lock.entries.items() if item[1].reviewed):
        digests = {name: run.digest for name, run in named_runs(entry)}
        runs = {
            name: digests.get(name, "") for name in entry.reviewed if not name.startswith(PROVIDER_PREFIX)
        }
        providers = {
            name.removeprefix(PROVIDER_PREFIX) for name in entry.reviewed if name not in runs
        } - known
        known |= providers
        if runs or providers:
            accepted = Acceptance(*identity, entry.hash, entry.commit, runs=runs)
            found[short_digest([*identity, entry.hash])] = accepted._replace(
                providers=tuple(sorted(providers))
            )
    return found


class Reviews:
    def __init__(self, acceptances: Iterable[Acceptance]) -> None:
        self.all = list(acceptances)
        self.providers = {name for found in self.all for name in found.providers}
        self._by_content: set[tuple[str, str]] = set()
        self._by_code: set[tuple[str, str, str]] = set()
        for found in self.all:
            for name, digest in found.runs.items():
                self._by_content.add((found.hash, name))
                self._by_code.add((without_versions(found.address), without_versions(name), digest))

    def has_content(self, content_hash: str, name: str) -> bool:
        """Whether a block was reviewed in the same package, under any address and pin."""
        return (content_hash, name) in self._by_content

    def has_code(self, address: str, name: str, digest: str) -> bool:
        """Whether the same block, with the same values and files, was reviewed in any release of a module."""
        return (without_versions(address), without_versions(name), digest) in self._by_code

    def last_of(self, identity: Identity) -> Acceptance | None:
        """The latest review of any release of a module that runs something."""
        address = without_versions(identity.address)
        earlier = [found for found in self.all if found.runs and without_versions(found.address) == address]
        return max(earlier, key=_recency, default=None)


def _recency(acceptance: Acceptance) -> tuple[str, object]:
    release = refs.parse_release(acceptance.pin)
    return acceptance.at, (release.version.order,) if release else ()
