"""`jointwise plan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .options import Arguments, Folder, Overwrite, Packages, named_arguments, typed_numbers
from .printing import console, print_verdict, steps

if TYPE_CHECKING:
    from ..robots.results.plan import Plan

_ROUTINE = {"adjacent_links_ignored", "permanent_contact_ignored", "jaws_ignored", "feedback_tracking"}

app = typer.Typer()


@app.command("plan")
def _plan(
    robot: Annotated[Path, typer.Argument(help="A URDF, xacro or MJCF file, or a robot file from compare.")],
    targets: Annotated[Path, typer.Argument(help="A CSV with the columns x y z qx qy qz qw, and perhaps time.")],
    out: Folder,
    frame: Annotated[
        str | None, typer.Option(metavar="NAME", help="The tool's link or site; `jointwise info` lists them.")
    ] = None,
    linear: Annotated[bool | None, typer.Option(help="Keep the tool on straight lines.")] = None,
    blend: Annotated[
        float | None, typer.Option(metavar="M", help="Round the lines' corners from this far away.")
    ] = None,
    max_acceleration: Annotated[
        float | None, typer.Option(metavar="A", help="Of each joint, in rad/s^2 or m/s^2.")
    ] = None,
    payload: Annotated[float | None, typer.Option(metavar="KG", help="A mass at the tool.")] = None,
    start: Annotated[
        str | None, typer.Option(metavar="NUMBERS", help='The present joint values, as "0 -1.2 ...".')
    ] = None,
    joint_limits: Annotated[
        Path | None, typer.Option(metavar="FILE", help="MoveIt's joint_limits.yaml; by default one beside the robot.")
    ] = None,
    waive: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CHECK", help="Plan although this cannot be checked: collisions, torque, model or columns."
        ),
    ] = None,
    arguments: Arguments = None,
    packages: Packages = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Obstacles, limits and drives: TOML, or an earlier summary.json."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """From tool poses to the fastest collision-free trajectory within the robot's limits, with its torques."""
    from ..robots.jobs.plan import plan

    with steps() as progress:
        result = plan(
            robot,
            targets,
            out=out,
            config=config,
            progress=progress,
            overwrite=overwrite,
            joint_limits=joint_limits,
            waive=waive or None,
            frame=frame,
            linear=linear,
            blend=blend,
            max_acceleration=max_acceleration,
            payload=payload,
            arguments=named_arguments(arguments),
            packages=packages or None,
            start=None if start is None else typed_numbers(start, "--start"),
        )
    print_plan(result, out)
    raise typer.Exit(int(not result.success))


def print_plan(plan: "Plan", out: Path) -> None:
    from ..robots.report.plan_page import plan_facts

    print_verdict(plan.summary, (f"{fact.name}: {fact.value} ({fact.remark})" for fact in plan_facts(plan)), _ROUTINE)
    files = "report.html, summary.json and trajectory.csv" if plan.success else "report.html and summary.json"
    console().print(f"Wrote {files} in {out}")
