"""`jointwise check`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..robots.jobs.check import check_motion
from ..robots.jobs.check_settings import CheckSettings
from ..robots.report.check_page import check_facts
from .flags import with_flags
from .options import ROUTINE, Arguments, Config, Folder, Overwrite, Packages, named_arguments
from .printing import console, print_verdict, steps

app = typer.Typer()


@app.command("check")
@with_flags(CheckSettings)
def _check(
    robot: Annotated[Path, typer.Argument(help="A URDF, xacro or MJCF file, or a robot file from compare.")],
    motion: Annotated[Path, typer.Argument(help="A CSV with the columns time and q_NAME, and perhaps contact_FRAME.")],
    out: Folder,
    arguments: Arguments = None,
    packages: Packages = None,
    config: Config = None,
    overwrite: Overwrite = False,
    **settings: Any,
) -> None:
    """Whether a robot can do a sampled motion: its limits, collisions and torques, and on its feet its balance."""
    settings |= {"arguments": named_arguments(arguments), "packages": packages}
    with steps() as progress:
        result = check_motion(robot, motion, out=out, config=config, progress=progress, overwrite=overwrite, **settings)
    print_verdict(result.summary, (f"{f.name}: {f.value} ({f.remark})" for f in check_facts(result)), ROUTINE)
    console().print(f"Wrote report.html, summary.json and loads.csv in {out}")
    raise typer.Exit(int(not result.success))
