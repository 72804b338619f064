"""`diff` where a caller runs a vendored copy."""

import shutil

import pytest

from support.policies import POLICY, ban
from support.releases import EXTERNAL, call, resource, reviews, variable
from support.repositories import module
from support.upgrades import breaks, generate, reviewed, unit
from support.vendoring import NET, patch, published, vendor

KMS = "acme/kms/aws"
EXTRAS = {"probe.sh": "true\n", "examples/main.tf": "", ".gitignore": "*.zip\n", ".gitattributes": ""}


@pytest.fixture
def net(tmp_path, registry):
    registry.add_module(KMS, "1.0.0", {"main.tf": resource()})
    nested = module(KMS, "~> 1.0", name="kms")
    first = {"main.tf": EXTERNAL + variable(default=1) + nested, **EXTRAS}
    return published(tmp_path / "net", {"v1.0.0": first, "v1.1.0": EXTERNAL + nested})


@pytest.fixture(params=["module", "unit"])
def point(request, repo, net):
    """Writes a caller of a release, which passes `a`."""

    def write(tag):
        if request.param == "unit":
            return repo.write({"live/terragrunt.hcl": unit(net.source(tag), "{ a = 1 }")})
        return repo.write({"live/main.tf": module(net.source(tag), extra="  a = 1\n")})

    return write


def changes(review):
    return [f"{change['kind']} {change['subject']}" for change in review["changes"]]


def go_offline(net, registry):
    shutil.rmtree(net.path)
    registry.routes.clear()


def test_vendoring_a_release_changes_nothing(repo, point):
    point("v1.0.0").commit()
    vendor(repo, "live")
    review = reviewed(repo)
    assert review["changes"] == []
    assert review["files"] == []
    assert review["vendored"] == NET
    assert breaks(repo) == []


def test_an_update_has_the_review_of_the_two_releases_offline(repo, point, net, registry):
    point("v1.0.0").commit()
    point("v1.1.0")
    remote = reviewed(repo)
    vendor(point("v1.0.0"), "live").commit()
    update = repo.tfward("vendor", "--update")
    go_offline(net, registry)
    review = reviewed(repo)
    assert review == remote | {"vendored": "vendored/net-v1.1.0"}
    assert changes(review) == ["variable-removed a"]
    (found,) = review["breaks"]
    assert f"{found['place']}: {found['message']}" in update.out


def test_from_a_copy_back_to_a_remote_release(repo, point):
    vendor(point("v1.0.0"), "live").commit()
    point("v1.1.0")
    review = reviewed(repo)
    assert changes(review) == ["variable-removed a"]
    assert [file["path"] for file in review["files"]] == ["main.tf"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({f"{NET}/probe.sh": "env\n"}, ["code-execution probe.sh"]),
        (
            {"vendored/kms-aws-1.0.0/new.tf": EXTERNAL},
            ["code-execution module.kms: data.external.probe", "nested-module module.kms"],
        ),
    ],
)
def test_a_patch_is_reviewed(repo, point, net, registry, files, expected):
    vendor(point("v1.0.0"), "live").commit()
    go_offline(net, registry)
    patch(repo, files).commit()
    assert changes(reviewed(repo, "--base", "HEAD~")) == expected
    assert changes(reviewed(repo, "--base", "HEAD~", *files)) == expected
    assert reviews(repo.write({"live/notes.txt": ""}).tfward("diff", "--format", "json")) == []


def test_a_nested_copy_that_moves_under_one_constraint_is_reviewed(repo, point, registry):
    vendor(point("v1.0.0"), "live").commit()
    registry.add_module(KMS, "1.1.0", {"main.tf": resource() + EXTERNAL})
    repo.tfward("vendor", "--update")
    assert "code-execution module.kms: data.external.probe" in changes(reviewed(repo))
    repo.write({POLICY: ban(KMS, versions='"1.1.0"')})
    assert [found["message"] for found in reviewed(repo)["changes"] if found["kind"] == "nested-refused"] == [
        "denied-release"
    ]


def test_the_units_in_a_copy_at_the_base_are_not_the_users(repo, tmp_path):
    other = published(tmp_path / "other", {"v1.0.0": "", "v1.1.0": "# later\n"})
    sample = {"sample/terragrunt.hcl": unit(other.source("v1.0.0")), "broken/terragrunt.hcl": "{"}
    net = published(tmp_path / "net", {"v1.0.0": sample})
    vendor(repo.write({"live/main.tf": module(net.source("v1.0.0"))}), "live").commit()
    shutil.rmtree(repo.path / "vendored")
    repo.write(
        {".tfward/vendor.json": None, "live/main.tf": "", "new/terragrunt.hcl": unit(other.source("v1.1.0"))}
    )
    result = repo.tfward("diff", "--format", "json")
    assert [(review["old"], review["new"]) for review in reviews(result)] == [("", "v1.1.0")]


def test_a_units_generated_files_count_against_a_copy(repo, tmp_path):
    net = published(tmp_path / "net", {"v1.0.0": "", "v1.1.0": variable()})
    text = unit(net.source("v1.0.0"), "{ a = 1 }", generate(variable()))
    vendor(repo.write({"live/terragrunt.hcl": text}), "live").commit()
    assert repo.tfward("vendor", "--update").code == 1
    assert len(breaks(repo)) == 1


@pytest.mark.parametrize(
    ("constraint", "keys", "is_refused"),
    [
        ("1.0.0", {"versions": '"< 2"'}, True),
        (">= 0.1", {"versions": '"1.0.0"'}, True),
        ("1.0.0", {"versions": '">= 2"'}, False),
        ("1.0.0", {"versions": '"< 2"', "after": "2999-01-01"}, False),
    ],
)
def test_a_new_nested_call_of_a_denied_release(repo, upgrade, registry, constraint, keys, is_refused):
    registry.add_module(KMS, "1.0.0", {"main.tf": ""})
    policy = 'rules = { floating-version = "off" }\n' + ban(KMS, **keys)
    upgrade("", module(KMS, constraint), others={POLICY: policy})
    result = repo.tfward("diff")
    assert ("denied-release" in result.out) == is_refused
    assert result.code == int(is_refused)


def test_a_new_nested_tag_whose_commit_is_denied(repo, upgrade, tmp_path):
    inner = published(tmp_path / "inner", {"v1.0.0": ""})
    policy = ban(inner.path.as_uri(), commits=f'["{inner.git("rev-parse", "HEAD")}"]')
    upgrade("", call(source=inner.source("v1.0.0")), others={POLICY: policy})
    assert "nested-refused module.c" in changes(reviewed(repo))
