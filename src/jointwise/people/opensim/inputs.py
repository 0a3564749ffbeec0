"""Motions and loads, read and prepared as several of OpenSim's tools do."""

from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.context import blaming
from ...base.errors import InputError, listing
from ...base.findings import Finding, info, warn
from ...dynamics.loads import Load
from ...kinematics.poses import forward_kinematics
from ...model.model import Model
from ...numerics.signals.opensim_filter import opensim_lowpass, opensim_rows
from ...numerics.signals.splines import even_clock, quintic_spline
from ..formats.external_loads import read_external_loads
from ..formats.motion import coordinate_columns
from ..formats.storage import read_table
from ..lab.feet import find_feet
from ..lab.load_checks import check_load, check_units
from ..moments.measured_loads import without_swing_gaps
from ..moments.net import DEFAULT_THRESHOLD
from .loads import splined_load
from .setups import MotionSetup, Setup


def read_coordinates(path: Path, model: Model, findings: list[Finding]) -> tuple[Floats, dict[str, Floats]]:
    """The times of a motion file, and the model's coordinates that it holds. Adds to `findings`."""
    table = read_table(path)
    with blaming(path):
        columns, remarks = coordinate_columns(model, table)
    findings += [*table.findings, *remarks]
    return table.time, columns


def range_missed(setup: Setup, what: str, time: Floats, tags: str) -> InputError:
    return InputError(
        f"the time range {setup.start:g} to {setup.end:g} s misses {what} from {time[0]:g} to {time[-1]:g} s",
        f"Correct {tags}.",
        path=setup.paths[0],
    )


def applied_loads(
    setup: MotionSetup,
    model: Model,
    time: Floats,
    q: Floats,
    span: tuple[float, float],
    findings: list[Finding],
    inputs: list[Path],
) -> list[Load]:
    """Adds to `findings` and `inputs`."""
    loads = []
    if setup.loads:
        measured = read_external_loads(setup.loads, as_opensim=True)
        findings += measured.findings
        inputs += measured.paths
        with blaming(setup.loads):
            for force in measured.forces:
                check_load(model, force, *span)
                force, zeroed = without_swing_gaps(force, DEFAULT_THRESHOLD)
                load, remarks = splined_load(model, force, time, q)
                check_units(force, load, forward_kinematics(model, q, force.body)[:, :3, 3], DEFAULT_THRESHOLD)
                loads.append(load)
                findings += zeroed + remarks
        if loads and setup.cutoff > 0:
            findings.append(
                info(
                    "forces_unfiltered",
                    "As in OpenSim, the motion is filtered and the forces are not, which leaves impact peaks in "
                    "the moments.",
                )
            )

    if not loads and find_feet(model, time, q):
        findings.append(
            warn(
                "no_forces",
                "The setup gives no external loads, so the legs' moments are wrong whenever a foot is on the ground.",
            )
        )
    return loads


def splined_motion(
    setup: MotionSetup, model: Model, findings: list[Finding], as_analysis: bool = False
) -> tuple[Floats, Floats, Floats, Floats, tuple[float, float]]:
    """The output's times; coordinates, speeds and accelerations there; and the span that loads must cover.

    In an analysis a missing coordinate is 0, and the accelerations come from a second spline, through the speeds.
    """
    stamps, columns = read_coordinates(setup.coordinates, model, findings)
    if missing := [name for name in model.coordinate_names if name not in columns]:
        findings.append(
            warn(
                "coordinates_missing",
                f"The motion lacks {listing(missing, 40)}; as in OpenSim, each stays at "
                f"{'0' if as_analysis else 'its default'}.",
            )
        )
    if gappy := [name for name, column in columns.items() if not np.isfinite(column).all()]:
        raise InputError(
            f"{listing(gappy)} holds NaN, and OpenSim's filter takes the whole file", "Fill the gaps, or cut them off."
        )
    start, end = max(setup.start, stamps[0]), min(setup.end, stamps[-1])
    if start > end:
        tags = "<initial_time> and <final_time>" if as_analysis else "<time_range>"
        raise range_missed(setup, "the motion, which runs", stamps, tags)
    values = np.column_stack(
        [
            columns.get(c.name, np.full(len(stamps), 0.0 if as_analysis else c.default))
            for c in model.structure.layout.positions
        ]
    )
    time, values = opensim_lowpass(stamps, values, setup.cutoff)
    rows = opensim_rows(time, start, end)
    if rows != opensim_rows(time, setup.start, setup.end):
        findings.append(
            info(
                "padding_dropped",
                "The time range reaches past the motion. OpenSim would write rows for the filter's padding; they "
                "are left out.",
            )
        )
    step = float(np.median(np.diff(time))) if len(time) > 1 else 0.0
    if setup.cutoff > 0 and not np.isclose(step, np.diff(stamps).mean(), rtol=1e-4):
        findings.append(
            info(
                "resampled",
                f"The time steps are unequal, so as in OpenSim the rows are resampled at {step:g} s, and differ "
                "from the motion's.",
            )
        )
    if (clock := even_clock(stamps)) is not None and np.abs(clock - stamps).max() > 1e-3 * step:
        findings.append(
            info(
                "rounded_times",
                "As in OpenSim, the rounded time stamps are taken as exact, which adds noise to the accelerations.",
            )
        )
    if setup.cutoff * step >= 0.5:
        findings.append(
            warn(
                "cutoff_lowered",
                f"The cut-off is not below half the sample rate; as in OpenSim it becomes {0.49 / step:g} Hz.",
            )
        )
    spline = quintic_spline(time, values)
    udot = quintic_spline(time, spline(time, 1))(time[rows], 1) if as_analysis else spline(time[rows], 2)
    return time[rows], spline(time[rows]), spline(time[rows], 1), udot, (start, end)
