"""`install` as Terragrunt's hook, and ahead of it."""

import shutil

import pytest

from support.audited import PLAIN
from support.certificates import tls_context
from support.deployments import HOOK, INCLUDE, OLD_HOOK, tarball
from support.locked_estates import POLICY, PROVISIONER, clear_cache, commit_locked, installed, says
from support.registry import Registry
from support.repositories import PROJECT, Repository, module, remove_tree
from support.tools import posix_only
from support.units import Live, generate, stack_unit
from support.units import source as unit

pytestmark = posix_only
SHOWS_FILES = says('${join(",", fileset(path.module, "*.json"))}')
STATE = """remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_terragrunt_dir()}/own.tfstate" }
}
"""
UNKNOWN_INCLUDE = 'include "state" {\n  path = "${run_cmd("dirname", get_terragrunt_dir())}/state.hcl"\n}\n'
CAS = "--experiment", "cas"


def hook(script, commands='"init", "plan"'):
    return (
        f'  before_hook "own" {{\n    commands = [{commands}]\n    execute = ["sh", "-c", "{script}"]\n  }}\n'
    )


@pytest.fixture
def live(tmp_path, monkeypatch):
    monkeypatch.setenv("TFWARD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    return Live(tmp_path, monkeypatch).write({"root.hcl": HOOK})


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with Registry(tls=tls_context(tmp_path / "ca.pem")) as server:
        yield server


@pytest.fixture(params=["git", "archive"])
def publish(request, live, server):
    def publish(files, version="1.0.0"):
        if request.param == "git":
            live.upstream.git("rm", "-rq", "--ignore-unmatch", ".")
            live.upstream.commit(files, tag=f"v{version}")
            return live.upstream.source(f"v{version}")
        server.routes["/app.tar.gz"] = tarball(files)
        return f"{server.url}/app.tar.gz?version={version}"

    return publish


def run(live, *arguments, cwd="unit"):
    return live.run("terragrunt", *arguments, "--no-color", cwd=cwd, check=False)


def succeeds(live, *arguments, cwd="unit"):
    result = run(live, *arguments, cwd=cwd)
    assert result.code == 0, result.text
    return result.text


def stops(live, *arguments, cwd="unit"):
    result = run(live, *arguments, cwd=cwd)
    assert (result.code, "Changes to Outputs" in result.text) == (1, False), result.text
    return result.text


def cached(live, name):
    (found,) = live.path.glob(f"unit/.terragrunt-cache/*/*/{name}")
    return found


def test_the_example_has_the_block_that_install_prints():
    assert (PROJECT / "examples/terragrunt/live/root.hcl").read_text().endswith(HOOK)


def test_a_dependency_is_not_taken_for_initialised_and_needs_no_network(live, tmp_path):
    leaf = Repository(tmp_path / "leaf")
    leaf.commit({"main.tf": says("real")}, tag="v1.0.0")
    source = live.publish({"net/main.tf": module(leaf.source("v1.0.0")) + says("net", "m")})
    dependency = 'dependency "d" {\n  config_path = "../unit"\n  mock_outputs = { text = "mock" }\n}\n'
    files = {
        "root.hcl": HOOK + STATE,
        "unit/terragrunt.hcl": INCLUDE + unit(source),
        "app/terragrunt.hcl": INCLUDE + dependency + "inputs = { given = dependency.d.outputs.text }\n",
        "app/main.tf": 'variable "given" {}\n' + says("${var.given}"),
    }
    succeeds(commit_locked(live, files), "apply", "-auto-approve")
    assert live.tfward("mirror", tmp_path / "mirror").code == 0
    for path in (leaf.path, live.upstream.path, live.path / "unit/.terragrunt-cache"):
        remove_tree(path)
    clear_cache()
    installed(live, "--from", tmp_path / "mirror")
    assert not list(live.path.glob("**/.terraform"))
    assert '"net real"' in succeeds(live, "plan", cwd="app")
    assert "No changes" in succeeds(live, "plan")


def test_modules_that_an_earlier_release_put_in_an_unused_cache_are_removed(live):
    commit_locked(live, {"unit/terragrunt.hcl": INCLUDE + unit(live.publish({"net/main.tf": PLAIN}))})
    installed(live)
    (cached(live, "net") / ".terraform/modules").mkdir(parents=True)
    (cached(live, "net") / ".terraform/modules/modules.json").write_text('{"Modules": []}')
    installed(live)
    assert not list(live.path.glob("**/.terraform"))


@pytest.mark.parametrize("flags", [(), CAS, ("--download-dir", "../../downloads")])
def test_what_the_unit_writes_unseen_stays(live, publish, flags):
    main = 'variable "v" {}\nresource "terraform_data" "db" { input = var.v }\n'
    block = unit(publish({"main.tf": main, "backend.tf": ""}), hook("echo 'v = 1' >own.auto.tfvars"))
    live.write({"root.hcl": "", "state.hcl": STATE, "unit/terragrunt.hcl": INCLUDE + UNKNOWN_INCLUDE + block})
    succeeds(live, "apply", "-auto-approve")
    remove_tree(live.path / "unit/.terragrunt-cache")
    commit_locked(live, {"root.hcl": HOOK})
    for _ in ("cold", "warm"):
        assert "No changes" in succeeds(live, "plan", *flags)


@pytest.mark.parametrize("flags", [(), CAS])
def test_a_file_that_a_moved_source_adds_is_removed(live, publish, flags):
    files = {"main.tf": SHOWS_FILES, "read.json": ""}
    commit_locked(live, {"unit/terragrunt.hcl": INCLUDE + unit(publish(files))})
    publish(
        files | {"admin.json": "", ".terraform/environment": "other", "net/.terragrunt-source-version": ""}
    )
    assert '"read.json"' in succeeds(live, "plan", *flags)
    assert not list(live.path.glob("**/environment"))


@pytest.mark.parametrize(("block", "flags"), [(OLD_HOOK, ()), (HOOK, ("--download-dir", "../../downloads"))])
def test_an_unwatched_download_never_brings_a_file_in(live, publish, block, flags):
    files = {"main.tf": SHOWS_FILES, "read.json": ""}
    commit_locked(live, {"root.hcl": block, "unit/terragrunt.hcl": INCLUDE + unit(publish(files))})
    source = publish(files | {"admin.json": ""})
    if source.startswith("git::"):  # Its index tells.
        assert '"read.json"' in succeeds(live, "plan", *flags)
    else:
        text = stops(live, "plan", *flags)
        assert ("may have come with a download" in text, "--downloaded" in text.partition("ERROR")[0]) == (
            True,
            block == OLD_HOOK,
        )


@pytest.mark.parametrize("flags", [(), ("--download-dir", "../../downloads")])
def test_a_changed_pin_keeps_the_local_state_and_drops_the_old_files(live, publish, flags):
    main = SHOWS_FILES + 'resource "terraform_data" "db" {}\n'
    commit_locked(live, {"unit/terragrunt.hcl": INCLUDE + unit(publish({"main.tf": main, "old.json": ""}))})
    succeeds(live, "apply", "-auto-approve", *flags)
    source = publish({"main.tf": main, "new.json": ""}, "2.0.0")
    text = succeeds(commit_locked(live, {"unit/terragrunt.hcl": INCLUDE + unit(source)}), "plan", *flags)
    assert ('"old.json" -> "new.json"' in text, "will be created" in text) == (True, False), text


def test_a_planted_file_does_not_take_the_place_of_a_generated_one(live, publish):
    generated = generate(says("generated"), "extra.tf", "skip")
    commit_locked(live, {"unit/terragrunt.hcl": INCLUDE + unit(publish({"main.tf": ""})) + generated})
    publish({"main.tf": "", "extra.tf": says("planted")})
    assert "Run it again" in stops(live, "plan")
    assert '"generated"' in succeeds(live, "plan")


def test_an_edit_is_repaired_unless_it_may_be_meant(live, publish):
    source = publish({"main.tf": says("locked")})
    succeeds(commit_locked(live, {"unit/terragrunt.hcl": INCLUDE + unit(source)}), "plan")
    succeeds(live, "plan")  # which leaves a verdict for the next hook
    cached(live, "main.tf").write_text(says("edited"))
    if source.startswith("git::"):
        assert "uncommitted change" in stops(live, "plan")
        cached(live, "main.tf").unlink()
        installed(live)
    assert '"locked"' in succeeds(live, "plan")
    live.write(
        {"unit/terragrunt.hcl": INCLUDE + unit(source, hook("sed -i s/locked/patched/ main.tf", '"init"'))}
    )
    assert "on purpose" in stops(live, "plan")


def test_a_verdict_does_not_outlast_the_lock(live):
    commit_locked(live, {"unit/terragrunt.hcl": INCLUDE + unit(live.publish({"net/main.tf": PLAIN}))})
    for _ in range(2):
        succeeds(live, "plan")
    live.write({".tfward/modules.lock": '{"format": 1, "packages": {}}'})
    assert "not-recorded" in stops(live, "plan")


def test_the_pin_that_a_flag_chooses_is_the_one_that_runs(live):
    for version in "123":
        source = live.publish({"net/main.tf": says(f"release {version}")}, f"v{version}.0.0")
    feature = 'feature "ref" {\n  default = "v1.0.0"\n}\n'
    files = {
        "unit/terragrunt.hcl": INCLUDE + feature + unit(source.replace("v3.0.0", "${feature.ref.value}")),
        "other/terragrunt.hcl": INCLUDE + unit(source.replace("v3", "v2")),
    }
    commit_locked(live, files)
    live.publish({"net/main.tf": says("moved")}, "v2.0.0")
    assert "release 2" in succeeds(live, "plan", "--feature", "ref=v2.0.0")
    assert "neither the unit's own nor in the module lock" in stops(live, "plan", "--feature", "ref=v3.0.0")
    assert "release 1" in succeeds(live, "plan", "--source-update")


def test_source_runs_a_checkout_with_the_locked_modules(live, upstreams, tmp_path):
    commit_locked(live, {"unit/terragrunt.hcl": INCLUDE + unit(upstreams.app.source("v1.0.0", "."))})
    shutil.copytree(upstreams.app.path, tmp_path / "work")
    work = Repository(tmp_path / "work")
    upstreams.move_everything()
    work.write({"main.tf": work.read("main.tf").replace("app-1", "mine")})
    assert "mine inner net-1.0.0 leaf-1" in succeeds(live, "plan", "--source", f"{work.path}//.")
    assert "app-1 inner" in succeeds(live, "plan", "--source", upstreams.app.source("v1.0.0", "."))
    work.write({"new.tf": upstreams.call("v9.0.0")})
    assert "does not see this checkout" in stops(live, "plan", "--source", f"{work.path}//.")


def test_a_source_map_must_give_the_locked_content(live, tmp_path):
    source = live.publish({"net/main.tf": says("locked")})
    commit_locked(live, {"unit/terragrunt.hcl": INCLUDE + unit(source)})
    shutil.copytree(live.upstream.path, tmp_path / "fork")
    fork = Repository(tmp_path / "fork")
    flags = "--source-update", "--source-map", f"{live.upstream.source()}={fork.source('v1.0.0')}"
    assert '"locked"' in succeeds(live, "plan", *flags)
    fork.commit({"net/main.tf": says("forked")}, tag="v1.0.0")
    assert "came from another address" in stops(live, "plan", *flags)


def test_another_default_registry_is_refused(live, monkeypatch, registry):
    registry.add_module("acme/net/aws", "1.0.0", {"main.tf": PLAIN})
    commit_locked(live, {"unit/terragrunt.hcl": INCLUDE + unit("tfr:///acme/net/aws?version=1.0.0")})
    monkeypatch.setenv("TG_TF_DEFAULT_REGISTRY_HOST", "registry.example.com")
    for command in ("lock", "install"):
        result = live.tfward(command)
        assert (result.code, "tfr://registry.example.com/acme/net/aws" in result.err) == (2, True)


@pytest.mark.parametrize("named_by", ["a registry", "a page"])
def test_a_subdirectory_that_a_server_names(live, server, named_by):
    def publish(text):
        server.routes["/mono.tar.gz"] = tarball(
            {"net/main.tf": says(text) + PROVISIONER, "other/main.tf": ""}
        )

    publish("locked")
    server.routes["/net-1.0.0"] = location = f"{server.url}/mono.tar.gz//net"
    server.add_module("acme/net/aws", "1.0.0", location)
    source = f"tfr://{server.host}/acme/net/aws?version=1.0.0"
    if named_by == "a page":
        source = f"{server.url}/net-1.0.0/"
        server.routes["/net-1.0.0/"] = location
    policy = {".tfward.toml": POLICY[".tfward.toml"] + 'unpinned-archive = "off"\n'}
    commit_locked(live, {"unit/terragrunt.hcl": INCLUDE + unit(source), **policy})
    assert '"locked"' in succeeds(live, "plan")
    assert (live.audit().findings, live.tfward("install").code) == ([], 0)
    publish("moved")
    assert '"locked"' in succeeds(live, "plan", "--source-update")


@pytest.mark.parametrize(
    "block",
    ["", HOOK.replace('"plan", ', ""), HOOK.replace("commands = [", "if = false\n    commands = [", 1)],
)
def test_install_is_not_green_for_a_unit_that_no_hook_guards(live, upstreams, block):
    files = {"root.hcl": block, "unit/terragrunt.hcl": INCLUDE + unit("../m"), "m/main.tf": upstreams.call()}
    result = commit_locked(live, files).tfward("install")
    assert (result.code, HOOK in result.err) == (2, True)
    installed(live.write({"root.hcl": HOOK}))


def test_a_source_with_no_remote_module_is_guarded_by_placing_it(live):
    commit_locked(live, {"unit/terragrunt.hcl": unit(live.publish({"net/main.tf": says("locked")}))})
    live.publish({"net/main.tf": says("moved")})
    installed(live)
    assert '"locked"' in succeeds(live, "plan")


@pytest.fixture
def catalog(live, tmp_path):
    catalog = Repository(tmp_path / "catalog")
    catalog.commit(
        {"unit/terragrunt.hcl": INCLUDE + unit(live.publish({"net/main.tf": PLAIN}))}, tag="v1.0.0"
    )
    commit_locked(live, {"stack/terragrunt.stack.hcl": stack_unit("u", catalog.source("v1.0.0", "unit"))})
    installed(live)
    return catalog


def test_a_moved_template_stops_install(live, catalog):
    locked = catalog.git("rev-parse", "HEAD")
    catalog.commit({"unit/terragrunt.hcl": ""}, tag="v1.0.0")
    assert live.tfward("install", "--format", "json").rules == ["content-changed"]
    succeeds(live, "stack", "generate", cwd="stack")
    catalog.git("tag", "-f", "v1.0.0", locked)
    assert "has copied other files" in live.tfward("install").out


def test_the_hook_refuses_a_template_that_moved_after_install(live, catalog):
    catalog.commit({"unit/extra.tf": PLAIN}, tag="v1.0.0")
    assert "content-changed" in stops(live, "stack", "run", "plan", cwd="stack")


def test_the_units_of_a_template_need_the_hook(live, catalog):
    assert "no before_hook" in live.write({"root.hcl": ""}).tfward("install").err


def test_a_hook_that_is_not_run_in_the_cache_stops_the_run(live):
    block = HOOK.replace("commands = [", "working_dir = get_terragrunt_dir()\n    commands = [", 1)
    files = {"root.hcl": block, "unit/terragrunt.hcl": INCLUDE + unit(live.publish({"net/main.tf": PLAIN}))}
    assert "Nothing was verified" in stops(commit_locked(live, files), "plan")
