"""The modules that one Terragrunt file names, taken on its own."""

from functools import lru_cache

from tfward.model import ModuleCall
from tfward.terraform.reader import Reader
from tfward.terraform.terragrunt import Estate

_estate = lru_cache(maxsize=1)(Estate)


def calls(reader: Reader, path: str) -> list[ModuleCall]:
    return _estate(reader).calls_in(path)
