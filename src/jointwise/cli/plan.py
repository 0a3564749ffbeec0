"""`jointwise plan`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..robots.jobs.plan import plan
from ..robots.jobs.plan_settings import PlanSettings
from ..robots.report.plan_page import plan_facts
from ..robots.results.plan import Plan
from .flags import with_flags
from .options import ROUTINE, Arguments, Folder, Overwrite, Packages, named_arguments
from .printing import console, print_verdict, steps

app = typer.Typer()


@app.command("plan")
@with_flags(PlanSettings)
def _plan(
    robot: Annotated[Path, typer.Argument(help="A URDF, xacro or MJCF file, or a robot file from compare.")],
    targets: Annotated[Path, typer.Argument(help="A CSV with the columns x y z qx qy qz qw, and perhaps time.")],
    out: Folder,
    arguments: Arguments = None,
    packages: Packages = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Obstacles, limits and drives: TOML, or an earlier summary.json."),
    ] = None,
    overwrite: Overwrite = False,
    **settings: Any,
) -> None:
    """From tool poses to the fastest collision-free trajectory within the robot's limits, with its torques."""
    settings |= {"arguments": named_arguments(arguments), "packages": packages}
    with steps() as progress:
        result = plan(robot, targets, out=out, config=config, progress=progress, overwrite=overwrite, **settings)
    print_plan(result, out)
    raise typer.Exit(int(not result.success))


def print_plan(plan: Plan, out: Path) -> None:
    print_verdict(plan.summary, (f"{fact.name}: {fact.value} ({fact.remark})" for fact in plan_facts(plan)), ROUTINE)
    files = "report.html, summary.json and trajectory.csv" if plan.success else "report.html and summary.json"
    if plan.success and (kinds := plan.summary.settings["export"]):
        files += f", with the export to {' and '.join(kinds)},"
    console().print(f"Wrote {files} in {out}")
