"""Times `tfward check-plan` beside Python loading the same plan."""

import json
import sys
from pathlib import Path

from support.plans import apply, save_plan
from support.repositories import Folder, module
from timing import row, side_by_side

_CALLS, _INSTANCES = 100, 50  # with two resources for each instance, 10,000 in all
_CHILD = """
variable "ranges" {}
variable "zone" {}
locals {
  ranges = var.ranges
}
resource "terraform_data" "subnet" {
  count            = length(var.ranges)
  triggers_replace = "${local.ranges[count.index]}/${var.zone}"
}
resource "terraform_data" "route" {
  count            = length(var.ranges)
  triggers_replace = terraform_data.subnet[count.index].id
}
"""


def _call(number: int, zone: str) -> str:
    ranges = json.dumps([f"10.{number}.{index}.0/24" for index in range(_INSTANCES)])
    return module("./child", name=f"m{number}", extra=f'  zone = "{zone}"\n  ranges = {ranges}\n')


def _repeated(value: object) -> object:
    """Terraform takes very long over 10,000 resources, so what it planned for one call is repeated."""
    text = json.dumps(value)
    if isinstance(value, dict) and "m0" in value:
        return {f"m{number}": value["m0"] for number in range(_CALLS)}
    if isinstance(value, dict):
        return {key: _repeated(member) for key, member in value.items()}
    if isinstance(value, list) and "module.m0" in text:
        copies = (json.loads(text.replace("module.m0", f"module.m{number}")) for number in range(_CALLS))
        return [item for copy in copies for item in copy]
    return value


def _plan(folder: Folder, zone: str) -> dict:
    save_plan(folder.write({"main.tf": _call(0, zone)}), "terraform")
    return _repeated(json.loads(folder.read("plan.json")))


def plans(work: Path, given: Path | None) -> None:
    folder = Folder(work / "root").write({"main.tf": _call(0, "a"), "child/main.tf": _CHILD})
    apply(folder, "terraform")
    unchanged, replaced = _plan(folder, "a"), _plan(folder, "b")
    load = [sys.executable, "-c", "import json; json.load(open('plan.json', 'rb'))"]
    for changed_calls in (0, 1, 10, _CALLS):
        count = changed_calls * _INSTANCES * 2
        changes = replaced["resource_changes"][:count] + unchanged["resource_changes"][count:]
        calls = [_call(number, "b") for number in range(changed_calls)]
        calls += [_call(number, "a") for number in range(changed_calls, _CALLS)]
        content = json.dumps({**unchanged, "resource_changes": changes})
        folder.write({"main.tf": "".join(calls), "plan.json": content})
        _require_traced(folder, count)
        commands = {"python": load, "tfward": ["tfward", "check-plan", "plan.json"]}
        python, ours = side_by_side(commands, folder.path, 5).values()
        remark = f"Python loads it in {python.seconds:.2f} s; the target is {3 * python.seconds + 1:.2f} s"
        row(f"{len(changes):,} resources, {count:,} replaced", ours, remark)


def _require_traced(folder: Folder, count: int) -> None:
    output = folder.run("tfward", "check-plan", "plan.json", check=False).out
    if output.count("from: zone of module") + output.count("follows from") != count:
        raise SystemExit(f"not all {count} replacements were traced:\n{output[-2000:]}")
