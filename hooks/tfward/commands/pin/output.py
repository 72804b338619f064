"""Saves or shows the rewritten files, and says what became of each call."""

from tfward.commands.pin.run import PinOutcome
from tfward.console import patch
from tfward.console.terminal import complain, counted, say, show
from tfward.model import Failure, ModuleCall
from tfward.rules.wording import title
from tfward.system import storage
from tfward.terraform.rewriting import RewrittenFile


def show_diff(name: str, file: RewrittenFile) -> None:
    text, is_exact = patch.applicable(name, file.before.text, file.after.text)
    show(text)
    if not is_exact:
        complain(f"the diff of {name} will not apply: it hides a secret or escapes a character")


def preview(outcome: PinOutcome, cwd: str) -> None:
    for file in outcome.files:
        show_diff(storage.relative(file.before.path, cwd), file)
    lines = _left(outcome, [], cwd)
    for call, pin in outcome.pins.items():
        if pin.downgrades and call not in outcome.left:
            lines[call] = f"{storage.path_and_line(call.block, cwd)}: {title(call)} would be at {pin}"
    _say(lines, f"Would change {counted(len(outcome.files), 'file')}", outcome)


def save(outcome: PinOutcome, cwd: str) -> set[str]:
    """Returns a message for each file that could not be saved."""
    saved, failures = [], set()
    for file in outcome.files:
        try:
            storage.save_edited(file.before, file.after)
            saved.append(file)
        except Failure as failure:
            failures.add(str(failure))
    lines = _left(outcome, saved, cwd)
    for file in saved:
        name = storage.relative(file.before.path, cwd)
        for call in file.calls:
            lines[call] = f"{name}: {title(call)} is now at {outcome.pins[call]}"
    _say(lines, f"Changed {counted(len(saved), 'file')}", outcome)
    return failures


def _left(outcome: PinOutcome, saved: list[RewrittenFile], cwd: str) -> dict[ModuleCall, str]:
    files = {file.before.path: file for file in saved}
    lines = {}
    for call, reason in outcome.left.items():
        line = call.block.line
        if file := files.get(call.block.path):
            line = file.line_of(call.block)
        lines[call] = f"{storage.relative(call.block.path, cwd)}:{line}: {title(call)} is left: {reason}"
    return lines


def _say(lines: dict[ModuleCall, str], summary: str, outcome: PinOutcome) -> None:
    if outcome.left:
        summary += f", and left {counted(len(outcome.left), 'call')}"
    in_order = sorted(lines, key=lambda call: (call.block.path, call.block.start))
    say(*dict.fromkeys(lines[call] for call in in_order), summary)
