"""The command that holds a robot's model against its log."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

from ..robots.jobs.compare import compare
from ..robots.jobs.compare_settings import CompareSettings
from ..robots.jobs.excite import excite
from .flags import with_flags
from .options import Arguments, Config, Folder, Overwrite, Packages, named_arguments, typed_numbers
from .printing import console, print_verdict, steps

app = typer.Typer()


@app.command("compare")
@with_flags(CompareSettings)
def _compare(
    robot: Annotated[Path, typer.Argument(help="A URDF, xacro or MJCF file, or an identified.toml.")],
    log: Annotated[
        list[Path], typer.Argument(help="A CSV with time, q_NAME and tau_NAME, a ROS bag, RTDE or parquet.")
    ],
    out: Folder,
    arguments: Arguments = None,
    packages: Packages = None,
    config: Config = None,
    overwrite: Overwrite = False,
    **settings: Any,
) -> None:
    """Compare a robot's log with its model, find the layer at fault, and identify a better model."""
    settings |= {"arguments": named_arguments(arguments), "packages": packages}
    with steps() as progress:
        results = compare(robot, log, out=out, config=config, progress=progress, overwrite=overwrite, **settings)
    summary, lines = results.summary, []
    if found := results.identification:
        where = Path(summary.settings["validate"] or "the last third").name
        lines.append(
            f"Torque error on {where}, left out of the fit: {found.before.relative_error:.1%} as given, "
            f"{found.after.relative_error:.1%} as identified ({found.what})"
        )
    elif results.after:
        lines.append(f"Torque error: {results.after.relative_error:.1%}")
    if calibration := results.calibration:
        lines.append(
            f"Tool error: {calibration.before[0] * 1000:.3g} mm as given, "
            f"{calibration.after[0] * 1000:.3g} mm calibrated"
        )
        if scored := summary.metrics["calibration"].get("validation"):
            lines.append(f"On {Path(summary.settings['validate']).name}: {scored['mean'] * 1000:.3g} mm on average")
    if layers := results.layers:
        unchecked = ", ".join(name for name, layer in layers.layers.items() if math.isnan(layer.excess))
        lines.append(f"Layer to blame: {layers.blamed or 'none'}" + f" (not checked: {unchecked})" * bool(unchecked))
    print_verdict(summary, lines)
    console().print(
        f"Wrote report.html, summary.json{', predicted.csv' * bool(results.after)}"
        f"{', calibrated.urdf' * (out / 'calibrated.urdf').exists()} and identified.toml in {out}"
    )


@app.command("excite")
def _excite(
    robot: Annotated[Path, typer.Argument(help="A URDF, xacro or MJCF file, or an identified.toml.")],
    out: Folder,
    start: Annotated[str | None, typer.Option(metavar="NUMBERS", help="The pose to begin and end in.")] = None,
    duration: Annotated[float, typer.Option(metavar="S", help="Of the motion.")] = 20.0,
    poses: Annotated[int | None, typer.Option(metavar="N", help="Design poses for a calibration instead.")] = None,
    noise: Annotated[float | None, typer.Option(help="As a share of the effort limits; or for poses, in m.")] = None,
    config: Config = None,
    overwrite: Overwrite = False,
) -> None:
    """Design the motion or the poses that identify a robot best, with the limits and the cell of plan's config."""
    found = excite(
        robot,
        duration=duration,
        poses=poses,
        noise=noise,
        out=out,
        config=config,
        overwrite=overwrite,
        start=None if start is None else [*typed_numbers(start, "--start")],
    )
    print_verdict(found.summary, [f"It tells {len(found.standard_errors)} parameters; summary.json has their errors."])
    console().print(
        f"Wrote {'poses.csv and ' if poses else 'trajectory.csv and ' * found.success}summary.json in {out}"
    )
    raise typer.Exit(int(not found.success))
