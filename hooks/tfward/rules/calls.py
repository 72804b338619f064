"""Runs the rules of every hook on one module call."""

from tfward.model import Finding, ModuleCall
from tfward.policy.settings import Policy
from tfward.rules import allowed_sources, no_git_version, pinned_modules

_CALL_CHECKS = (*no_git_version.CHECKS, *pinned_modules.CHECKS, *allowed_sources.CHECKS)


def judge_call(call: ModuleCall, policy: Policy, path: str = "", *, unit: str = "") -> list[Finding]:
    """All findings for one call, under the settings for `path`, which is by default the call's own file."""
    settings = policy.settings(path or call.block.path, call.parsed.address if call.parsed else None, unit)
    return [finding for check in _CALL_CHECKS for finding in check(call, settings)]
