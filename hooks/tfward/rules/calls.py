"""Runs the rules of every hook on one module call."""

from collections.abc import Iterator

from tfward.model import Finding, ModuleCall
from tfward.policy.settings import Policy, Settings
from tfward.rules import allowed_sources, enforced, no_git_version, pinned_modules
from tfward.rules.denied import Resolved, denied_module

_CALL_CHECKS = (*no_git_version.CHECKS, *pinned_modules.CHECKS, *allowed_sources.CHECKS)


def judge_call(
    call: ModuleCall, policy: Policy, path: str = "", *, unit: str = "", resolved: Resolved | None = None
) -> list[Finding]:
    """All findings for one call, under the settings for `path`, which is by default the call's own file."""

    def run_checks(settings: Settings) -> Iterator[Finding]:
        for check in _CALL_CHECKS:
            yield from check(call, settings)

    settings = policy.settings(path or call.block.path, call.parsed.address if call.parsed else None, unit)
    return [*enforced.judged(run_checks, settings), *denied_module(call, settings, resolved or Resolved())]
