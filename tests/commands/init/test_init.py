"""`tfward init`."""

import json
import os
import tomllib
from types import SimpleNamespace

import pytest
import yaml

from support.repositories import GIT, LOCK, PROJECT, SHA, Folder, locked, module, requires

URL = "https://git.example.com/platform/tfward"
FROM = "--repo", URL, "--rev", "v1.2.3"
HOOKS, BASELINE, WORKFLOW = ".pre-commit-config.yaml", ".tfward/baseline.json", ".github/workflows/tfward.yml"
LEGACY = {
    "live/main.tf": requires("integrations/github", backend=True) + module(f"{GIT}?ref=main"),
    f"live/{LOCK}": locked("h1:a", provider="integrations/github") + locked("h1:a", "h1:b"),
    "lib/main.tf": module("git@github.com:Acme/x.git", name="a")
    + module("terraform-aws-module/vpc/aws", "1"),
}


def test_the_template_is_what_init_writes(repo):
    example = Folder(PROJECT / "examples/onboarding")
    repo.write({"main.tf": example.read("main.tf")})
    assert repo.tfward("init", "--ci", "github", "--upgrades", "minor", *FROM).code == 0
    assert repo.snapshot() == example.snapshot()


def test_the_policy_allows_what_a_unit_takes_from_an_included_file(repo):
    address = "git::https://git.example.com/${basename(get_terragrunt_dir())}/a?ref=v1.0.0"
    source = f'terraform {{\n  source = "{address}"\n}}\n'
    repo.write({"app.hcl": source, "ops/terragrunt.hcl": 'include {\n  path = "../app.hcl"\n}\n'})
    repo.tfward("init", *FROM)
    assert tomllib.loads(repo.read(".tfward.toml"))["allow-modules"] == ["git.example.com/ops/*"]


def test_the_policy_lists_the_owners_in_use_but_no_lookalike(repo):
    result = repo.stage(LEGACY).tfward("init", *FROM, "--platform", "linux_arm64", cwd="live")
    assert tomllib.loads(repo.read(".tfward.toml")) == {
        "platforms": ["linux_arm64"],
        "pin": "tag",
        "allow-modules": ["git.example.com/ops/*", "github.com/acme/*"],
        "allow-providers": ["hashicorp/*", "integrations/*"],
    }
    assert "      1 lookalike-source\n" in result.out
    assert "Next:" in result.out
    assert result.code == 0
    assert repo.check().findings == []


def test_a_dry_run_and_a_second_run_change_nothing(repo):
    before = repo.stage(LEGACY).snapshot()
    assert "+allow-modules" in repo.tfward("init", "--dry-run", "--ci", "gitlab", *FROM).out
    assert repo.snapshot() == before
    repo.tfward("init", "--ci", "gitlab", *FROM)
    onboarded = repo.write({"new.tf": module(GIT), BASELINE: None}).snapshot()
    assert "Nothing to change" in repo.tfward("init", "--ci", "gitlab").out
    assert repo.snapshot() == onboarded


@pytest.mark.parametrize(
    ("ci", "note"), [("github", "left as it is"), ("gitlab", "include: [local: .gitlab/tfward.yml]")]
)
def test_a_users_files_are_never_overwritten(repo, ci, note):
    mine = {".tfward.toml": "# mine\n", WORKFLOW: "# mine\n", ".gitlab-ci.yml": "# mine\n"}
    result = repo.write(mine).tfward("init", "--ci", ci, *FROM)
    assert {name: repo.read(name) for name in mine} == mine
    assert note in result.out


OTHER = "- repo: meta\n  hooks:\n  - id: identity # why\n    exclude: |\n      x\n"


@pytest.mark.parametrize(
    "before",
    [
        "",
        "# only a note",
        "repos: [] # none yet\nfail_fast: true\n",
        "repos:\nfail_fast: true\n",
        f"# top\nrepos:\n{OTHER}\n# about ci\nci:\n  skip: []\n",
        f"\ufeff---\nrepos:\n{OTHER}".replace("\n", "\r\n"),
        "repos:\n-   repo: meta # é\n    hooks: [{id: identity}]",
        "repos:\n    - repo: meta\n      hooks:\n        - id: identity\n\n    # later\n",
        '{"repos": [{"repo": "meta", "hooks": [{"id": "identity"}]}]}\n',
    ],
)
def test_merging_keeps_the_existing_configuration(repo, before):
    assert repo.write({HOOKS: before}).tfward("init", *FROM).code == 0
    after = repo.read(HOOKS)
    remaining = iter(after)
    assert all(char in remaining for char in before.replace(" [] #", " #"))
    assert yaml.safe_load(after)["repos"][-1]["rev"] == "v1.2.3"
    assert ("\r" in before) == ("\n" not in after.replace("\r\n", ""))
    repo.run("pre-commit", "validate-config", HOOKS)


@pytest.mark.parametrize("before", ["repos: [", "- a\n", "repos: 3\n"])
def test_a_configuration_that_cannot_be_merged_stops_everything(repo, before):
    assert repo.write({HOOKS: before}).tfward("init", *FROM).code == 2
    assert list(repo.snapshot()) == [HOOKS]


@pytest.mark.parametrize(
    ("facts", "rev"),
    [
        ({"url": URL, "vcs_info": {"requested_revision": "v1.2.3", "commit_id": SHA}}, "v1.2.3"),
        (
            {
                "url": URL.replace("//", "//me:pw@"),
                "vcs_info": {"requested_revision": "main", "commit_id": SHA},
            },
            SHA,
        ),
        ({"url": "file:///tfward.whl", "archive_info": {}}, None),
    ],
)
def test_the_hook_repository_comes_from_the_installation(repo, monkeypatch, facts, rev):
    installed = SimpleNamespace(read_text=lambda name: json.dumps(facts))
    monkeypatch.setattr("importlib.metadata.distribution", lambda name: installed)
    result = repo.tfward("init")
    if rev:
        assert yaml.safe_load(repo.read(HOOKS))["repos"][0].items() >= {("repo", URL), ("rev", rev)}
    else:
        assert result.code == 2
        assert "--repo and --rev" in result.err
        assert repo.snapshot() == {}


@pytest.mark.parametrize("address", ["https://me:hunter2@example.com/a", "a'; b", "${{ a }}"])
def test_an_address_that_is_unsafe_to_commit_is_refused(repo, address):
    result = repo.tfward("init", "--repo", address, "--rev", "v1")
    assert result.code == 2
    assert "hunter2" not in result.text


@pytest.mark.xdist_group("installs")
@pytest.mark.usefixtures("offline_installs")
def test_after_init_only_new_findings_stop_a_commit(repo, hook_repository):
    repo.commit(LEGACY)
    repo.tfward("init", "--repo", os.fspath(hook_repository.path), "--rev", "v1")
    repo.run("pre-commit", "install")
    repo.stage().run("pre-commit", "run", "--all-files")
    repo.git("commit", "-m", "onboard")
    repo.stage({"live/main.tf": module(f"{GIT}?ref=next", name="new") + LEGACY["live/main.tf"]})
    refused = repo.run("git", "commit", "-m", "branch", check=False)
    assert refused.code == 1
    assert refused.text.count("fix: ") == 1
    assert '"new" follows "next"' in refused.text


def test_what_would_defeat_the_hooks_is_pointed_out(repo):
    entry = {"repo": URL, "rev": "v0", "hooks": [{"id": "tfward-no-git-version", "args": ["--pin=sha"]}]}
    files = {HOOKS: json.dumps({"exclude": "^modules/", "repos": [entry]}), ".gitignore": ".tf*\n"}
    out = repo.write(files).tfward("init", *FROM).out
    for note in (
        "Add tfward to",
        "repo and rev",
        "args:",
        "top-level exclude:",
        "Git ignores .tfward.toml",
    ):
        assert note in out


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("git.example.com/scm/ops/a", "git.example.com/scm/ops/*"),
        ("git-codecommit.example.com/v1/repos/a", "git-codecommit.example.com/v1/repos/a"),
    ],
)
def test_an_allowlist_is_never_for_a_whole_server(repo, path, pattern):
    repo.write({"main.tf": module(f"git::https://{path}")}).tfward("init", *FROM)
    assert tomllib.loads(repo.read(".tfward.toml"))["allow-modules"] == [pattern]


def test_a_codecommit_repository_is_allowed_by_its_name(repo):
    repo.write({"main.tf": module("git::codecommit::eu-west-1://dev@net?ref=v1.0.0")}).tfward("init", *FROM)
    allowed = tomllib.loads(repo.read(".tfward.toml"))["allow-modules"]
    assert allowed == ["git-codecommit.eu-west-1.amazonaws.com/v1/repos/net"]


def test_with_only_local_modules_no_remote_one_is_allowed(repo):
    repo.write({"main.tf": module("./lib"), "lib/main.tf": ""}).tfward("init", *FROM)
    assert tomllib.loads(repo.read(".tfward.toml"))["allow-modules"] == []
    assert repo.write({"new.tf": module(f"{GIT}?ref=v1.0.0", name="new")}).check().rules == [
        "source-not-allowed"
    ]
