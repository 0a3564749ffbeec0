"""The `jointwise` command, run in this process."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout

import pytest

from jointwise.cli import main as cli


def command(*arguments):
    """Its exit status, and all that it printed."""
    printed = io.StringIO()
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(printed), redirect_stderr(printed):
        patch.setattr(sys, "argv", ["jointwise", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
    return stop.value.code, printed.getvalue()


def analyzed(model, trial, forces, out, *options):
    """The summary.json of a run that succeeds."""
    status, printed = command("analyze", model, trial, "--forces", forces, "--out", out, *options)
    assert status == 0, printed
    return json.loads((out / "summary.json").read_text(encoding="utf-8"))
