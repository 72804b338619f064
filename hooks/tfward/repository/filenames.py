"""Which files are read, by name alone."""

from functools import lru_cache
from typing import Literal

from tfward.model import LOCK_NAME

Kind = Literal["config", "tfvars", "lock", "test", "stack", "terragrunt", "yaml"]

# The kinds of file that decide which providers and modules a directory needs.
MODULE_KINDS = frozenset({"config", "tfvars", "test"})

CONFIG_NAME = ".tfward.toml"
RECORDS_DIRECTORY = ".tfward"
STACK_DIRECTORY = ".terragrunt-stack"
SKIPPED_DIRECTORIES = frozenset({".git", ".terraform", ".terragrunt-cache", STACK_DIRECTORY})
UNIT_NAMES = ("terragrunt.hcl.json", "terragrunt.hcl")  # in Terragrunt's order of preference
STACK_NAME = "terragrunt.stack.hcl"
TERRAGRUNT_NAMES = (*UNIT_NAMES, STACK_NAME)


_CONFIG_SUFFIXES = (".tf", ".tofu", ".tf.json", ".tofu.json")
STACK_SUFFIXES = (".tfcomponent.hcl", ".tfcomponent.json", ".tfstack.hcl", ".tfstack.json")
VARIABLE_SUFFIXES = (".tfvars", ".tfvars.json")
_TEST_SUFFIXES = (".tftest.hcl", ".tftest.json", ".tofutest.hcl", ".tofutest.json")


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind | None:
    if name == LOCK_NAME:
        return "lock"
    if name.endswith((".yaml", ".yml")):
        return "yaml"
    if _is_loaded_tfvars(name):
        return "tfvars"
    if not name.startswith("."):
        if name.endswith(_CONFIG_SUFFIXES):
            return "config"
        if name.endswith(_TEST_SUFFIXES):
            return "test"
        if name.endswith(STACK_SUFFIXES):
            return "stack"
    # A file that Terragrunt includes can have any name.
    if name.endswith(".hcl") or name in TERRAGRUNT_NAMES:
        return "terragrunt"
    return None


def _is_loaded_tfvars(name: str) -> bool:
    name = name.removesuffix(".json")
    return name == "terraform.tfvars" or name.endswith(".auto.tfvars")


def is_var_file(name: str) -> bool:
    """Whether a file holds variables that are loaded only with `-var-file`."""
    return name.endswith(VARIABLE_SUFFIXES) and not _is_loaded_tfvars(name)


def is_written_by_a_tool(relative_path: str) -> bool:
    """Whether a path lies in a directory that a tool fills. People commit the locks of a stack's units."""
    segments = set(relative_path.split("/"))
    if LOCK_NAME in segments:
        segments.discard(STACK_DIRECTORY)
    return not SKIPPED_DIRECTORIES.isdisjoint(segments)


def is_override(name: str) -> bool:
    stem, _, _ = name.removesuffix(".json").rpartition(".")
    return stem == "override" or stem.endswith("_override")


def is_tofu(name: str) -> bool:
    return name.endswith((".tofu", ".tofu.json"))


def hidden_by(tofu_name: str) -> str:
    """The `.tf` file that OpenTofu ignores when this `.tofu` file exists."""
    return ".tf".join(tofu_name.rsplit(".tofu", 1))


def is_run_by_another_tool(name: str) -> bool:
    """Whether a file makes a root of Terragrunt or of a Stack, which can draw on any other directory."""
    return name in TERRAGRUNT_NAMES or kind_of(name) == "stack"


def is_replaced_by_every_unit(path: str) -> bool:
    """Whether Terragrunt puts a unit's own file of that name over the one in its source."""
    return path.rpartition("/")[2] in (LOCK_NAME, "terragrunt.hcl")


def is_added_by_terragrunt(path: str) -> bool:
    """Whether generating or running a stack's unit can leave a file at a path in its directory."""
    added = (LOCK_NAME, "terragrunt.values.hcl", "terragrunt.autoinclude.hcl", ".git")
    return any(name in added or name.startswith(".terragrunt-") for name in path.split("/"))
