"""The ``agentbench`` command, for what is not a test run. Each subcommand is a module."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version

from ..core.errors import InfrastructureError, InputError
from ..host.text import printable
from . import cache, compare, dataset, doctor, draft, export, fetch, merge, parity, report, runs, show, submit

# These exit statuses are the same as pytest's.
_USAGE_ERROR = 4
_INTERRUPTED = 2


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="agentbench", description="To run an agent, use `pytest --agent=SPEC`.")
    parser.add_argument("--version", action="version", version=version("pytest-agentbench"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    modules = {
        "fetch": fetch,
        "doctor": doctor,
        "runs": runs,
        "show": show,
        "report": report,
        "compare": compare,
        "merge": merge,
        "export": export,
        "dataset": dataset,
        "cache": cache,
        "submit": submit,
        "parity": parity,
        "draft": draft,
    }
    for name, module in modules.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    try:
        arguments = make_parser().parse_args(argv)
    except SystemExit as stop:
        return _USAGE_ERROR if stop.code else 0
    try:
        return int(arguments.run(arguments))
    except (InputError, InfrastructureError, OSError) as error:
        print(f"agentbench: {printable(str(error))}", file=sys.stderr)
        return _USAGE_ERROR if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return _INTERRUPTED
