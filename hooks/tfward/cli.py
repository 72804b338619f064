"""The `tfward` command: arguments in, exit code out.

A hook's time is mostly Python starting up, so each module is imported only by the runs that use it.
"""

import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

from tfward import __version__
from tfward.console.terminal import complain, printable, show
from tfward.findings.report import CLEAN, COULD_NOT_CHECK
from tfward.model import Failure, Unreadable
from tfward.policy import catalogue
from tfward.repository.filenames import kind_of
from tfward.system import storage

INTERRUPTED = 130
# By job, as the manual has them.
JOBS = {
    "Check": {
        "check": "run the offline rules on files or directories",
        "explain": "print a rule's page",
    },
    "Adopt": {"init": "onboard a repository: policy, hooks, baseline and CI"},
    "Lock": {
        "lock": "lock every module, and write or prove the provider locks",
        "review": "show what a locked module runs, and accept it",
        "install": "put exactly the locked modules in place",
        "mirror": "write the locked modules to a directory that is also a registry",
    },
    "Audit": {
        "audit": "check the installed module tree, after init and before plan",
        "bom": "list the modules and providers under each root",
    },
    "Upgrade": {
        "pin": "write, upgrade or verify module pins",
        "diff": "review a module upgrade",
        "check-plan": "refuse a plan that destroys something, and name the line that causes it",
    },
    "Release": {"release": "check a module's next version against its changes"},
    "Vendor": {"vendor": "copy remote modules, or a shared policy, into the repository"},
    "Govern many repositories": {"list": "say which modules and providers are used, and where"},
}
COMMANDS = [name for commands in JOBS.values() for name in commands]


def entry_point(run: Callable[[list[str]], int]) -> Callable[..., int]:
    """Makes a `main(argv)`. Without `argv` it is the whole process, and reads the command line."""

    def main(argv: Sequence[str] | None = None) -> int:
        if argv is not None:
            return run(list(argv))
        # A run makes many small tuples and few cycles, so collecting often, or at exit, only costs time.
        gc.set_threshold(500_000)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up, as after Ctrl-C
        code = run(sys.argv[1:])
        gc.freeze()
        return code

    return main


@entry_point
def main(arguments: list[str]) -> int:
    first = arguments[0] if arguments else ""
    if arguments[:2] == ["check", "--hook"]:
        return run_hook("tfward check", arguments[2:], catalogue.OFFLINE_RULES)
    if first in COMMANDS:
        return run_command(first, f"tfward {first}", arguments[1:])
    if first == "--version":
        show(f"tfward {__version__}")
        return CLEAN
    if first in ("", "-h", "--help"):
        show(_usage())
        return CLEAN if first else COULD_NOT_CHECK
    if first.startswith("-") or os.path.isfile(first):  # like every hook id, `tfward` takes file names
        return run_hook("tfward", arguments, catalogue.OFFLINE_RULES)
    if os.path.isdir(first):
        complain(f"to check a directory, run: tfward check {first}")
    else:
        complain(str(catalogue.unknown("command", first, COMMANDS)))
    return COULD_NOT_CHECK


def _usage() -> str:
    lines = ["usage: tfward COMMAND [--help]", "", "Guards the Terraform and OpenTofu supply chain."]
    for job, commands in JOBS.items():
        lines += ["", f"{job}:", *(f"  {name:12}{summary}" for name, summary in commands.items())]
    return "\n".join(lines)


def run_hook(program: str, arguments: Sequence[str], rules: frozenset[str]) -> int:
    return run_command("check", program, ["--hook", *arguments], rules=rules)


def run_command(name: str, program: str, arguments: Sequence[str], **fixed: object) -> int:
    def parse_and_run() -> int:
        from tfward.commands.common import Parser

        command = import_module(f"tfward.commands.{name.replace('-', '_')}.command")
        parser = Parser(program, command.__doc__)
        command.configure(parser)
        return int(command.run(parser.parse_intermixed_args(list(map(_as_path, arguments))), **fixed))

    return _guarded(parse_and_run)


def _guarded(command: Callable[[], int]) -> int:
    try:
        return command()
    except Unreadable as problem:
        place = storage.path_and_line(problem.span, storage.absolute(os.curdir))
        complain(f"{place}: error[unreadable] {problem.cause}. Fix: {problem.fix or 'correct that line'}")
        if os.environ.get("PRE_COMMIT"):
            from tfward.console import own_path

            for line in own_path.advice([problem.fix]):
                show(printable(line), sys.stderr)
    except Failure as failure:
        complain(str(failure))
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        complain("interrupted")
        return INTERRUPTED
    return COULD_NOT_CHECK


def _as_path(argument: str) -> str:
    """pre-commit passes a file such as `-x.tf` with no `--` before it."""
    if argument.startswith("-") and kind_of(os.path.basename(argument)) and os.path.lexists(argument):
        return os.path.join(os.curdir, argument)
    return argument
