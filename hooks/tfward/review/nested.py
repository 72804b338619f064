"""The remote modules that a release calls: which pins changed, and what their code is now."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from tfward.console.terminal import counted
from tfward.model import Failure, Finding, ModuleCall, Tool
from tfward.policy.settings import Policy
from tfward.repository.trees import MemoryTree
from tfward.review import file_changes
from tfward.review.release import Release
from tfward.review.results import Change
from tfward.rules.calls import judge_call
from tfward.rules.denied import Resolved
from tfward.vendoring.origins import judge_origin

Fetch = Callable[[ModuleCall, Tool], Release]  # raises Failure
# The errors that the repository's policy finds in a call, and in the release that it came to, if known.
Judge = Callable[[ModuleCall, Release | None], list[Finding]]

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
        self._judge = judge or (lambda call, release: [])
        self._fetches = 0

    def load(self, old: Release, new: Release, depth: int) -> tuple[list[Change], list[NestedUpgrade]]:
        before, after = _remote_calls(old), _remote_calls(new)
        vanished = {name: remote for name, remote in before.items() if name not in after}
        changes: list[Change] = []
        upgrades = []
        for name, remote in after.items():
            earlier = before.get(name) or _take_renamed(vanished, remote)
            for found in self._load_call(name, (old, earlier), (new, remote), depth):
                if isinstance(found, Change):
                    changes.append(found)
                else:
                    upgrades.append(found)
        for remote in vanished.values():
            self._attach_removed(old, remote, depth)
        return changes, upgrades

    def _load_call(
        self,
        name: str,
        before: tuple[Release, RemoteCall | None],
        after: tuple[Release, RemoteCall],
        depth: int,
    ) -> Iterator[Change | NestedUpgrade]:
        (old, earlier), (new, remote) = before, after
        is_same_pin = earlier is not None and earlier.pin == remote.pin
        is_copy = new.nested_copy(remote.call) is not None
        # Under one pin, a copy can be patched, or be of another release that fits.
        if earlier and is_same_pin and not is_copy and not old.nested_copy(earlier.call):
            return
        refusals = []
        if not is_copy:
            refusals = self._judge(remote.call, None)
        is_trusted = not any(finding.rule in UNTRUSTED for finding in refusals)
        is_fetched = self._fetch is not None and is_trusted
        if not is_same_pin or not is_fetched:
            yield from _refusals(name, remote, refusals)
            yield _changed_pin(name, earlier, remote, is_fetched=is_fetched)
        if not is_fetched:
            return
        try:
            was, now = self._attach(old, earlier, depth), self._attach(new, remote, depth)
        except Failure as failure:
            yield Change("not-reviewed", name, "", str(failure), remote.call.block)
            return
        yield NestedUpgrade(name, remote.call, was, now)
        if not is_same_pin or was.name != now.name:
            yield from _refusals(name, remote, self._judge(remote.call, now))
        if is_same_pin and (files := file_changes.statuses(was, now)):
            message = f"{counted(len(files), 'file')} changed"
            yield Change("nested-module", name, message, f"{was.name} -> {now.name}", remote.call.block)

    def _attach(self, parent: Release, remote: RemoteCall | None, depth: int) -> Release:
        if remote is None:
            return Release("", MemoryTree({}, {}), "", parent.tool)
        self._fetches += 1
        if self._fetches > _MOST_FETCHES or depth >= _DEEPEST:
            raise Failure(f"it is past the limit of {_MOST_FETCHES} nested modules or {_DEEPEST} levels")
        assert self._fetch
        if read_copy := parent.nested_copy(remote.call):
            release = read_copy()
        else:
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

    def findings(call: ModuleCall, release: Release | None, path: str) -> list[Finding]:
        if release is None:
            return judge_call(call, policy, path)
        if release.copy:
            return judge_origin(release.copy.origin, call, policy, path=path)
        return judge_call(call, policy, path, resolved=Resolved((release.name,), release.commit))

    def errors(call: ModuleCall, release: Release | None) -> list[Finding]:
        return [
            finding
            for path in paths
            for finding in findings(call, release, path)
            if policy.settings(path, finding.address).severity(finding.rule) == "error"
            and finding.severity != "warning"  # as under a ban that has not begun
        ]

    return errors
