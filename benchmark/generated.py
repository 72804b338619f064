"""Generated configuration, shaped like a real monorepo's."""

from collections.abc import Callable

from support.repositories import LOCK, locked, module


def resources(count: int, prefix: str = "r") -> str:
    body = '  count = var.on ? 1 : 0\n  name  = "${var.name}-x"\n\n'
    body += '  tags = {\n    team = "platform" # owner\n  }\n'
    return "".join(f'resource "aws_thing" "{prefix}{number}" {{\n{body}}}\n\n' for number in range(count))


def calls(count: int, source: Callable[[int], str] | None = None) -> str:
    def pinned(number: int) -> str:
        return f"github.com/acme/module-{number % 60}?ref=v1.{number % 7}.0"

    arguments = '\n\n  name = var.name\n  tags = { team = "platform" }\n'
    return "".join(
        f'module "m{n}" {{\n  source = "{(source or pinned)(n)}"{arguments}}}\n\n' for n in range(count)
    )


def root(name: str) -> dict[str, str]:
    """Eight files. Each has the name in it, since tfward outlines files of the same text only once."""
    provider = '  required_providers {\n    aws = { source = "hashicorp/aws", version = "~> 5.0" }\n  }\n'
    files = {
        "versions.tf": f'terraform {{\n  backend "s3" {{}}\n\n{provider}}}\n',
        "variables.tf": 'variable "name" {\n  default = "a"\n}\n\nvariable "on" {\n  default = true\n}\n',
        "modules.tf": calls(6),
        **{f"part{number}.tf": resources(5, f"p{number}_") for number in range(5)},
    }
    return {file: f"# {name}\n{text}" for file, text in files.items()}


def child(name: str) -> dict[str, str]:
    return {file: text.replace('backend "s3" {}', "") for file, text in root(name).items()}


def monorepo(roots: int) -> dict[str, str]:
    return {
        f"teams/{number // 50}/{number}/{name}": text
        for number in range(roots)
        for name, text in root(str(number)).items()
    }


def with_local_modules(roots: int) -> dict[str, str]:
    """Every root calls `modules/common`, and the first five also `modules/rare`."""
    files = monorepo(roots)
    for number in range(roots):
        for name in ("common", "rare")[: 2 if number < 5 else 1]:
            files[f"teams/{number // 50}/{number}/modules.tf"] += module(
                f"../../../modules/{name}", name=name
            )
    for name in ("common", "rare"):
        files |= {f"modules/{name}/{file}": text for file, text in child(name).items()}
    return files


def shared_children(count: int) -> dict[str, str]:
    """Five locked roots that each call every child."""
    lock = locked("h1:a", "h1:b", provider="hashicorp/aws", version="5.0.0")
    calling = "".join(module(f"../../modules/{number}", name=f"m{number}") for number in range(count))
    files = {
        f"modules/{number}/{name}": text
        for number in range(count)
        for name, text in child(str(number)).items()
    }
    for number in range(5):
        files |= {f"live/{number}/main.tf": calling, f"live/{number}/{LOCK}": lock}
    return files


def terragrunt_estate(units: int) -> dict[str, str]:
    """Fifty units in each environment, with a provider that a shared file generates."""
    region = 'read_terragrunt_config(find_in_parent_folders("env.hcl")).locals.region'
    provider = 'provider "aws" {\n  region = "${local.region}"\n}\n'
    generate = (
        f'generate "aws" {{\npath = "aws.tf"\nif_exists = "overwrite"\ncontents = <<EOT\n{provider}EOT\n}}\n'
    )
    files = {"root.hcl": f"locals {{\n  region = {region}\n}}\n{generate}", ".gitignore": f"{LOCK}\n"}
    for number in range(units):
        environment, source = f"e{number // 50}", f"github.com/acme/module-{number % 60}?ref=v1.0.0"
        files[f"{environment}/env.hcl"] = f'locals {{\n  region = "{environment}"\n}}\n'
        files[f"{environment}/u{number}/terragrunt.hcl"] = (
            'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\n'
            f'terraform {{\n  source = "{source}"\n}}\ninputs = {{ name = "u{number}" }}\n'
        )
    return files


def large_module() -> dict[str, str]:
    """About the size of terraform-aws-eks: 100 files and 1.2 MB, of which six directories are loaded."""
    children = "".join(module(f"./modules/c{n}", name=f"c{n}") for n in range(5))
    files = {"children.tf": children, ".editorconfig": "root = true\n"}
    for directory in ("", *(f"modules/c{n}/" for n in range(5)), *(f"examples/e{n}/" for n in range(14))):
        files[f"{directory}main.tf"] = resources(300)
        files[f"{directory}variables.tf"] = "".join(
            f'variable "v{n}" {{\n  default = null\n}}\n' for n in range(300)
        )
        files |= {f"{directory}{name}.md": "text\n" * 600 for name in ("README", "notes", "usage")}
    return files


# What grows tenfold -> the files at a given scale
GROWTH: dict[str, Callable[[int], dict[str, str]]] = {
    "files": lambda scale: monorepo(100 * scale),
    "shared children": lambda scale: shared_children(100 * scale),
    "module calls": lambda scale: {"main.tf": calls(5000 * scale)},
    "findings": lambda scale: {"main.tf": calls(2000 * scale, lambda n: f"github.com/acme/m{n}")},
    "file size": lambda scale: {"main.tf": resources(20_000 * scale)},
    "heredoc length": lambda scale: {
        "main.tf": "locals {\na = <<EOT\n" + "a ${b} c\n" * 100_000 * scale + "EOT\n}\n"
    },
    "line length": lambda scale: {
        "main.tf": "locals {\na = [" + '{ b = "${c("d")}" }, ' * 50_000 * scale + "]\n}\n"
    },
}
