"""The sentences of a plan's report. None of them holds an attribute's value."""

import shlex

from tfward.commands.check_plan import values
from tfward.commands.check_plan.history import Difference, Upgrade
from tfward.commands.check_plan.plans import Plan, ResourceChange
from tfward.commands.check_plan.steps import TraceStep
from tfward.console.terminal import counted, first_few, printable
from tfward.model import ModuleCall
from tfward.text.redaction import quote

_MOST_NAMED = 5
_VERBS = {
    "replace": "is replaced",
    "destroy": "is destroyed",
    "forget": "is forgotten: it goes on existing, but is no longer managed",
    "create": "is created",
    "update": "is updated",
}
_REASONS = {
    "replace_because_tainted": "it is tainted",
    "replace_by_request": "`-replace` asks for it",
    "replace_by_triggers": "its replace_triggered_by fires",
    "delete_because_no_resource_config": "its block is gone",
    "delete_because_wrong_repetition": "its count or for_each was added, removed or exchanged",
    "delete_because_count_index": "count no longer reaches its index",
    "delete_because_each_key": "for_each no longer has its key",
    "delete_because_no_module": "its module instance is gone",
    "delete_because_no_move_target": "it is moved to an address that has no block",
    "delete_because_enabled_false": "`enabled` is false",
}
_REMEDIES = {
    "replace_because_tainted": "if the object is sound, `untaint` it",
    "replace_by_request": "plan without `-replace`",
    "delete_because_no_move_target": "correct the `moved` block",
}
_KINDS = {
    "unset": " is not set",
    "outside": " is given by -var, TF_VAR_ or a file that was not found",
    "absent": " is gone",
}
_COUNTED = ("create", "update", "replace", "destroy", "forget", "move", "import")


def listed(names: list[str]) -> str:
    return first_few(list(dict.fromkeys(names)), _MOST_NAMED)


def attributes(change: ResourceChange) -> list[str]:
    return [name for path in change.replace_paths if (name := values.attribute_name(change, path))]


def headline(change: ResourceChange) -> str:
    what = f"{change.subject} {_VERBS[change.action]}"
    if change.action not in ("replace", "destroy"):
        return what
    if change.reason in _REASONS:
        return f"{what}, because {_REASONS[change.reason]}"
    if names := attributes(change):
        return f"{what}, forced by {listed(names)}"
    if change.deposed:
        return f"{what}, because an earlier replacement left it behind"
    if change.action == "destroy" and not change.reason:
        return f"{what}. The plan gives no reason, as with `plan -destroy`"
    return f"{what}. The plan names no attribute or known reason"


def acceptance(address: str) -> str:
    # An address may hold a secret or a control character, so --allow takes its printed form too.
    return f"accept it with --allow {shlex.quote(printable(address))}"


def fix(change: ResourceChange, follows: ResourceChange | None) -> str:
    accept = acceptance(change.address)
    if follows:
        return f"fix that replacement, or {accept}"
    if change.action == "forget":
        return f"import it where it is managed from now on, and {accept}"
    if change.reason in _REMEDIES:
        return f"{_REMEDIES[change.reason]}, or {accept}"
    if change.action == "destroy" and change.reason:
        return f"restore it, add a `moved` block if it has a new address, or {accept}"
    return f"undo the change, or {accept}"


def step_name(step: TraceStep) -> str:
    name = step.name
    if step.context.block:
        name += f" of {step.context.block}"
    return name + _KINDS.get(step.kind, "")


def verdict(difference: Difference, revision: str, *, is_partial: bool) -> str:
    unknown = list(difference.unknown)
    if is_partial:
        unknown.append("what was not traced")
    upgrades = listed([_upgrade(upgrade) for upgrade in difference.upgrades])
    own = "the caller's value"
    if difference.steps and all(step.context.owner == "local-module" for step in difference.steps):
        own = "a local module's code"
    elif all(step.kind == "absent" for step in difference.steps):
        own = "the caller's code"
    if difference.steps and upgrades:
        return f"either: both {own} and the module's release ({upgrades}) changed since {revision}"
    if difference.steps:
        return f"{own}, which changed since {revision}"
    if upgrades and unknown:
        return f"the module's new release ({upgrades}), or what cannot be compared: {listed(unknown)}"
    if upgrades:
        return f"the module's new release ({upgrades}). The caller's values are as in {revision}"
    if unknown:
        return f"not found in the changes since {revision}. This cannot be compared: {listed(unknown)}"
    return (
        f"not in the changes since {revision}. Look for an earlier commit that was not applied, drift, "
        "a provider upgrade or a module that is not pinned"
    )


def _upgrade(upgrade: Upgrade) -> str:
    old, new = _release(upgrade.old), _release(upgrade.new)
    if old and new and old != new:
        return f"{upgrade.name}, from {quote(old)} to {quote(new)}"
    return f"{upgrade.name} has another source"


def _release(call: ModuleCall | None) -> str:
    if call is None or call.parsed is None:
        return ""
    return call.constraint or call.parsed.ref


def totals(plan: Plan) -> str:
    planned = [f"{plan.counts[action]:,} to {action}" for action in _COUNTED if plan.counts[action]]
    return f"Plan of {counted(plan.resources, 'resource')}: {', '.join(planned) or 'none changes'}"


def incompleteness(plan: Plan) -> str:
    if plan.deferred:
        return f"The plan is incomplete: it defers {counted(plan.deferred, 'change')} to a later plan."
    return "The plan is incomplete, as after -target: what it leaves out was not checked."
