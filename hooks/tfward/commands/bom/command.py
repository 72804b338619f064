"""List the modules and providers under each root: those installed, or else those locked."""

from argparse import ArgumentParser, Namespace

from tfward.commands import common
from tfward.commands.bom.bills import bills
from tfward.commands.bom.formats import FORMATS
from tfward.commands.installed_roots import outside_caches
from tfward.console.terminal import show
from tfward.findings.report import CLEAN
from tfward.terraform.project import Project


def configure(parser: ArgumentParser) -> None:
    common.add_paths(parser, "root modules, or Terragrunt units or stacks", "DIR")
    parser.add_argument("--format", choices=list(FORMATS), default="tree", help="how to print the list")


def run(options: Namespace) -> int:
    show(FORMATS[options.format](bills(Project(outside_caches(options.paths), from_disk=True))))
    return CLEAN
