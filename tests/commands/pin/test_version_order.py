"""Which release is newer, and which one `init` takes, where versions are not plain X.Y.Z."""

import pytest

from support.repositories import GIT, Repository, module


@pytest.fixture
def tagged(tmp_path):
    def with_tags(tags):
        """Tags that are joined by "=" share a commit."""
        upstream = Repository(tmp_path / "upstream")
        for names in tags.split():
            upstream.commit({"main.tf": f"# {names}\n"})
            for name in names.split("="):
                upstream.git("tag", name)
        return upstream

    return with_tags


@pytest.mark.parametrize(
    ("tags", "before", "bump", "after"),
    [
        ("v1.0 v1.9 v1.10 v2.0", "v1.0", "minor", "refs/tags/v1.10"),
        ("v1.0 v1.1", "refs/tags/v1.0", "minor", "refs/tags/v1.1"),
        ("v9 v10", "refs/tags/v9", "major", "refs/tags/v10"),
        ("20240115 20240301", "refs/tags/20240115", "major", "refs/tags/20240301"),
        ("v2024.01.15.2 v2024.01.15.10", "v2024.01.15.2", "patch", "refs/tags/v2024.01.15.10"),
        ("vpc/v1.0 vpc/v1.1 dns/v1.2", "refs/tags/vpc/v1.0", "minor", "refs/tags/vpc/v1.1"),
        ("v1.0.0 v2.1", "v1.0.0", "major", "refs/tags/v2.1"),
        ("v1.0.0 v2.1", "refs/tags/v2.1", "major", "refs/tags/v2.1"),
        # An alias is neither a release to move to, nor the version to start from.
        ("v1.0.0 v2.0.0=v2.0=v2", "v1.0.0", "major", "v2.0.0"),
        ("v1.0.5 v1.4.0=v1", "refs/tags/v1", "patch", "refs/tags/v1"),
        ("1.0.0 20240115", "1.0.0", "major", "1.0.0"),
    ],
)
def test_an_upgrade_orders_tags_as_numbers(folder, tagged, tags, before, bump, after):
    upstream = tagged(tags)
    result = folder.write({"main.tf": module(upstream.source(before))}).tfward("pin", "--upgrade", bump)
    assert (result.code, folder.read("main.tf")) == (0, module(upstream.source(after)))


def test_a_commit_is_upgraded_by_the_short_tag_on_it(folder, tagged):
    upstream = tagged("v1.0 v1.1")
    folder.write({"main.tf": module(upstream.source(upstream.git("rev-parse", "v1.0")))})
    assert folder.tfward("pin", "--upgrade=minor").code == 0
    assert f'?ref={upstream.git("rev-parse", "v1.1")}" # v1.1\n' in folder.read("main.tf")


def test_vendor_updates_a_copy_of_a_short_tag(folder, tagged):
    folder.write({"main.tf": module(tagged("v1.0 v1.1 v2.0").source("refs/tags/v1.0"))}).tfward("vendor", ".")
    assert folder.tfward("vendor", "--update").code == 0
    copies = [text for name, text in folder.snapshot().items() if name.endswith("/main.tf")]
    assert copies == [b"# v1.1\n"]


@pytest.mark.parametrize("ref", ["v1", "v1.0", "20240115", "v2024.01.15.2", "vpc/v1.2"])
def test_offline_such_a_ref_is_fixed_only_when_written_as_a_tag(folder, ref):
    (finding,) = folder.write({"main.tf": module(f"{GIT}?ref={ref}")}).check().findings
    assert finding["rule"] == "moving-ref"
    assert f"if {ref} is a tag, write ?ref=refs/tags/{ref};" in finding["fix"]
    assert folder.write({"main.tf": module(f"{GIT}?ref=refs/tags/{ref}")}).check().rules == []


@pytest.mark.parametrize(
    ("tags", "bump", "note"),
    [
        ("v1.0.0 v2.0.0 v3.0.0-rc.1", "minor", "v2.0.0 is held back: it needs --upgrade major"),
        ("v1.0.0 v1.1.0", "patch", "v1.1.0 is held back: it needs --upgrade minor"),
    ],
)
def test_an_upgrade_names_the_release_beyond_its_bump(folder, tagged, tags, bump, note):
    folder.write({"main.tf": module(tagged(tags).source("v1.0.0"))})
    first, summary = folder.tfward("pin", "--upgrade", bump).out.splitlines()
    assert first.endswith(note)
    assert summary == "Changed 0 files"
    assert "held back" not in folder.tfward("pin", "--upgrade=major").out


def publish(registry, listed):
    for version in listed.split():
        registry.add_module("acme/vpc/aws", version, {"main.tf": f"# {version}\n"})


def installed(folder, tool):
    if folder.run(tool, "get", "-update", check=False).code:
        return None
    return folder.read(".terraform/modules/m/main.tf").split()[1]


@pytest.mark.parametrize(
    "written",
    ["= 1.0.0-rc.1", "v1.0.0-rc.1", "=v1.0.0-rc.1", "1.0.0rc.1", "1.0.0-rc.1, >= 0.1.0"],
)
def test_a_misspelled_prerelease_is_refused_with_the_spelling_that_installs(folder, registry, tool, written):
    publish(registry, "1.0.0-rc.1")
    folder.write({"main.tf": module("acme/vpc/aws", written)})
    installs = installed(folder, tool) is not None
    assert installs == (tool == "tofu" and "v" in written)
    (finding,) = folder.check().findings
    assert (finding["rule"], finding["fix"]) == ("invalid-version", 'write version = "1.0.0-rc.1"')


@pytest.mark.parametrize("written", ["1.0.0-rc.1", "=1.0.0-rc.1", "1.0-rc.1"])
def test_a_prerelease_that_installs_passes(folder, registry, tool, written):
    publish(registry, "1.0.0-rc.1")
    folder.write({"main.tf": module("acme/vpc/aws", written)})
    assert (folder.check().rules, folder.tfward("pin", "--verify").code) == ([], 0)
    assert installed(folder, tool) == "1.0.0-rc.1"


@pytest.mark.parametrize(
    ("listed", "written", "installs", "problem"),
    [
        ("0.9.0+0.a 0.9.0+1.b", "0.9.0+0.a", "0.9.0+0.a", None),
        ("0.9.0+0.a 0.9.0+1.b", "0.9.0+1.b", "0.9.0+0.a", "and installs 0.9.0+0.a"),
        ("0.9.0+1.b 0.9.0+0.a", "0.9.0+0.a", "0.9.0+1.b", "and installs 0.9.0+1.b"),
        ("1.0.0 20.02.10", "20.02.10", None, "downloads as 20.2.10"),
        ("1.0.0 20.02.10", ">= 1.0", None, "downloads as 20.2.10"),
    ],
)
def test_verify_does_what_init_does(folder, registry, tool, listed, written, installs, problem):
    publish(registry, listed)
    folder.write({"main.tf": module("acme/vpc/aws", written)})
    findings = folder.tfward("pin", "--verify", "--format=json").findings
    assert [problem in finding["message"] for finding in findings] == [True] * bool(problem)
    assert installed(folder, tool) == installs


def test_a_respelled_version_passes_where_the_registry_answers_to_it(folder, registry):
    publish(registry, "20.02.10")
    registry.routes["/modules/acme/vpc/aws/20.2.10/download"] = "/files/acme/vpc/aws/20.02.10.zip"
    assert folder.write({"main.tf": module("acme/vpc/aws", "20.02.10")}).tfward("pin", "--verify").code == 0


def test_an_upgrade_takes_only_a_version_that_installs(folder, registry, tool):
    publish(registry, "0.8.0 0.9.0+0.a 0.9.0+1.b 20.02.10")
    folder.write({"main.tf": module("acme/vpc/aws", "0.8.0")}).tfward("pin", "--upgrade=major")
    assert folder.read("main.tf") == module("acme/vpc/aws", "0.9.0+0.a")
    assert installed(folder, tool) == "0.9.0+0.a"
    assert [folder.tfward("pin", "--to", name).code for name in ("0.9.0+1.b", "20.02.10")] == [1, 1]


@pytest.mark.parametrize(
    ("tags", "ref", "status", "newest"),
    [("v1.0.0 v2.1", "v2.1", "current", "v2.1"), ("v1.9 v1.10", "refs/tags/v1.9", "outdated", "v1.10")],
)
def test_list_orders_tags_as_numbers(folder, tagged, tags, ref, status, newest):
    folder.write({"main.tf": module(tagged(tags).source(ref))})
    listed = folder.tfward("list", "--outdated", "--format=json").out
    assert f'"status": "{status}"' in listed
    assert f'"newest": "{newest}"' in listed


@pytest.mark.parametrize("written", ["= 1.0.0", "v1.0.0", "${local.v}"])
def test_a_move_to_a_prerelease_drops_the_old_style(folder, registry, written):
    publish(registry, "1.0.0 2.0.0-rc.1")
    folder.write({"main.tf": 'locals {\n  v = "= 1.0.0"\n}\n' + module("acme/vpc/aws", written)})
    assert folder.tfward("pin", "--to=2.0.0-rc.1").code == 0
    assert '"2.0.0-rc.1"' in folder.read("main.tf")
