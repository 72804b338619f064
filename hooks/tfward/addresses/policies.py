"""Tells the two forms of `extends` apart: a path, and a pinned git source."""

from tfward.addresses import refs
from tfward.addresses.modules import parse_source
from tfward.model import Failure, ModuleSource
from tfward.text.redaction import quote, secrets_in

_EXAMPLE = '"git::https://git.example.com/platform/policy.git?ref=v3.0.0"'


def git_source(extends: str) -> ModuleSource | None:
    """None for a path."""
    if secrets_in(extends):
        raise Failure("extends holds a password or token. Revoke it, and let git use a credential helper")
    source = parse_source(extends)
    if source.kind != "git":
        if "://" in extends or "::" in extends or "?" in extends or "\0" in extends:
            raise Failure(f"extends must be a path, or a git source such as {_EXAMPLE}")
        return None
    if source.problem:
        raise Failure(f"extends cannot be fetched from {quote(extends)}: {source.problem}")
    if not refs.is_tag(source.ref) and not refs.is_full_commit(source.ref):
        raise Failure(f"extends must be pinned to a release tag or a full commit id, as in {_EXAMPLE}")
    return source
