"""Put exactly the locked modules in place, so that `init` downloads none."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from tfward.commands import common
from tfward.system import storage


def configure(parser: ArgumentParser) -> None:
    common.add_paths(parser, "roots or Terragrunt units, or directories that hold them")
    parser.add_argument(
        "--from", dest="mirror", metavar="DIR", help="take the packages from this mirror only"
    )
    parser.add_argument(
        "--replace",
        action="append",
        default=[],
        metavar="SOURCE=DIR",
        help="use a checkout in place of a package, until the next plain install; also TFWARD_REPLACE",
    )
    # Both fill one list, since the last to set a variable wins.
    for flag, kind, metavar in (("--var", _variable, "NAME=VALUE"), ("--var-file", _variable_file, "FILE")):
        parser.add_argument(
            flag,
            dest="assignments",
            action="append",
            default=[],
            type=kind,
            metavar=metavar,
            help=f"as `init` gets {flag[1:]}, where that chooses a source",
        )
    hook = parser.add_argument_group("for Terragrunt's hooks")
    hook.add_argument("--terragrunt-source", metavar="SOURCE", help="the value of Terragrunt's --source")
    hook.add_argument("--downloaded", action="store_true", help="note which files a download has brought")
    common.add_policy_options(parser)
    common.add_format_option(parser)


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise ArgumentTypeError("write NAME=VALUE")
    return name, value


def _variable_file(path: str) -> tuple[str, str]:
    if not os.path.isfile(path):
        raise ArgumentTypeError(f"{path}: no such file")
    return "", storage.absolute(path)


def run(options: Namespace) -> int:
    # Each is imported only by the runs that need it, since the hook runs before every command of every unit.
    if os.environ.get("TG_CTX_COMMAND"):
        from tfward.commands.install import hook

        return hook.run(options)
    from tfward.commands.install import roots

    return roots.run(options)
