"""The remote modules that a release calls: which pins changed, and what their code is now."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from tfward.model import Failure, Finding, ModuleCall, Tool
from tfward.policy.settings import Policy
from tfward.repository.trees import MemoryTree
from tfward.review.release import Release
from tfward.review.results import Change
from tfward.rules.calls import judge_call

Fetch = Callable[[ModuleCall, Tool], Release]  # raises Failure
Judge = Callable[[ModuleCall], list[Finding]]  # the errors that the repository's policy finds in a call

_MOST_FETCHES = 200
_DEEPEST = 20
# A source with one of these findings is not contacted.
UNTRUSTED = ("source-not-allowed", "lookalike-source")


class RemoteCall(NamedTuple):
    directory: str
    call: ModuleCall

    @property
    def pin(self) -> str:
        return " ".join(self.call.pin)

    @property
    def address(self) -> object:
        return self.call.parsed and self.call.parsed.address


class NestedUpgrade(NamedTuple):
    """A nested module in both of its releases. The old one is empty if the call is new."""

    name: str
    call: ModuleCall
    old: Release
    new: Release


def _remote_calls(release: Release) -> dict[str, RemoteCall]:
    found: dict[str, RemoteCall] = {}
    for module in release.modules:
        local = release.local_children(module)
        for call in module.calls:
            if call.name in local:
                continue
            name = release.qualified(module, call.subject)
            remote = RemoteCall(module.path, call)
            # A .tofu file can give the same call another source.
            if name in found and found[name].pin != remote.pin:
                name = f"{name} (OpenTofu)"
            found[name] = remote
    return found


class Loader:
    """Fetches nested modules into `Release.nested`. With no `fetch`, it only names them."""

    def __init__(self, fetch: Fetch | None, judge: Judge | None) -> None:
        self._fetch = fetch
        self._judge = judge
        self._fetches = 0

    def load(self, old: Release, new: Release, depth: int) -> tuple[list[Change], list[NestedUpgrade]]:
        before, after = _remote_calls(old), _remote_calls(new)
        vanished = {name: remote for name, remote in before.items() if name not in after}
        changes: list[Change] = []
        upgrades = []
        for name, remote in after.items():
            earlier = before.get(name) or _take_renamed(vanished, remote)
            if earlier and earlier.pin == remote.pin:
                continue
            refusals = self._judge(remote.call) if self._judge else []
            changes += _refusals(name, remote, refusals)
            is_trusted = not any(finding.rule in UNTRUSTED for finding in refusals)
            is_fetched = self._fetch is not None and is_trusted
            changes.append(_changed_pin(name, earlier, remote, is_fetched=is_fetched))
            if not is_fetched:
                continue
            try:
                was = self._attach(old, earlier, depth)
                upgrades.append(NestedUpgrade(name, remote.call, was, self._attach(new, remote, depth)))
            except Failure as failure:
                changes.append(Change("not-reviewed", name, "", str(failure), remote.call.block))
        for remote in vanished.values():
            self._attach_removed(old, remote, depth)
        return changes, upgrades

    def _attach(self, parent: Release, remote: RemoteCall | None, depth: int) -> Release:
        if remote is None:
            return Release("", MemoryTree({}, {}), "", parent.tool)
        self._fetches += 1
        if self._fetches > _MOST_FETCHES or depth >= _DEEPEST:
            raise Failure(f"it is past the limit of {_MOST_FETCHES} nested modules or {_DEEPEST} levels")
        assert self._fetch
        release = self._fetch(remote.call, parent.tool)
        release.require_configuration()
        parent.nested[remote.directory, remote.call.name] = release
        return release

    def _attach_removed(self, parent: Release, remote: RemoteCall, depth: int) -> None:
        """The code of a call that is gone says which resources it had, if any."""
        if self._fetch is None:
            return
        try:
            self._attach(parent, remote, depth)
        except Failure:
            # Without its code, the call counts as one that had resources.
            return


def _take_renamed(vanished: dict[str, RemoteCall], remote: RemoteCall) -> RemoteCall | None:
    same_pin = [name for name, other in vanished.items() if other.pin == remote.pin]
    same_module = [
        name for name, other in vanished.items() if remote.address and other.address == remote.address
    ]
    for name in same_pin + same_module:
        return vanished.pop(name)
    return None


def _refusals(name: str, remote: RemoteCall, findings: list[Finding]) -> Iterator[Change]:
    for rule in dict.fromkeys(finding.rule for finding in findings):
        yield Change("nested-refused", name, rule, remote.pin, remote.call.block)


def _changed_pin(name: str, earlier: RemoteCall | None, remote: RemoteCall, *, is_fetched: bool) -> Change:
    message, detail = "new", remote.pin
    if earlier:
        message, detail = "changed", f"{earlier.pin} -> {remote.pin}"
    if not is_fetched:
        message += ", and not fetched"
    return Change("nested-module", name, message, detail, remote.call.block)


def judge_under(policy: Policy, paths: Collection[str]) -> Judge:
    """Judges a nested call as if it stood in each of the repository's files that lead to it."""

    def errors(call: ModuleCall) -> list[Finding]:
        return [
            finding
            for path in paths
            for finding in judge_call(call, policy, path)
            if policy.settings(path, finding.address).severity(finding.rule) == "error"
        ]

    return errors
