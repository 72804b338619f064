"""Describes a Terragrunt unit as the Caller of its `source`."""

import re
from collections.abc import Iterator
from functools import partial

from tfward import hcl
from tfward.hcl.branching import options_of
from tfward.hcl.deferred import Context, Deferred, within
from tfward.hcl.values import as_text
from tfward.model import ModuleCall
from tfward.repository.filenames import kind_of
from tfward.review import environment, requirements
from tfward.review.caller import Caller, PassedValue
from tfward.review.dependents import Dependents
from tfward.terraform.rewriting.changes import hcl_string
from tfward.terraform.roots import UnitRoot
from tfward.terraform.terragrunt.configs import Config, Configs, Site
from tfward.terraform.terragrunt.files import Files
from tfward.terraform.terragrunt.functions import function_for

_UNKNOWN = "unknown"
_MOST_VALUES = 10_000
_SETS_VARIABLES = re.compile(r"_var_files|TF_VAR_|-var\b")


def describe(root: UnitRoot, call: ModuleCall, dependents: Dependents) -> Caller:
    unit = root.unit
    own_code = root.module_from(root.directory)
    arguments: dict[str, PassedValue] = {}
    with root.workspace.reader:
        for name, found in unit.inputs.items():
            value = environment.code_at(found.key, _spell(found.value, iter(range(_MOST_VALUES))))
            arguments[name] = PassedValue(found.key, value, is_from_environment=True)
        for body in _tfvars(root):
            arguments |= {name: PassedValue(*found) for name, found in body.attributes().items()}
    own_inputs = unit.own_file.body.attributes().get("inputs")
    return Caller(
        block=own_inputs.name if own_inputs else root.marker or call.block,
        source=call.source.span if call.source else call.block,
        arguments=arguments,
        inputs=[root.given],
        may_set_more=_may_set_more(root),
        uses_of=partial(dependents.uses_of, unit.directory),
        constraints=requirements.constraints([own_code]),
        locks=[root.lock] if root.lock else [],
        overlay=own_code,
    )


def _tfvars(root: UnitRoot) -> Iterator[hcl.Body]:
    yield from (file.body for file in root.directory.files("tfvars"))
    yield from (file.body for file in root.unit.generated if file.body and kind_of(file.name) == "tfvars")


def _may_set_more(root: UnitRoot) -> bool:
    unit = root.unit
    if unit.unresolved_includes or not _has_known_input_names(root):
        return True
    if any(file.reason and (not file.name or kind_of(file.name) == "tfvars") for file in unit.generated):
        return True
    settings = [block for file in unit.files for block in file.body.blocks("terraform")]
    extras = [extra for block in settings for extra in block.body.blocks("extra_arguments", 1)]
    return any(_SETS_VARIABLES.search(extra.whole.text) for extra in extras)


def _has_known_input_names(root: UnitRoot) -> bool:
    """`Unit.inputs` leaves out the names that it cannot work out, and does not say so."""
    file, directory = root.unit.own_file, root.unit.directory
    config = Config(
        Configs(Files(root.workspace.reader, None), function_for), file, f"{directory}/{file.name}", None
    )
    with root.workspace.reader, within(Context(Site(directory))):
        inputs = Deferred(config.merged_inputs).outcome().value
        return not any(isinstance(option.value, hcl.Dynamic) for option in options_of(inputs))
    return False


def _spell(lazy: hcl.Lazy, budget: Iterator[int]) -> str:
    """A value as code, as far as it is known."""
    if next(budget, None) is None:
        return _UNKNOWN
    try:
        value = lazy()
        if isinstance(value, dict):
            members = [f"{hcl_string(key)} = {_spell(member, budget)}" for key, member in value.items()]
            return "{" + ", ".join(members) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(_spell(item, budget) for item in value) + "]"
        if value is None:
            return "null"
        if isinstance(value, str | hcl.String):
            return hcl_string(as_text(value))
        return as_text(value)
    except (hcl.Dynamic, RecursionError):
        return _UNKNOWN
