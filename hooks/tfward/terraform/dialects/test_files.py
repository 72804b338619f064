"""The modules that the runs of a test file name."""

from collections.abc import Iterator

from tfward import hcl
from tfward.model import ModuleCall
from tfward.terraform.modules import module_call
from tfward.terraform.reader import OutlinedFile


def calls(file: OutlinedFile) -> Iterator[ModuleCall]:
    for run in file.body.blocks("run", 1):
        for block in run.body.blocks("module"):
            call = module_call("test", "run", run.labels[0], [block], hcl.Scope({}))
            yield call._replace(overrides=(run.header,))


def manifest_key(call: ModuleCall) -> str:
    """What `init` calls the module of a `run` block. It drops only the plainest suffix."""
    *_, directory, name = call.block.path.split("/")
    file = f"tests.{name}" if directory == "tests" else name
    return f"test.{file.removesuffix('.tftest.hcl')}.{call.name}"
