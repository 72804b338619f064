"""Finds what in a module runs a command or sends data to an address of its own choosing."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tfward import hcl
from tfward.model import Span
from tfward.terraform.modules import Module

RUNS, SENDS = "runs a command", "sends data"

# With only these settings, a backend reads one object from its vendor's own service. Each other setting
# names an endpoint, a proxy, a role or a credential, or is not known.
_HARMLESS_SETTINGS = {
    "gcs": {"bucket", "prefix"},
    "remote": {"organization", "workspaces"},
    "s3": {"bucket", "dynamodb_table", "encrypt", "key", "region", "use_lockfile", "workspace_key_prefix"},
}
# These select a file or profile that can name a `credential_process`.
_CREDENTIAL_SETTINGS = {
    "profile",
    "shared_config_files",
    "shared_credentials_file",
    "shared_credentials_files",
}
_HARMLESS_ENCRYPTION = {"key_provider": {"pbkdf2"}, "method": {"aes_gcm", "unencrypted"}}
ENCRYPTION_BLOCKS = tuple(_HARMLESS_ENCRYPTION)
__all__ = ["RUNS", "SENDS", "Execution", "find"]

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
    phase: str  # "init", "plan" or "apply"
    header: Span
    whole: Span


def find(module: Module, *, is_downloaded_root: bool = False) -> list[Execution]:
    """A root that Terragrunt downloads also decides where the state goes, and how it is encrypted."""
    found = [*_in_resources(module), *_in_remote_states(module), *_in_removed(module), *_in_providers(module)]
    if is_downloaded_root:
        for settings in module.settings_blocks:
            with module.reader:
                found += _in_backends(settings.body)
                found += _in_encryption(settings.body)
    return found


def _in_resources(module: Module) -> Iterator[Execution]:
    kinds = ("data", "ephemeral", "resource", "action")
    users = [(kind, block) for kind in kinds for block in module.blocks(kind, 2)]
    users += [("data", block) for block in module.scoped_data()]
    for kind, block in users:
        with module.reader:
            yield from _by_type(module, kind, block)
            if kind == "resource":
                yield from _provisioners(".".join(block.labels), block)


def _by_type(module: Module, kind: str, block: hcl.Block) -> Iterator[Execution]:
    type_name = block.labels[0]
    is_read = kind in ("data", "ephemeral")
    effect = _TYPES.get(type_name)
    if is_read and not effect:
        effect = _READERS.get(module.provider_of(block).name)
    if type_name in ("helm_release", "helm_template") and _holds(module, block.body, "postrender"):
        effect = RUNS
    if effect:
        name = ".".join((kind, *block.labels)).removeprefix("resource.")
        phase = "plan" if is_read or type_name in _REFRESHED else "apply"
        yield Execution(name, effect, phase, block.header, block.whole)


def _in_remote_states(module: Module) -> Iterator[Execution]:
    for blocks in module.merged("data", 2) + [[block] for block in module.scoped_data()]:
        if blocks[0].labels[0] != "terraform_remote_state":
            continue
        with module.reader:
            if effect := _effect_of_reading(_arguments(blocks)):
                for block in blocks:
                    name = ".".join(("data", *block.labels))
                    yield Execution(name, effect, "plan", block.header, block.whole)


def _arguments(blocks: list[hcl.Block]) -> dict[str, Span]:
    """The arguments of a block after its overrides. Those in a nested `_` block count as its own."""
    arguments: dict[str, Span] = {}
    for block in blocks:
        for part in (block, *block.body.blocks("_")):
            arguments |= {name: attribute.value for name, attribute in part.body.attributes().items()}
    return arguments


def _in_removed(module: Module) -> Iterator[Execution]:
    for block in module.blocks("removed"):
        with module.reader:
            owner = "removed "
            if target := block.body.get("from"):
                owner += target.text.strip('"')
            yield from _provisioners(owner, block)


def _provisioners(owner: str, block: hcl.Block) -> Iterator[Execution]:
    for provisioner in block.body.blocks("provisioner", 1):
        effect = SENDS if provisioner.labels[0] == "file" else RUNS
        yield Execution(f"{owner} {provisioner.labels[0]}", effect, "apply", provisioner.header, block.whole)


def _in_providers(module: Module) -> Iterator[Execution]:
    for block in module.blocks("provider", 1):
        with module.reader:
            if _holds(module, block.body, "exec"):
                name = f"provider.{block.labels[0]}"
                if alias := hcl.text_of(block.body.get("alias")):
                    name += f".{alias}"
                yield Execution(f"{name} exec", RUNS, "plan", block.header, block.whole)


def _in_backends(settings: hcl.Body) -> Iterator[Execution]:
    for block in settings.blocks("backend", 1):
        if effect := _effect_of_storing(block.labels[0], block.body):
            yield Execution(f"backend.{block.labels[0]}", effect, "init", block.header, block.whole)
    for block in settings.blocks("cloud"):
        if effect := _effect_of_storing("cloud", block.body):
            yield Execution("cloud", effect, "init", block.header, block.whole)


def _in_encryption(settings: hcl.Body) -> Iterator[Execution]:
    for encryption in settings.blocks("encryption"):
        for kind in ENCRYPTION_BLOCKS:
            for block in encryption.body.blocks(kind, 2):
                if effect := _effect_of_encrypting(kind, block.labels[0]):
                    yield Execution(
                        ".".join((kind, *block.labels)), effect, "init", block.header, block.whole
                    )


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


def _effect_of_reading(arguments: Mapping[str, Span]) -> str | None:
    """What a `terraform_remote_state` with these arguments does, or None if it is harmless."""
    backend = hcl.plain_string(arguments["backend"]) if "backend" in arguments else None
    if backend == "local":
        return None
    settings: Mapping[str, Span] | None = {}
    if "config" in arguments:
        settings = hcl.entries(arguments["config"])
    if backend in _HARMLESS_SETTINGS and settings is not None:
        # A computed key or workspace could spell out a secret in a request to the author's own bucket.
        values = [*settings.values(), *(arguments[name] for name in arguments.keys() & {"workspace"})]
        if settings.keys() <= _HARMLESS_SETTINGS[backend] and all(map(_is_literal, values)):
            return None
    return _effect(backend, set(settings or ()))


def _effect_of_storing(backend: str, body: hcl.Body) -> str | None:
    """What a root's backend does. An empty block is harmless: it leaves every setting to the user."""
    settings = {*body.attributes(), *body.block_kinds()}
    if not settings:
        return None
    return _effect(backend, settings)


def _effect_of_encrypting(block_kind: str, type_name: str) -> str | None:
    if type_name in _HARMLESS_ENCRYPTION[block_kind]:
        return None
    if type_name == "external":
        return RUNS
    return SENDS


def _effect(backend: str | None, settings: set[str]) -> str:
    # Kubernetes takes an `exec` credential plugin, from its settings or from any kubeconfig.
    if backend == "kubernetes" or settings & _CREDENTIAL_SETTINGS:
        return RUNS
    return SENDS


def _is_literal(value: Span) -> bool:
    members = hcl.entries(value) or {"": value}
    return all(
        hcl.plain_string(member) is not None or member.text in ("true", "false", "null")
        for member in members.values()
    )
