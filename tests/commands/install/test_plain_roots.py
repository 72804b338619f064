"""What `install` leaves in `.terraform/modules` is what `get` leaves, and nothing of the user's is lost."""

import json
import os
import shutil
import subprocess
import zipfile

import pytest

from support.audited import MANIFEST, PLAIN
from support.deployments import tarball
from support.locked_estates import clear_cache, commit_locked, for_tool, installed, locked_graphs, says
from support.registry import zipped
from support.repositories import Link, Repository, module, remove_tree
from support.tools import need, posix_only, provider_mirror
from tfward.repository import write_lock

pytestmark = posix_only
MODULES = "live/.terraform/modules"
APP = f"{MODULES}/app"


def listing(repo):
    """Each directory that `init` is told of, and each path under `modules` with its mode."""
    top = repo.path / ".terraform/modules"
    paths = [path for path in top.glob("*/**/*") if ".git" not in path.parts]
    directories = {entry["Key"]: entry["Dir"] for entry in json.loads(repo.read(MANIFEST))["Modules"]}
    return directories, {str(path.relative_to(top)): oct(path.lstat().st_mode) for path in paths}


def assert_same_as_get(repo, tool, files):
    commit_locked(repo, files | for_tool(tool))
    repo.run(tool, "get")
    expected = listing(repo)
    for _ in ("from the cache", "from the sources"):
        remove_tree(repo.path / ".terraform")
        installed(repo)
        assert listing(repo) == expected
        clear_cache()
    assert repo.check().findings == []
    return expected


def test_an_archive_has_its_modes_and_empty_directories(repo, registry, tool, tmp_path):
    registry.routes["/a-1.0.0.tar.gz"] = tarball({"main.tf": PLAIN, "in/a.key": "", "b": ""}, ["empty/inner"])
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.mkdir("empty", 0o700)
        windows = zipfile.ZipInfo("main.tf")
        windows.create_system = 0
        archive.writestr(windows, PLAIN)
    registry.routes["/b-1.0.0.zip"] = tmp_path / "b.zip"
    calls = module(f"{registry.url}/a-1.0.0.tar.gz", name="a") + module(
        f"{registry.url}/b-1.0.0.zip", name="b"
    )
    _, modes = assert_same_as_get(repo, tool, {"main.tf": calls})
    assert (modes["a/in/a.key"], modes["a/empty/inner"]) == ("0o100600", "0o40775")


def test_a_relative_call_counts_from_a_linked_subdirectory(repo, tool, tmp_path):
    upstream, leaf = Repository(tmp_path / "upstream"), Repository(tmp_path / "leaf")
    leaf.commit({"main.tf": PLAIN}, tag="v1.0.0")
    files = {"deep/real/main.tf": module("../side"), "deep/side/main.tf": PLAIN, "alias": Link("deep/real")}
    upstream.commit(files | {"side/main.tf": module(leaf.source("v1.0.0"))}, tag="v1.0.0")
    calls = module(upstream.source("v1.0.0", "alias")) + module(
        upstream.source("v1.0.0", "deep/real"), name="r"
    )
    directories, _ = assert_same_as_get(repo, tool, {"main.tf": calls})
    assert (directories["m.m"], "m.m.m" in directories) == (".terraform/modules/m/side", True)
    assert {"m.m.m", "r.m"} <= set(locked_graphs(repo)["."])


@pytest.mark.slow
def test_links_absolute_paths_and_second_calls(repo, tmp_path):
    """Terraform varies which of two calls comes first, so this is OpenTofu's."""
    upstream = Repository(tmp_path / "upstream")
    upstream.commit(
        {"main.tf": module("./link"), "real/main.tf": "", "link": Link("real"), ".rc": ""}, tag="v1.0.0"
    )
    calls = [module(upstream.source("v1.0.0"), name=name) for name in "ab"]
    calls += [module(repo.path / "own", name=name) for name in "cd"] + [module("./linked", name="e")]
    files = {
        "main.tf": "".join(calls),
        "own/main.tf": module("./in"),
        "own/in/main.tf": "",
        "linked": Link("own"),
    }
    directories, modes = assert_same_as_get(repo, need("tofu"), files)
    assert (directories["e.m"], "a/.rc" in modes, "b/.rc" in modes) == ("own/in", True, False)
    repo.write({"own/in/main.tf": PLAIN})
    installed(repo)
    assert repo.read(".terraform/modules/d/in/main.tf") == PLAIN


def test_git_does_not_answer_for_the_callers_repository(repo, tool, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_CLI_CONFIG_FILE", str(provider_mirror(tmp_path, "external")))
    script = 'v=$(git describe --tags) && echo "{\\"v\\": \\"$v\\"}"'
    main = 'data "external" "v" {\n  program = ["sh", "v.sh"]\n  working_dir = path.module\n}\n'
    upstream = Repository(tmp_path / "upstream")
    upstream.commit({"main.tf": main + says("${data.external.v.result.v}"), "v.sh": script}, tag="v1.0.0")
    commit_locked(repo, {"main.tf": module(upstream.source("v1.0.0")) + says("", "m"), **for_tool(tool)})
    repo.commit(tag="live-7")
    installed(repo)
    repo.run(tool, "init", "-get=false")
    assert "tfward-installed-this-with-no-history" in repo.run(tool, "plan", check=False).err
    repo.run(tool, "get", "-update")
    installed(repo)
    assert "v1.0.0" in repo.run(tool, "plan").out


def test_what_a_module_wrote_stays_for_apply(locked_repo):
    installed(locked_repo)
    locked_repo.write({f"{APP}/function.zip": "built", f"{APP}/extra.tf": PLAIN})
    locked_repo.run(need("terraform"), "init", "-get=false", cwd="live")
    assert "repaired app: extra.tf removed" in installed(locked_repo)
    assert locked_repo.read(f"{APP}/function.zip") == "built"


def test_an_archive_that_plan_builds_anew_stays_for_apply(repo, tool, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_CLI_CONFIG_FILE", str(provider_mirror(tmp_path, "archive")))
    settings = 'type = "zip"\n  source_file = "${path.module}/fn.py"\n  output_path = "${path.module}/fn.zip"'
    upstream = Repository(tmp_path / "upstream")
    files = {"main.tf": f'data "archive_file" "fn" {{\n  {settings}\n}}\n', "fn.py": "", "fn.zip": "old"}
    upstream.commit(files, tag="v1.0.0")
    installed(commit_locked(repo, {"main.tf": module(upstream.source("v1.0.0")), **for_tool(tool)}))
    repo.run(tool, "init", "-get=false")
    repo.run(tool, "plan")
    installed(repo)
    assert zipfile.is_zipfile(repo.path / ".terraform/modules/m/fn.zip")


def test_a_file_that_a_download_added_is_never_kept(locked_repo, upstreams):
    installed(locked_repo)
    upstreams.publish_app("v1.0.0", **{"admin.json": "{}"})
    locked_repo.run(need("terraform"), "get", "-update", cwd="live")
    assert "repaired app: admin.json removed" in installed(locked_repo)
    assert not (locked_repo.path / APP / ".git/index").exists()

    upstreams.registry.routes["/tags-1.0.0.zip"] = zipped({"main.tf": PLAIN, "admin.json": "{}"})
    locked_repo.run("terraform", "get", "-update", cwd="live")
    result = locked_repo.tfward("install")
    assert (result.code, "may have come with a download" in result.err) == (2, True)


@pytest.mark.parametrize("pin", ["v1.0.0", "v2.0.0"])
@pytest.mark.parametrize(
    ("files", "git", "work"),
    [
        ({"main.tf": PLAIN}, "status", 'an uncommitted "main.tf"'),
        ({"new.tf": PLAIN}, "status", 'an uncommitted "new.tf"'),
        ({"main.tf": PLAIN}, "add main.tf", "a staged change"),
        ({"main.tf": PLAIN}, "commit -qam mine", "a commit"),
    ],
)
def test_a_clone_with_work_in_it_is_left_whole(locked_repo, upstreams, files, git, work, pin):
    locked_repo.run(need("terraform"), "get", cwd="live")
    Repository(locked_repo.path / APP).write(files).git(*git.split())
    upstreams.publish_app("v2.0.0")
    locked_repo.write({"live/main.tf": upstreams.call(pin)}).tfward("lock")
    before = locked_repo.snapshot()
    result = locked_repo.tfward("install")
    assert (result.code, f"is a clone with {work}" in result.err) == (2, True), result.text
    assert before.items() <= locked_repo.snapshot().items()


def test_a_clone_that_nothing_calls_goes_unless_it_has_work(locked_repo):
    locked_repo.run(need("terraform"), "get", cwd="live")
    Repository(locked_repo.path / APP).write({"main.tf": PLAIN}).git("stash")
    assert "removed app.inner.net.leaf" in installed(locked_repo.write({"live/main.tf": PLAIN}))
    assert "stash@{0}" in Repository(locked_repo.path / APP).git("stash", "list")


def test_the_users_own_modules_directory_is_left(locked_repo, monkeypatch):
    monkeypatch.setenv("TF_DATA_DIR", ".")
    installed(locked_repo.write({"live/modules/own/main.tf": PLAIN}))
    assert locked_repo.read("live/modules/own/main.tf") == PLAIN
    remove_tree(locked_repo.path / "live/modules")
    result = locked_repo.write({"live/modules/app/main.tf": PLAIN}).tfward("install", "live")
    assert (result.code, "is in the way" in result.err) == (2, True)
    assert locked_repo.read("live/modules/app/main.tf") == PLAIN


def test_runs_on_one_root_take_turns(locked_repo):
    with write_lock.held_in(str(locked_repo.path / MODULES)):
        waiting = subprocess.Popen(["tfward", "install"], cwd=locked_repo.path, stdout=subprocess.DEVNULL)
        with pytest.raises(subprocess.TimeoutExpired):
            waiting.wait(3)
        assert os.listdir(locked_repo.path / MODULES) == [write_lock.NAME]
    assert waiting.wait() == locked_repo.tfward("audit").code == 0


@pytest.fixture
def large_files(tmp_path, monkeypatch):
    """A release with a picture and a zip in Git LFS, on a machine that has git-lfs."""
    need("git-lfs")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    upstream = Repository(tmp_path / "upstream")
    upstream.git("lfs", "install")
    attributes = "".join(f"*.{suffix} filter=lfs -text\n" for suffix in ("png", "zip"))
    files = {"queue/main.tf": PLAIN, "queue/a.png": "picture", "fn/main.tf": PLAIN, "fn/fn.zip": "code"}
    upstream.commit(files | {".gitattributes": attributes}, tag="v1.0.0")
    return upstream


@pytest.mark.slow
def test_a_picture_in_git_lfs_does_not_matter(repo, large_files):
    installed(commit_locked(repo, {"main.tf": module(large_files.source("v1.0.0", "queue"))}))


def test_a_file_in_git_lfs_is_never_left_as_its_pointer(repo, large_files, tool):
    commit_locked(repo, {"main.tf": module(large_files.source("v1.0.0", "fn"))})
    assert 'keeps "fn/fn.zip" in Git LFS' in repo.tfward("install").err
    repo.run(tool, "get")
    installed(repo)
    assert (repo.read(".terraform/modules/m/fn/fn.zip"), repo.tfward("audit").code) == ("code", 0)
    shutil.copy(repo.path / "main.tf", repo.path / ".terraform/modules/m/fn/fn.zip")
    assert (repo.tfward("install").code, repo.tfward("audit").code) == (2, 1)
