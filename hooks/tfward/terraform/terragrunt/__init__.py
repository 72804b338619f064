"""Terragrunt units, worked out as Terragrunt would, but with nothing run."""

from tfward.terraform.terragrunt.estate import Estate
from tfward.terraform.terragrunt.generated import Generated, GeneratedDocument
from tfward.terraform.terragrunt.inputs import Input
from tfward.terraform.terragrunt.stacks import GeneratedUnit
from tfward.terraform.terragrunt.units import LocalSource, Unit

__all__ = ["Estate", "Generated", "GeneratedDocument", "GeneratedUnit", "Input", "LocalSource", "Unit"]
