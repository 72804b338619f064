"""`install` as Terragrunt's hook. It goes by what Terragrunt has done, and is quick if nothing changed."""

import os
import posixpath
import stat
import sys
from argparse import Namespace
from contextlib import chdir, redirect_stdout, suppress

from tfward import __version__
from tfward.console.terminal import complain, show
from tfward.findings.report import CLEAN, FOUND_ERRORS
from tfward.installed import cache_layout, receipts
from tfward.installed.cache_layout import terragrunt_hash
from tfward.installed.receipts import Verdict
from tfward.model import Failure
from tfward.repository import write_lock
from tfward.repository.trees import DISK
from tfward.system import clock, storage

_SETTINGS = ("TF_DATA_DIR", "TG_CTX_TF_PATH", "TG_TF_DEFAULT_REGISTRY_HOST", "TFWARD_REPLACE")
_LARGEST_READ = 1024 * 1024


def show_block(lead: str) -> None:
    complain(f"{lead} this block in the file that all units include:")
    show(storage.read_packaged("templates/terragrunt.hcl").rstrip(), sys.stderr)


def run(options: Namespace) -> int:
    """It never exits 2. Terragrunt passes that on, and to `-detailed-exitcode` it means a good plan."""
    try:
        return min(_run(options), FOUND_ERRORS)
    except (Failure, OSError) as failure:
        complain(str(failure))
        return FOUND_ERRORS


def _run(options: Namespace) -> int:
    if len(options.paths) != 1 or not os.path.isdir(options.paths[0]):
        show_block("the hook must be told its unit, as by")
        raise Failure("nothing was verified")
    if os.environ["TG_CTX_COMMAND"] == "init-from-module":
        _watch_download(options.paths[0], is_done=options.downloaded)
        return CLEAN
    directory, unit = storage.absolute(os.curdir), storage.absolute(options.paths[0])
    root = cache_layout.download_above(directory)
    if root is None or options.downloaded:
        raise Failure(
            f"{directory} is not in Terragrunt's cache, or this is no before_hook. Nothing was verified"
        )
    receipt = receipts.load(root)
    if receipt.verdict and receipt.verdict.digest == _digest(root, options, receipt.verdict):
        if not cache_layout.is_copied_from_disk(root):
            receipts.save(root, receipts.look(root, receipt)._replace(verdict=receipt.verdict))
        return CLEAN
    from tfward.commands.install import unit_run

    # git must not run in a package, and standard output is Terraform's.
    with write_lock.held_in(posixpath.dirname(root)), chdir(unit), redirect_stdout(sys.stderr):
        _remember(unit, posixpath.dirname(root))
        code, verdict = unit_run.install(options, root, directory)
    if verdict:
        verdict = verdict._replace(digest=_digest(root, options, verdict))
        receipts.save(root, receipts.load(root)._replace(verdict=verdict))
    return code


def _digest(root: str, options: Namespace, verdict: Verdict) -> str:
    """Of the whole cache, and of each file, variable and option outside it that a verdict went by."""
    parts: list[object] = [__version__, clock.today(), vars(options), os.getcwd(), receipts.stamp_of(root)]
    parts += [os.environ.get(name) for name in (*_SETTINGS, *verdict.variables)]
    parts += [storage.digest(content) if (content := DISK.read(path)) else content for path in verdict.paths]
    for name, status in sorted(receipts.files_in(root)):
        # Terragrunt writes the unit's files anew for each run, so their times say nothing.
        if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_READ:
            parts.append((name, status.st_mode, storage.digest(storage.read_bytes(f"{root}/{name}"))))
        else:
            parts.append((name, status.st_size, status.st_ctime_ns))
    return storage.digest(ascii(parts).encode())


def _watch_download(unit: str, *, is_done: bool) -> None:
    """These hooks run in the unit's directory, and are not told of `--download-dir`."""
    downloads = os.path.join(unit, os.environ.get("TG_DOWNLOAD_DIR") or cache_layout.NAME)
    directories = {storage.absolute(f"{downloads}/{terragrunt_hash(unit)}")}
    if remembered := DISK.read(_memory_of(storage.absolute(unit))):
        directories.add(os.fsdecode(remembered))
    for directory in filter(os.path.isdir, directories):
        with write_lock.held_in(directory):
            for root in filter(os.path.isdir, (f"{directory}/{name}" for name in os.listdir(directory))):
                if not cache_layout.is_copied_from_disk(root):
                    (receipts.after_download if is_done else receipts.before_download)(root)


def _remember(unit: str, directory: str) -> None:
    """A cache outside the unit is watched from its second download on."""
    if not storage.is_within(directory, f"{unit}/{cache_layout.NAME}"):
        with suppress(Failure):
            storage.write(_memory_of(unit), os.fsencode(directory))


def _memory_of(unit: str) -> str:
    return storage.cache_path("units", terragrunt_hash(unit))
