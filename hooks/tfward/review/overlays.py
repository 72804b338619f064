"""What breaks where a release is the root module, with a Terragrunt unit's files laid over it."""

from collections.abc import Callable, Iterator

from tfward import hcl
from tfward.model import Span
from tfward.repository.filenames import is_override
from tfward.review import interface, requirements
from tfward.review.caller import Caller
from tfward.review.comparison import Comparison
from tfward.review.release import Release
from tfward.review.requirements import Constraints
from tfward.review.results import Break
from tfward.terraform.modules import Module


def breaks(caller: Caller, comparison: Comparison) -> Iterator[Break]:
    overlay = caller.overlay
    if overlay is None:
        return
    old, new = _uncovered(comparison.old, overlay), _uncovered(comparison.new, overlay)
    for name, output in interface.outputs(new).items():
        if output.is_ephemeral:
            yield Break(caller.source, name, "this output is ephemeral, which a root module's cannot be")
    ours, before, after = _declarations(overlay), _declarations(old), _declarations(new)
    for name in sorted(ours.keys() & after.keys() - before.keys()):
        yield Break(ours[name], name, "the module now has this too, and Terraform refuses a second one")
    for alias in sorted(requirements.aliases(new).keys() - requirements.aliases(old).keys()):
        if f"provider {alias}" not in ours | after:
            yield Break(caller.source, alias, "no provider block has this new alias", is_certain=False)
    gone = old.variable_defaults.keys() - new.variable_defaults.keys() - overlay.variable_defaults.keys()
    yield from _uses_of_variables(overlay, gone)


def in_force(wanted: Constraints, release: Release, overlay: Module) -> Constraints:
    """Leaves out the constraints that the unit replaces, with a file of the same name or an override."""
    replaced = {f"{release.top}/{file.name}" for file in overlay.files}
    overridden = requirements.constraints([_part_of(overlay, is_override)])
    own_files = {file.document.path for file in release.module.files}
    kept = {}
    for name, listed in wanted.items():
        dropped = replaced
        if overridden.get(name):
            dropped = own_files
        kept[name] = [constraint for constraint in listed if constraint.span.path not in dropped]
    return kept


def _uncovered(release: Release, overlay: Module) -> Module:
    """The release without the files that the unit's own replace."""
    covered = {file.name for file in overlay.files}
    return _part_of(release.module, lambda name: name not in covered)


def _part_of(module: Module, is_kept: Callable[[str], bool]) -> Module:
    return Module(module.reader, module.path, [file for file in module.files if is_kept(file.name)], [])


def _declarations(module: Module) -> dict[str, Span]:
    """What a module can have only once, outside its override files."""
    module = _part_of(module, lambda name: not is_override(name))
    found = {
        f"{kind} {block.labels[0]}": block.header
        for kind in ("variable", "output")
        for block in module.blocks(kind, 1)
    }
    if module.backend:
        found["backend"] = module.backend
    with module.reader:
        for block in module.blocks("provider", 1):
            name = ".".join(filter(None, (block.labels[0], hcl.text_of(block.body.get("alias")))))
            found[f"provider {name}"] = block.header
        for settings in module.settings_blocks:
            for block in settings.body.blocks("required_providers"):
                found["required_providers"] = block.header
    return found


def _uses_of_variables(overlay: Module, gone: set[str]) -> Iterator[Break]:
    if not gone:
        return
    for file in overlay.files:
        for found in hcl.references_in(Span(file.document, file.document.start, len(file.document.text))):
            root, *keys = found.parts
            if root == "var" and keys and keys[0] in gone:
                yield Break(found.span, str(keys[0]), "this variable no longer exists")
