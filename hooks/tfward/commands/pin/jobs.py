"""One call to pin, and what it is pinned to."""

from typing import NamedTuple

from tfward.addresses.pinning import source_with_ref
from tfward.addresses.urls import written_parameters
from tfward.model import ModuleCall, ModuleSource, Refusal, Span, Tool
from tfward.policy.bans import Ban
from tfward.policy.settings import Settings
from tfward.terraform.rewriting import CallEdit
from tfward.text.redaction import quote


class FloatsOnPurpose(Refusal):
    """A comment or a setting allows the call to float, so leaving it is no error."""


class Job(NamedTuple):
    call: ModuleCall
    source: ModuleSource
    settings: Settings
    tool: Tool
    directory: str  # where it runs
    rules: frozenset[str] = frozenset()  # what the hooks report about it
    installed: frozenset[str] = frozenset()  # the versions or commits that roots have on disk for it

    @property
    def bans(self) -> list[Ban]:
        return self.settings.bans_on(self.source.address)


class Pin(NamedTuple):
    """Empty fields stay as they are."""

    version: str = ""
    ref: str = ""
    comment: str = ""
    old_comment: Span | None = None  # the one to replace
    drops_version: bool = False
    downgrades: str = ""  # the newer release that the call had

    def __str__(self) -> str:
        text = self.version or self.ref
        if self.comment not in ("", self.ref):
            text += f" ({self.comment})"
        if self.downgrades:
            text += f", a downgrade from {self.downgrades}"
        return text

    def as_change(self, call: ModuleCall) -> CallEdit:
        assert call.parsed
        if self.version and call.parsed.is_tfr:
            return CallEdit(parameters={"version": self.version})
        if self.version:
            return CallEdit(version=self.version)
        change = CallEdit(
            drops_version=self.drops_version, comment=self.comment, old_comment=self.old_comment
        )
        old, new = call.parsed.written, source_with_ref(call, self.ref)
        if new.partition("?")[0] == old.partition("?")[0]:
            removed = dict.fromkeys(written_parameters(old).keys() - written_parameters(new).keys())
            changed = dict(written_parameters(new).items() - written_parameters(old).items())
            return change._replace(parameters=dict(sorted(changed.items())) | removed)
        if call.source and call.source.indirect:
            raise Refusal(f"its address can take no ref as it is written, so change it to {quote(new)}")
        return change._replace(source=new)


def only_installed(installed: list[str]) -> str | None:
    if len(installed) > 1:
        raise Refusal(f"roots have different code installed for it ({' and '.join(sorted(installed))})")
    return next(iter(installed), None)
