"""One use of a module or provider, and how a call's version is read."""

import csv
import io
import json
import re
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from tfward.addresses import refs, versions
from tfward.addresses.version_comments import is_prose, version_comment
from tfward.console import pages
from tfward.console.terminal import printable
from tfward.model import (
    Address,
    ModuleCall,
    ModuleSource,
    Provider,
    Tool,
    Value,
)
from tfward.policy.settings import Ban
from tfward.text.redaction import quote, redact, without_url_secrets

# The parameter that holds the version, for the kinds of source that have no ref.
_VERSION_PARAMETERS = {"oci": ("digest", "tag"), "s3": ("version",)}
Cell = str | int | None

# Where a spreadsheet would start a formula. In some locales, it also splits cells at a semicolon.
_FORMULA = re.compile(r'(?:^|(?<=[;\t]))(?=[\s"]*+[=+\-@])')
# A ref such as 1.10 or 1234e56, which a spreadsheet would turn into another number.
_NUMBER = re.compile(r"[0-9]++(?:[.,][0-9]++)?(?:[eE][0-9]++)?")


class Row(NamedTuple):
    """One use of a module or provider."""

    kind: str
    source: str
    path: str
    line: int
    name: str = ""
    unit: str = ""  # the directory of the Terragrunt unit that it was worked out for
    version: str = ""  # an exact version, or a ref
    constraint: str = ""
    version_comment: str = ""  # the release that a comment says a commit is
    vendored: str = ""  # the directory of the copy that is called
    note: str = ""
    # The rest is not printed. It is for --source and --outdated.
    address: Address | None = None
    package: ModuleSource | Provider | None = None
    is_source_known: bool = True
    is_version_known: bool = True
    tool: Tool = "terraform"
    min_age: timedelta | None = None
    bans: tuple[Ban, ...] = ()


def with_unknown_source(row: Row, call: ModuleCall) -> Row:
    row = row._replace(is_source_known=False)
    if call.source is None:
        return row._replace(note="it has no source")
    if call.parsed and call.parsed.problem:
        return row._replace(source=_code(call.source), note=f"its source is invalid: {call.parsed.problem}")
    return row._replace(source=_code(call.source), note=why_unknown("source", call.source))


def with_registry_version(row: Row, call: ModuleCall) -> Row:
    written = call.pinned_by
    if written and written.state != "known":
        note = why_unknown("version", written)
        return row._replace(constraint=_code(written), note=note, is_version_known=False)
    if exact := versions.only_candidate(versions.module_clauses(call.constraint or "") or ()):
        return row._replace(version=str(exact))
    return row._replace(constraint=call.constraint or "")


def with_ref(row: Row, call: ModuleCall, source: ModuleSource, tag_patterns: tuple[str, ...]) -> Row:
    parameters = _VERSION_PARAMETERS.get(source.kind, (source.ref_parameter,))
    row = row._replace(version=next(filter(None, map(source.parameter, parameters)), ""))
    if refs.is_full_commit(row.version):
        comment = version_comment(call, tag_patterns)
        if comment and not is_prose(comment):
            return row._replace(version_comment=comment.text)
    return row


def _code(value: Value) -> str:
    """The expression, on one line."""
    code = re.sub(r'^"(.*)"$', r"\1", " ".join(without_url_secrets(value.span.text).split()))
    return quote(code)[1:-1]


def why_unknown(argument: str, value: Value) -> str:
    return f"its {argument} cannot be worked out: {value.reason or 'it is not a string'}"


class RowSet(NamedTuple):
    name: str  # of what the rows are
    columns: tuple[str, ...]
    rows: list[dict[str, Cell]]
    problems: list[str]  # what could not be read or looked up
    notes: list[str]  # what was left out, and why


def _text(cell: Cell) -> str:
    if cell is None:
        return ""
    return str(cell)


def _for_people(listing: RowSet) -> list[list[str]]:
    """A heading and the rows, with the line beside its path, and without the columns that say nothing."""
    rows = [{name: _text(row[name]) for name in listing.columns} for row in listing.rows]
    for row in rows:
        row.pop("checkout")  # the path starts with it
        if line := row.pop("line", ""):
            row["path"] += f":{line}"
        if row.get("unit") == (row["path"].rpartition("/")[0] or "."):
            row["unit"] = ""
    columns = [name for name in listing.columns if any(row.get(name) for row in rows)]
    heading = [name.replace("_", " ") for name in columns]
    return [heading, *([row[name] for name in columns] for row in rows)]


def _as_table(listing: RowSet) -> str:
    if not listing.rows:
        return ""
    heading, *rows = _for_people(listing)
    return pages.as_text([pages.Table([name.upper() for name in heading], rows)])


def as_lines(listing: RowSet) -> str:
    """The table of roots, for a shell: no heading, tabs between the fields, and the path last."""
    return "\n".join(f"{row['kind']}\t{row['tool']}\t{printable(_text(row['path']))}" for row in listing.rows)


def _as_markdown(listing: RowSet) -> str:
    parts = [f"No {listing.name}."]
    if listing.rows:
        heading, *rows = _for_people(listing)
        parts = [pages.as_markdown([pages.Table([name.capitalize() for name in heading], rows)])]
    # The page is read apart from the log, so it must show that it is incomplete.
    if gaps := listing.problems + listing.notes:
        parts += ["Not listed:", "\n".join(f"- {pages.code_span(gap)}" for gap in gaps)]
    return "\n\n".join(parts)


def _as_csv(listing: RowSet) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(listing.columns)
    writer.writerows([_spreadsheet_cell(row[name]) for name in listing.columns] for row in listing.rows)
    return output.getvalue().removesuffix("\n")


def _spreadsheet_cell(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    if _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return _FORMULA.sub("'", printable(cell))


def _as_json(listing: RowSet) -> str:
    content = {
        "format": 1,
        listing.name: [{name: _json_cell(row[name]) for name in listing.columns} for row in listing.rows],
        "problems": list(map(redact, listing.problems)),
        "notes": list(map(redact, listing.notes)),
    }
    # CI runners take "##[...]" anywhere in a line as a command.
    return json.dumps(content, indent=2).replace("##", "#\\u0023")


def _json_cell(cell: Cell) -> Cell:
    if isinstance(cell, str):
        return redact(cell) or None
    return cell


FORMATS: dict[str, Callable[[RowSet], str]] = {
    "table": _as_table,
    "json": _as_json,
    "csv": _as_csv,
    "markdown": _as_markdown,
}
