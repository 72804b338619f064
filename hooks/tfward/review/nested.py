"""The remote modules that a release calls: which pins changed, and what their code is now."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from tfward.console.terminal import counted
from tfward.model import Failure, Finding, ModuleCall
from tfward.packages.graph import Node
from tfward.policy.catalogue import RULES
from tfward.policy.settings import Policy
from tfward.repository.filenames import is_tofu
from tfward.repository.trees import MemoryTree
from tfward.review import file_changes
from tfward.review.release import Release
from tfward.review.results import Change
from tfward.rules.calls import judge_call
from tfward.rules.denied import Resolved
from tfward.vendoring.origins import judge_origin

# The errors that the repository's policy finds in a call, and in the release that it came to, if known.
Judge = Callable[[ModuleCall, Release | None], list[Finding]]
_MOST_FETCHES = 200


class NestedUpgrade(NamedTuple):
    """A nested module in both of its releases. The old one is empty if the call is new."""

    name: str
    call: ModuleCall
    old: Release
    new: Release


def _call(node: Node) -> ModuleCall:
    assert node.call
    return node.call


def _pin(node: Node) -> str:
    return " ".join(_call(node).pin)


def _remote_calls(release: Release) -> dict[str, list[Node]]:
    """By name. A module that is called in several ways has a node for each."""
    found: dict[str, list[Node]] = {}
    for node in release.remote_calls:
        assert node.parent
        name = plain = release.qualified(node.parent.directory.path, _call(node).subject)
        # A .tofu file, or a caller's argument, can give the same call another source.
        while name in found and _pin(found[name][0]) != _pin(node):
            is_tofus = name == plain and is_tofu(_call(node).block.document.name)
            name = f"{plain} (OpenTofu)" if is_tofus else f"{name} (another pin)"
        found.setdefault(name, []).append(node)
    return found


class NestedModules:
    """Loads the nested modules whose pin changed, and no others."""

    def __init__(self, judge: Judge | None) -> None:
        self._judge = judge or (lambda call, release: [])
        self._fetches = 0

    def compare(self, old: Release, new: Release) -> tuple[list[Change], list[NestedUpgrade]]:
        before, after = _remote_calls(old), _remote_calls(new)
        vanished = {name: nodes for name, nodes in before.items() if name not in after}
        changes: list[Change] = []
        upgrades = []
        for name, nodes in after.items():
            earlier = before.get(name) or _take_renamed(vanished, nodes[0])
            for found in self._compare_call(name, earlier, nodes):
                if isinstance(found, Change):
                    changes.append(found)
                else:
                    upgrades.append(found)
        for nodes in vanished.values():
            # Without its code, a call that is gone counts as having had resources.
            with suppress(Failure):
                self._load(nodes)
        return changes, upgrades

    def _compare_call(
        self, name: str, earlier: list[Node], nodes: list[Node]
    ) -> Iterator[Change | NestedUpgrade]:
        node, call = nodes[0], _call(nodes[0])
        is_same_pin = bool(earlier) and _pin(earlier[0]) == _pin(node)
        is_copy = node.loader.has_at_hand(node)
        # Under one pin, a copy can be patched, or be of another release that fits.
        if is_same_pin and not is_copy and not earlier[0].loader.has_at_hand(earlier[0]):
            return
        refusals = [] if is_copy else self._judge(call, None)
        is_fetched = node.loader.loads_remote and not any(RULES[found.rule].distrusts for found in refusals)
        if not is_same_pin or not is_fetched:
            yield from _refusals(name, node, refusals)
            yield _changed_pin(name, earlier, node, is_fetched=is_fetched)
        if not is_fetched:
            return
        try:
            was, now = self._load(earlier), self._load(nodes)
        except Failure as failure:
            yield Change("not-reviewed", name, "", str(failure), call.block)
            return
        yield NestedUpgrade(name, call, was, now)
        if not is_same_pin or was.name != now.name:
            yield from _refusals(name, node, self._judge(call, now))
        if is_same_pin and (files := file_changes.statuses(was, now)):
            message = f"{counted(len(files), 'file')} changed"
            yield Change("nested-module", name, message, f"{was.name} -> {now.name}", call.block)

    def _load(self, nodes: list[Node]) -> Release:
        if not nodes:
            return Release.at_hand("", MemoryTree({}, {}))
        self._fetches += 1
        if self._fetches > _MOST_FETCHES:
            raise Failure(f"it is past the limit of {_MOST_FETCHES} nested modules")
        for node in nodes:
            if node.failure:
                raise node.failure
        release = Release(nodes[0])
        release.require_configuration()
        return release


def _take_renamed(vanished: dict[str, list[Node]], node: Node) -> list[Node]:
    def address(of: Node) -> object:
        source = _call(of).parsed
        return source and source.address

    same_pin = [name for name, others in vanished.items() if _pin(others[0]) == _pin(node)]
    same_module = [
        name for name, others in vanished.items() if address(node) and address(others[0]) == address(node)
    ]
    for name in same_pin + same_module:
        return vanished.pop(name)
    return []


def _refusals(name: str, node: Node, findings: list[Finding]) -> Iterator[Change]:
    for rule in dict.fromkeys(finding.rule for finding in findings):
        yield Change("nested-refused", name, rule, _pin(node), _call(node).block)


def _changed_pin(name: str, earlier: list[Node], node: Node, *, is_fetched: bool) -> Change:
    message, detail = "new", _pin(node)
    if earlier:
        message, detail = "changed", f"{_pin(earlier[0])} -> {_pin(node)}"
    if not is_fetched:
        message += ", and not fetched"
    return Change("nested-module", name, message, detail, _call(node).block)


def judge_under(policy: Policy, paths: Collection[str]) -> Judge:
    """Judges a nested call as if it stood in each of the repository's files that lead to it."""

    def findings(call: ModuleCall, release: Release | None, path: str) -> list[Finding]:
        if release is None:
            return judge_call(call, policy, path)
        if release.package.copy:
            return judge_origin(release.package.copy.origin, call, policy, path=path)
        return judge_call(call, policy, path, resolved=Resolved((release.name,), release.package.commit))

    def errors(call: ModuleCall, release: Release | None) -> list[Finding]:
        return [
            finding
            for path in paths
            for finding in findings(call, release, path)
            if policy.settings(path, finding.address).severity(finding.rule) == "error"
            and finding.severity != "warning"  # as under a ban that has not begun
        ]

    return errors
