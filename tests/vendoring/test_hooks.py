"""What `check` and the hooks say of vendored copies."""

import os
import re

import pytest

from support.copies import RECORD, vendored
from support.releases import block
from support.repositories import GIT, LOCK, Link, locked, module, requires
from support.tools import posix_only
from tfward.vendoring.copy_files import CopyFiles

COPY = "vendored/dns"
FILES = {"main.tf": "# a\n", "run.sh": "true\n"}
CALLER = {"live/main.tf": module(f"../{COPY}")}
UNIT = block("terraform", source=f'"../{COPY}//."')
ALLOWLIST = {".tfward.toml": 'allow-modules = ["github.com/acme/*"]'}


def hook(repo, *options):
    """As pre-commit runs it: with the staged files that its pattern takes."""
    staged = repo.git("diff", "--cached", "--name-only", "--no-renames", "--diff-filter=d").splitlines()
    given = [name for name in staged if re.search(r"\.(tf|hcl|json|toml)$", name)]
    return repo.check("--hook", *options, *given)


@pytest.fixture
def committed(repo):
    repo.commit(vendored({COPY: FILES}) | CALLER)
    return repo


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"main.tf": "# b\n"}, "/main.tf was edited"),
        ({"run.sh": "true\r\n"}, "/run.sh was edited"),
        ({"examples/new.txt": ""}, "/examples/new.txt was added"),
        ({"run.sh": None}, "/run.sh was deleted"),
        ({"run.sh": None, "main.tf": None}, " is missing"),
        pytest.param({"link": Link("run.sh")}, "/link was added", marks=posix_only),
    ],
)
def test_a_change_in_a_copy_is_refused(committed, change, message):
    committed.stage({f"{COPY}/{name}": content for name, content in change.items()})
    (finding,) = hook(committed, "--select=tfward-allowed-sources").findings
    assert finding["rule"] == "vendored-changed"
    assert finding["message"].startswith(COPY + message)
    assert committed.check().findings == [finding]


def test_the_finding_is_at_the_files_line_of_the_record(committed):
    (finding,) = committed.write({f"{COPY}/run.sh": ""}).check().findings
    assert '"run.sh": "sha256:' in committed.read(finding["path"]).splitlines()[finding["line"] - 1]


@posix_only
def test_a_run_bit_counts_where_git_goes_by_it(committed):
    os.chmod(committed.path / COPY / "run.sh", 0o755)
    assert "got a run bit" in committed.check().out
    committed.git("config", "core.fileMode", "false")
    assert committed.check().findings == []


def test_an_old_change_does_not_block_a_commit_but_a_further_one_does(committed):
    committed.commit({f"{COPY}/run.sh": "old"})
    assert hook(committed.stage({".tfward.toml": ""})).findings == []
    assert hook(committed.stage({f"{COPY}/run.sh": "new"})).rules == ["vendored-changed"]


def test_a_change_of_the_record_alone_is_refused(committed):
    committed.stage({RECORD: vendored({COPY: {**FILES, "run.sh": "other"}})[RECORD]})
    assert hook(committed).rules == ["vendored-changed"]


def test_a_changed_record_that_the_hook_is_not_given_hides_nothing(repo):
    repo.commit()
    repo.stage(vendored({COPY: FILES}) | CALLER | {f"{COPY}/run.sh": "changed by a formatter"})
    assert repo.check("--hook", "live/main.tf").rules == ["vendored-changed"]


def test_a_file_that_git_ignores_is_missing_from_the_commit(repo):
    repo.commit({".gitignore": "*.sh"})
    assert "run.sh was deleted" in hook(repo.stage(vendored({COPY: FILES}))).out


def test_a_commit_is_judged_and_not_the_disk(committed, monkeypatch):
    commit = committed.commit({f"{COPY}/run.sh": "edited"})
    committed.git("reset", "-q", "--hard", "HEAD~")
    monkeypatch.setenv("PRE_COMMIT_FROM_REF", "HEAD")
    monkeypatch.setenv("PRE_COMMIT_TO_REF", commit)
    assert committed.check("--hook").rules == ["vendored-changed"]


@pytest.mark.parametrize("others", [{}, {"unit/terragrunt.hcl": UNIT}])
def test_only_the_copies_that_a_commit_touches_are_read(repo, monkeypatch, others):
    repo.commit(vendored({COPY: FILES, "vendored/other": FILES}) | CALLER | others)
    read, files = [], CopyFiles.files
    monkeypatch.setattr(CopyFiles, "files", lambda self, copy: read.append(copy.path) or files(self, copy))
    hook(repo.stage({"live/other.tf": "", ".gitignore": "*.log"}))
    assert read == []
    hook(repo.stage({f"{COPY}/run.sh": ""}))
    assert set(map(os.path.basename, read)) == {"dns"}


def test_a_baseline_entry_is_unused_only_once_the_change_is_undone(committed):
    committed.write({f"{COPY}/run.sh": "", ".tfward.toml": 'rules.unused-baseline = "error"'})
    committed.tfward("check", "--update-baseline")
    committed.commit()
    assert hook(committed.stage({"live/other.tf": ""})).findings == []
    assert hook(committed, ".tfward/baseline.json").findings == []
    assert hook(committed.stage({f"{COPY}/run.sh": FILES["run.sh"]})).rules == ["unused-baseline"]


@pytest.mark.parametrize(("path", "count"), [(COPY, 1), ("vendored", 1), (f"{COPY}/main.tf", 1), ("live", 0)])
def test_check_compares_the_copies_that_it_is_asked_about(committed, path, count):
    assert len(committed.write({f"{COPY}/run.sh": ""}).check(path).findings) == count


def test_examples_and_tests_raise_nothing(repo):
    extras = {
        "main.tf": "# tfward: ignore[moving-ref] upstream's own\n",
        "examples/a/main.tf": module(GIT) + requires(backend=True),
        "examples/b/terragrunt.hcl": block("terraform", source=f'"{GIT}"'),
        "examples/c/main.tf": "broken {",
        "examples/c/terragrunt.hcl": "broken {",
        f"examples/c/{LOCK}": "broken {",
        "tests/a.tftest.hcl": block('run "a"', block("module", source=f'"{GIT}"')),
    }
    repo.commit()
    assert hook(repo.stage(vendored({COPY: extras}) | CALLER)).findings == []
    assert repo.check().findings == []


def test_the_providers_of_the_called_part_count(repo):
    repo.write(vendored({COPY: {"main.tf": requires("acme/other")}}) | CALLER)
    repo.write({f"live/{LOCK}": locked("h1:a", "h1:b"), ".tfward.toml": 'allow-providers = ["hashicorp/*"]'})
    assert {"lock-outdated", "provider-not-allowed"} <= set(repo.check().rules)


def test_a_remote_call_in_the_called_part_is_judged(committed):
    committed.stage(vendored({COPY: {**FILES, "main.tf": module("./inner"), "inner/main.tf": module(GIT)}}))
    assert [(found["rule"], found["path"]) for found in hook(committed).findings] == [
        ("moving-ref", f"{COPY}/inner/main.tf")
    ]


def test_a_value_that_a_root_passes_down_to_a_copy_is_judged(repo):
    variable = 'variable "ref" {}\n'
    files = vendored({COPY: {"main.tf": variable + module(GIT + "?ref=${var.ref}")}})
    files["lib/main.tf"] = variable + module(f"../{COPY}", extra="  ref = var.ref\n")
    repo.commit(files | {"live/main.tf": module("../lib", extra='  ref = "v1.0.0"\n')})
    assert hook(repo.stage({"live/main.tf": module("../lib", extra='  ref = "main"\n')})).rules == [
        "moving-ref"
    ]


@pytest.mark.parametrize("caller", [CALLER, {"live/terragrunt.hcl": UNIT}])
def test_the_policy_applies_to_the_origin_at_each_caller(repo, caller):
    repo.commit(vendored({COPY: FILES}) | caller)
    (finding,) = hook(repo.stage(ALLOWLIST)).findings
    assert finding["rule"] == "source-not-allowed"
    assert finding["path"] in caller


def test_the_policy_applies_to_the_origin_of_a_nested_copy(repo):
    files = vendored({COPY: {"main.tf": module("../kms")}, "vendored/kms": FILES})
    files[RECORD] = files[RECORD].replace(GIT, "github.com/acme/dns", 1)
    assert repo.write(files | CALLER | ALLOWLIST).check().rules == ["source-not-allowed"]


def test_a_comment_at_the_caller_covers_the_origin_and_pin_rules_do_not_apply(committed):
    caller = "# tfward: ignore[source-not-allowed] reviewed\n" + CALLER["live/main.tf"]
    assert committed.write(ALLOWLIST | {"live/main.tf": caller}).check("--pin=sha").findings == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("{", "<<<<<<< ours\n{"),
        (f'"{COPY}"', '"../outside"'),
        (f'"{COPY}"', '"."'),
        ('"run.sh"', '"../../live/main.tf"'),
        ('"run.sh"', '".git/config"'),
        ('"patches": {}', '"patches": {"a": 1}'),
        ('"calls": []', '"calls": [1]'),
        ('"terraform"', '"other"'),
    ],
)
def test_a_damaged_record_is_unreadable(committed, old, new):
    result = hook(committed.stage({RECORD: committed.read(RECORD).replace(old, new, 1)}))
    assert result.code == 2
    assert result.rules == ["unreadable"]
