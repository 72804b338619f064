"""A policy entry that can never match, or cannot be read, is refused with what to write."""

import pytest

from support.policies import POLICY, ban, extends


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ('allow-modules = ["acme/*", "!acme/db"]', "cannot be negated"),
        ('allow-modules = ["github.com/acme/db?ref=v1.2.3"]', 'Write "github.com/acme/db"'),
        ('allow-modules = ["acme/db/aws@1.2.3"]', 'Write "acme/db/aws"'),
        ('allow-providers = ["acme/db/aws"]', 'Write "acme/db"'),
        ('[[override]]\nsources = []\npaths = ["a"]\npin = "sha"', "sources = [] can never match"),
        ('[[override]]\nsources = ["*"]\npaths = []\npin = "sha"', "paths = [] can never match"),
        ('[[override]]\nsources = ["!acme/db"]\npin = "sha"', "cannot be negated"),
        ('[[override]]\npaths = ["a"]\nallow-modules = ["./x"]', "do not apply to local modules"),
        ('[[override]]\npaths = ["!a"]\npin = "sha"', 'Put "*" before it'),
        ('[[override]]\npaths = ["a"]\nenforce = ["moving-ref"]', "Move it above"),
        ('exclude = ["./examples"]', 'Write "/examples"'),
        ("exclude = ['live\\old']", "separated by /"),
        ('exclude = ["#old"]', "as a comment"),
        ("tag-patterns = ['^build-\\d+$']", "not a regular expression"),
        ('enforce = ["moving-refs"]', 'Did you mean "moving-ref"?'),
        (extends("other.toml", 'enforce = ["moving-ref"]'), "only in a shared policy"),
        ('[deny]\nsources = ["a/b"]', "[[deny]]"),
        ('[[deny]]\nsources = ["a/b"]', "needs sources and a reason"),
        (ban(), "sources = [] can never match"),
        (ban("a/b/c@1.0.0"), "has no version"),
        (ban("a/b", version='"1.0.0"'), 'Did you mean "versions"?'),
        (ban("a/b", versions='"^1.0"'), "not a version constraint"),
        (ban("a/b", versions='"1.0.0, 1.0.1"'), "Write a [[deny]] for each"),
        (ban("a/b", commits="[]"), "can never match"),
        (ban("a/b", commits='["abcdef1"]'), "not a full commit id"),
        (ban("a/b", after='"2027-03-01"'), "no quotes"),
        (ban("a/b", after="2027-03-01T00:00:00Z"), "no time"),
        (ban("a/b", pin='"sha"'), "Move it above"),
        (extends("git::https://git.example.com/a.git"), "must be pinned"),
        (extends("github.com/acme/policy?ref=main"), "must be pinned"),
        (extends("https://example.com/policy.toml"), "a path, or a git source"),
        (extends("git::https://ci:hunter2@git.example.com/a.git?ref=v1.0.0"), "holds a password"),
        (extends("nowhere"), "there is no .tfward.toml there"),
        (extends("."), "cannot extend another"),
        ("extends = 3", "must be a non-empty string"),
    ],
)
def test_it_is_refused(folder, policy, message):
    result = folder.write({POLICY: policy}).tfward("check")
    assert result.code == 2
    assert message in result.err
    assert "hunter2" not in result.text


def test_the_error_is_at_the_entry(folder):
    result = folder.write({POLICY: 'allow-modules = [\n  "acme/*",\n  "!acme/db",\n]'}).tfward("check")
    assert f"{POLICY}:3: " in result.err
