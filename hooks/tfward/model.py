"""The immutable values that flow from files to rules to reports.

Paths are absolute, with forward slashes.
"""

import re
from bisect import bisect_right
from functools import cached_property
from typing import Literal, NamedTuple

Tool = Literal["terraform", "tofu"]
SourceKind = Literal["local", "absolute-path", "registry", "git", "hg", "http", "s3", "gcs", "oci", "invalid"]
Dialect = Literal["module", "test", "terragrunt", "stack", "component", "kubernetes"]

UNKNOWN_TEXT = "${...}"
LOCK_NAME = ".terraform.lock.hcl"
NESTED = "nested:"
SET_BY_CONSUMER = "it depends on values that no stack in this repository sets"
REGISTRY_OF: dict[Tool, str] = {"terraform": "registry.terraform.io", "tofu": "registry.opentofu.org"}
PUBLIC_REGISTRIES = tuple(REGISTRY_OF.values())


class Failure(Exception):
    """tfward could not do its job. The message is shown to the user, and the exit code is 2."""


class Refusal(Failure):
    """Why a call or a copy is left as it is, although nothing failed. The exit code is 1."""


class Fault(Refusal):
    """What is wrong with a call, as a finding of some rule would say it."""

    def __init__(self, rule: str, cause: str, fix: str, offence: str = "") -> None:
        super().__init__(f"it {cause}")
        self.rule = rule
        self.cause = cause
        self.fix = fix
        self.offence = offence or cause


class Document:
    """A file's text as it was saved, BOM and line endings included, so that offsets can drive edits."""

    def __init__(self, path: str, text: str = "") -> None:
        self.path = path
        self.name = path.rpartition("/")[2]
        self.text = text
        self.start = int(text.startswith("\ufeff"))

    @cached_property
    def line_starts(self) -> list[int]:
        return [self.start, *(newline.end() for newline in re.finditer("\n", self.text))]

    @property
    def is_json(self) -> bool:
        return self.name.endswith(".json")

    @property
    def newline(self) -> str:
        return "\r\n" if self.text.endswith("\r", 0, self.text.find("\n")) else "\n"

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset, both counted from 1."""
        line = max(1, bisect_right(self.line_starts, offset))
        return line, max(1, offset - self.line_starts[line - 1] + 1)

    def line_around(self, offset: int) -> "Span":
        """The line that holds an offset, without its line ending."""
        line, _ = self.position(offset)
        start = self.line_starts[line - 1]
        end = len(self.text)
        if line < len(self.line_starts):
            end = self.line_starts[line] - 1
        if self.text.endswith("\r", start, end):
            end -= 1
        return Span(self, start, end)

    def as_written(self, start: int, end: int) -> "Span | None":
        """Where a stretch of the text can be edited. It differs only for text that is derived from a file."""
        return Span(self, start, end)

    def origins(self, start: int, end: int) -> "tuple[Piece, ...]":
        """The pieces that a stretch of derived text is made of; none in an ordinary file."""
        return ()

    def reason_at(self, offset: int) -> str:
        """Why the text at an offset only stands in for something unknown; empty in an ordinary file."""
        return ""


class Span(NamedTuple):
    document: Document
    start: int = 0
    end: int = 0

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.end]

    @property
    def path(self) -> str:
        return self.document.path

    @property
    def line(self) -> int:
        return self.document.position(self.start)[0]


class Unreadable(Failure):
    """A file that cannot be read as Terraform would read it."""

    def __init__(self, document: Document, offset: int, cause: str, fix: str = "") -> None:
        self.span = Span(document, offset, offset)
        self.cause = cause
        self.fix = fix
        message = f"{document.path}:{self.span.line}: {cause}"
        if fix:
            message += f". Fix: {fix}"
        super().__init__(message)

    def __reduce__(self) -> tuple[type, tuple[Document, int, str, str]]:
        return type(self), (self.span.document, self.span.start, self.cause, self.fix)


class Piece(NamedTuple):
    """A stretch of a string that was worked out."""

    text: str
    span: Span | None = None  # the code that gave it
    reason: str = ""  # set if it is unknown, and then its text is UNKNOWN_TEXT
    is_secret: bool | None = None  # whether computed text draws on the environment; None until that is known

    @property
    def literal(self) -> Span | None:
        """Its span, if the file holds exactly its text there."""
        if self.span and not self.reason and self.span.end - self.span.start == len(self.text):
            return self.span
        return None


def literal_at(pieces: tuple[Piece, ...], start: int, end: int) -> Span | None:
    """Where a stretch of the pieces' text is written, if it lies within one literal."""
    offset = 0
    for piece in pieces:
        literal = piece.literal
        if literal and offset <= start <= end <= offset + len(piece.text):
            shift = literal.start - offset
            return literal.document.as_written(start + shift, end + shift)
        offset += len(piece.text)
    return None


class Value(NamedTuple):
    """A string argument. `text` holds it if "known", and may hold its definition if not."""

    span: Span
    state: Literal["known", "null", "dynamic", "not-a-string"]
    text: str = ""
    indirect: bool = False  # it draws on more than its own code, such as a local, a variable or a file
    reason: str = ""  # why all or part of it is unknown, as in: it depends on get_env("REF")
    files: frozenset[str] = frozenset()  # those that it came from
    pieces: tuple[Piece, ...] = ()  # its text by origin; for a dynamic value, as much as is known
    is_branch: bool = False  # it is one of several, which an unknown condition chooses between
    is_invalid: bool = False  # it is unknown because the tool itself would fail to evaluate it

    def literal_at(self, start: int, end: int) -> Span | None:
        """Where `text[start:end]` is written, in whichever file, if it lies within one literal."""
        if self.state != "known":
            return None
        return literal_at(self.pieces, start, end)


class Address(NamedTuple):
    """Who serves a module or provider, the same for every spelling. Patterns match this."""

    host: str
    segments: tuple[str, ...]

    def __str__(self) -> str:
        return "/".join((self.host, *self.segments))


class Identity(NamedTuple):
    """A package and its pin: the same for every spelling and subdirectory, and free of secrets."""

    address: str
    pin: str

    def __str__(self) -> str:
        return f"{self.address} {self.pin}"


class ModuleSource(NamedTuple):
    kind: SourceKind
    written: str
    normalized: str = ""  # Terraform's own spelling, as in modules.json
    url: str = ""  # what is fetched: no subdirectory, and none of the installer's parameters
    subdir: str = ""
    query: tuple[tuple[str, str], ...] = ()
    address: Address | None = None
    default_host: bool = False  # a registry address that leaves the host to the tool
    problem: str = ""  # why it can never be installed
    remedy: str = ""

    def parameter(self, name: str) -> str:
        return next((value for key, value in self.query if key == name), "")

    @property
    def ref_parameter(self) -> str:
        return "rev" if self.kind == "hg" else "ref"

    @property
    def ref(self) -> str:
        return self.parameter(self.ref_parameter)

    @property
    def is_local(self) -> bool:
        return self.kind in ("local", "absolute-path")

    @property
    def is_tfr(self) -> bool:
        """Terragrunt's registry form, which carries its version in the URL."""
        return self.kind == "registry" and self.written.startswith("tfr://")


class ModuleCall(NamedTuple):
    dialect: Dialect
    keyword: str  # module, run, unit, Workspace...
    name: str
    block: Span  # the header
    source: Value | None
    version: Value | None
    parsed: ModuleSource | None
    overrides: tuple[Span, ...] = ()  # headers of the override blocks merged into it
    only_for: Tool | None = None  # set when the other tool reads other files, and sees no such call

    @property
    def subject(self) -> str:
        return f"{self.keyword}.{self.name}" if self.name else self.keyword

    @property
    def has_unknown_path(self) -> bool:
        """Whether its source is surely a local path, but not a known one, as with "./mods/${var.env}"."""
        if self.source is None or self.source.state != "dynamic":
            return False
        return "".join(piece.text for piece in self.source.pieces).startswith(("./", "../"))

    @property
    def pinned_by(self) -> Value | None:
        """The `version` argument, unless it is absent or null, which mean the same."""
        return self.version if self.version and self.version.state != "null" else None

    @property
    def constraint(self) -> str | None:
        """The registry version that it asks for, wherever its dialect writes that."""
        if self.parsed and self.parsed.is_tfr:
            return self.parsed.parameter("version") or None
        return self.pinned_by.text if self.pinned_by else None

    @property
    def pin(self) -> tuple[str, ...]:
        """Its source and version, each as it is written where it has no text."""
        return tuple(value.text or value.span.text for value in (self.source, self.pinned_by) if value)


class Provider(NamedTuple):
    host: str  # empty when the configuration leaves it to the tool
    namespace: str
    name: str

    def __str__(self) -> str:
        return "/".join(filter(None, self))

    def for_tool(self, tool: Tool) -> "Provider":
        return self._replace(host=self.host or REGISTRY_OF[tool])

    @property
    def address(self) -> Address:
        return Address(self.host or REGISTRY_OF["terraform"], (self.namespace, self.name))

    @property
    def short(self) -> str:
        """The name that people write, and the same for both public registries."""
        return f"{self.namespace}/{self.name}" if self.host in PUBLIC_REGISTRIES else str(self)


class Requirement(NamedTuple):
    provider: Provider
    constraint: str
    span: Span
    block: Span


class LockedProvider(NamedTuple):
    provider: Provider
    version: str
    hashes: dict[str, Span]
    block: Span
    version_span: Span
    hashes_span: Span

    @property
    def key(self) -> tuple[str, str]:
        return str(self.provider), self.version

    def hashes_of(self, scheme: str) -> set[str]:
        return {value for value in self.hashes if value.startswith(f"{scheme}:")}


class LockCommand(NamedTuple):
    """How a root's lock is written, for the fix of a finding."""

    program: str  # the tool, "terraform stacks", "terragrunt" or "terragrunt stack"
    directory: str  # where it is run
    has_modules: bool = False  # they must be installed first
    disabled_by: Span | None = None  # the setting with which Terragrunt leaves the lock in its cache


class Lock(NamedTuple):
    document: Document
    providers: tuple[LockedProvider, ...]
    tool: Tool
    command: LockCommand

    def entry_for(self, provider: Provider) -> LockedProvider | None:
        wanted = provider.for_tool(self.tool)
        return next((locked for locked in self.providers if locked.provider == wanted), None)


class PlatformEntry(NamedTuple):
    """What is known of one platform's package of one provider version."""

    evidence: Literal["computed", "claimed", "unpublished"]
    h1: str = ""
    zh: str = ""


# (provider address, version) -> platform -> its entry
PlatformRecord = dict[tuple[str, str], dict[str, PlatformEntry]]


class Finding(NamedTuple):
    rule: str
    span: Span
    subject: str
    message: str
    fix: str
    offence: str = ""  # the offending value: a baseline entry suppresses this one only
    blocks: tuple[Span, ...] = ()  # headers above which a suppression counts
    address: Address | None = None  # selects the overrides that apply
    severity: str = ""
    identity: tuple[str, ...] = ()  # what stays the same when lines move
    edit: Span | None = None  # where the offending value is written, if that is not in `span`
    units: tuple[str, ...] = ()  # the files of the Terragrunt units that it concerns
    members: tuple["Finding", ...] = ()  # those that it stands for, once it has been moved to `edit`
    # The shared policies under whose own settings it stands. None means all that enforce its rule.
    enforced_by: tuple[str, ...] | None = None
    is_nested: bool = False  # it stands at the user's block, but is about code that the block brings in

    @property
    def ignore_name(self) -> str:
        """What an ignore comment must name. One for a nested module must not hide the block's own fault."""
        return f"{NESTED}{self.rule}" if self.is_nested else self.rule

    @property
    def fingerprint(self) -> str:
        from hashlib import sha256

        return sha256("\0".join(self.identity).encode("utf-8", "backslashreplace")).hexdigest()[:32]
