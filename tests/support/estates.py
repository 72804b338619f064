"""Opens a folder as a Terragrunt estate."""

from tfward.repository.trees import FileTree
from tfward.terraform.reader import Reader
from tfward.terraform.terragrunt import Estate


def reader_of(folder):
    tree = FileTree()
    tree.root = folder.path.resolve().as_posix()
    return Reader(tree)


def units_of(folder, estate=None):
    """The units that are run, by their directory in the folder."""
    reader = reader_of(folder)
    root = reader.tree.root
    paths = [path for path in reader.tree.files_under(root) if path.endswith((".hcl", ".hcl.json"))]
    units = (estate or Estate(reader)).units(paths)
    return {unit.directory.removeprefix(f"{root}/"): unit for unit in units}
