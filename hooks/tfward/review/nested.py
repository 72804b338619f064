"""The remote modules that a release calls: which pins changed, and what their code is now."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from tfward import limits
from tfward.console import patch
from tfward.console.terminal import counted
from tfward.model import Failure, Finding, ModuleCall
from tfward.packages.graph import Node
from tfward.policy.catalogue import RULES
from tfward.policy.settings import Policy
from tfward.repository.filenames import is_tofu
from tfward.repository.trees import MemoryTree
from tfward.review.release import Release
from tfward.review.results import Change, FileChange
from tfward.rules.calls import judge_call
from tfward.rules.denied import Resolved
from tfward.system import storage
from tfward.vendoring.copy_files import leaves_out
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
        if is_same_pin and (files := statuses(was, now)):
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


def _content(release: Release, name: str) -> bytes | None:
    path = f"{release.root}/{name}"
    if path in release.tree.links:
        return f"link to {release.tree.links[path]}".encode(errors="replace")
    return release.tree.files.get(path)


def _names(release: Release) -> set[str]:
    return {storage.relative(path, release.root) for path in (*release.tree.files, *release.tree.links)}


def _is_left_out(name: str, release: Release, other: Release) -> bool:
    """Whether only a download has a file, because `vendor` passes over it."""
    if release.package.copy is None or other.package.copy or _content(release, name) is not None:
        return False
    return leaves_out(release.package.copy, name)


def statuses(old: Release, new: Release) -> dict[str, str]:
    """Whether each file that differs was "added", "removed" or "changed", by its path in the package."""
    found = {}
    for name in sorted(_names(old) | _names(new)):
        if _is_left_out(name, old, new) or _is_left_out(name, new, old):
            continue
        before, after = _content(old, name), _content(new, name)
        if before is None:
            found[name] = "added"
        elif after is None:
            found[name] = "removed"
        elif before != after:
            found[name] = "changed"
    return found


def changed(old: Release, new: Release, prefix: str = "") -> list[FileChange]:
    return [
        by_line(prefix + name, status, _content(old, name) or b"", _content(new, name) or b"")
        for name, status in statuses(old, new).items()
    ]


def by_line(name: str, status: str, before: bytes, after: bytes) -> FileChange:
    if any(b"\0" in content or len(content) > limits.DIFF_BYTES for content in (before, after)):
        return FileChange(name, status, 0, 0, [f"{name} is binary or too large to show"])
    lines = patch.unified(name, before.decode(errors="replace"), after.decode(errors="replace"))
    signs = [line[:1] for line in lines[2:]]
    return FileChange(name, status, signs.count("+"), signs.count("-"), lines)
