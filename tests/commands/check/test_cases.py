"""Each directory in `cases/` is a repository that an earlier release judged wrongly. Model-labelled."""

import pytest

from support.repositories import LOCK, PROJECT, Folder

CASES = PROJECT / "tests/cases"
# name -> each error's rule and path, and part of the first one's fix
EXPECTED = {
    "archive-of-a-branch-passes": ([("unpinned-archive", "main.tf")] * 2, "checksum"),
    "archive-version-in-directory": ([], ""),
    "date-tag-called-short-sha": ([("moving-ref", "main.tf")], "?ref=refs/tags/20240115"),
    "lock-missing-advises-terraform-in-tofu-repo": ([("lock-missing", "b/main.tf")], "tofu providers lock"),
    "stacks-component": ([("moving-ref", "c.tfcomponent.hcl")], "release tag"),
    "tg-conditional": ([], ""),
    "tg-format": ([], ""),
    "tg-generated-module-block": ([("moving-ref", "terragrunt.hcl")], "release tag"),
    "tg-generated-provider-source": ([], ""),
    "tg-module-with-empty-backend": ([], ""),
    "tg-registry-address-with-version": (
        [("invalid-source", "terragrunt.hcl")],
        'source = "tfr:///acme/net/aws?version=0.0.5"',
    ),
    "tg-schemeless-source": ([("invalid-source", "terragrunt.hcl")], "git::"),
    "tg-stack-values": ([], ""),
    "tg-stale-lock-local-source": ([("lock-outdated", f"unit/{LOCK}")], "terragrunt run -- init -upgrade"),
    "tg-unit-without-lock": ([("lock-missing", "unit/terragrunt.hcl")], "terragrunt run -- providers lock"),
    "tg-version-attribute": ([], ""),
    "tg-version-from-env-hcl": ([], ""),
}


@pytest.mark.parametrize("name", sorted(path.name for path in CASES.iterdir()))
def test_case(repo, name):
    expected, fix = EXPECTED[name]
    findings = repo.stage(Folder(CASES / name).snapshot()).check().findings
    errors = [finding for finding in findings if finding["severity"] == "error"]
    assert [(error["rule"], error["path"]) for error in errors] == expected
    assert fix in "".join(error["fix"] for error in errors[:1])
