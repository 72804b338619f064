"""Who put each file in a unit's cache. The receipt lies beside the download, which so cannot write it."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from tfward.installed import checkout
from tfward.installed.cache_layout import VERSION_FILE, version_in
from tfward.model import Failure
from tfward.system import storage

# "download" is also what tfward put in a download's place, and "edited" is such a file once it has changed.
# "other" is what Terragrunt, a hook, a module or a person wrote.
Origin = Literal["download", "edited", "other", "unknown"]
DOWNLOADING, DOWNLOADED = "downloading", "downloaded"


class Seen(NamedTuple):
    origin: Origin
    size: int
    time: int


class Verdict(NamedTuple):
    """A run that passed, and the digest of all that it went by."""

    paths: list[str]
    variables: list[str]
    digest: str


class Receipt(NamedTuple):
    stamp: str  # tells the last download that was seen from a later one
    files: dict[str, Seen]
    verdict: Verdict | None = None


def load(root: str) -> Receipt:
    """A damaged receipt counts as none."""
    with suppress(Failure, AttributeError, TypeError, ValueError):
        stamp, files, verdict = json.loads(storage.read_bytes(f"{root}.tfward.json"))
        return Receipt(
            stamp, {name: Seen(*seen) for name, seen in files.items()}, verdict and Verdict(*verdict)
        )
    return Receipt("", {})


def save(root: str, receipt: Receipt) -> None:
    storage.write(f"{root}.tfward.json", json.dumps(receipt))


def stamp_of(root: str) -> str:
    """Terragrunt writes the version file at the end of each download."""
    return f"{version_in(root)} {_download_time(root)}"


def _download_time(root: str) -> int:
    with suppress(FileNotFoundError):
        return os.lstat(f"{root}/{VERSION_FILE}").st_mtime_ns
    return 0


def files_in(root: str) -> Iterator[tuple[str, os.stat_result]]:
    """Every file and link, apart from git's own."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        with suppress(FileNotFoundError), os.scandir(f"{root}/{prefix}") as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield prefix + entry.name, entry.stat(follow_symlinks=False)
                elif entry.name != ".git":
                    pending.append(f"{prefix}{entry.name}/")


def before_download(root: str) -> None:
    save(root, Receipt(DOWNLOADING, look(root, load(root)).files))


def after_download(root: str) -> None:
    receipt = load(root)
    is_cold = not os.path.lexists(f"{root}/{VERSION_FILE}") and not receipt.files
    if receipt.stamp != DOWNLOADING and not is_cold:
        return
    files = {name: _seen(receipt.files.get(name), status, "download") for name, status in files_in(root)}
    # A unit has a directory for each URL that it has ever had, and only one was downloaded to.
    save(root, Receipt(DOWNLOADED if files != receipt.files else stamp_of(root), files))


def look(root: str, receipt: Receipt, *, has_paused: bool = False) -> Receipt:
    """The receipt as it is now. It `has_paused` if a hook runs between a download and its version file."""
    stamp, download_time = stamp_of(root), _download_time(root)
    is_watched = receipt.stamp in (stamp, DOWNLOADED)
    tracked = {} if is_watched else checkout.tracked(root)
    # The clock of a file system moves in steps, which can be whole seconds.
    is_tie_later = has_paused and download_time % 10**9 != 0
    earliest = download_time if is_tie_later else download_time + 1

    def origin_of(name: str, status: os.stat_result) -> Origin:
        if is_watched:
            return "other"
        if name in tracked:
            return "download" if tracked[name].is_untouched(status) else "edited"
        # An archive can set an mtime, but no ctime.
        is_later = download_time and earliest <= status.st_mtime_ns <= status.st_ctime_ns
        return "other" if is_later and receipt.stamp != DOWNLOADING else "unknown"

    files = {}
    for name, status in files_in(root):
        files[name] = _seen(receipt.files.get(name), status, origin_of(name, status))
    return Receipt(stamp, files)


def _seen(earlier: Seen | None, status: os.stat_result, writer: Origin) -> Seen:
    """`writer` is who has written the file, if it has changed."""
    if earlier and (earlier.size, earlier.time) == (status.st_size, status.st_mtime_ns):
        return earlier
    is_mixed = earlier and (earlier.origin, writer) in (
        ("download", "other"),
        ("edited", "other"),
        ("other", "download"),
    )
    return Seen("edited" if is_mixed else writer, status.st_size, status.st_mtime_ns)
