"""Which files are read, by name alone."""

from functools import lru_cache
from typing import Literal

from tfward.model import LOCK_NAME

Kind = Literal["config", "tfvars", "lock", "test", "terragrunt", "yaml"]

CONFIG_NAME = ".tfward.toml"
RECORDS_DIRECTORY = ".tfward"
SKIPPED_DIRECTORIES = frozenset({".git", ".terraform", ".terragrunt-cache", ".terragrunt-stack"})
TERRAGRUNT_NAMES = ("terragrunt.hcl", "terragrunt.hcl.json", "terragrunt.stack.hcl")


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind | None:
    if name.endswith((".yaml", ".yml")):
        return "yaml"
    if name.startswith("."):
        return "lock" if name == LOCK_NAME else "terragrunt" if name.endswith(".hcl") else None
    if name.endswith((".tf", ".tofu", ".tf.json", ".tofu.json")):
        return "config"
    if name.endswith((".tftest.hcl", ".tftest.json", ".tofutest.hcl", ".tofutest.json")):
        return "test"
    if name.removesuffix(".json").endswith(".auto.tfvars") or name in (
        "terraform.tfvars",
        "terraform.tfvars.json",
    ):
        return "tfvars"
    # A file that Terragrunt includes can have any name.
    return "terragrunt" if name.endswith(".hcl") or name in TERRAGRUNT_NAMES else None


def is_override(name: str) -> bool:
    stem = name.removesuffix(".json").rpartition(".")[0]
    return stem == "override" or stem.endswith("_override")


def is_tofu(name: str) -> bool:
    return name.endswith((".tofu", ".tofu.json"))


def hidden_by(tofu_name: str) -> str:
    """The `.tf` file that OpenTofu ignores when this `.tofu` file exists."""
    return ".tf".join(tofu_name.rsplit(".tofu", 1))
