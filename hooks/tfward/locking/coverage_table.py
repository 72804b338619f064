"""The provider-by-platform table that `tfward lock` prints."""

from tfward.console import pages
from tfward.console.terminal import counted
from tfward.locking.platforms import LockRun
from tfward.model import LockedProvider, PlatformEntry
from tfward.rules import lock_platforms


def render(lock_run: LockRun) -> list[str]:
    states: dict[str, dict[str, list[str]]] = {}
    for _, locked, platform in lock_run.needs():
        row = states.setdefault(f"{locked.provider} {locked.version}", {})
        row.setdefault(platform, []).append(_state(locked, lock_run.entry_of(locked, platform)))
    if not states:
        return []
    platforms = list(dict.fromkeys(platform for row in states.values() for platform in row))
    rows = []
    for name, row in sorted(states.items()):
        rows.append([name, *(_cell(row.get(platform, [])) for platform in platforms)])
    return [*pages.as_text([pages.Table(["provider", *platforms], rows)]).split("\n"), ""]


def _state(locked: LockedProvider, entry: PlatformEntry | None) -> str:
    if entry is None:
        return "failed"
    state = lock_platforms.coverage(locked, entry)
    if state == "covered" and entry.evidence == "claimed":
        return "covered (claimed)"
    return state


def _cell(states: list[str]) -> str:
    """Sums up one platform over all the locks that have the provider."""
    if not states:
        return "-"
    if "missing" in states and len(states) > 1:
        return f"missing in {states.count('missing')} of {counted(len(states), 'lock')}"
    return states[0]
