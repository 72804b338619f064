"""Which state backends and encryption settings are known to be harmless. All others are reported."""

from collections.abc import Mapping

from tfward import hcl
from tfward.model import Span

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


def effect_of_reading(arguments: Mapping[str, Span]) -> str | None:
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


def effect_of_storing(backend: str, body: hcl.Body) -> str | None:
    """What a root's backend does. An empty block is harmless: it leaves every setting to the user."""
    settings = {*body.attributes(), *body.block_kinds()}
    if not settings:
        return None
    return _effect(backend, settings)


def effect_of_encrypting(block_kind: str, type_name: str) -> str | None:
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
