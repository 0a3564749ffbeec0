"""`jointwise retarget`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..retarget.job import retarget_motion
from ..retarget.page import retarget_facts
from ..retarget.settings import RetargetSettings
from .flags import with_flags
from .options import ROUTINE, Arguments, Config, Folder, Overwrite, Packages, named_arguments
from .printing import console, print_verdict, steps

app = typer.Typer()


@app.command("retarget")
@with_flags(RetargetSettings)
def _retarget(
    motion: Annotated[Path, typer.Argument(help="A BVH clip; or markers or coordinates, with --model or --static.")],
    robot: Annotated[Path, typer.Argument(help="A humanoid's URDF, xacro or MJCF file.")],
    out: Folder,
    arguments: Arguments = None,
    packages: Packages = None,
    config: Config = None,
    overwrite: Overwrite = False,
    **settings: Any,
) -> None:
    """From a person's motion to a humanoid's, within its limits and with planted feet, and whether it balances."""
    settings |= {"arguments": named_arguments(arguments), "packages": packages}
    with steps() as progress:
        result = retarget_motion(
            motion, robot, out=out, config=config, progress=progress, overwrite=overwrite, **settings
        )
    print_verdict(result.summary, (f"{f.name}: {f.value} ({f.remark})" for f in retarget_facts(result)), ROUTINE)
    console().print(f"Wrote {'motion.csv, loads.csv, ' * result.success}report.html and summary.json in {out}")
    raise typer.Exit(int(not result.success))
