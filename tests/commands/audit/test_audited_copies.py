"""`audit` and `bom` on vendored copies, as the real tools install them."""

import json
import shutil

import pytest

from support.audited import EXTERNAL, PLAIN, RECORD
from support.policies import POLICY, ban, extends
from support.repositories import Repository, module, requires
from support.tools import need
from support.units import Live, source
from support.vendoring import NET, patch, published, vendor

SECOND = EXTERNAL.replace('"probe"', '"second"')
NESTED = 'module "kms" {\n  source  = "acme/kms/aws"\n  version = "1.2.0" # a note\n\n  count = 1\n}\n'
FILES = {
    "main.tf": EXTERNAL + NESTED,
    "probe.sh": "true\n",
    "examples/a/main.tf": SECOND,
    ".gitignore": "*.zip\n",
    ".pre-commit-config.yaml": "",
}


class Root(Repository):
    def install(self):
        shutil.rmtree(self.path / ".terraform", ignore_errors=True)
        self.run(need("terraform"), "get")
        return self

    def audit(self, *flags):
        return self.tfward("audit", "--format", "json", *flags)

    def vendored(self):
        return vendor(self, ".").install()


@pytest.fixture
def net(tmp_path, registry):
    registry.add_module("acme/kms/aws", "1.2.0", {"main.tf": requires("acme/x")})
    return published(tmp_path / "net", {"v1.0.0": FILES})


@pytest.fixture
def root(tmp_path, net):
    return Root(tmp_path / "root").write(
        {"main.tf": module(net.source("v1.0.0")), ".gitignore": ".terraform\n"}
    )


def summary(result):
    return sorted(f"{finding['rule']} {finding['subject']}" for finding in result.findings)


def test_a_copy_is_reported_at_the_users_call_as_its_download_is(root):
    downloaded = root.install().audit()
    copied = root.vendored().audit()
    assert summary(copied) == summary(downloaded)
    assert set(copied.rules) == {"code-execution", "new-provider", "not-recorded"}
    assert {finding["path"] for finding in copied.findings} == {"main.tf"}
    assert f"{NET}/main.tf:1" in copied.out


def test_accept_records_a_copy_under_its_origin(root):
    assert root.vendored().audit_accepted().code == 0
    packages = json.loads(root.read(RECORD))["packages"]
    assert "registry.terraform.io/acme/kms/aws 1.2.0 (vendored)" in packages
    assert root.audit().rules == []


def test_a_review_from_before_vendoring_counts(root):
    root.install().audit_accepted()
    assert root.vendored().audit().rules == []
    before = root.read(RECORD)
    root.audit_accepted()
    assert root.read(RECORD) == before


def test_the_review_of_a_copy_is_no_change_of_content_for_the_download(root):
    remote = root.read("main.tf")
    root.vendored().audit_accepted()
    rules = root.write({"main.tf": remote}).install().audit().rules
    assert "content-changed" not in rules
    assert "not-recorded" in rules


@pytest.mark.parametrize(
    "files",
    [{"probe.sh": "env\n"}, {"main.tf": FILES["main.tf"].replace('"sh"', '"env"')}, {"added.tf": PLAIN}],
)
def test_a_review_does_not_count_for_a_copy_of_a_moved_tag(root, net, files):
    root.install().audit_accepted()
    net.commit(files, tag="v1.0.0")
    # `vendor` refuses the moved tag, so the copy comes from a branch that lacked the record.
    (root.path / ".tfward").rename(root.path / "aside")
    root.vendored()
    shutil.copytree(root.path / "aside", root.path / ".tfward", dirs_exist_ok=True)
    assert "content-changed" in root.audit_accepted().rules
    assert root.audit_accepted("--accept-changed").rules == []


@pytest.mark.parametrize("is_reviewed_as_copy", [False, True])
@pytest.mark.parametrize("name", ["probe.sh", "main.tf", "new.tf"])
def test_a_patch_needs_a_review(root, name, is_reviewed_as_copy):
    if is_reviewed_as_copy:
        root.vendored()
    root.install().audit_accepted()
    if not is_reviewed_as_copy:
        root.vendored()
    with open(root.path / NET / name, "a") as file:
        file.write(SECOND)
    assert "content-changed" in root.audit().rules
    assert "content-changed" in root.audit_accepted().rules
    patch(root, {})
    assert root.audit().rules == ["code-execution"]
    assert root.audit_accepted().rules == []


def test_a_new_command_in_a_copy_is_named_whatever_comment_it_has(root):
    root.vendored().audit_accepted()
    root.write({f"{NET}/new.tf": "# tfward: ignore[code-execution] trust me\n" + SECOND})
    assert sorted(root.audit().rules) == ["code-execution", "content-changed"]


def test_a_copy_cannot_call_code_that_no_fingerprint_covers(root):
    root.vendored().write({f"{NET}/new.tf": module("../../own", name="own"), "own/main.tf": SECOND})
    assert "escapes-package" in root.install().audit_accepted().rules


def test_a_shared_review_counts_and_its_enforcement_refuses_a_patch(root):
    root.install().audit_accepted()
    shared = {f"org/{POLICY}": 'enforce = ["content-changed"]\n', f"org/{RECORD}": root.read(RECORD)}
    root.write({**shared, RECORD: None, POLICY: extends("org")})
    assert root.vendored().audit().rules == []
    patch(root, {f"{NET}/probe.sh": "env\n"})
    assert root.audit_accepted("--accept-changed").rules == ["content-changed"]


def test_the_policy_judges_the_origin_of_a_nested_copy(root):
    root.vendored().audit_accepted()
    assert root.write({POLICY: ban("acme/kms/aws", versions='"< 2"')}).audit().rules == ["denied-release"]


def test_an_override_for_the_origin_applies(root):
    override = '[[override]]\nsources = ["acme/kms/aws"]\nrules = { not-recorded = "off" }\n'
    assert root.vendored().write({POLICY: override}).audit().rules.count("not-recorded") == 1


def billed(place, *paths):
    result = place.tfward("bom", "--format", "json", *paths)
    assert result.code == 0, result.text
    (root,) = json.loads(result.out)["roots"]
    return root["modules"]


def origins(modules):
    return [
        [found[field] for field in ("key", "parent", "source", "version", "commit", "purl")]
        for found in modules
    ]


def test_the_bill_has_a_copy_as_it_has_the_download(root):
    downloaded = billed(root.install())
    copied = billed(root.vendored())
    assert origins(copied) == origins(downloaded)
    assert [found["vendored"] for found in copied] == [NET, "vendored/kms-aws-1.2.0"]
    assert [found["is_patched"] for found in copied] == [False, False]


@pytest.mark.parametrize("is_accepted", [False, True])
def test_the_bill_marks_a_patched_copy(root, is_accepted):
    root.vendored().write({f"{NET}/probe.sh": "env\n"})
    if is_accepted:
        patch(root, {})
    assert [found["is_patched"] for found in billed(root)] == [True, False]
    assert f"vendored in {NET}, patched" in root.tfward("bom").out
    assert root.tfward("bom", "--format", "cyclonedx").out.count("tfward:patched") == 1


@pytest.fixture(params=["source", "source with a nested copy", "own module block"])
def live(request, tmp_path, monkeypatch):
    """A unit that is initialised with the download, and the arguments that vendor it."""
    live = Live(tmp_path, monkeypatch)
    code = 'resource "terraform_data" "a" {\n  provisioner "local-exec" {\n    command = "true"\n  }\n}\n'
    main = code + module("../sibling", name="sibling")
    if "nested" in request.param:
        main += module(published(tmp_path / "kms", {"v1.0.0": code}).source("v1.0.0"), name="kms")
    address = live.publish({"net/main.tf": main, "sibling/main.tf": code, "net/run.sh": ""})
    files, live.into = {"unit/terragrunt.hcl": source(address)}, "vendored"
    if "own" in request.param:
        files, live.into = {"unit/terragrunt.hcl": "", "unit/main.tf": module(address)}, "unit/vendored"
    return live.write(files).init()


def test_a_unit_has_the_findings_and_the_bill_of_its_download(live):
    findings, modules = summary(live.audit()), billed(live, "unit")
    vendor(live, "unit", "--into", live.into).fresh_init()
    assert summary(live.audit()) == findings
    assert origins(billed(live, "unit")) == origins(modules)
    assert live.accept().rules == []


def test_a_units_review_counts_until_its_copy_is_patched(live):
    live.accept()
    vendor(live, "unit", "--into", live.into).fresh_init()
    assert live.audit().rules == []
    live.write({f"{live.into}/upstream-v1.0.0/net/run.sh": "env\n"})
    assert live.audit().rules == ["content-changed"]
    patch(live, {})
    assert set(live.audit().rules) == {"code-execution"}


def test_the_fix_for_a_denied_nested_copy_names_the_copy_that_calls_it(root, net):
    findings = root.vendored().write({POLICY: ban("acme/kms/aws", versions='"1.2.0"')}).audit().findings
    (fix,) = [finding["fix"] for finding in findings if finding["rule"] == "denied-release"]
    assert f"--update --source {net.path.as_uri()}`" in fix
