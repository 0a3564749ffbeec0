"""The command that holds a robot's model against its log."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

from ..robots.jobs.compare import compare
from ..robots.jobs.compare_settings import CompareSettings
from .flags import with_flags
from .options import Arguments, Config, Folder, Overwrite, Packages, named_arguments
from .printing import console, print_verdict, steps

app = typer.Typer()


@app.command("compare")
@with_flags(CompareSettings)
def _compare(
    robot: Annotated[Path, typer.Argument(help="A URDF, xacro or MJCF file, or an identified.toml.")],
    log: Annotated[Path, typer.Argument(help="A CSV with time, q_NAME and tau_NAME (or q1, tau1, ...).")],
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
    if layers := results.layers:
        unchecked = ", ".join(name for name, layer in layers.layers.items() if math.isnan(layer.excess))
        lines.append(f"Layer to blame: {layers.blamed or 'none'}" + f" (not checked: {unchecked})" * bool(unchecked))
    print_verdict(summary, lines)
    console().print(
        f"Wrote report.html, summary.json{', predicted.csv' * bool(results.after)} and identified.toml in {out}"
    )
