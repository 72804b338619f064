"""`--to`, `--like`, and the rule against downgrades."""

import pytest

from support.pins import UNIT, VPC, block, expand, git
from support.repositories import GIT, SHA, module
from support.tools import need

SOURCE = "acme/vpc/aws"


@pytest.mark.parametrize(
    ("wanted", "before", "after"),
    [
        ("1.1.0", module(SOURCE, "1.0.0"), module(SOURCE, "1.1.0")),
        ("v1.1.0", module(SOURCE, "~> 2.0"), module(SOURCE, "1.1.0")),
        ("3.0.0-rc.1", module(SOURCE), module(SOURCE, "3.0.0-rc.1")),
        ("1.1.0", git("?ref=v1.0.0"), git("?ref=v1.1.0")),
        ("v1.1.0", git("?ref=main"), git("?ref=v1.1.0")),
        ("1.1.0", git("?ref=refs/tags/v1.0.0"), git("?ref=refs/tags/v1.1.0")),
        ("v1.0.5", git("//dns?ref=dns/v1.0.0"), git("//dns?ref=dns/v1.0.5")),
        ("dns/v1.0.5", git("//dns?ref=v1.0.0"), git("//dns?ref=dns/v1.0.5")),
        ("1.0.0", git("//dns?ref=main"), git("//dns?ref=dns/v1.0.0")),
        ("2.0.0", git("?ref=<v1.0.0>", " # v1.0.0"), git("?ref=<v2.0.0>", " # v2.0.0")),
        ("1.0.5", git("//dns?ref=<dns/v1.0.0>"), git("//dns?ref=<dns/v1.0.5>", " # dns/v1.0.5")),
        ("<v1.1.0>", git("?ref=v1.0.0&depth=1"), git("?ref=<v1.1.0>", " # v1.1.0")),
        ("1.2", git("?ref=v1.0.0"), git("?ref=refs/tags/v1.2")),
        ("2.0.0", block('source  = "<git>"', 'version = "1.0.1"'), git("?ref=v2.0.0")),
    ],
)
def test_to(folder, remote, vpc, wanted, before, after):
    folder.write({"main.tf": expand(before, remote)})
    for summary in ("Changed 1 file", "Changed 0 files"):
        result = folder.tfward("pin", "--to", expand(wanted, remote))
        assert result.code == 0
        assert result.out.splitlines()[-1] == summary
        assert folder.read("main.tf") == expand(after, remote)


def test_to_with_terragrunts_registry_form(folder, vpc):
    folder.write({"terragrunt.hcl": UNIT % f"tfr:///{vpc}?version=1.0.0"}).tfward("pin", "--to", "1.1.0")
    assert folder.read("terragrunt.hcl") == UNIT % f"tfr:///{vpc}?version=1.1.0"


@pytest.mark.parametrize(
    ("wanted", "content", "reason"),
    [
        ("1.0.2", module(SOURCE, "1.0.0"), 'no version "1.0.2"'),
        ("1.1.0", git("//dns?ref=dns/v1.0.0"), 'no tag for version "dns/v1.1.0"'),
        ("dns/v1.0.5", git("?ref=v1.0.0"), "another component"),
        ("v9.0.0", git("?ref=v1.0.0"), "no tag"),
        ("main", git("?ref=v1.0.0"), "no tag"),
        (SHA, git("?ref=v1.0.0"), "no commit"),
    ],
)
def test_to_a_release_that_the_module_does_not_have(folder, remote, vpc, wanted, content, reason):
    result = folder.write({"main.tf": expand(content, remote)}).tfward("pin", "--to", wanted)
    assert result.code == 1
    assert reason in result.out
    assert folder.read("main.tf") == expand(content, remote)


def test_to_needs_one_module_or_a_pattern(folder, remote, vpc):
    other = module(remote.source("v1.0.0"), name="g")
    refused = folder.write({"main.tf": module(vpc, "1.0.0") + other}).tfward("pin", "--to", "1.1.0")
    assert refused.code == 2
    assert "--source" in refused.err
    assert folder.tfward("pin", "--to", "1.1.0", "--source", "other/*").code == 2
    assert folder.tfward("pin", "--to", "1.1.0", "--source", vpc).code == 0
    assert folder.read("main.tf") == module(vpc, "1.1.0") + other


def test_a_call_that_floats_on_purpose_stays(folder, vpc):
    content = "# tfward: ignore[floating-version] on purpose\n" + module(vpc)
    result = folder.write({"main.tf": content}).tfward("pin", "--to", "1.1.0")
    assert result.code == 0
    assert "floats on purpose" in result.out
    assert folder.read("main.tf") == content


def test_a_source_pattern_that_can_never_match_is_refused(folder):
    result = folder.write({"main.tf": ""}).tfward("pin", "--source", "acme/vpc/aws@1.0.0")
    assert result.code == 2
    assert 'Write "acme/vpc/aws"' in result.err


def test_like_needs_no_network(folder, registry):
    absent = f"git::{folder.path.as_uri()}/absent"

    def calls(version, commit):
        pinned = block(f'source = "{absent}//b?ref={commit}" # v{version}', name="b")
        return module(SOURCE, version) + module(f"{absent}//a?ref=a/v{version}", name="a") + pinned

    folder.write({"staging/main.tf": calls("2.0.0", SHA), "prod/main.tf": calls("1.0.0", SHA[::-1])})
    assert folder.tfward("pin", "--like", "staging").code == 0
    assert folder.read("prod/main.tf") == calls("2.0.0", SHA)
    assert folder.read("staging/main.tf") == calls("2.0.0", SHA)
    assert registry.requests == []


def test_like_keeps_a_commit_pin_a_commit(folder, remote):
    files = {"staging/main.tf": git("?ref=v1.1.0"), "prod/main.tf": git("?ref=<v1.0.0>", " # v1.0.0")}
    folder.write({name: expand(text, remote) for name, text in files.items()})
    folder.tfward("pin", "prod", "--like", "staging")
    assert folder.read("prod/main.tf") == expand(git("?ref=<v1.1.0>", " # v1.1.0"), remote)


def test_like_pairs_calls_by_directory_and_name(folder):
    def environment(name, *pins):
        return {
            f"{name}/net/main.tf": module(SOURCE, pins[0], "a") + module(SOURCE, pins[1], "b"),
            f"{name}/app/main.tf": module(SOURCE, pins[2], "a"),
        }

    folder.write(environment("staging", "2.0.0", "3.0.0", "4.0.0") | environment("prod", "1.0", "1.0", "1.0"))
    assert folder.tfward("pin", "prod", "--like", "staging").code == 0
    for name, content in environment("prod", "2.0.0", "3.0.0", "4.0.0").items():
        assert folder.read(name) == content


@pytest.mark.parametrize(
    ("staging", "reason"),
    [
        (
            module(SOURCE, "2.0.0", "a") + module(SOURCE, "3.0.0", "b"),
            "different pins for that module (2.0.0 and",
        ),
        (module(SOURCE, "~> 2.0"), "no exact pin"),
        (module(f"{SOURCE}//modules/x", "2.0.0"), "no call of that module"),
        (module(f"{GIT}?ref=v2.0.0"), "no call of that module"),
    ],
)
def test_like_lists_what_it_cannot_pair(folder, staging, reason):
    folder.write({"staging/main.tf": staging, "prod/main.tf": module(SOURCE, "1.0.0")})
    result = folder.tfward("pin", "prod", "--like", "staging")
    assert result.code == 1
    assert reason in result.out
    assert folder.read("prod/main.tf") == module(SOURCE, "1.0.0")


@pytest.mark.parametrize(
    ("name", "cause"), [("absent", "no such directory"), ("broken", "b.tf:1"), ("prod", "nothing to move")]
)
def test_like_a_directory_that_cannot_serve(folder, name, cause):
    files = {
        "broken/a.tf": module(SOURCE, "2.0.0"),
        "broken/b.tf": "{",
        "prod/main.tf": module(SOURCE, "1.0.0"),
    }
    result = folder.write(files).tfward("pin", "prod", "--like", name)
    assert result.code == 2
    assert cause in result.err
    assert folder.read("prod/main.tf") == module(SOURCE, "1.0.0")


@pytest.mark.parametrize(
    ("flags", "constraint"),
    [([], "~> 1.0"), (["--upgrade=minor"], "1.0.0"), (["--like=staging"], "2.0.0")],
)
def test_no_downgrade_from_what_is_installed_is_chosen(folder, vpc, flags, constraint):
    folder.write({"prod/main.tf": module(vpc, "2.0.0"), "staging/main.tf": module(vpc, "1.1.0")})
    folder.run(need("terraform"), "get", cwd="prod")
    result = folder.write({"prod/main.tf": module(vpc, constraint)}).tfward("pin", "prod", *flags)
    assert "1.1.0 would be a downgrade from the installed 2.0.0" in result.out
    assert folder.read("prod/main.tf") == module(vpc, constraint)


@pytest.mark.parametrize("ref", ["v1.1.0", "stable", "<v1.1.0>"])
def test_like_does_not_downgrade_an_installed_commit(folder, remote, ref):
    prod = module(remote.source(expand(ref, remote)))
    folder.write({"prod/main.tf": prod, "staging/main.tf": module(remote.source("v1.0.0"))})
    folder.run(need("terraform"), "get", cwd="prod")
    assert "downgrade from the installed v1.1.0" in folder.tfward("pin", "--like=staging").out
    assert folder.read("prod/main.tf") == prod


@pytest.mark.parametrize("content", [block(VPC, 'version = "2.0.0"'), git("?ref=v2.0.0")])
def test_a_downgrade_that_is_asked_for_is_called_one(folder, remote, vpc, content):
    result = folder.write({"main.tf": expand(content, remote)}).tfward("pin", "--to", "1.1.0")
    assert result.code == 0
    assert "1.1.0, a downgrade from " in result.out
