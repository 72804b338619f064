"""`tfward pin --verify`."""

import pytest

from support.pins import VPC, block, expand, git
from support.repositories import SHA, Repository, module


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


def test_a_moved_tag_is_found_only_where_the_file_has_its_commit(folder, tmp_path):
    upstream = Repository(tmp_path / "upstream")
    first = upstream.commit({"main.tf": ""}, tag="v1.0.0")
    upstream.commit({"main.tf": "# other"}, tag="v1.0.0")
    by_commit = module(upstream.source(first)).replace('"\n}', '" # v1.0.0\n}')
    folder.write({"a/main.tf": module(upstream.source("v1.0.0")), "b/main.tf": by_commit})
    assert folder.tfward("pin", "--verify", "a").code == 0
    assert folder.tfward("pin", "--verify", "--format=json", "b").rules == ["comment-mismatch"]
