"""Follows the `unit` and `stack` blocks of stack files to the templates that they copy."""

import posixpath
from contextlib import suppress
from typing import NamedTuple

from tfward import hcl
from tfward.addresses.modules import split_subdir
from tfward.hcl.deferred import Context, within
from tfward.hcl.values import Dynamic, as_bool, as_text
from tfward.model import ModuleCall
from tfward.terraform.data_files import absolute
from tfward.terraform.terragrunt.configs import Config, Configs, Site
from tfward.terraform.terragrunt.files import STACK_NAME, UNIT_NAMES
from tfward.terraform.terragrunt.sources import calls_of

_MOST_COPIES = 20_000


class Copy(NamedTuple):
    """A directory that a `unit` or `stack` block generates from a template in this repository."""

    path: str  # of the template's own file
    site: Site


class Stacks:
    def __init__(self, configs: Configs) -> None:
        self._configs = configs
        self._files = configs.files
        self.sites: dict[str, list[Site]] = {}  # a stack file -> where other stacks copy it

    def expand(self, stacks: list[str]) -> list[Copy]:
        """The units that the stacks generate. A stack that another one copies is expanded only there."""
        expansions = {path: self._copies_under(Copy(path, Site(posixpath.dirname(path)))) for path in stacks}
        templates = {copy.path for copies in expansions.values() for copy in copies}
        units = []
        for path, copies in expansions.items():
            if path in templates:
                continue
            for copy in copies:
                if copy.path.endswith(STACK_NAME):
                    self.sites.setdefault(copy.path, []).append(copy.site)
                else:
                    units.append(copy)
        return units

    def _copies_under(self, stack: Copy) -> list[Copy]:
        """Every copy that a stack makes, at any depth. A stack that contains itself is not followed."""
        found: list[Copy] = []
        pending: list[tuple[Copy, tuple[str, ...]]] = [(stack, (stack.path,))]
        while pending and len(found) < _MOST_COPIES:
            current, ancestors = pending.pop()
            for copy in self._copies_in(current):
                if copy.path in ancestors:
                    continue
                found.append(copy)
                if copy.path.endswith(STACK_NAME):
                    pending.append((copy, (*ancestors, copy.path)))
        return found

    def _copies_in(self, stack: Copy) -> list[Copy]:
        file = self._files.outline(stack.path)
        if file is None:
            return []
        config = Config(self._configs, file, f"{stack.site.directory}/{file.name}", stack.site)
        copies: list[Copy] = []
        with self._files.reader, within(Context(stack.site)):
            for keyword in ("unit", "stack"):
                for block in file.body.blocks(keyword, 1):
                    with suppress(Dynamic):
                        copies += self._copies_by(keyword, block, config)
        return copies

    def _copies_by(self, keyword: str, block: hcl.Block, config: Config) -> list[Copy]:
        parent = config.directory
        if not as_bool(config.attribute(block.body, "no_dot_terragrunt_stack", False)()):
            parent += "/.terragrunt-stack"
        target = absolute(as_text(config.attribute(block.body, "path")()), parent)
        site = Site(target, config.attribute(block.body, "values", {}))
        copies = []
        for call in calls_of(keyword, block, config.scope):
            if path := self._template_file(call, config):
                self._files.copies[target] = posixpath.dirname(path)
                copies.append(Copy(path, site))
        return copies

    def _template_file(self, call: ModuleCall, stack: Config) -> str | None:
        if not (call.parsed and call.parsed.is_local and call.source) or call.source.reason:
            return None
        location = "/".join(split_subdir(call.source.text.removeprefix("file://").partition("?")[0]))
        names = UNIT_NAMES if call.keyword == "unit" else (STACK_NAME,)
        # Terragrunt 1.0 counts from the copy of a nested stack. A path may also be meant from its original.
        for start in (stack.directory, posixpath.dirname(stack.file.document.path)):
            for name in names:
                path = f"{absolute(location, start)}/{name}"
                if self._files.data.exists(path):
                    return self._files.data.real_path(path)
        return None
