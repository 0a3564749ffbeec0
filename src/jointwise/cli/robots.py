"""`jointwise fk` and `jointwise ik`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.table import Column, Table
from rich.text import Text

from ..base.errors import InputError
from ..base.findings import Severity
from ..io.text.results_folder import write_files
from ..io.text.spreadsheets import write_csv
from ..model.model import Model
from .options import Arguments, Overwrite, Packages, open_model, typed_numbers
from .printing import console, print_findings

if TYPE_CHECKING:
    from ..robots.jobs.poses import PoseTable

Robot = Annotated[Path, typer.Argument(help="A URDF, xacro, MJCF or OpenSim file.")]
Frame = Annotated[str, typer.Option(metavar="NAME", help="The tool's link or site; `jointwise info` lists them.")]
Degrees = Annotated[bool, typer.Option("--degrees", help="Joint angles are in degrees.")]
Out = Annotated[Path | None, typer.Option(metavar="FILE.csv", help="Write the table here, in place of printing it.")]
_MOST_PRINTED = 200

app = typer.Typer()


@app.command()
def fk(
    robot: Robot,
    frame: Frame,
    joints: Annotated[Path | None, typer.Argument(help="A CSV with the columns q_NAME, or q1, q2, ...")] = None,
    q: Annotated[
        str | None, typer.Option("--q", metavar="NUMBERS", help='One configuration, as "0 -1.2 1.5 ...".')
    ] = None,
    degrees: Degrees = False,
    arguments: Arguments = None,
    packages: Packages = None,
    out: Out = None,
    overwrite: Overwrite = False,
) -> None:
    """Forward kinematics: a frame's pose, as x y z qx qy qz qw, for joint values."""
    from ..robots.jobs.poses import forward_table

    model, source = open_model(robot, arguments, packages), _one_source(joints, q, "--q")
    _show(forward_table(model, frame, source, degrees), model, joints, out, overwrite)


@app.command()
def ik(
    robot: Robot,
    frame: Frame,
    targets: Annotated[Path | None, typer.Argument(help="A CSV with the columns x y z qx qy qz qw.")] = None,
    pose: Annotated[
        str | None, typer.Option(metavar="NUMBERS", help='One target: "x y z qx qy qz qw", or "x y z".')
    ] = None,
    start: Annotated[str | None, typer.Option(metavar="NUMBERS", help="The present joint values.")] = None,
    match: Annotated[
        Literal["pose", "position", "orientation", "position_axis", "axis"] | None,
        typer.Option(help="What must agree."),
    ] = None,
    axis: Annotated[
        Literal["x", "y", "z"], typer.Option(help="The frame's axis, for the matches that have one.")
    ] = "z",
    every_branch: Annotated[bool, typer.Option("--all", help="List every branch, nearest first.")] = False,
    collisions: Annotated[bool, typer.Option("--collisions", help="Refuse solutions that collide.")] = False,
    srdf: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Pairs of links that may touch; implies --collisions.")
    ] = None,
    degrees: Degrees = False,
    arguments: Arguments = None,
    packages: Packages = None,
    out: Out = None,
    overwrite: Overwrite = False,
) -> None:
    """Inverse kinematics: the joint values nearest the start that bring a frame to each target."""
    from ..io.models.collision_scenes import load_collision_scene
    from ..robots.jobs.poses import inverse_table

    model, source = open_model(robot, arguments, packages), _one_source(targets, pose, "--pose")
    scene = load_collision_scene(model, srdf, packages) if collisions or srdf else None
    print_findings(scene.findings if scene else ())
    seed = None if start is None else typed_numbers(start, "--start")
    table = inverse_table(
        model,
        frame,
        source,
        start=seed,
        match=match,
        axis=axis,
        every_branch=every_branch,
        degrees=degrees,
        scene=scene,
    )
    _show(table, model, targets, out, overwrite)
    if table.failures and targets:
        console().print(f"Targets without a solution: {table.failures}.")
    raise typer.Exit(int(table.failures > 0))


def _one_source(file: Path | None, typed: str | None, option: str) -> Path | list[float]:
    if (file is None) == (typed is None):
        raise InputError(f"either a CSV file or {option} is needed, and not both")
    return file or typed_numbers(str(typed), option)


def _show(table: "PoseTable", model: Model, source: Path | None, out: Path | None, overwrite: bool) -> None:
    if out:
        inputs = [*model.structure.description.paths, *filter(None, [source])]
        write_files({out: lambda path: write_csv(path, table.columns)}, inputs, overwrite)
        console().print(f"Wrote {out}")
    else:
        grid = Table(*(Column(Text(label)) for label, _ in table.columns), box=None, pad_edge=False)
        for row in zip(*(values[:_MOST_PRINTED].tolist() for _, values in table.columns), strict=True):
            grid.add_row(*(Text(_cell(value)) for value in row))
        screen = console()
        screen.width = 10_000  # A number is never folded or cut.
        screen.print(grid)
        if (rows := len(table.columns[0][1])) > _MOST_PRINTED:
            console().print(f"These are {_MOST_PRINTED} of {rows} rows; --out writes them all.")
    print_findings([*(finding for finding in model.findings if finding.severity is not Severity.INFO), *table.findings])


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return "" if math.isnan(value) else f"{round(value, 7) + 0.0:.7f}"
