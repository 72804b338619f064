"""Plans after a key or a module was renamed."""

from support.plans import apply, save_plan
from support.releases import call, moved, resource

KEYED = resource("k", for_each='toset(["blue"])', triggers_replace="each.key")


def test_a_renamed_key_that_forces_a_replacement_is_the_cause(repo, tool):
    repo.commit({"main.tf": KEYED})
    apply(repo, tool)
    block = moved('terraform_data.k["blue"]', 'terraform_data.k["green"]')
    save_plan(repo.write({"main.tf": KEYED.replace("blue", "green") + block}), tool)
    result = repo.tfward("check-plan", "plan.json", "--base", "HEAD")
    assert result.out.startswith("main.tf:2:")
    assert "changed since HEAD" in result.out


def test_a_renamed_module_is_one_finding_whose_block_empties_the_plan(folder, tool):
    apply(folder.write({"main.tf": call("old"), "c/main.tf": resource("a") + resource("b", count=3)}), tool)
    folder.write({"main.tf": call("new")}).run(tool, "get")
    save_plan(folder, tool)
    (finding,) = folder.tfward("check-plan", "plan.json", "--format", "json").findings
    assert "4 resources" in finding["message"]
    save_plan(folder.write({"main.tf": call("new") + finding["fix"].partition("\n")[2] + "\n"}), tool)
    assert folder.tfward("check-plan", "plan.json", "--expect-no-changes").code == 0
