"""Random Terragrunt repositories whose sources depend on includes, data files and stacks."""

REPOSITORY = "git::https://git.example.com/acme"

# What a ref can be made of, in a unit's own file as well as in one that it includes.
REFS = [
    '"v1.0.0"',
    "local.env.locals.ref",
    "local.env.locals.here",
    "local.env.locals.unit",
    "local.env.inputs.channel",
    'lookup(local.env.locals.refs, basename(get_terragrunt_dir()), "none")',
    'try(local.env.locals.refs.u1, "none")',
    'yamldecode(file(find_in_parent_folders("versions.yaml"))).vpc',
    'jsondecode(file("${get_repo_root()}/versions.json"))[local.env.locals.name]',
    'jsondecode(read_tfvars_file(find_in_parent_folders("pins.tfvars"))).ref',
    'trimspace(file("VERSION"))',
    'trimspace(templatefile("${get_repo_root()}/ref.tftpl", { n = local.env.locals.name }))',
    'local.env.locals.name == "prod" ? "v2.0.0" : "main"',
    'get_env("TFWARD_TEST_UNSET", "v3.0.0")',
    'replace(get_path_from_repo_root(), "/", "-")',
    "length(get_path_to_repo_root())",
    'basename(find_in_parent_folders("absent.hcl", "fallback"))',
    'read_terragrunt_config("absent.hcl", { locals = { v = "v4" } }).locals.v',
    'try(read_terragrunt_config(find_in_parent_folders("absent.hcl")).locals.v, "v5")',
]
INCLUDED_REFS = [
    'replace(path_relative_to_include(), "/", "-")',
    'replace(path_relative_from_include(), "/", "-")',
    "basename(get_parent_terragrunt_dir())",
]
EXPOSING_REFS = [
    "include.root.locals.ref",
    "include.root.inputs.channel",
    'basename(get_parent_terragrunt_dir("root"))',
    'replace(path_relative_to_include("root"), "/", "-")',
]
_READS_ENV = 'env = read_terragrunt_config(find_in_parent_folders("env.hcl"))'


def _source(name, ref):
    return f'terraform {{\n  source = "{REPOSITORY}/{name}.git//m?ref=${{{ref}}}"\n}}\n'


def _shared(random, name):
    text = f"locals {{\n  {_READS_ENV}\n  ref = {random.choice(REFS + INCLUDED_REFS)}\n}}\n"
    return text + f'inputs = {{ channel = "{name}" }}\n' + _source(name, "local.ref")


def _include(random, label, path):
    strategy = random.choice(["shallow", "shallow", "deep", "no_merge"])
    return f'include "{label}" {{\n  path = {path}\n  expose = true\n  merge_strategy = "{strategy}"\n}}\n'


def _unit(random, extra_refs=()):
    includes = [_include(random, "root", 'find_in_parent_folders("root.hcl")')]
    if random.random() < 0.6:
        includes.append(
            _include(random, "app", f'"${{get_repo_root()}}/common/app{random.randrange(3)}.hcl"')
        )
    random.shuffle(includes)
    text = "".join(includes) + f"locals {{\n  {_READS_ENV}\n}}\n"
    if extra_refs or random.random() < 0.5:
        text += _source("own", random.choice(extra_refs or REFS + EXPOSING_REFS))
    return text


def _environment(random, name):
    return (
        f'locals {{\n  name = "{name}"\n  ref = "v{random.randrange(9)}.0.0"\n'
        f'  refs = {{ u{random.randrange(2)} = "v7.7.7" }}\n'
        "  here = basename(get_terragrunt_dir())\n  unit = basename(get_original_terragrunt_dir())\n}\n"
        f'inputs = {{ channel = "{name}-channel" }}\n'
    )


def estate(random, units):
    files = {
        "root.hcl": _shared(random, "root"),
        "VERSION": "v0.1.0\n",
        "common/VERSION": "v0.2.0\n",
        "versions.yaml": "vpc: v1.1.0\n",
        "prod/versions.yaml": 'vpc: "v1.2.0"\n',
        "versions.json": '{"dev": "main", "prod": "v1.3.0"}',
        "pins.tfvars": 'ref = "v1.4.0"\n',
        "ref.tftpl": '%{ if n == "prod" }v1.5.0%{ else }${n}%{ endif }\n',
        "catalog/unit/VERSION": "v0.3.0\n",
        "catalog/unit/terragrunt.hcl": _unit(random, ['"${values.ref}-${basename(get_terragrunt_dir())}"']),
    }
    for number in range(3):
        files[f"common/app{number}.hcl"] = _shared(random, f"app{number}")
    for name in ("dev", "prod"):
        files[f"{name}/env.hcl"] = _environment(random, name)
        files[f"{name}/stack/terragrunt.stack.hcl"] = (
            f'locals {{\n  {_READS_ENV}\n}}\nunit "a" {{\n  source = "../../catalog/unit"\n'
            f'  path = "{name}-a"\n  values = {{ ref = local.env.locals.ref }}\n}}\n'
        )
    for number in range(units):
        directory = f"{random.choice(['dev', 'prod', 'prod/eu'])}/u{number}"
        files[f"{directory}/terragrunt.hcl"] = _unit(random)
        files[f"{directory}/VERSION"] = f"v0.0.{number}\n"
    return files
