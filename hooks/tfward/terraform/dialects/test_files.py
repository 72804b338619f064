"""The modules that the runs of a test file name."""

from collections.abc import Iterator

from tfward import hcl
from tfward.model import ModuleCall
from tfward.terraform.modules import module_call
from tfward.terraform.reader import File


def calls(file: File) -> Iterator[ModuleCall]:
    for run in file.body.blocks("run", 1):
        for block in run.body.blocks("module"):
            call = module_call("test", "run", run.labels[0], [block], hcl.Scope({}))
            yield call._replace(overrides=(run.header,))
