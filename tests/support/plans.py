"""Plans for `tfward check-plan`: those that the real tools make, and small ones written as JSON."""

import json

IGNORED = ".terraform*\n.terragrunt-cache\n*.tfstate*\nplan.json\ntfplan\n"


def apply(folder, tool, *flags, cwd="."):
    folder.run(tool, "init", "-input=false", cwd=cwd)
    folder.run(tool, "apply", "-auto-approve", "-input=false", *flags, cwd=cwd)


def save_plan(folder, tool, *flags, cwd="."):
    folder.run(tool, "plan", "-input=false", "-out=tfplan", *flags, cwd=cwd)
    folder.write({f"{cwd}/plan.json": folder.run(tool, "show", "-json", "tfplan", cwd=cwd).out})


def change(address, *actions, reason=None, previous=None, **fields):
    entry = {"address": address, "mode": "managed", "change": {"actions": list(actions), **fields}}
    if reason:
        entry["action_reason"] = reason
    if previous:
        entry["previous_address"] = previous
    return entry


def replacement(address, *path, **fields):
    reason = "replace_because_cannot_update"
    return change(address, "delete", "create", reason=reason, replace_paths=[list(path)], **fields)


def plan(*changes, **fields):
    content = {"format_version": "1.2", "planned_values": {}, "configuration": {}, "complete": True}
    content["errored"] = False
    return json.dumps({**content, "resource_changes": list(changes), **fields})


def findings(folder, *arguments, cwd="."):
    """By address."""
    result = folder.tfward("check-plan", "plan.json", "--format", "json", *arguments, cwd=cwd)
    assert result.out, result.err
    return {finding["subject"]: finding for finding in result.findings}


def blamed_line(folder, finding, cwd="."):
    """The text of the line that a finding points at, without its alignment."""
    lines = folder.read(f"{cwd}/{finding['path']}").splitlines()
    return " ".join(lines[finding["line"] - 1].split())
