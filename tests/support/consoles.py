"""Evaluates expressions with tfward and with a real `console`."""

import base64
import json

from tfward import hcl
from tfward.hcl.functions import PURE_FUNCTIONS
from tfward.model import Document, Span

SCOPE = hcl.Scope({}, PURE_FUNCTIONS.get)


def guarded(expression):
    return f'try(jsonencode((\n{expression}\n)), "error")'


def ours(code):
    value = hcl.read_value(Span(Document("main.tf", code), 0, len(code)), SCOPE)
    return value.text if value.state == "known" else None


def theirs(folder, tool, codes):
    folder.write({"main.tf": "locals {\n  all = [\n" + ",\n".join(codes) + "\n]\n}\n"})
    printed = folder.run(tool, "console", input=b"base64encode(jsonencode(local.all))\n").out
    return json.loads(base64.b64decode(json.loads(printed)))
