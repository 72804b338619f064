"""The `inputs` of one file."""

from typing import NamedTuple

from tfward import hcl
from tfward.hcl.branching import options_of
from tfward.hcl.values import Dynamic, Lazy, as_map
from tfward.model import Span
from tfward.terraform.terragrunt.configs import Config


class Input(NamedTuple):
    key: Span
    value: Lazy  # raises Dynamic if it is unknown, or has several branches


def inputs_in(code: Span | None, config: Config) -> dict[str, Input]:
    if code is None:
        return {}
    found: dict[str, Input] = {}
    try:
        for branch in options_of(hcl.lazy(code, config.scope)()):
            for name, value in as_map(branch.value).items():
                found[name] = Input(getattr(value, "key", None) or code, value)
    except Dynamic:
        # One unknown argument of merge() still leaves the names in the others.
        function, arguments = hcl.function_call(code)
        if function == "merge":
            for argument in arguments:
                found.update(inputs_in(argument, config))
    return found
