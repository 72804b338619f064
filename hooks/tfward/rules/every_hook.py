"""What every hook reports, whatever its own rules are."""

import posixpath

from tfward.model import Document, Finding, ModuleCall, Span
from tfward.rules.wording import finding

_HOW_TO_CHECK = "run `tfward check` where those files are on disk, or commit them here"


def unseen_module(call: ModuleCall, where: str) -> Finding:
    predicate = f"is {where}, so its own calls and providers were not checked"
    fix = f"{_HOW_TO_CHECK}. To accept this, write above the block: # tfward: ignore[not-checked] <reason>"
    return finding("not-checked", call, call.source, predicate, fix)


def skipped_module(call: ModuleCall, directory: str) -> Finding:
    predicate = f"is under {directory}, so its own calls and providers were not checked"
    return finding("not-checked", call, call.source, predicate, f"move its files out of {directory}")


def unseen_link(path: str, where: str) -> Finding:
    message = f"the target of this symbolic link is {where}, so it was not checked"
    fix = f"{_HOW_TO_CHECK}. To accept this, list the link under exclude in .tfward.toml"
    return Finding("not-checked", Span(Document(path)), posixpath.basename(path), message, fix)


def unknown_file(span: Span, subject: str, what: str, reason: str) -> Finding:
    """An included or generated file, which could name any module or provider."""
    message = f"{what} cannot be worked out, so it was not checked: {reason}"
    fix = "build it only from files in this repository, or add: # tfward: ignore[not-checked] <reason>"
    return Finding("not-checked", span, subject, message, fix, blocks=(span,))
