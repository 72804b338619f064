"""The modules that a Terragrunt file names."""

import os
import posixpath
import re
from collections.abc import Callable
from functools import cached_property, partial

from tfward import hcl
from tfward.addresses.modules import split_subdir
from tfward.addresses.terragrunt import parse_terragrunt_source
from tfward.addresses.urls import parse_query
from tfward.model import Dialect, ModuleCall, ModuleSource, Span, Value
from tfward.repository.filenames import TERRAGRUNT_NAMES
from tfward.terraform.reader import File, Reader

_NAMES_A_MODULE = re.compile(
    rb"(?m)(?:^|\xef\xbb\xbf|\*/)[ \t]*+(?:terraform|(?:unit|stack)[ \t]*+\S++)[ \t]*+(?:\{|/\*)"
)
_PATH_FUNCTION = re.compile(
    r"\s*(?:(?:dirname|abspath|pathexpand)\(\s*)*(?:find_in_parent_folders|path_relative_(?:to|from)_include"
    r"|get_(?:repo_root|path_(?:to|from)_repo_root|(?:parent_|original_)?terragrunt_dir|working_dir))\("
)
_UNKNOWN = "${...}"


def calls(reader: Reader, path: str) -> list[ModuleCall]:
    directory, name = posixpath.split(path)
    if name not in TERRAGRUNT_NAMES and not _NAMES_A_MODULE.search(reader.tree.read(path) or b""):
        return []  # Packer, Nomad and others use .hcl too
    file = reader.outline(directory, name)
    if file is None:
        return []
    scope = _Unit(reader, file, directory).scope
    found = [
        _call("terragrunt", "terraform", block, scope)
        for block in file.body.blocks("terraform")
        if block.body.get("source")
    ]
    for keyword in ("unit", "stack"):
        blocks = file.body.blocks(keyword, 1 if name in TERRAGRUNT_NAMES else None)
        found += [_call("stack", keyword, block, scope) for block in blocks if block.body.get("source")]
    return found


def _call(dialect: Dialect, keyword: str, block: hcl.Block, scope: hcl.Scope) -> ModuleCall:
    span, version_span = block.body.get("source"), block.body.get("version")
    assert span
    source, parsed = _source(span, scope, in_stack=dialect == "stack")
    version = hcl.read_value(version_span, scope) if version_span else None
    return ModuleCall(dialect, keyword, "".join(block.labels), block.header, source, version, parsed)


def _starts_with_path_function(span: Span) -> bool:
    if span.text.startswith('"${'):
        return (
            bool(_PATH_FUNCTION.match(span.text[3:].removeprefix("~")))
            and "?" not in span.text.partition("}")[0]
        )
    return bool(_PATH_FUNCTION.match(span.text)) and hcl.function_call(span)[0] != span.text


def _source(span: Span, scope: hcl.Scope, *, in_stack: bool) -> tuple[Value, ModuleSource | None]:
    # This commonest style is settled from the text, so that it never loads the expression parser.
    if _starts_with_path_function(span):
        return Value(span, "known", span.text), ModuleSource("local", span.text)
    value = hcl.read_value(span, scope)
    if value.state != "dynamic":
        return value, parse_terragrunt_source(
            value.text, in_stack=in_stack
        ) if value.state == "known" else None
    text = "".join(piece if isinstance(piece, str) else _UNKNOWN for piece in hcl.pieces(span, scope))
    text = re.sub(r"(?<=://)[^/@]*\$\{\.\.\.\}[^/@]*@", "", text)  # a credential from the environment
    base, _, query = text.partition("?")
    known = Value(span, "known", text, indirect=True)
    if text.startswith((".", "/")):
        return known, ModuleSource("local", text)
    if _UNKNOWN in query or not query:
        return value, None
    parsed = parse_terragrunt_source(text, in_stack=in_stack)
    if _UNKNOWN not in split_subdir(base)[0] or (parsed.address and _UNKNOWN not in parsed.address.host):
        return known, parsed
    # The repository is set elsewhere, but the pin is here.
    scheme = re.match(r"(?:git::)?(\w+://)", text)
    source = ModuleSource("git", text, url=scheme[1] if scheme else "", query=parse_query(query))
    return (known, source) if source.ref else (value, None)


class _Unit:
    """The locals, exposed includes and path functions that a source can draw on."""

    def __init__(self, reader: Reader, file: File, directory: str) -> None:
        self._reader = reader
        self._file = file
        self._directory = directory  # of the unit being run, also inside a file that it includes
        functions: dict[str, Callable[[list[str]], object]] = {
            "dirname": lambda arguments: posixpath.dirname("".join(arguments)),
            "find_in_parent_folders": lambda arguments: self._find_above(*arguments[:1]),
            "get_repo_root": lambda _: posixpath.dirname(self._find_above(".git", f"{directory}/.")),
            "get_terragrunt_dir": lambda _: directory,
            "get_original_terragrunt_dir": lambda _: directory,
            "get_parent_terragrunt_dir": lambda _: self._parent_directory,
            "read_terragrunt_config": lambda arguments: {
                "locals": partial(self._locals_of, "".join(arguments[:1]))
            },
        }
        self.scope = hcl.Scope({"local": lambda: self._locals, "include": lambda: self._includes}, functions)

    def _find_above(self, name: str = "terragrunt.hcl", start: str = "") -> str:
        directory = start or self._directory
        while (parent := posixpath.dirname(directory)) != directory:
            directory = parent
            if os.path.lexists(f"{directory}/{name}"):
                return f"{directory}/{name}"
        raise hcl.Dynamic

    @cached_property
    def _locals(self) -> dict[str, hcl.Lazy]:
        attributes = (block.body.attributes() for block in self._file.body.blocks("locals"))
        return {
            name: hcl.lazy(found.value, self.scope) for group in attributes for name, found in group.items()
        }

    @cached_property
    def _includes(self) -> dict[str, hcl.Lazy]:
        includes: dict[str, hcl.Lazy] = {}
        for block in self._file.body.blocks("include", None):
            exposed = self._exposed(block)
            includes |= {block.labels[0]: exposed.copy} if block.labels else exposed
        return includes

    def _path_of(self, include: hcl.Block) -> str:
        span = include.body.get("path")
        return hcl.read_value(span, self.scope).text if span else ""

    @property
    def _parent_directory(self) -> str:
        includes = self._file.body.blocks("include", None)
        path = self._path_of(includes[0]) if includes else self._file.document.path
        return posixpath.dirname(posixpath.join(self._directory, path))

    def _exposed(self, include: hcl.Block) -> dict[str, hcl.Lazy]:
        return {"locals": lambda: self._locals_of(self._path_of(include))}

    def _locals_of(self, path: str) -> dict[str, hcl.Lazy]:
        resolved = self._reader.tree.resolve(posixpath.join(self._directory, path))
        file = self._reader.outline(*posixpath.split(resolved)) if path.endswith((".hcl", ".json")) else None
        if file is None:
            raise hcl.Dynamic
        return _Unit(self._reader, file, self._directory)._locals
