"""`jointwise run`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Overwrite
from .printing import console, print_findings

app = typer.Typer()


@app.command("run")
def _run(
    setup: Annotated[Path, typer.Argument(help="A scale, IK, ID, RRA, Analyze, IMU placer or IMU IK setup.")],
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="The model, in place of the setup's.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Run an OpenSim setup file, as opensim-cmd run-tool would."""
    from ..people.opensim.run import run_setup

    with console(stderr=True).status("Running"):
        result = run_setup(setup, model=model, overwrite=overwrite)
    print_findings(result.findings)
    for path in result.outputs:
        console().print(f"Wrote {path}")
