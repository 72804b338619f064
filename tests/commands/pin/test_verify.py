"""`tfward pin --verify`."""

import pytest

from support.pins import VPC, block, expand, git
from support.repositories import SHA, module


@pytest.mark.parametrize(
    ("content", "rules"),
    [
        (git("?ref=v1.0.0"), []),
        (git("?ref=<first>"), []),
        (git("?ref=<v1.0.0>", " # v1.0.0"), []),
        (git("?ref=refs/tags/dns/v1.0.9"), []),
        (git("?ref=v9.0.0"), ["ref-is-branch"]),
        (git("?ref=dns/v1.0.9"), ["ambiguous-ref"]),
        (git("?ref=v8.0.0"), ["pin-not-found"]),
        (git(f"?ref={SHA}"), ["pin-not-found"]),
        (git("?ref=<v1.0.0>", " # v1.0.1"), ["comment-mismatch"]),
        (git("?ref=<v1.0.0>", " # v8.0.0"), ["comment-mismatch"]),
        (block(VPC, 'version = "1.0.1"'), []),
        (block(VPC, 'version = "1.0.2"'), ["pin-not-found"]),
        (module("acme/gone/aws", "1.0.0"), ["pin-not-found"]),
    ],
)
def test_verify(folder, remote, vpc, content, rules):
    before = folder.write({"main.tf": expand(content, remote)}).snapshot()
    result = folder.tfward("pin", "--verify", "--format", "json")
    assert result.code == len(rules)
    assert result.rules == rules
    assert folder.snapshot() == before
