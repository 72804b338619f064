"""What only a Terragrunt unit can give rise to."""

from collections.abc import Iterator
from functools import partial

from tfward.addresses.refs import is_full_commit
from tfward.addresses.secrets import public_source, without_secrets
from tfward.installed.unit_tree import UnitTree
from tfward.model import Finding
from tfward.policy.settings import Policy
from tfward.redaction import quote
from tfward.rules.calls import judge_call
from tfward.rules.wording import finding


def remote_templates(tree: UnitTree, policy: Policy) -> Iterator[Finding]:
    """Terragrunt keeps no record of which release of a template it copied, so none can be accepted."""
    if tree.origin is None:
        return
    for call in tree.origin.downloads:
        for found in judge_call(call, policy):
            if source := call.parsed:
                hidden = partial(without_secrets, source=source, public=public_source(call, source))
                found = found._replace(message=hidden(found.message), fix=hidden(found.fix))
            yield found
        if not (call.parsed and is_full_commit(call.parsed.ref)):
            predicate = "copies a remote template, whose own files and hooks were not checked for a change"
            fix = "pin it to a full commit SHA, or write above it: # tfward: ignore[not-checked] <reason>"
            yield finding("not-checked", call, call.source, predicate, fix)


def doubtful_files(tree: UnitTree) -> Iterator[Finding]:
    if tree.cache is None:
        return
    for file in tree.cache.doubtful:
        message = (
            f"{quote(file.name)} was not checked, though the source may have brought it in this one's place"
        )
        fix = 'always write it, with if_exists = "overwrite"'
        yield Finding("not-checked", file.block, f"generate.{file.name}", message, fix, blocks=(file.block,))
