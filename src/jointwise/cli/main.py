"""The `jointwise` command.

Exit status: 0, the job was done; 1, it cannot be done; 2, bad input; 3, a fault of jointwise.
"""

import atexit
import gc
import sys
import traceback
import warnings
from importlib import import_module
from typing import Annotated

import typer

from ..base.engine import instruction_set
from ..base.errors import JointwiseError
from ..base.findings import JointwiseWarning
from ..base.version import __version__
from .printing import console, print_error

_MODULES = {name: name for name in ("demo", "info", "analyze", "run", "batch", "plan", "check", "retarget", "compare")}
_MODULES |= {"fk": "robots", "ik": "robots"}


def make_app(command: str = "") -> typer.Typer:
    """With one command, if that is known, so that the others need not be imported; else with all."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    if command != "--version":
        for module in [_MODULES[command]] if command in _MODULES else dict.fromkeys(_MODULES.values()):
            app.add_typer(import_module(f".{module}", __package__).app)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        console().print(f"jointwise {__version__} ({instruction_set()})")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Inverse kinematics and inverse dynamics of robots and of people."""


def main() -> None:
    warnings.simplefilter("ignore", JointwiseWarning)  # Each is printed as a finding.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    gc.set_threshold(200_000)  # Most objects last to the end: to search them often, or at exit, only costs time.
    atexit.register(gc.freeze)
    try:
        make_app(*sys.argv[1:2])(prog_name="jointwise")
    except JointwiseError as error:
        print_error(str(error))
        sys.exit(2)
    except Exception:
        traceback.print_exc()
        print_error("this is a fault of jointwise, not of your input. Please report it, with the lines above.")
        sys.exit(3)
