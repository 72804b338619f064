"""What `generate` and `remote_state` write."""

import pytest

from support.estates import reader_of, units_of
from support.repositories import GIT, module
from support.tools import need
from tfward.terraform.modules import Module
from tfward.terraform.reader import OutlinedFile
from tfward.terraform.terragrunt import Estate

# Terragrunt lets a unit replace an included generate block only in a deep merge.
INCLUDE = 'include {\n  path = find_in_parent_folders("root.hcl")\n  merge_strategy = "deep"\n}\n'
STATE = 'remote_state {\n  backend = "local"\n  config = {}\n'
STATE += '  generate = { path = "backend.tf", if_exists = "overwrite" }\n}\n'


def generate(text="", name="g.tf", label="g", extra='if_exists = "overwrite"', contents=None):
    contents = contents or f"<<-EOF\n{text}EOF"
    return f'generate "{label}" {{\n  path = "{name}"\n  {extra}\n  contents = {contents}\n}}\n'


def generated(folder, own, root="", **files):
    folder.write({"root.hcl": root, "u/terragrunt.hcl": INCLUDE + own, **files})
    return units_of(folder)["u"].generated


def as_module(folder, file):
    return Module(reader_of(folder), "", [OutlinedFile(file.name, file.document, file.body)], [])


ATTRIBUTE = 'generate = {\n  g = { path = "attribute.tf", if_exists = "overwrite", contents = "" }\n}\n'
MERGES = [
    (generate(name="own.tf"), generate(name="root.tf"), ["own.tf"]),
    (generate(name="own.tf"), generate(name="root.tf", label="other"), ["own.tf", "root.tf"]),
    (ATTRIBUTE, generate(name="root.tf"), ["attribute.tf"]),
    (generate(extra='if_exists = "skip"\n  disable = true'), generate(name="root.tf"), []),
    (generate(name="main.tf", extra='if_exists = "skip"'), "", []),
    (generate(extra='if_exists = "skip"'), "", ["g.tf"]),
    ("", STATE, ["backend.tf"]),
    ('remote_state {\n  backend = "local"\n  config = {}\n}\n', STATE, []),
]


@pytest.mark.parametrize(("own", "root", "names"), MERGES)
def test_which_files_are_written(folder, own, root, names):
    assert sorted(file.name for file in generated(folder, own, root, **{"u/main.tf": ""})) == names


@pytest.mark.parametrize(("own", "root", "names"), MERGES)
@pytest.mark.slow
def test_real_terragrunt_writes_the_same_files(folder, own, root, names):
    need("tofu")
    folder.write({"root.hcl": root, "u/terragrunt.hcl": INCLUDE + own, "u/main.tf": ""})
    folder.run(need("terragrunt"), "run", "--no-auto-init", "--", "fmt", cwd="u", check=False)
    assert sorted({path.name for path in folder.path.rglob("*.tf")} - {"main.tf"}) == names


def test_positions_are_those_of_the_file_that_holds_the_text(folder):
    text = f'    module "m" {{\n      source = "{GIT}?ref=${{local.r}}"\n    }}\n'
    (file,) = generated(folder, "", 'locals {\n  r = "main"\n}\n' + generate(text))
    source = as_module(folder, file).calls[0].source
    assert source.span.path.endswith("/root.hcl")
    assert source.span.document.position(source.span.start) == (9, 16)
    assert source.literal_at(len(source.text) - 4, len(source.text)).line == 2


def test_text_from_a_file_is_placed_in_that_file(folder):
    (file,) = generated(folder, "", generate(contents='file("m.tftpl")'), **{"m.tftpl": "\n" + module(GIT)})
    block = as_module(folder, file).calls[0].block
    assert block.path.endswith("/m.tftpl")
    assert block.line == 2


@pytest.mark.parametrize("source", ['"${get_env("S")}"', '"x?ref=${get_env("S")}"', '${get_env("S")}'])
def test_an_unknown_source_reads_as_dynamic(folder, source):
    (file,) = generated(folder, generate(f'module "m" {{\n  source = {source}\n}}\n'))
    assert as_module(folder, file).calls[0].source.reason == 'it depends on get_env("S")'


def test_unknown_blocks_are_left_out_and_the_rest_is_read(folder):
    (file,) = generated(folder, generate('${run_cmd("x")}\n' + module(GIT)))
    assert file.reason == "it depends on run_cmd()"
    assert len(as_module(folder, file).calls) == 1


@pytest.mark.parametrize(
    "own",
    [generate(contents='run_cmd("x")'), 'generate = run_cmd("x")\n', generate('a "b" ${run_cmd("x")}\n')],
)
def test_unknown_contents_are_marked(folder, own):
    (file,) = generated(folder, own)
    assert file.document is None
    assert file.reason == "it depends on run_cmd()"


def test_each_branch_is_written(folder):
    files = generated(folder, generate('%{ if get_env("A", "") == "" }a = 1%{ else }a = 2%{ endif }\n'))
    assert [file.document.text for file in files] == ["a = 1\n", "a = 2\n"]


def test_a_block_that_the_environment_can_enable_is_kept(folder):
    (file,) = generated(folder, generate(extra='disable = get_env("OFF", "true")'))
    assert not file.is_certain


def test_remote_state_writes_a_backend(folder):
    (file,) = generated(folder, "", "\n" + STATE)
    assert as_module(folder, file).backend.line == 2


def test_broken_text_is_reported_at_its_line(folder):
    reader = reader_of(folder.write({"u/terragrunt.hcl": generate("\na {\n")}))
    units_of(folder, Estate(reader))["u"].generated  # noqa: B018
    assert [problem.span.line for problem in reader.problems.values()] == [6]


GAP = '${run_cmd("x")}'


@pytest.mark.parametrize(
    "text",
    [
        f"locals {{\n  a = <<X\n{GAP}\nX\n}}\n",
        f'locals {{\n  a = <<-X\n    "\n    {GAP}\n    {GAP}\n  X\n}}\n',
        'locals {\n  a = <<X\n%{ for v in run_cmd("x") ~}\n${v}\n%{ endfor ~}\nX\n}\n',
        f'locals {{\n  a = "$${{\n{GAP}\n}}"\n}}\n',
        f'locals {{\n  a = <<X\n$${{upper("{GAP}")}} $${{ {GAP} }}\nX\n}}\n',
        f"/*\n{GAP}\n*/\n",
        f'locals {{\n  /* " */ a = {GAP}\n}}\n',
    ],
)
def test_an_unknown_value_in_a_template_or_comment_hides_no_block(folder, text):
    (file,) = generated(folder, generate(text + module(GIT)))
    assert file.reason == ""
    assert as_module(folder, file).calls[0].source.text == GIT


@pytest.mark.parametrize("before", ["locals {\n  a = <<X\nx\nX\n}\n", "# <<X\n", 'locals {\n  a = "/*"\n}\n'])
def test_an_unknown_value_after_a_template_or_comment_may_be_a_block(folder, before):
    (file,) = generated(folder, generate(f"{before}{GAP}\n"))
    assert file.reason == "it depends on run_cmd()"
