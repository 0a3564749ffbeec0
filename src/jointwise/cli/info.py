"""`jointwise info`."""

import math
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table
from rich.text import Text

from ..model.model import Model
from .options import Arguments, Packages, open_model
from .printing import console, print_findings

_RECORDINGS = (".c3d", ".trc", ".csv", ".tsv", ".txt", ".xlsx", ".sto", ".mot")

app = typer.Typer()


@app.command()
def info(
    file: Annotated[Path, typer.Argument(help="An OpenSim, URDF, xacro or MJCF model; or a recording.")],
    floating: Annotated[bool, typer.Option("--floating", help="Give a robot's root a free joint.")] = False,
    arguments: Arguments = None,
    packages: Packages = None,
) -> None:
    """Show a model's coordinates, frames and markers; or a recording's markers, plates, channels and events."""
    if file.suffix.lower() not in _RECORDINGS:
        _print_model(open_model(file, arguments, packages, floating))
        return
    from ..people.report.recording import describe_recording

    lines, findings = describe_recording(file)
    console().print(Text(file.name, "bold"))
    for line in lines:
        console().print(line)
    print_findings(findings)


def _print_model(model: Model) -> None:
    screen, description = console(), model.structure.description
    screen.print(Text(model.name, "bold"))
    counts = {"bodies": model.body_names, "markers": model.marker_names, "muscles": model.muscle_names}
    screen.print(
        f"nq {model.nq}, nv {model.nv}; " + ", ".join(f"{kind} {len(names)}" for kind, names in counts.items())
    )
    screen.print(f"mass {model.total_mass:.6g} kg; gravity {' '.join(f'{g:g}' for g in model.gravity)} m/s^2\n")

    table = Table("coordinate", "joint", "lower", "upper", "default", "unit", "", box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    independent = {coordinate.name: coordinate for coordinate in model.structure.layout.positions}
    for joint in description.joints:
        for stated in joint.positions:
            c = independent.get(stated.name, stated)
            unit, factor = {"rotational": ("deg", 180 / math.pi), "translational": ("m", 1.0)}.get(c.kind, ("", 1.0))
            states = {"coupled": c.name not in independent, "locked": c.locked, "prescribed": c.prescribed}
            remark = next((state for state, holds in states.items() if holds), "")
            numbers = (f"{value * factor:.5g}" for value in (c.lower, c.upper, c.default))
            table.add_row(*map(Text, (c.name, joint.type, *numbers, unit, remark)))
    screen.print(table, soft_wrap=False)
    loops = [closure.name for closure in description.closures]
    for kind, names in (("Frames", model.frame_names), ("Markers", model.marker_names), ("Closed loops", loops)):
        if names:
            screen.print(f"\n{kind}: {', '.join(names)}")
    if model.findings:
        screen.print()
    print_findings(model.findings)
