"""What a review concludes from expressions, what it tells the caller to write, and how long it is."""

import pytest

from support.releases import EXTERNAL, block, moved, output, resource, reviews, under, variable
from support.repositories import Repository, module
from support.upgrades import breaks, reviewed


def kinds(repo):
    return [f"{change['kind']} {change['subject']}" for change in reviewed(repo)["changes"]]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (resource(triggers_replace=1), resource(triggers_replace=2), "resource-replaced terraform_data.a"),
        (
            block("locals", a=1) + resource(triggers_replace="local.a"),
            block("locals", a=2) + resource(triggers_replace="local.a"),
            "resource-replaced terraform_data.a",
        ),
        (
            block('resource "random_id" "a"', keepers="{ a = 1 }"),
            block('resource "random_id" "a"', keepers="{ a = 1, b = 2 }"),
            "resource-replaced random_id.a",
        ),
        (resource(input=1), resource(input=2), "resource-changed terraform_data.a"),
        (output(value="{ a = 1 }"), output(value='"a"'), "output-retyped id"),
    ],
)
def test_a_changed_expression_is_named(repo, upgrade, old, new, expected):
    upgrade(old, new)
    assert kinds(repo) == [expected]


def test_layout_and_comments_change_no_resource(repo, upgrade):
    upgrade(resource(triggers_replace="[1, 2]"), resource(triggers_replace="[\n 1, # one\n 2\n]"))
    assert kinds(repo) == []


def test_a_replacement_is_in_the_default_review(repo, upgrade):
    upgrade(resource(triggers_replace=1), resource(triggers_replace=2))
    result = repo.tfward("diff")
    assert result.code == 0
    assert "terraform_data.a" in result.out
    assert repo.tfward("diff", "--fail-on", "possible").code == 1


@pytest.mark.parametrize(
    "value",
    [
        "{ a = { host_port = 1 } }",
        '{ (lower("A")) = { host_port = 1 } }',
        "merge({}, { a = { host_port = 1 } })",
        '{ for name in ["a"] : name => { host_port = 1 } }',
        "data.a.b.c ? { a = { host_port = 1 } } : {}",
        "local.all.rules",
        "var.rules",
    ],
)
def test_a_renamed_key_is_found_wherever_the_keys_are_known(repo, upgrade, value):
    old = variable("rules") + output(value="[for rule in var.rules : rule.host_port]")
    new = variable("rules", type="map(object({ hostPort = optional(number) }))") + output(value="[]")
    values = block("locals", all="{ rules = { a = { host_port = 1 } } }") + variable("rules")
    others = {"live/values.tf": values, "live/terraform.tfvars": "rules = { a = { host_port = 1 } }\n"}
    upgrade(old, new, extra=f"  rules = {value}\n", others=others)
    (found,) = reviewed(repo)["breaks"]
    assert (found["is_certain"], found["successor"]) == (True, "hostPort")


def test_a_template_fits_a_string(repo, upgrade):
    upgrade(variable(), variable(type="string"), extra='  a = "${data.a.b.c}:1"\n')
    assert breaks(repo) == []


def test_a_renamed_variable_is_one_line_with_what_to_write(repo, upgrade):
    upgrade(variable("cluster_name"), variable("name"), extra='  cluster_name = "a"\n')
    (found,) = reviewed(repo)["breaks"]
    assert (found["subject"], found["successor"]) == ("cluster_name", "name")


def test_a_renamed_submodule_is_followed(repo, upgrade):
    code = variable("name", default=1) + resource("a") + resource("b")
    old, new = under("modules/db", code + variable("gone")), under("modules/database", code)
    new["modules/db/main.tf"] = None
    upgrade(old, new, extra="  gone = 1\n", subdir="modules/db")
    found = {found["subject"]: found["successor"] for found in reviewed(repo)["breaks"]}
    assert found.keys() == {"modules/db", "gone"}
    assert found["modules/db"] == "modules/database"


def test_only_what_is_called_counts(repo, upgrade):
    old = under("modules/other", resource()) | {"main.tf": EXTERNAL, "probe.sh": "", "Makefile": "a:"}
    upgrade(old, old | {"modules/other/main.tf": "", "Makefile": "b:", ".github/release.sh": "env"})
    assert kinds(repo) == []
    assert repo.tfward("diff", "--fail-on", "default,breaking").code == 0


@pytest.mark.parametrize("create", ["true", "false"])
def test_a_resource_is_at_risk_only_where_it_can_exist(repo, upgrade, create):
    declared = variable("create")
    upgrade(declared + resource(count="var.create ? 1 : 0"), declared, extra=f"  create = {create}\n")
    assert len(breaks(repo)) == (create == "true")


def test_an_upgrade_guide_that_changed_is_pointed_to(repo, upgrade):
    upgrade({"docs/UPGRADE-1.0.md": "a"}, {"docs/UPGRADE-1.0.md": "a", "docs/UPGRADE-2.0.md": "b"})
    assert reviewed(repo)["guides"] == ["docs/UPGRADE-2.0.md"]
    assert "docs/UPGRADE-2.0.md" in repo.tfward("diff").out


def test_a_new_call_shows_what_it_runs(repo, tmp_path):
    remote = Repository(tmp_path / "remote")
    remote.commit({"main.tf": EXTERNAL}, tag="v1.0.0")
    repo.commit({"main.tf": ""})
    result = repo.write({"main.tf": module(remote.source("v1.0.0"))}).tfward("diff")
    assert result.code == 1
    assert "data.external.probe" in result.out
    assert "hashicorp/external" in result.out


def test_what_needs_no_action_is_counted(repo, upgrade):
    added = "".join(variable(f"v{number}", default=1) for number in range(200))
    upgrade(resource("a"), resource("b") + moved("terraform_data.a", "terraform_data.b") + added, "v1.1.0")
    short, whole = repo.tfward("diff").out, repo.tfward("diff", "--all").out
    assert short.splitlines()[1] == "  passes: no line to change"
    assert len(short.splitlines()) < 12
    assert "v199" in whole


def test_markdown_fits_a_pull_request_and_keeps_every_review(repo, tmp_path):
    required = "".join(variable(f"{'v' * 80}{number}") for number in range(300))
    remotes = [Repository(tmp_path / f"remote{number}") for number in range(4)]
    for remote in remotes:
        remote.commit({"main.tf": ""}, tag="v1.0.0")
        remote.commit({"main.tf": required}, tag="v2.0.0")
    for write, tag in ((repo.commit, "v1.0.0"), (repo.write, "v2.0.0")):
        write({"main.tf": "".join(module(remote.source(tag), name=remote.path.name) for remote in remotes)})
    markdown = repo.tfward("diff", "--format", "markdown", "--all").out
    assert len(markdown) < 65_000
    assert markdown.count("v1.0.0 -> v2.0.0") == len(reviews(repo.tfward("diff", "--format", "json"))) == 4


def test_a_resource_that_is_named_after_a_replaced_random_id_is_at_risk_too(repo, upgrade):
    pool = block('resource "google_container_node_pool" "a"', name="random_id.a.hex")
    upgrade(*(block('resource "random_id" "a"', keepers=f"{{ a = {n} }}") + pool for n in (1, 2)))
    assert sorted(kinds(repo)) == [
        "resource-replaced google_container_node_pool.a",
        "resource-replaced random_id.a",
    ]
