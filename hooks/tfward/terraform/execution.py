"""Finds what in a module runs a command or sends data to an address of its own choosing."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tfward import hcl
from tfward.model import Span
from tfward.terraform.modules import Module

RUNS, SENDS = "runs a command", "sends data"
# Renaming a provider leaves its type names as they are.
_TYPES = {
    "aws_lambda_invocation": "runs a Lambda function",
    "external": RUNS,
    "http": SENDS,
    "local_command": RUNS,
    "local_exec": RUNS,
    "shell_script": RUNS,
    "terracurl_request": SENDS,
    "tf_local_exec": RUNS,
}
# Whatever these providers read, they do it by a command or a request that the module spells out.
_READERS = {"curl": SENDS, "dns": SENDS, "external": RUNS, "http": SENDS, "shell": RUNS, "terracurl": SENDS}
# `plan` refreshes these resources by running their read command or request.
_REFRESHED = ("shell_script", "terracurl_request")


class Execution(NamedTuple):
    name: str
    effect: str
    phase: str  # "plan" or "apply"
    header: Span
    whole: Span


def find(module: Module) -> list[Execution]:
    found: list[Execution] = []
    users = [
        (kind, block)
        for kind in ("data", "ephemeral", "resource", "action")
        for block in module.blocks(kind, 2)
    ]
    for kind, block in users + [("data", block) for block in module.scoped_data()]:
        with module.reader:
            found += _by_type(module, kind, block)
            if kind == "resource":
                found += _provisioners(".".join(block.labels), block)
    for block in module.blocks("removed"):
        with module.reader:
            target = block.body.get("from")
            found += _provisioners("removed " + (target.text.strip('"') if target else ""), block)
    for block in module.blocks("provider", 1):
        with module.reader:
            if _holds(module, block.body, "exec"):
                name = ".".join(
                    filter(None, ("provider", *block.labels, hcl.text_of(block.body.get("alias"))))
                )
                found.append(Execution(f"{name} exec", RUNS, "plan", block.header, block.whole))
    return found


def _by_type(module: Module, kind: str, block: hcl.Block) -> Iterator[Execution]:
    type_name = block.labels[0]
    is_read = kind in ("data", "ephemeral")
    effect = _TYPES.get(type_name) or (_READERS.get(module.provider_of(block).name) if is_read else None)
    if type_name in ("helm_release", "helm_template") and _holds(module, block.body, "postrender"):
        effect = RUNS
    backend = block.body.get("backend") if type_name == "terraform_remote_state" else None
    if backend and hcl.read_value(backend, hcl.Scope({})).text in ("http", ""):  # or it may be
        effect = SENDS
    if effect:
        name = ".".join((kind, *block.labels)).removeprefix("resource.")
        phase = "plan" if is_read or type_name in _REFRESHED else "apply"
        yield Execution(name, effect, phase, block.header, block.whole)


def _provisioners(owner: str, block: hcl.Block) -> Iterator[Execution]:
    for provisioner in block.body.blocks("provisioner", 1):
        effect = SENDS if provisioner.labels[0] == "file" else RUNS
        yield Execution(f"{owner} {provisioner.labels[0]}", effect, "apply", provisioner.header, block.whole)


def _holds(module: Module, body: hcl.Body, name: str) -> bool:
    """Whether a body sets `name` at any depth: as a block, dynamic block, argument or object key."""
    for kind in body.block_kinds():
        for block in body.blocks(kind, None):
            if name in (kind, *block.labels) or _holds(module, block.body, name):
                return True
    return any(
        (key == name and attribute.value.text != "null")
        or re.search(rf'\b{name}"?\s*[=:]', module.definition(attribute.value))
        for key, attribute in body.attributes().items()
    )
