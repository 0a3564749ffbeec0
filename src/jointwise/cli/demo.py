"""`jointwise demo`."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from .analyze import print_analysis
from .options import Overwrite
from .plan import print_plan
from .printing import console, steps

app = typer.Typer()


class Demo(StrEnum):
    GAIT = "gait"
    ARM = "arm"
    CELL = "cell"


@app.command("demo")
def _demo(
    name: Annotated[Demo, typer.Argument(help="Which demo.")] = Demo.GAIT,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for inputs and results.")] = Path("demo-results"),
    overwrite: Overwrite = False,
) -> None:
    """Analyse a synthetic walk beside its known truth, plan an arm's way over a wall, or pick from a bin."""
    {Demo.GAIT: _gait, Demo.ARM: _arm, Demo.CELL: _cell}[name](out, overwrite)
    console().print(f"Open {out / 'report.html'} in a browser.")


def _gait(out: Path, overwrite: bool) -> None:
    from ..demo.gait import NO_MODEL, STATIC, run_gait_demo

    with steps() as progress:
        demo, screen = run_gait_demo(out, progress, overwrite), console()
    settings = demo.analysis.summary.settings
    screen.print(f"Wrote a synthetic walk in {demo.files.model.parent}, and ran:")
    screen.print(
        f"  jointwise analyze {demo.files.model} {demo.files.markers} --forces {demo.files.forces} "
        f"--start {settings['start']:g} --end {settings['end']:g} --out {out}"
    )
    print_analysis(demo.analysis, out)
    screen.print(
        f"From the known truth, RMS: angles {math.degrees(demo.angle_error):.2f} degrees, moments "
        f"{demo.moment_error:.2f} N m."
    )
    screen.print("Then, with no model:")
    screen.print(
        f"  jointwise analyze {demo.files.markers} --static {demo.files.markers.with_name(STATIC)} --forces "
        f"{demo.files.forces.with_suffix('.mot')} --start {settings['start']:g} --end {settings['end']:g} "
        f"--out {out / NO_MODEL}"
    )
    screen.print(
        f"Verdict {demo.without_model.summary.verdict}; knee flexion {demo.knee_error:.1f} degrees RMS from the truth."
    )


def _arm(out: Path, overwrite: bool) -> None:
    from ..demo.arm import FRAME
    from ..demo.arm_demo import run_arm_demo

    with steps() as progress:
        files, log, result = run_arm_demo(out, progress, overwrite)
    console().print(f"Wrote an arm, its targets and its cell in {files.robot.parent}, and ran:")
    console().print(
        f"  jointwise plan {files.robot} {files.targets} --frame {FRAME} --config {files.config} --out {out}"
    )
    print_plan(result, out)
    console().print(
        f"To fit a model to a synthetic log: jointwise compare {files.robot} {log} --out {out / 'compared'}"
    )


def _cell(out: Path, overwrite: bool) -> None:
    from ..demo.cell import run_cell_demo

    with steps() as progress:
        files, result = run_cell_demo(out, progress, overwrite)
    console().print(f"Wrote an arm, its program and its cell in {files.robot.parent}, and ran:")
    console().print(f"  jointwise plan {files.robot} {files.targets} --config {files.config} --out {out}")
    print_plan(result, out)
