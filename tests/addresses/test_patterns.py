"""Patterns that can never match."""

import pytest

from tfward.addresses.modules import parse_source
from tfward.addresses.patterns import matches_any, problem_with


@pytest.mark.parametrize(
    ("pattern", "kind", "advice"),
    [
        ("!acme/db", "module", "negated"),
        ("", "module", "empty"),
        (" acme/*", "module", "white space"),
        ("acme/\u200b*", "provider", "invisible"),
        ("acme/* other/*", "module", "several patterns"),
        ("acme/a,acme/b", "provider", "several patterns"),
        ("acme /vpc", "module", '"acme "'),
        ("./modules/*", "module", "local modules"),
        ("github.com/acme/db?ref=v1.0.0", "module", 'Write "github.com/acme/db"'),
        ("acme/vpc/aws@1.2.3", "module", 'Write "acme/vpc/aws"'),
        ("git.example.com/a/b#v1.2.3", "module", 'Write "git.example.com/a/b"'),
        ("hashicorp/aws ~> 5.0", "provider", 'Write "hashicorp/aws"'),
        ("hashicorp/aws:5.0", "provider", '"aws:5.0"'),
        ("github.com/acme/db@main", "module", '"db@main"'),
        ("git::https://git.example.com/a.git//sub", "module", 'Write "git::https://git.example.com/a.git"'),
        ("acme/vpc/aws/modules/x", "module", 'Write "acme/vpc/aws"'),
        ("registry.terraform.io/modules/acme/vpc/aws", "module", "only namespace/name/system"),
        ("acme/vpc/aws", "provider", 'Write "acme/vpc"'),
        ("tf.example.com/acme/widget/*", "provider", 'Write "tf.example.com/acme/widget"'),
        ("/opt/providers", "provider", "no path"),
        ("acme/.*", "module", "* as the wildcard"),
        ("^github.com/acme", "module", "not a host name"),
        ("github.com/acme/../other", "module", '".."'),
        ("https://github.com/acme/db/tree/main", "module", 'Write "github.com/acme/db"'),
        ("ssh.github.com/acme/*", "module", 'Write "github.com"'),
        ("https://git.example.com:443/acme", "module", "default port"),
    ],
)
def test_a_pattern_that_can_never_match_says_what_to_write(pattern, kind, advice):
    assert advice in problem_with(pattern, kind)


@pytest.mark.parametrize(
    ("pattern", "source"),
    [
        ("*", "acme/vpc/aws"),
        ("acme", "acme/vpc/aws"),
        ("acme/vp?/[a-z]*", "acme/vpc/aws"),
        ("acme/[!x]*", "acme/vpc/aws"),
        ("tfr:///acme/vpc/aws", "acme/vpc/aws"),
        ("*.example.com/acme/**", "tf.example.com/acme/vpc/aws"),
        ("git@github.com:acme/x.git", "github.com/acme/x"),
        ("git@10.0.0.1:acme/x.git", "git@10.0.0.1:acme/x.git"),
        ("ssh://git@git.example.com:2222/a", "git::ssh://git@git.example.com:2222/a/b.git"),
        ("gitlab.com/a/b/c/d/*", "git::https://gitlab.com/a/b/c/d/e.git"),
        ("github.com/a/b/archive/*", "https://github.com/a/b/archive/v1.0.0.zip"),
        ("dev.azure.com/acme/Team 2", "git::https://dev.azure.com/acme/Team%202/_git/x"),
        ("file:///srv/git/*", "git::file:///srv/git/x"),
        ("git::file:///srv/git/team/x", "git::file:///srv/git/team/x"),
        ("codecommit::eu-west-1://*", "git::codecommit::eu-west-1://dev@net"),
    ],
)
def test_a_pattern_that_matches_something_is_accepted(pattern, source):
    assert matches_any((pattern,), parse_source(source).address)
    assert problem_with(pattern, "module") == ""


@pytest.mark.parametrize(
    "pattern", ["*", "hashicorp/*", "app.terraform.io/my_org/widget", "localhost:8443/a"]
)
def test_provider_patterns(pattern):
    assert problem_with(pattern, "provider") == ""
