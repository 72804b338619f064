"""Print a rule's page, or list the rules."""

from argparse import ArgumentParser, Namespace

from tfward.console.terminal import paint, show
from tfward.findings.report import CLEAN
from tfward.policy import catalogue


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("rule", nargs="?", metavar="RULE", help="a rule id, such as moving-ref, or a hook id")


def run(options: Namespace) -> int:
    if rule := catalogue.RULES.get(options.rule):
        heading = f"{paint('bold', options.rule)}: {rule.summary}\n{rule.severity}, reported by {rule.owner}"
        if rule.hidden_by:
            heading += f"\nA shared policy that enforces it also enforces: {', '.join(rule.hidden_by)}"
        show(f"{heading}\n\n{catalogue.page(options.rule)}")
        return CLEAN
    listed = {name: rule for name, rule in catalogue.RULES.items() if options.rule in (None, rule.owner)}
    if not listed:
        raise catalogue.unknown("rule", options.rule, list(catalogue.RULES))
    show("\n".join(f"{name:27}{rule.summary}" for name, rule in listed.items()))
    return CLEAN
