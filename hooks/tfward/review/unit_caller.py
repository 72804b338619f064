"""Describes a Terragrunt unit as the Caller of its `source`."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, partial

from tfward import hcl
from tfward.hcl.branching import options_of
from tfward.hcl.deferred import Context, Deferred, within
from tfward.hcl.values import as_text
from tfward.model import Document, ModuleCall, Span
from tfward.policy.settings import Policy
from tfward.repository.filenames import kind_of
from tfward.review import passed_values, requirements
from tfward.review.caller import Caller, OutputUse, PassedValue
from tfward.terraform.reader import Reader
from tfward.terraform.rewriting.changes import hcl_string
from tfward.terraform.roots import UnitRoot
from tfward.terraform.terragrunt import Unit
from tfward.terraform.terragrunt.configs import Config, Configs, Site
from tfward.terraform.terragrunt.files import Files
from tfward.terraform.terragrunt.functions import function_for

_UNKNOWN = "unknown"
_MOST_VALUES = 10_000
_SETS_VARIABLES = re.compile(r"_var_files|TF_VAR_|-var\b")


class Dependents:
    def __init__(self, reader: Reader, roots: Iterable[UnitRoot], policy: Policy) -> None:
        self._reader = reader
        self._references = cache(_references)  # many units include the same file
        self._by_target: dict[str, list[tuple[Unit, str]]] = {}
        for root in roots:
            if not policy.excludes(root.unit.path):
                for label, directory in root.unit.dependencies.items():
                    self._by_target.setdefault(directory, []).append((root.unit, label))

    def uses_of(self, directory: str, output: str) -> list[OutputUse]:
        uses: list[OutputUse] = []
        for unit, label in self._by_target.get(directory, ()):
            with self._reader:
                uses += self._uses_in(unit, label, output)
        return uses

    def _uses_in(self, unit: Unit, label: str, output: str) -> Iterator[OutputUse]:
        outputs = "dependency", label, "outputs"
        for file in unit.files:
            for found in self._references(file.document):
                if found.parts[:4] == (*outputs, output):
                    yield OutputUse(
                        found.span, is_guarded=found.is_guarded or _is_mocked(unit, label, output)
                    )
                elif found.parts[:4] in (outputs, (*outputs, None)):
                    yield OutputUse(found.span, is_exact=False)


def _references(document: Document) -> list[hcl.Reference]:
    if "dependency" not in document.text:
        return []
    return hcl.references_in(Span(document, document.start, len(document.text)))


def _is_mocked(unit: Unit, label: str, output: str) -> bool:
    """Whether a mock may stand in at `apply`. Unless they are merged, mocks only replace an empty state."""
    settings: dict[str, Span] = {}
    for file in reversed(unit.files):
        for block in file.body.blocks("dependency", 1):
            if block.labels[0] == label:
                settings |= {name: found.value for name, found in block.body.attributes().items()}

    def may_differ(name: str, default: str) -> bool:
        return name in settings and settings[name].text.strip('"') != default

    if "mock_outputs" not in settings:
        return False
    mocks = hcl.members(settings["mock_outputs"])
    if mocks is not None and output not in mocks:
        return False
    if may_differ("skip_outputs", "false") or may_differ("enabled", "true"):
        return True
    allowed = settings.get("mock_outputs_allowed_terraform_commands")
    commands = hcl.read_strings(allowed) if allowed else None
    if commands and "apply" not in [command.text for command in commands]:
        return False
    return may_differ("mock_outputs_merge_with_state", "false") or may_differ(
        "mock_outputs_merge_strategy_with_state", "no_merge"
    )


def describe(root: UnitRoot, call: ModuleCall, dependents: Dependents) -> Caller:
    unit = root.unit
    own_code = root.module_from(root.directory)
    arguments: dict[str, PassedValue] = {}
    with root.workspace.reader:
        for name, found in unit.inputs.items():
            value = passed_values.code_at(found.key, _spell(found.value, iter(range(_MOST_VALUES))))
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
