"""The audit's verdict fits what `init` installed, however it was installed and however the audit is run."""

import json
import os
import shlex

import pytest

from support.audited import EXTERNAL, PLAIN, RECORD, Site, accept_by_hand, installed_by_hand
from support.registry import zipped
from support.repositories import GIT, LOCK, Folder, Repository, module, requires
from support.tools import need, posix_only
from support.upstream_stand_in import published_from
from tfward.packages import cache
from tfward.packages.contents import content_hash

pytestmark = posix_only

BACKEND = 'terraform {\n  backend "local" {}\n}\n'
CLONED = {"main.tf": "", ".git/HEAD": ""}


@pytest.fixture
def site(tmp_path, registry):
    return Site(tmp_path, registry, need("tofu"))


def audit(folder, *arguments):
    return folder.tfward("audit", "--format", "json", *arguments)


@pytest.fixture
def unlocked(repo):
    """A root with a backend, where only a remote module needs a provider."""
    installed_by_hand(repo, CLONED | {"main.tf": requires()}).stage(
        {"state.tf": BACKEND, ".gitignore": ".terraform/"}
    )
    accept_by_hand(repo)
    return repo


def test_a_remote_modules_provider_needs_a_lock_in_git(unlocked):
    assert unlocked.check().rules == audit(unlocked).rules == ["lock-missing"]
    (finding,) = audit(unlocked.write({LOCK: ""})).findings
    assert f"git add {LOCK}" in finding["fix"]
    assert audit(unlocked.stage()).findings == []


def test_an_ignored_lock_is_only_a_warning(unlocked):
    result = audit(unlocked.write({".gitignore": LOCK, LOCK: ""}))
    assert result.rules == ["lock-ignored"]
    assert result.code == 0


def test_a_directory_with_no_backend_needs_no_lock(unlocked):
    assert audit(unlocked.write({"state.tf": None})).findings == []


@pytest.mark.parametrize(
    ("code", "files"),
    [
        (module("./.git/m", name="hidden"), {".git/m/main.tf": EXTERNAL}),
        ('locals {\n  run = ".git/run.sh"\n}\ndata "external" "a" {\n  program = [local.run]\n}\n', {}),
        ('output "policy" {\n  value = file("${path.module}/.git/policy.json")\n}\n', {}),
    ],
    ids=["call", "command through a local", "file"],
)
def test_an_archive_cannot_hide_code_under_git(site, code, files):
    site.publish("1.1.0", code, **{".git/HEAD": "", **files}).install().accept()
    assert "escapes-package" in site.audit().rules
    assert "acme/eks" not in site.read(RECORD)


def test_a_subdirectory_under_git_cannot_be_the_module(site):
    site.publish("1.1.0", **{".git/HEAD": "", ".git/m/main.tf": EXTERNAL})
    site.write({"main.tf": module("acme/eks/aws//.git/m", "1.1.0")})
    assert site.install().audit().rules == ["escapes-package"]


def test_a_link_cannot_lead_under_git(folder):
    installed_by_hand(folder, {"main.tf": "", ".git/HEAD": "", ".git/run": ""})
    os.symlink(".git/run", folder.path / ".terraform/modules/m/run.sh")
    assert "escapes-package" in audit(folder).rules


def test_the_order_of_the_roots_does_not_matter(folder):
    entries = [
        {"Key": "c", "Source": "../child", "Dir": "../child"},
        {"Key": "c.m", "Source": GIT, "Dir": ".terraform/modules/c.m"},
    ]
    for root in "az":
        folder.write(
            {
                f"{root}/main.tf": module("../child", name="c"),
                f"{root}/.terraform/modules/modules.json": json.dumps({"Modules": entries}),
                f"{root}/.terraform/modules/c.m/main.tf": "",
                f"{root}/.terraform/modules/c.m/.git/HEAD": "",
            }
        )
    between = [f"m{number}" for number in range(300)]  # more directories than are kept in memory
    folder.write({"child/main.tf": module(GIT), **{f"{name}/main.tf": "" for name in between}})
    folder.tfward("check", "--update-baseline")
    accept_by_hand(folder, "a")
    together, apart = audit(folder, "z", "a", *between), audit(folder, "a", *between, "z")
    assert apart.findings == []
    assert apart.out == together.out


@pytest.mark.parametrize("is_git_backed", [True, False])
def test_a_copy_whose_download_was_pointed_at_another_module(site, is_git_backed):
    content = site.kms.source("v1.0.0") if is_git_backed else {"main.tf": PLAIN, ".rc": ""}
    site.registry.add_module("acme/key/aws", "1.0.0", content)
    site.registry.add_module("acme/other/aws", "1.0.0", {"main.tf": ""})
    second = module("acme/key/aws", "1.0.0", name="b")
    site.write({"main.tf": module("acme/key/aws", "1.0.0", name="a") + second}).install().accept()
    site.write({"main.tf": module("acme/other/aws", "1.0.0", name="a") + second}).run("tofu", "init")
    assert site.audit().rules == ["not-recorded", "content-changed"]  # Nothing shows that it is a copy.
    assert site.install().audit().rules == ["not-recorded"]


@pytest.fixture
def called_twice(tmp_path, folder, tool):
    library = Folder(tmp_path / "lib").write({"main.tf": module("./sub"), "sub/main.tf": PLAIN, ".rc": ""})
    calls = [module(library.path.as_uri(), name=name) for name in "ab"]
    folder.write({"main.tf": "".join(calls)}).run(tool, "get")
    return library


def test_two_calls_of_an_absolute_path(folder, called_twice):
    assert audit(folder).findings == []
    (root,) = json.loads(folder.tfward("bom", "--format", "json").out)["roots"]
    assert [entry["key"] for entry in root["modules"]] == ["a", "a.m", "b", "b.m"]


def test_the_copy_of_an_absolute_path_goes_stale(folder, called_twice):
    called_twice.write({"sub/main.tf": EXTERNAL})
    assert audit(folder).rules == ["stale-install"]


def test_an_archive_on_the_local_disk_is_a_package(folder, tool):
    folder.write({"a-1.0.0.zip": zipped({"main.tf": EXTERNAL})})
    folder.write({"main.tf": module((folder.path / "a-1.0.0.zip").as_uri())}).run(tool, "get")
    assert "code-execution" in audit(folder).rules


def test_a_variable_is_found_where_the_environment_is_in_upper_case(folder, monkeypatch):
    installed_by_hand(folder, {"main.tf": ""}, f"{GIT}?ref=v1.0.0")
    folder.write({"main.tf": 'variable "ref" {\n  default = "main"\n}\n' + module(GIT + "?ref=${var.ref}")})
    upper = {name.upper(): value for name, value in os.environ.items()} | {"TF_VAR_REF": "v1.0.0"}
    monkeypatch.setattr(os, "environ", type(os.environ)(upper, str.upper, str, str, str))  # as on Windows
    assert audit(folder).rules == ["not-recorded"]


def configure_git(monkeypatch, settings):
    monkeypatch.setenv("GIT_CONFIG_COUNT", str(len(settings)))
    for number, (key, value) in enumerate(settings.items()):
        monkeypatch.setenv(f"GIT_CONFIG_KEY_{number}", key)
        monkeypatch.setenv(f"GIT_CONFIG_VALUE_{number}", value)


@pytest.fixture
def linked(site):
    """Two calls of a git module that has a symbolic link."""
    os.symlink("main.tf", site.kms.path / "link")
    site.kms.commit({"examples/" + "long" * 40: ""}, tag="v2.0.0")
    return site.write({"main.tf": "".join(module(site.kms.source("v2.0.0"), name=name) for name in "ab")})


@pytest.mark.parametrize("index_version", ["2", "4"])
def test_a_checkout_without_symbolic_links_has_the_same_record(linked, tmp_path, monkeypatch, index_version):
    settings = {"protocol.file.allow": "always", "index.version": index_version}
    configure_git(monkeypatch, settings)
    inner = Repository(tmp_path / "inner")
    os.symlink("elsewhere", inner.path / "link")
    inner.commit()
    linked.kms.git("submodule", "add", inner.path.as_uri(), "inner")
    linked.kms.commit(tag="v2.0.0")
    linked.install().accept()
    with_links = linked.read(RECORD)
    configure_git(monkeypatch, settings | {"core.symlinks": "false"})
    assert not (linked.install().path / ".terraform/modules/a/inner/link").is_symlink()
    assert linked.audit().findings == []
    linked.write({RECORD: None}).accept()
    assert linked.read(RECORD) == with_links


def test_an_older_record_of_a_flattened_link_still_matches(linked, monkeypatch):
    configure_git(monkeypatch, {"core.symlinks": "false"})
    linked.install().accept()
    ((key, entry),) = json.loads(linked.read(RECORD))["packages"].items()
    address, pin = key.split()
    digests = cache.with_hash(entry["hash"]).digests
    assert any(digest.endswith(" link") for digest in digests.values())
    files = {name: digest.removeprefix("sha256:").split()[0] for name, digest in digests.items()}
    record = {"fingerprint": content_hash(files), "files": files, "constructs": [], "providers": []}
    older = json.dumps({"format": 1, "packages": {address: {pin: record}}})
    assert linked.write({RECORD: None, ".tfward/modules.json": older}).tfward("lock").code == 0
    assert linked.audit().findings == []


def test_a_link_that_its_author_turns_into_a_file_has_changed(linked):
    linked.install().accept()
    linked.kms.write({"link": None}).commit({"link": "main.tf"}, tag="v2.0.0")
    assert linked.install().messages()["content-changed"].endswith("link changed")


def test_the_command_in_a_fix_records_the_package(folder):
    installed_by_hand(Folder(folder.path / "envs/a b"), CLONED)
    (finding,) = audit(folder, "envs/a b").findings
    _, *arguments = shlex.split(finding["fix"].split("`")[1])
    with published_from(folder.path):
        assert folder.tfward(*arguments).code == 0
    assert audit(folder, "envs/a b").findings == []
