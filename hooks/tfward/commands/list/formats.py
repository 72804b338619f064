"""Prints rows. In every format, text from a user's file stays text."""

import csv
import io
import json
import re
from collections.abc import Callable
from typing import NamedTuple

from tfward.console import pages
from tfward.console.terminal import printable
from tfward.text.redaction import redact

Cell = str | int | None

# Where a spreadsheet would start a formula. In some locales, it also splits cells at a semicolon.
_FORMULA = re.compile(r'(?:^|(?<=[;\t]))(?=[\s"]*+[=+\-@])')
# A ref such as 1.10 or 1234e56, which a spreadsheet would turn into another number.
_NUMBER = re.compile(r"[0-9]++(?:[.,][0-9]++)?(?:[eE][0-9]++)?")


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


def as_table(listing: RowSet) -> str:
    if not listing.rows:
        return ""
    heading, *rows = _for_people(listing)
    return pages.as_text([pages.Table([name.upper() for name in heading], rows)])


def as_lines(listing: RowSet) -> str:
    """The table of roots, for a shell: no heading, tabs between the fields, and the path last."""
    return "\n".join(f"{row['kind']}\t{row['tool']}\t{printable(_text(row['path']))}" for row in listing.rows)


def as_markdown(listing: RowSet) -> str:
    parts = [f"No {listing.name}."]
    if listing.rows:
        heading, *rows = _for_people(listing)
        parts = [pages.as_markdown([pages.Table([name.capitalize() for name in heading], rows)])]
    # The page is read apart from the log, so it must show that it is incomplete.
    if gaps := listing.problems + listing.notes:
        parts += ["Not listed:", "\n".join(f"- {pages.code_span(gap)}" for gap in gaps)]
    return "\n\n".join(parts)


def as_csv(listing: RowSet) -> str:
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


def as_json(listing: RowSet) -> str:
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
    "table": as_table,
    "json": as_json,
    "csv": as_csv,
    "markdown": as_markdown,
}
