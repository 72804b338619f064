"""The modules and providers that the component files of a Terraform Stack name."""

from collections.abc import Iterator

from tfward import hcl
from tfward.addresses.modules import invalid, registry_source, split_subdir
from tfward.model import Address, ModuleCall, ModuleSource, Requirement
from tfward.terraform.modules import declaration, module_call
from tfward.terraform.reader import OutlinedFile


def calls(file: OutlinedFile) -> Iterator[ModuleCall]:
    for block in file.body.blocks("component", 1):
        yield _call("component", block.labels[0], block)
    for block in file.body.blocks("removed"):
        removed = block.body.get("from")
        yield _call("removed", removed.text.strip('"') if removed else "", block)
    for block in file.body.blocks("stack", 1):
        call = _call("stack", block.labels[0], block)
        yield call._replace(parsed=call.parsed and _stack_source(call.parsed))


def _call(keyword: str, name: str, block: hcl.Block) -> ModuleCall:
    return module_call("component", keyword, name, [block], hcl.Scope({}))


def _stack_source(source: ModuleSource) -> ModuleSource:
    """In a registry, a stack's address has no system after its name."""
    if source.kind not in ("registry", "invalid"):
        return source
    package, subdir = split_subdir(source.written)
    found = registry_source(source.written, f"{package}/system", subdir)
    if found is None or found.address is None:
        remedy = 'write "./path", "[host/]namespace/name" with a version, or a git source with a ref'
        return invalid(source.written, "it is no local path, stack address or valid URL", remedy)
    address = Address(found.address.host, found.address.segments[:2])
    return found._replace(address=address, normalized=str(address))


def providers(file: OutlinedFile) -> Iterator[Requirement]:
    for block in file.body.blocks("required_providers"):
        for name, entry in block.body.attributes().items():
            yield declaration(name, entry.name, entry.value)
