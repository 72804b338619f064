"""The files that differ between two releases."""

from tfward import limits
from tfward.console import patch
from tfward.review.release import Release
from tfward.review.results import FileChange
from tfward.system import storage
from tfward.vendoring.originals import leaves_out


def _content(release: Release, name: str) -> bytes | None:
    path = f"{release.root}/{name}"
    if path in release.tree.links:
        return f"link to {release.tree.links[path]}".encode(errors="replace")
    return release.tree.files.get(path)


def _names(release: Release) -> set[str]:
    return {storage.relative(path, release.root) for path in (*release.tree.files, *release.tree.links)}


def _is_left_out(name: str, release: Release, other: Release) -> bool:
    """Whether only a download has a file, because `vendor` passes over it."""
    if release.package.copy is None or other.package.copy or _content(release, name) is not None:
        return False
    return leaves_out(release.package.copy, name)


def statuses(old: Release, new: Release) -> dict[str, str]:
    """Whether each file that differs was "added", "removed" or "changed", by its path in the package."""
    found = {}
    for name in sorted(_names(old) | _names(new)):
        if _is_left_out(name, old, new) or _is_left_out(name, new, old):
            continue
        before, after = _content(old, name), _content(new, name)
        if before is None:
            found[name] = "added"
        elif after is None:
            found[name] = "removed"
        elif before != after:
            found[name] = "changed"
    return found


def changed(old: Release, new: Release) -> list[FileChange]:
    return [
        _by_line(name, status, _content(old, name) or b"", _content(new, name) or b"")
        for name, status in statuses(old, new).items()
    ]


def _by_line(name: str, status: str, before: bytes, after: bytes) -> FileChange:
    if any(b"\0" in content or len(content) > limits.DIFF_BYTES for content in (before, after)):
        return FileChange(name, status, 0, 0, [f"{name} is binary or too large to show"])
    lines = patch.unified(name, before.decode(errors="replace"), after.decode(errors="replace"))
    signs = [line[:1] for line in lines[2:]]
    return FileChange(name, status, signs.count("+"), signs.count("-"), lines)
