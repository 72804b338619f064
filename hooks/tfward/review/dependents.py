"""Finds where Terragrunt units read the outputs of another one."""

from collections.abc import Iterable, Iterator
from functools import cache

from tfward import hcl
from tfward.model import Document, Span
from tfward.policy.settings import Policy
from tfward.review.caller import OutputUse
from tfward.terraform.reader import Reader
from tfward.terraform.roots import UnitRoot
from tfward.terraform.terragrunt import Unit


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
