"""The pure functions that Terraform, OpenTofu and Terragrunt all have."""

from tfward.hcl.functions import collections, conversions, encoding, formatting, patterns, strings
from tfward.hcl.values import Function

PURE_FUNCTIONS: dict[str, Function] = {
    **collections.FUNCTIONS,
    **conversions.FUNCTIONS,
    **encoding.FUNCTIONS,
    **formatting.FUNCTIONS,
    **patterns.FUNCTIONS,
    **strings.FUNCTIONS,
}
