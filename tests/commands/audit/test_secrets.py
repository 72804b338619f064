"""What a source takes from the environment or the command line is neither stored nor printed."""

import pytest

from support.registry import zipped
from support.repositories import module
from support.tools import need_variables_in_sources
from support.units import Live, generate, source

SECRET = "Made-up-4711"
ENV = '${get_env("CODE", "none")}'


def everything_said(repo, *roots):
    results = [repo.tfward("audit", *roots), repo.lock_and_accept(*roots)]
    results += [repo.tfward("bom", "--format", name, *roots) for name in ("tree", "json", "cyclonedx")]
    assert [result.code for result in results[2:]] == [0, 0, 0], results[2].text
    return "".join(result.text for result in results) + repo.read(".tfward/modules.lock")


@pytest.fixture
def live(tmp_path, monkeypatch, registry):
    monkeypatch.setenv("CODE", SECRET)
    for directory in ("", f"/{SECRET}", f"/{SECRET.lower()}"):
        registry.routes[f"{directory}/app-1.0.0.zip"] = zipped({"main.tf": ""})
    return Live(tmp_path, monkeypatch)


@pytest.mark.parametrize(
    "path", [f"app-1.0.0.zip?code={ENV}", f"{ENV}/app-1.0.0.zip", '${lower(get_env("CODE"))}/app-1.0.0.zip']
)
@pytest.mark.parametrize("is_generated", [False, True])
def test_a_units_source(live, registry, path, is_generated):
    url = f"{registry.url}/{path}"
    live.write(
        {"unit/terragrunt.hcl": generate(module(url)) if is_generated else source(url), "unit/a.tf": ""}
    )
    said = everything_said(live.init(), "unit")
    assert SECRET.lower() not in said.lower()
    assert "app-1.0.0.zip" in said


def test_a_new_secret_keeps_the_acceptance_and_other_computed_parts_stay(live, registry, monkeypatch):
    url = f"{registry.url}/${{basename(get_terragrunt_dir())}}-1.0.0.zip?code={ENV}"
    live.write({"app/terragrunt.hcl": source(url), ".tfward.toml": 'rules.insecure-transport = "off"\n'})
    assert "app-1.0.0.zip" in everything_said(live.init(unit="app"), "app")
    monkeypatch.setenv("CODE", "another")
    assert live.init(unit="app").audit("app").rules == []


def test_the_ref_is_kept_where_the_whole_source_is_from_the_environment(live, monkeypatch):
    monkeypatch.setenv("SOURCE", live.publish({"net/main.tf": ""}))
    said = everything_said(live.write({"unit/terragrunt.hcl": source('${get_env("SOURCE")}')}).init(), "unit")
    assert "v1.0.0" in said
    assert "upstream" not in said


@pytest.mark.parametrize("way", ["environment", "flag", "flag over a default"])
def test_a_variable(live, registry, monkeypatch, way):
    default = '  default = "none"\n' if "default" in way else ""
    call = module(f"{registry.url}/app-1.0.0.zip?code=${{var.code}}")
    live.write({"main.tf": f'variable "code" {{\n{default}}}\n{call}'})
    if way == "environment":
        monkeypatch.setenv("TF_VAR_code", SECRET)
    live.run(need_variables_in_sources("tofu"), "get", *([f"-var=code={SECRET}"] if "flag" in way else []))
    if default:
        said = live.tfward("audit").text + live.tfward("bom").text
        assert "stale-install" in said
    else:
        said = everything_said(live)
    assert SECRET.lower() not in said.lower()
