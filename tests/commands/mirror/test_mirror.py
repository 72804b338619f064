"""`tfward mirror`, behind the web server and with the CLI configuration of `examples/mirror`."""

import os
import subprocess

import pytest

from support.locked_estates import POLICY, PROVISIONER, clear_cache, for_tool, fresh_clone, says
from support.repositories import PROJECT, Folder, Link, Repository, module
from support.servers import free_port, serving
from support.tools import need, posix_only
from tfward.repository import write_lock

pytestmark = posix_only
EXAMPLE = Folder(PROJECT / "examples/mirror")


@pytest.fixture
def mirror(tmp_path):
    return Folder(tmp_path / "mirror")


def test_install_needs_nothing_but_the_mirror(locked_repo, upstreams, mirror):
    result = locked_repo.tfward("mirror", mirror.path)
    assert result.code == 0, result.text
    assert "bypasses the mirror for" in result.out
    upstreams.delete()
    clear_cache()
    assert locked_repo.tfward("install", "--from", mirror.path).code == locked_repo.tfward("audit").code == 0
    for archive in mirror.path.glob("packages/*"):
        archive.write_bytes(archive.read_bytes().replace(b"leaf-1", b"leaf-X"))
    result = fresh_clone(locked_repo).tfward("install", "--from", mirror.path)
    assert (result.code, "damaged" in result.err) == (2, True)


def test_the_same_input_gives_the_same_bytes(locked_repo, mirror, tmp_path):
    locked_repo.tfward("mirror", mirror.path)
    clear_cache()
    locked_repo.tfward("mirror", tmp_path / "other")
    assert Folder(tmp_path / "other").snapshot() == mirror.snapshot() != {}


def test_it_adds_and_never_replaces(locked_repo, upstreams, mirror, tmp_path):
    locked_repo.tfward("mirror", mirror.path)
    before = mirror.snapshot()
    upstreams.publish_net("1.0.0", extra="# other\n")
    upstreams.publish_net("1.1.0")
    calls = module("acme/net/aws", "1.0.0") + module("acme/net/aws", "1.1.0", name="b")
    other = Repository(tmp_path / "other").write({"main.tf": calls, **POLICY})
    other.tfward("lock")
    result = other.tfward("mirror", mirror.path)
    assert (result.code, "has other content" in result.err) == (1, True)
    listing = "modules/registry.terraform.io/acme/net/aws/versions"
    assert [name for name in before if before[name] != mirror.snapshot()[name]] == [listing]
    assert '"1.0.0"}, {"version": "1.1.0"' in mirror.read(listing)


def test_an_unreviewed_package_is_not_mirrored(repo, upstreams, mirror):
    upstreams.publish_app("v2.0.0", **{"run.tf": PROVISIONER})
    repo.write({"main.tf": upstreams.call("v2.0.0"), **POLICY}).tfward("lock")
    assert (repo.tfward("mirror", mirror.path).code, mirror.snapshot()) == (1, {})


@pytest.mark.parametrize("pattern", ["packages/*", "modules/**/package.tar.gz", "modules/**/download"])
@pytest.mark.parametrize("kept", [20, -4])
def test_a_damaged_file_is_written_again(locked_repo, mirror, pattern, kept):
    locked_repo.tfward("mirror", mirror.path)
    before = mirror.snapshot()
    for path in mirror.path.glob(pattern):
        path.write_bytes(path.read_bytes()[: 20 if path.suffix == ".tar" else kept])
    assert (locked_repo.tfward("mirror", mirror.path).code, mirror.snapshot()) == (0, before)


def test_runs_from_anywhere_take_turns(locked_repo, mirror):
    with write_lock.held_in(str(mirror.path)):
        run = subprocess.Popen(
            ["tfward", "mirror", mirror.path], cwd=locked_repo.path, stdout=subprocess.DEVNULL
        )
        with pytest.raises(subprocess.TimeoutExpired):
            run.wait(3)
        assert not (mirror.path / "modules").exists()
    assert run.wait() == 0


def test_the_real_tools_get_only_what_was_mirrored(repo, registry, tool, mirror, tmp_path):
    inner = Repository(tmp_path / "inner")
    inner.commit({"shared/main.tf": says("inner-1.0.0"), "main.tf": Link("shared/main.tf")}, tag="v1.0.0")
    registry.add_module("acme/inner/aws", "1.0.0", inner.source("v1.0.0"))
    registry.add_module(
        "acme/outer/aws", "1.0.0", {"main.tf": module("acme/inner/aws", "~> 1.0") + says("outer", "m")}
    )
    repo.write({"main.tf": module("acme/outer/aws", "1.0.0") + says("root", "m"), **for_tool(tool)})
    assert repo.tfward("lock").code == 0
    registry.add_module("acme/inner/aws", "1.1.0", {"main.tf": says("inner-1.1.0")})
    assert repo.tfward("mirror", mirror.path).code == 0
    registry.routes.clear()
    port, server = free_port(), Folder(tmp_path / "nginx")
    site = (
        EXAMPLE.read("nginx.conf").replace("8080", str(port)).replace("/srv/tfward-mirror", str(mirror.path))
    )
    temporary = "".join(
        f"{kind}_temp_path {server.path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    settings = f"daemon off; master_process off; pid {server.path}/pid; events {{}}\n"
    settings += "user root;\n" * (os.geteuid() == 0)  # Its default group may not exist.
    settings += f"http {{ access_log off; {temporary}\n{site}}}"
    server.write(
        {"nginx.conf": settings, "terraformrc": EXAMPLE.read("terraformrc").replace("8080", str(port))}
    )
    os.environ["TF_CLI_CONFIG_FILE"] = str(server.path / "terraformrc")
    with serving([need("nginx"), "-e", "stderr", "-p", server.path, "-c", server.path / "nginx.conf"], port):
        repo.run(tool, "init")
        assert "root outer inner-1.0.0" in repo.run(tool, "plan").out
        assert repo.tfward("audit").code == 0
        repo.write({"main.tf": module("acme/inner/aws", "1.1.0", name="new")})
        assert repo.run(tool, "init", check=False).code == 1
