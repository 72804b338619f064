"""Loads the output of `show -json`, and says what the plan will do."""

import json
import re
import sys
from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

from tfward.model import Failure, Tool
from tfward.text.redaction import quote

# Each call's name and instance key, from the root down. A key is text, also for `count`.
ModulePath = tuple[tuple[str, str | None], ...]

_KEY = r'(?:\[(\d+|"(?:[^"\\]|\\.)*")\])?'
_CALL = re.compile(rf"module\.([^.\[]+){_KEY}(?:\.|$)")
_RESOURCE = re.compile(rf"((?:data\.)?[^.\[]+\.[^.\[]+){_KEY}")
_ACTIONS = {
    ("no-op",): "no-op",
    ("read",): "read",
    ("open",): "read",  # of an ephemeral resource, in OpenTofu
    ("create",): "create",
    ("update",): "update",
    ("delete",): "destroy",
    ("create", "delete"): "replace",
    ("forget",): "forget",
    ("create", "forget"): "forget",
}
STANDARD_INPUT = "-"
HOW_TO_SAVE = "run `terraform plan -out=tfplan`, then `terraform show -json tfplan > plan.json`"
_STATE_FIELDS = {"format_version", "terraform_version", "values", "checks"}
_ZIP_SIGNATURE = b"PK\x03\x04"


class ResourceAddress(NamedTuple):
    module: ModulePath
    resource: str  # type.name
    key: str | None


class ResourceChange(NamedTuple):
    address: str
    action: str  # a value of _ACTIONS
    instance: ResourceAddress
    previous: ResourceAddress | None  # where it was before a move
    reason: str
    deposed: str
    replace_paths: list[list[object]]
    values: dict[str, Any]  # before, after and their masks. They hold secrets, and are never printed.

    @property
    def subject(self) -> str:
        if self.deposed:
            return f"{self.address} (deposed object {self.deposed})"
        return self.address


class Plan(NamedTuple):
    changes: list[ResourceChange]  # of managed resources, without those that stay as they are
    counts: Counter[str]  # by action, with "move" and "import"
    resources: int
    other_changes: list[tuple[str, str]]  # an output, action or deferred resource, and what happens to it
    is_complete: bool
    deferred: int
    records_failure: bool  # old releases save a plan that failed without saying so
    variables: dict[str, Any]
    configuration: dict[str, Any]  # of the root module
    tool: Tool


def read(path: str) -> Plan:
    content = load_file(path)
    try:
        return _plan(path, content)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise _refusal(path, "is damaged: a field is missing or has the wrong type") from None


def _plan(path: str, content: dict[str, Any]) -> Plan:
    entries = _listed(content, "resource_changes")
    managed = [entry for entry in entries if entry.get("mode") not in ("data", "ephemeral")]
    counts: Counter[str] = Counter()
    changes = []
    for entry in managed:
        action = _action(path, entry)
        counts[action] += 1
        if entry.get("previous_address"):
            counts["move"] += 1
        if "importing" in entry["change"]:
            counts["import"] += 1
        if action not in ("no-op", "read"):
            changes.append(_change(entry, action))
    deferred = len(_listed(content, "deferred_changes"))
    return Plan(
        changes,
        counts,
        resources=len(managed),
        other_changes=_other_changes(content),
        is_complete=content.get("complete") is not False and not deferred,
        deferred=deferred,
        records_failure="errored" in content,
        variables={name: given.get("value") for name, given in content.get("variables", {}).items()},
        configuration=dict(content.get("configuration", {}).get("root_module", {})),
        tool=_tool(content),
    )


def _listed(content: dict[str, Any], name: str) -> list[Any]:
    found = content.get(name)
    if found is None:
        return []
    if not isinstance(found, list):
        raise TypeError
    return found


def _tool(content: dict[str, Any]) -> Tool:
    # Only Terraform writes this field, and has done so since before `.tofu` files existed.
    if "complete" in content:
        return "terraform"
    return "tofu"


def _action(path: str, entry: dict[str, Any]) -> str:
    actions = tuple(sorted(_listed(entry["change"], "actions")))
    if actions not in _ACTIONS:
        cause = f"has the unknown action {quote(', '.join(actions))} for {entry['address']}"
        raise _refusal(path, cause, "upgrade tfward")
    return _ACTIONS[actions]


def _change(entry: dict[str, Any], action: str) -> ResourceChange:
    previous = None
    if entry.get("previous_address"):
        previous = parse_address(entry["previous_address"])
    return ResourceChange(
        entry["address"],
        action,
        parse_address(entry["address"]),
        previous,
        reason=str(entry.get("action_reason", "")),
        deposed=str(entry.get("deposed", "")),
        replace_paths=[list(path) for path in _listed(entry["change"], "replace_paths")],
        values=entry["change"],
    )


def _other_changes(content: dict[str, Any]) -> list[tuple[str, str]]:
    changes = []
    for name, change in content.get("output_changes", {}).items():
        if change["actions"] != ["no-op"]:
            changes.append((f"output.{name}", "changes"))
    for invocation in _listed(content, "action_invocations"):
        changes.append((str(invocation["address"]), "is invoked"))
    for deferred in _listed(content, "deferred_changes"):
        changes.append((str(deferred["resource_change"]["address"]), "has a deferred change"))
    return list(dict.fromkeys(changes))


def parse_address(address: str) -> ResourceAddress:
    module = []
    position = 0
    while call := _CALL.match(address, position):
        module.append((call[1], _key(call[2])))
        position = call.end()
    resource = _RESOURCE.fullmatch(address, position)
    if resource is None:
        raise ValueError
    return ResourceAddress(tuple(module), resource[1], _key(resource[2]))


@lru_cache(maxsize=1024)
def _key(written: str | None) -> str | None:
    if written is None or not written.startswith('"'):
        return written
    try:
        return str(json.loads(written.replace("$${", "${").replace("%%{", "%{")))
    except ValueError:  # an escape that only HCL has; the key then matches nothing in the files
        return written


@lru_cache(maxsize=1024)
def calls_of(module: ModulePath) -> tuple[str, ...]:
    return tuple(name for name, _ in module)


def renamed_calls(changes: list[ResourceChange]) -> dict[tuple[str, ...], tuple[str, ...]]:
    """Each call that is destroyed whole, with the one new call beside it that creates the same addresses."""
    contents: dict[tuple[str, ...], set[object]] = {}
    actions: dict[tuple[str, ...], set[str]] = {}
    for change in changes:
        module = change.instance.module
        for depth in range(1, len(module) + 1):
            call = calls_of(module[:depth])
            keys = tuple(key for _, key in module[:depth])
            contents.setdefault(call, set()).add((keys, change.instance._replace(module=module[depth:])))
            is_gone = change.reason in ("delete_because_no_module", "delete_because_no_resource_config")
            actions.setdefault(call, set()).add("gone" if is_gone else change.action)
    created: dict[object, list[tuple[str, ...]]] = {}
    for call in contents:
        if actions[call] == {"create"}:
            created.setdefault((call[:-1], frozenset(contents[call])), []).append(call)
    renamed = {}
    for call in contents:
        successors = created.get((call[:-1], frozenset(contents[call])), [])
        if actions[call] == {"gone"} and len(successors) == 1:
            renamed[call] = successors[0]
    return renamed


def load_file(path: str) -> dict[str, Any]:
    """No message quotes the content, which holds sensitive values in clear."""
    content = _parse(path, _read(path))
    if not isinstance(content, dict):
        raise _refusal(path, "is JSON, but not a plan")
    _require_plan(path, content)
    return content


def _refusal(path: str, cause: str, fix: str = HOW_TO_SAVE) -> Failure:
    name = path
    if path == STANDARD_INPUT:
        name = "standard input"
    return Failure(f"{name} {cause}. Fix: {fix}")


def _read(path: str) -> bytes:
    # Unlike a source file, a plan may be a pipe, and may be larger than limits.FILE_BYTES.
    if path != STANDARD_INPUT:
        with open(path, "rb") as stream:
            return stream.read()
    if sys.stdin is None or sys.stdin.isatty():
        raise _refusal(path, "is not a pipe or a file", "terraform show -json tfplan | tfward check-plan -")
    return sys.stdin.buffer.read()


def _parse(path: str, content: bytes) -> object:
    if content.startswith(_ZIP_SIGNATURE):
        raise _refusal(path, "is a binary plan file", "convert it: `terraform show -json FILE > plan.json`")
    try:
        # Given bytes, json detects UTF-8, UTF-16 and UTF-32, with or without a BOM.
        return json.loads(content)
    except json.JSONDecodeError as error:
        raise _refusal(path, _why_not_json(error)) from None
    except UnicodeDecodeError:
        raise _refusal(path, "is neither UTF-8 nor UTF-16") from None
    except (RecursionError, ValueError):
        raise _refusal(path, "nests too deeply, or holds a number that is too long") from None


def _why_not_json(error: json.JSONDecodeError) -> str:
    start = error.doc[:1000].lstrip()
    if not start:
        return "is empty"
    if start.startswith("{") and '"@level"' in start:
        return "is the log that `plan -json` prints, not a saved plan"
    if not start.startswith("{"):
        return "does not start with JSON. It may be the plan as text, or have a wrapper's log lines in it"
    if error.msg == "Extra data":
        return f"has more after the first JSON value (line {error.lineno}). Check one plan at a time"
    return f"is cut short or is not valid JSON (line {error.lineno}, column {error.colno})"


def _require_plan(path: str, content: dict[str, Any]) -> None:
    if "@level" in content:
        raise _refusal(path, "is the log that `plan -json` prints, not a saved plan")
    if "encrypted_data" in content:
        raise _refusal(path, "is encrypted", "convert it: `tofu show -json FILE > plan.json`")
    if "lineage" in content:
        raise _refusal(path, "is state, not a plan")
    version = content.get("format_version")
    if not isinstance(version, str):
        raise _refusal(path, "is JSON, but not a plan")
    if version.partition(".")[0] != "1":
        cause = f"has format {quote(version)}, and tfward reads only format 1"
        raise _refusal(path, cause, "use releases of tfward and of Terraform that are up to date")
    if content.get("errored"):
        raise _refusal(path, "is a plan that failed, so changes are missing", "fix the error and plan again")
    if "planned_values" in content or "resource_changes" in content:
        return
    if content.keys() <= _STATE_FIELDS:
        raise _refusal(path, "is state, not a plan: `show -json` prints that when it is given no plan file")
    raise _refusal(path, "is JSON, but not a plan")
