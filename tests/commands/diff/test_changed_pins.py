"""Pins that are not written in their call: Terragrunt's, a parent's, generated ones and a Stack's."""

import os

import pytest

from support.private_servers import company_tls, requiring
from support.registry import Registry
from support.releases import EXTERNAL, block, call, output, reviews, variable
from support.repositories import LOCK, locked, module, requires
from support.upgrades import breaks, generate, include, reviewed, unit

NOTHING = (0, "No module pin has changed.\n", "")
UNITS = {f"{name}/terragrunt.hcl": include() for name in ("prod/a", "prod/b", "test/a")}
READ = 'read_terragrunt_config(find_in_parent_folders("%s")).locals.pin'
PINNED = block("locals", pin='"PIN"')
FIXED = PINNED.replace("PIN", "v1.0.0")


def template(pin):
    return {"root.hcl": block("locals", pin=pin) + unit("REMOTE?ref=${local.pin}"), **UNITS}


BY_ENVIRONMENT = template(READ % "env.hcl") | {"prod/env.hcl": PINNED, "test/env.hcl": FIXED}


@pytest.mark.parametrize(
    ("pin", "name", "text"),
    [
        (READ % "versions.hcl", "versions.hcl", PINNED),
        ('yamldecode(file(find_in_parent_folders("pins.yaml"))).vpc', "pins.yaml", "dns: v9\nvpc: PIN\n"),
        ('jsondecode(file(find_in_parent_folders("pins.json"))).vpc', "pins.json", '{\n"vpc": "PIN"}'),
    ],
    ids=["hcl", "yaml", "json"],
)
def test_a_pin_in_a_file_that_an_included_template_reads(repo, move_pin, pin, name, text):
    move_pin(template(pin) | {name: text}, new=EXTERNAL)
    review = reviewed(repo)
    assert review["callers"] == ["root.hcl:4"]
    assert review["pins"] == [f"{name}:2"]
    assert review["units"] == ["prod/a", "prod/b", "test/a"]
    assert repo.tfward("diff", name).code == 1


def test_the_text_and_the_markdown_name_the_pin_and_the_units(repo, move_pin):
    move_pin(BY_ENVIRONMENT)
    assert repo.tfward("diff").out.splitlines()[1:5] == [
        "  passes: no line to change",
        "  called at root.hcl:4",
        "  pinned at prod/env.hcl:2",
        "  run by 2 units: prod/a, prod/b",
    ]
    markdown = repo.tfward("diff", "--format", "markdown").out
    assert "Pinned at `prod/env.hcl:2`.\n\nRun by 2 units: `prod/a`, `prod/b`." in markdown


def test_an_environment_moves_to_the_pin_that_another_one_has(repo, move_pin):
    move_pin(BY_ENVIRONMENT | {"test/env.hcl": PINNED.replace("PIN", "v1.0.1")})
    assert reviewed(repo)["units"] == ["prod/a", "prod/b"]


def test_paths_and_exclude_choose_the_units(repo, move_pin):
    move_pin(BY_ENVIRONMENT)
    assert reviewed(repo, "prod/a")["units"] == ["prod/a"]
    assert repo.tfward("diff", "test") == NOTHING
    assert reviewed(repo.write({".tfward.toml": 'exclude = ["prod/a/**"]\n'}))["units"] == ["prod/b"]


def test_units_with_and_without_a_lock_share_a_review(repo, move_pin):
    move_pin(BY_ENVIRONMENT | {f"prod/a/{LOCK}": locked(host="registry.opentofu.org")})
    assert reviewed(repo)["units"] == ["prod/a", "prod/b"]


def test_a_source_that_moves_into_an_include(repo, move_pin):
    remote = move_pin({"a/terragrunt.hcl": unit("REMOTE?ref=PIN")})
    repo.write({"a/terragrunt.hcl": include(), "root.hcl": unit(remote.source("v1.0.0"))})
    assert repo.tfward("diff") == NOTHING
    assert reviewed(repo.write({"root.hcl": unit(remote.source("v1.0.1"))}))["units"] == ["a"]


def test_a_new_unit_is_reviewed(repo, move_pin):
    move_pin(BY_ENVIRONMENT)
    result = repo.write({"test/new/terragrunt.hcl": include()}).tfward("diff", "--format", "json")
    assert [review["units"] for review in reviews(result) if not review["old"]] == [["test/new"]]


def test_a_pin_in_an_ignored_file_is_no_change(repo, move_pin):
    move_pin(template(READ % "mine.hcl") | {"mine.hcl": FIXED, ".gitignore": "mine.hcl\n", "notes": "PIN"})
    assert repo.tfward("diff") == NOTHING


def test_a_pin_that_turns_unknown_is_exit_2(repo, move_pin):
    move_pin(BY_ENVIRONMENT)
    result = repo.write({"prod/env.hcl": block("locals", pin='get_env("PINNED")')}).tfward("diff")
    assert result.code == 2
    assert "(in prod/a) was not reviewed" in result.err


def test_a_broken_file_of_pins_is_exit_2(repo, move_pin):
    move_pin(BY_ENVIRONMENT)
    result = repo.write({"prod/env.hcl": "locals {\n"}).tfward("diff")
    assert result.code == 2
    assert "env.hcl:1" in result.err


def test_only_the_branch_that_changed_is_reviewed(repo, move_pin):
    move_pin(template('get_env("STAGE") == "prod" ? "v0.1.0" : "PIN"'))
    review = reviewed(repo)
    assert (review["old"], review["new"]) == ("v1.0.0", "v1.0.1")


def test_a_pin_in_a_stacks_values(repo, move_pin):
    def copy(name, pin):
        return block(
            f'unit "{name}"', source='"../units/app"', path=f'"{name}"', values=f'{{ pin = "{pin}" }}'
        )

    files = {
        "units/app/terragrunt.hcl": unit("REMOTE?ref=${values.pin}", "{ a = 1 }"),
        "live/terragrunt.stack.hcl": copy("a", "PIN") + copy("b", "v1.0.0"),
    }
    move_pin(files, old=variable())
    assert reviewed(repo, "live")["units"] == ["live/.terragrunt-stack/a"]
    assert breaks(repo) == ["units/app/terragrunt.hcl:4 a!"]


def test_a_remote_template_is_exit_2(repo, move_pin):
    stack = block('unit "a"', source='"REMOTE//a?ref=PIN"', path='"a"')
    move_pin({"terragrunt.stack.hcl": stack}, old={"a/terragrunt.hcl": ""})
    result = repo.tfward("diff")
    assert result.code == 2
    assert "only modules are compared" in result.err


def test_a_call_in_generated_text(repo, move_pin):
    text = call(source="REMOTE?ref=${local.pin}", a=1) + output(value="module.c.id")
    move_pin({"root.hcl": PINNED + generate(text), **UNITS}, old=variable() + output())
    assert reviewed(repo)["units"] == ["prod/a", "prod/b", "test/a"]
    assert breaks(repo) == ["root.hcl:10 a!", "root.hcl:13 id!"]


WRAPPER = {"wrapper/main.tf": variable("pin", const="true") + call(source="REMOTE?ref=${var.pin}")}
NEEDS = {"old": requires(), "new": requires(version=">= 2")}


def passing(pin, name="c", source="../wrapper"):
    return call(name, source, pin=f'"{pin}"')


def test_a_pin_that_a_parent_passes_is_held_against_that_roots_lock(repo, move_pin):
    roots = {"a": "PIN", "b": "v1.0.0", "c": "v1.0.1"}
    files = {f"{root}/main.tf": passing(pin) for root, pin in roots.items()}
    move_pin(WRAPPER | files | {f"{root}/{LOCK}": locked() for root in roots}, **NEEDS)
    assert reviewed(repo, "a")["pins"] == ["a/main.tf:3"]
    assert breaks(repo) == [f"a/{LOCK}:2 hashicorp/null >= 2!"]
    assert repo.tfward("diff", "b") == NOTHING


def test_one_of_several_calls_in_a_parent_moves_through_two_levels(repo, move_pin):
    calls = [
        passing(pin, name, "./between") for name, pin in zip("abc", ("v1.0.0", "PIN", "v1.0.1"), strict=True)
    ]
    between = variable("pin", const="true") + call(source="../wrapper", pin="var.pin")
    move_pin(WRAPPER | {"main.tf": "".join(calls), "between/main.tf": between})
    assert reviewed(repo)["pins"] == ["main.tf:7"]


def test_a_pin_that_a_unit_passes_to_its_local_source(repo, move_pin):
    files = {"a/terragrunt.hcl": unit("../wrapper", '{ pin = "PIN" }'), f"a/{LOCK}": locked()}
    move_pin(WRAPPER | files | {"b/terragrunt.hcl": unit("../wrapper", '{ pin = "v1.0.0" }')}, **NEEDS)
    assert reviewed(repo)["units"] == ["a"]


def test_a_variable_that_gives_way_to_a_literal(repo, move_pin):
    remote = move_pin(WRAPPER | {"a/main.tf": passing("v1.0.0"), "b/main.tf": passing("v1.0.1")})
    repo.write({"wrapper/main.tf": variable("pin") + call(source=remote.source("v1.0.1"))})
    assert reviewed(repo)["old"] == "v1.0.0"


def test_a_call_in_a_units_local_source_is_held_against_the_units_lock(repo, move_pin):
    files = {"app/main.tf": call(source="REMOTE?ref=PIN"), "a/terragrunt.hcl": unit("../app")}
    move_pin(files | {f"a/{LOCK}": locked()}, **NEEDS)
    assert breaks(repo) == [f"a/{LOCK}:2 hashicorp/null >= 2!"]


def test_a_stack_component(repo, move_pin):
    files = {
        "a.tfcomponent.hcl": block('component "c"', source='"REMOTE?ref=PIN"', inputs="{\n a = 1\n}"),
        "b.tfcomponent.hcl": output(value="[component.c.id, component.other.id, component.c.kept]"),
        LOCK: locked(),
    }
    move_pin(files, variable() + output() + output("kept"), variable("b") + output("kept") + NEEDS["new"])
    assert breaks(repo) == [
        "a.tfcomponent.hcl:4 a!",  # which says to write b
        "b.tfcomponent.hcl:2 id!",
        f"{LOCK}:2 hashicorp/null >= 2!",
    ]


def test_a_call_in_a_stacks_local_component_is_held_against_the_stacks_lock(repo, move_pin):
    stack = block('component "c"', source='"./app"')
    move_pin(
        {"app/main.tf": call(source="REMOTE?ref=PIN"), "a.tfcomponent.hcl": stack, LOCK: locked()}, **NEEDS
    )
    assert breaks(repo) == [f"{LOCK}:2 hashicorp/null >= 2!"]


def test_a_unit_with_a_registry_source(repo, registry):
    for write, version, text in ((repo.commit, "1.0.0", ""), (repo.write, "1.0.1", EXTERNAL)):
        registry.add_module("acme/vpc/aws", version, {"main.tf": text})
        write({"a/terragrunt.hcl": unit(f"tfr:///acme/vpc/aws?version={version}")})
    assert repo.tfward("diff").code == 1


def test_localterraform_is_the_private_registry_of_the_named_root(repo, registry, tmp_path):
    with Registry(tls=company_tls(tmp_path)) as company:
        os.environ["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
        (tmp_path / "terraformrc").write_text(block(f'credentials "{company.host}"', token='"t"'))
        company.faults["/modules/"] = requiring("Bearer t")
        for name, host in (("live", company.host), ("other", registry.host)):
            repo.write({f"{name}/cloud.tf": block("terraform", block("cloud", hostname=f'"{host}"'))})
        for write, version in ((repo.commit, "1.0.0"), (repo.write, "1.0.1")):
            company.add_module("acme/vpc/aws", version, {"main.tf": ""})
            write({"live/main.tf": module("localterraform.com/acme/vpc/aws", version)})
        result = repo.tfward("diff", "live", "--format", "json")
    assert [review["new"] for review in reviews(result)] == ["1.0.1"]
