"""The rules that a run applies: its hook's, narrowed by `--select`, and widened again by `enforce`."""

from typing import NamedTuple

from tfward.model import Failure
from tfward.policy import catalogue
from tfward.terraform.project import Project


class RuleChoice(NamedTuple):
    available: frozenset[str]
    selected: frozenset[str]

    def in_force(self, project: Project) -> frozenset[str]:
        """It can differ between a commit and its parent, which each have their own policy."""
        return self.selected | (self.available & project.policy.enforced)


def choose(available: frozenset[str], select: list[str] | None) -> RuleChoice:
    if not select:
        return RuleChoice(available, available)
    selected = available & _selected_rules(select)
    if not selected:
        raise Failure("--select names none of this hook's rules, so nothing would be checked")
    return RuleChoice(available, selected)


def _selected_rules(options: list[str]) -> set[str]:
    names = ",".join(options).split(",")
    return {rule for name in names for rule in _rules_named(name.strip())}


def _rules_named(name: str) -> frozenset[str]:
    if name in catalogue.FILE_HOOKS:
        return catalogue.rules_of(name)
    if name not in catalogue.RULES:
        raise catalogue.unknown("rule", name, [*catalogue.OFFLINE_RULES, *catalogue.FILE_HOOKS])
    if name not in catalogue.rules_of(*catalogue.FILE_HOOKS):
        raise Failure(f"{name} cannot be selected. It is reported by: {catalogue.RULES[name].owner}")
    return frozenset({name})
