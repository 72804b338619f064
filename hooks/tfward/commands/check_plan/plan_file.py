"""Loads the output of `show -json`, or says what the file is instead."""

import json
import sys
from typing import Any

from tfward.model import Failure
from tfward.text.redaction import quote

STANDARD_INPUT = "-"
HOW_TO_SAVE = "run `terraform plan -out=tfplan`, then `terraform show -json tfplan > plan.json`"
_STATE_FIELDS = {"format_version", "terraform_version", "values", "checks"}
_ZIP_SIGNATURE = b"PK\x03\x04"


def load(path: str) -> dict[str, Any]:
    """No message quotes the content, which holds sensitive values in clear."""
    content = _parse(path, _read(path))
    if not isinstance(content, dict):
        raise refusal(path, "is JSON, but not a plan")
    _require_plan(path, content)
    return content


def refusal(path: str, cause: str, fix: str = HOW_TO_SAVE) -> Failure:
    name = path
    if path == STANDARD_INPUT:
        name = "standard input"
    return Failure(f"{name} {cause}. Fix: {fix}")


def _read(path: str) -> bytes:
    # Unlike a source file, a plan may be a pipe, and may be larger than limits.FILE_BYTES.
    if path != STANDARD_INPUT:
        with open(path, "rb") as stream:
            return stream.read()
    if sys.stdin is None or sys.stdin.isatty():
        raise refusal(path, "is not a pipe or a file", "terraform show -json tfplan | tfward check-plan -")
    return sys.stdin.buffer.read()


def _parse(path: str, content: bytes) -> object:
    if content.startswith(_ZIP_SIGNATURE):
        raise refusal(path, "is a binary plan file", "convert it: `terraform show -json FILE > plan.json`")
    try:
        # Given bytes, json detects UTF-8, UTF-16 and UTF-32, with or without a BOM.
        return json.loads(content)
    except json.JSONDecodeError as error:
        raise refusal(path, _why_not_json(error)) from None
    except UnicodeDecodeError:
        raise refusal(path, "is neither UTF-8 nor UTF-16") from None
    except (RecursionError, ValueError):
        raise refusal(path, "nests too deeply, or holds a number that is too long") from None


def _why_not_json(error: json.JSONDecodeError) -> str:
    start = error.doc[:1000].lstrip()
    if not start:
        return "is empty"
    if start.startswith("{") and '"@level"' in start:
        return "is the log that `plan -json` prints, not a saved plan"
    if not start.startswith("{"):
        return "does not start with JSON. It may be the plan as text, or have a wrapper's log lines in it"
    if error.msg == "Extra data":
        return f"has more after the first JSON value (line {error.lineno}). Check one plan at a time"
    return f"is cut short or is not valid JSON (line {error.lineno}, column {error.colno})"


def _require_plan(path: str, content: dict[str, Any]) -> None:
    if "@level" in content:
        raise refusal(path, "is the log that `plan -json` prints, not a saved plan")
    if "encrypted_data" in content:
        raise refusal(path, "is encrypted", "convert it: `tofu show -json FILE > plan.json`")
    if "lineage" in content:
        raise refusal(path, "is state, not a plan")
    version = content.get("format_version")
    if not isinstance(version, str):
        raise refusal(path, "is JSON, but not a plan")
    if version.partition(".")[0] != "1":
        cause = f"has format {quote(version)}, and tfward reads only format 1"
        raise refusal(path, cause, "use releases of tfward and of Terraform that are up to date")
    if content.get("errored"):
        raise refusal(path, "is a plan that failed, so changes are missing", "fix the error and plan again")
    if "planned_values" in content or "resource_changes" in content:
        return
    if content.keys() <= _STATE_FIELDS:
        raise refusal(path, "is state, not a plan: `show -json` prints that when it is given no plan file")
    raise refusal(path, "is JSON, but not a plan")
