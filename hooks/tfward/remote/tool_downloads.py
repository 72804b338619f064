"""Has the user's own `terraform` or `tofu` fetch one package from S3, GCS, an OCI registry or Mercurial."""

import json
import os
import shutil
import tempfile
from pathlib import Path

from tfward import limits
from tfward.addresses.modules import is_archive, split_subdir
from tfward.model import Failure, ModuleSource, Tool
from tfward.packages import modes
from tfward.packages.contents import Contents, DiskContents, tree_of
from tfward.repository import revisions
from tfward.system import programs, storage
from tfward.text.redaction import HIDDEN, redact

KINDS = ("s3", "gcs", "oci", "hg")
# The tool stops when it finds no such directory, and so fetches none of the modules that the package calls.
_NO_DIRECTORY = "tfward-stops-here"


class _Fetched(DiskContents):
    def is_hidden(self, name: str) -> bool:
        return name == ".hg"


def download(source: ModuleSource, tool: Tool) -> Contents:
    program = _program(source, tool)
    package, _ = split_subdir(source.normalized)
    location, mark, query = package.partition("?")
    text = f"{location}//{_NO_DIRECTORY}{mark}{query}".replace("${", "$${").replace("%{", "%%{")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
        storage.write(f"{root}/main.tf.json", json.dumps({"module": {"package": {"source": text}}}))
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("TF_CLI_ARGS", "TF_LOG"))
        }
        environment = kept | {"TF_DATA_DIR": ".terraform", "CHECKPOINT_DISABLE": "1"}
        finished = programs.run([program, "get", "-no-color"], root, environment, limits.DOWNLOAD_SECONDS)
        cause = " ".join(finished.complaint.split())
        directory = storage.absolute(f"{root}/.terraform/modules/package")
        if not os.path.isdir(directory) or "Failed to download" in cause or "subdir" not in cause:
            raise Failure(f"`{program} get` could not fetch it: {_without_keys(finished.complaint, source)}")
        contents = _Fetched(directory)
        size = sum(os.lstat(f"{directory}/{name}").st_size for name in contents.names())
        revisions.refuse_past(limits.MODULE_BYTES, size, len(contents.names()))
        return Contents(tree_of(contents.files()), modes=_modes_in(directory) if is_archive(source) else {})


def _modes_in(directory: str) -> modes.Modes:
    bits = {}
    for path in Path(directory).rglob("*"):
        bits[path.relative_to(directory).as_posix() + ("/" if path.is_dir() else "")] = path.lstat().st_mode
    return modes.compact(bits)


def _program(source: ModuleSource, tool: Tool) -> str:
    choices = ["tofu"] if source.kind == "oci" else [tool, "tofu" if tool == "terraform" else "terraform"]
    for name in choices:
        if shutil.which(name):
            return name
    raise Failure(
        f"a source of the kind {source.kind} is fetched by {' or '.join(choices)}, which is not on PATH"
    )


def _without_keys(complaint: str, source: ModuleSource) -> str:
    """The last paragraph has the cause. The others quote the source."""
    paragraphs = [" ".join(part.split()) for part in complaint.strip().split("\n\n")]
    cause = paragraphs[-1].replace(f"//{_NO_DIRECTORY}", "")
    for name, value in source.query:
        if value and redact(f"?{name}={value}") != f"?{name}={value}":
            cause = cause.replace(value, HIDDEN)
    return redact(cause)
