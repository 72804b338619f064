"""The module rules on one call. `report N` marks a fault that users reported in other tools."""

import pytest

from support.repositories import GIT, SHA, call, module
from tfward import hooks

ZIP = "https://files.example.com/vpc"
CHECKSUM = "checksum=sha256:" + "ab" * 32

PASSES_EITHER_POLICY = [
    # https://github.com/bridgecrewio/checkov/issues/5366
    ("acme/queue/aws", "2.4.1"),
    # https://github.com/terraform-linters/tflint/issues/1226
    ("gitlab.com/acme/queue/aws", "2.4.1"),
    # https://github.com/terraform-linters/tflint/issues/1226
    ("./gitops", None),
    ("acme/queue/aws", ">= 2.4.1, <= 2.4.1"),
    (f"{GIT}?ref={SHA}", None),
    (f"{GIT}?ref={SHA.upper()}&depth=0", None),
    (f"hg::https://hg.example.com/dns?rev={SHA}", None),
    (f"{ZIP}.zip?{CHECKSUM}", None),
    ("s3::https://s3.amazonaws.com/bucket/vpc.zip?version=abc", None),
    ("gcs::https://www.googleapis.com/storage/v1/bucket/vpc.zip#1234", None),
    ("oci://oci.example.com/acme/vpc?digest=sha256:" + "ab" * 32, None),
]
TAGS = [
    # https://github.com/bridgecrewio/checkov/issues/5650
    f"{GIT}?ref=v3.1.0",
    # https://github.com/bridgecrewio/checkov/issues/6308
    f"{GIT}?depth=1&ref=v3.1.0",
    # https://github.com/terraform-linters/tflint-ruleset-terraform/issues/295
    "github.com/acme/stack.git/dns?ref=v3.1.0",
    *(f"{GIT}?ref={ref}" for ref in ("tags/0.4.0", "refs/tags/v1", "1.2.3-rc.1", "vpc/v1.2.3", "vpc-1.2.3")),
]
VERSIONED_ARCHIVES = [f"{ZIP}-1.2.3.zip", "oci://oci.example.com/acme/vpc?tag=1.2.3"]
BRANCHES = "main try-new-zones added-logging 20240101-wip release/1.2"
BRANCHES += " release/1.2.3 hotfix/v1.2.3 origin/v1.2.3 v1 v1.2 HEAD"
FAILS = [
    # https://github.com/terraform-linters/tflint/issues/1125
    ("git@git.example.com:ops/dns.git", None, "moving-ref", "?ref=v1.2.3"),
    # https://github.com/terraform-linters/tflint/issues/513
    *((f"{GIT}?ref={ref}", None, "moving-ref", "?ref=v1.2.3") for ref in BRANCHES.split()),
    (f"{GIT}?ref=v1.2", None, "moving-ref", "?ref=refs/tags/v1.2"),
    (f"{GIT}?ref=refs/heads/v1.2.3", None, "moving-ref", "release tag"),
    (f"{GIT}?ref=main&ref=v1.2.3", None, "moving-ref", "release tag"),
    (f"{GIT}?depth=1;ref=v1.2.3", None, "moving-ref", "release tag"),
    (f"{GIT}?ref=v3.1.0", "3.1.0", "version-on-non-registry", f'source = "{GIT}?ref=v3.1.0"'),
    ("./child", "1.0.0", "version-on-non-registry", "remove version"),
    # https://github.com/hashicorp/terraform/pull/30155
    (f"{GIT}?depth=1&ref={SHA}", None, "shallow-sha", f'source = "{GIT}?ref={SHA}"'),
    (f"{GIT}?ref={SHA[:7]}", None, "short-sha", "full commit SHA"),
    ("acme/queue/aws", None, "floating-version", 'version = "X.Y.Z"'),
    ("acme/queue/aws", "~> 2.4", "floating-version", "`tfward pin`"),
    ("acme/queue/aws", "latest", "invalid-version", 'version = "X.Y.Z"'),
    ("modules/vpc", None, "invalid-source", '"./modules/vpc"'),
    (f"{GIT}?ref=v1.2.3//modules/a", None, "invalid-source", "//modules/a?ref=v1.2.3"),
    (f"{ZIP}.zip", None, "unpinned-archive", "?checksum=sha256:"),
    (f"{ZIP}.zip?checksum=file:{ZIP}.sum", None, "unpinned-archive", "?checksum=sha256:"),
    (
        "https://git.example.com/dns.git?ref=v1.2.3",
        None,
        "unpinned-archive",
        '"git::https://git.example.com/dns',
    ),
    ("s3::https://s3.amazonaws.com/bucket/vpc.zip", None, "unpinned-archive", "?version="),
    ("oci://oci.example.com/acme/vpc?tag=latest", None, "unpinned-archive", "?digest="),
]


@pytest.mark.parametrize("policy", ["tag", "sha"])
@pytest.mark.parametrize(("source", "version"), PASSES_EITHER_POLICY)
def test_pinned(folder, source, version, policy):
    result = folder.write({"main.tf": module(source, version)}).check("--pin", policy)
    assert result.code == 0
    assert result.findings == []


@pytest.mark.parametrize("source", TAGS + VERSIONED_ARCHIVES)
def test_pinned_only_under_the_tag_policy(folder, source):
    folder.write({"main.tf": module(source)})
    assert folder.check().rules == []
    assert folder.check("--pin", "sha").rules == ["sha-required" if source in TAGS else "unpinned-archive"]


@pytest.mark.parametrize(("source", "version", "rule", "fix"), FAILS)
def test_refused_with_a_remedy(folder, source, version, rule, fix):
    result = folder.write({"main.tf": module(source, version)}).check()
    assert result.code == 1
    assert result.rules == [rule]
    assert fix in result.findings[0]["fix"]


@pytest.mark.parametrize(
    ("source", "written"),
    [
        (f"{GIT}//zone", f"{GIT}//zone?ref=v3.1.0"),
        ("https://host.example.com/a/b/c", "host.example.com/a/b/c"),
    ],
)
def test_version_on_a_non_registry_source_shows_that_source_fixed(folder, source, written):
    """https://github.com/hashicorp/terraform/issues/35395"""
    folder.write({"main.tf": module(source, "3.1.0")})
    result = call(hooks.no_git_version, "main.tf", cwd=folder.path)
    assert result.code == 1
    assert f'source = "{written}"' in result.out
    assert "moving-ref" not in result.out


def test_plain_http_is_named_as_such(folder):
    (finding,) = (
        folder.write({"main.tf": module("https://git.example.com/dns.git?ref=v1.2.3")}).check().findings
    )
    assert "plain HTTP, where ?ref= pins nothing" in finding["message"]


def test_a_commit_with_a_version_comment_passes(folder):
    """https://github.com/dependabot/dependabot-core/issues/10926"""
    assert (
        folder.write({"main.tf": f'module "m" {{\n  source = "{GIT}?ref={SHA}" # v3.1.0\n}}\n'}).check().code
        == 0
    )


def test_text_output(folder):
    folder.write({"envs/prod/main.tf": module(f"{GIT}?ref=main", name="logging")})
    assert folder.tfward("check").out.splitlines() == [
        'envs/prod/main.tf:2:12: error[moving-ref] module "logging" follows "main", which can move',
        "  fix: run `tfward pin`, or use a release tag or a full commit SHA, as in ?ref=v1.2.3",
        "1 error in 1 file (1 module call)",
    ]


@pytest.mark.parametrize(
    ("content", "span"),
    [
        (module("acme/queue/aws", "~> 1.0"), (3, 13, 3, 21)),
        (module("acme/queue/aws"), (1, 1, 1, 11)),
        ("\ufeff" + module("acme/queue/aws"), (1, 1, 1, 11)),
        ('module "é" { source = "github.com/a/b" }', (1, 23, 1, 39)),
    ],
)
def test_a_finding_points_at_the_value_or_else_the_block(folder, content, span):
    (finding,) = folder.write({"main.tf": content}).check().findings
    assert tuple(finding[field] for field in ("line", "column", "end_line", "end_column")) == span
