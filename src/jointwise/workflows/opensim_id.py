"""OpenSim's inverse dynamics tool, by its own conventions."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..base.arrays import Floats
from ..base.errors import InputError, listing
from ..base.findings import Finding, info, warn
from ..base.trial import Table
from ..biomech.feet import find_feet
from ..biomech.load_checks import check_load, check_units
from ..biomech.measured_loads import without_swing_gaps
from ..biomech.moments import DEFAULT_THRESHOLD
from ..biomech.muscles.passive import PassiveForces
from ..biomech.opensim_dynamics import opensim_inverse_dynamics, unreproduced_joints, with_spurious_accelerations
from ..biomech.opensim_loads import acting_forces, splined_load
from ..dynamics.inverse import inverse_dynamics
from ..dynamics.loads import Load
from ..io.external_loads import read_external_loads
from ..io.models import read_model
from ..io.motion import coordinate_columns, moments_table
from ..io.opensim_setup import DynamicsSetup, MotionSetup
from ..io.storage import read_table
from ..kinematics.poses import forward_kinematics
from ..model.model import Model
from ..numerics.opensim_filter import opensim_lowpass, opensim_rows
from ..numerics.splines import even_clock, quintic_spline
from .context import blaming


def run_dynamics(setup: DynamicsSetup) -> tuple[dict[Path, tuple[str, Table]], list[Finding], list[Path]]:
    """The table to write, with its title; the findings; and the files that were read."""
    reduced = read_model(setup.model)
    model, findings = reduced.unreduced, list(reduced.findings)
    inputs = [*model._description.paths, setup.coordinates]
    with blaming(setup.paths[0]):
        acting, remarks = acting_forces(model, setup.excluded)
    findings += remarks
    with blaming(setup.coordinates):
        time, q, u, udot, span = splined_motion(setup, model, findings)

    loads = applied_loads(setup, model, time, q, span, findings, inputs)
    rigid, passive = opensim_inverse_dynamics(model, q, u, udot, loads), PassiveForces(model, acting).generalised(q, u)
    findings += _quirks(reduced, (q, u, udot), loads, rigid, passive)
    return (
        {setup.output: ("Inverse Dynamics Generalized Forces", moments_table(model, time, rigid - passive))},
        findings,
        inputs,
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
        measured = read_external_loads(setup.loads)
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
    table = read_table(setup.coordinates)
    columns, remarks = coordinate_columns(model, table)
    findings += [*table.findings, *remarks]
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
    start, end = max(setup.start, table.time[0]), min(setup.end, table.time[-1])
    if start > end:
        raise InputError(
            f"the time range {setup.start:g} to {setup.end:g} s misses the motion, which runs from "
            f"{table.time[0]:g} to {table.time[-1]:g} s",
            f"Correct {'<initial_time> and <final_time>' if as_analysis else '<time_range>'}.",
            path=setup.paths[0],
        )
    values = np.column_stack(
        [
            columns.get(c.name, np.full(len(table.time), 0.0 if as_analysis else c.default))
            for c in model._layout.positions
        ]
    )
    time, values = opensim_lowpass(table.time, values, setup.cutoff)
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
    if setup.cutoff > 0 and not np.isclose(step, np.diff(table.time).mean(), rtol=1e-4):
        findings.append(
            info(
                "resampled",
                f"The time steps are unequal, so as in OpenSim the rows are resampled at {step:g} s, and differ "
                "from the motion's.",
            )
        )
    if (clock := even_clock(table.time)) is not None and np.abs(clock - table.time).max() > 1e-3 * step:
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


def _quirks(
    reduced: Model, state: tuple[Floats, Floats, Floats], loads: list[Load], rigid: Floats, passive: Floats
) -> Iterator[Finding]:
    """How far each of OpenSim's conventions moves the result from the net moments of this motion."""
    model = reduced.unreduced
    true, swept = inverse_dynamics(model, *state, loads), with_spurious_accelerations(model, *state, loads)
    followers = [name in reduced._layout.followers for name in model.coordinate_names]
    for code, change, cause in (
        (
            "couplings_ignored",
            true * followers,
            "coupled coordinates keep their own forces, which are not added to their leaders'",
        ),
        ("model_forces_applied", passive, "the model's limit forces and springs are subtracted"),
        (
            "angular_speeds",
            rigid - swept,
            "the angle rates of ball, free, ellipsoid and scapulothoracic joints are taken for an angular velocity",
        ),
        (
            "custom_joint_velocity_term",
            swept - true,
            "a velocity term is inexact for custom joints in which a coordinate drives several rotations",
        ),
    ):
        sizes = np.abs(change).max(axis=0, initial=0)
        if sizes.max(initial=0) > 1e-3:
            worst = model.coordinate_names[int(sizes.argmax())]
            yield info(
                code, f"As in OpenSim, {cause}: up to {sizes.max():.3g} N m or N, at {worst!r}.", float(sizes.max())
            )
    if joints := unreproduced_joints(model):
        message = (
            "OpenSim's forces are wrong for a constant rotation before a moving one, or a multivariate polynomial, "
            f"as in {listing(joints)}."
        )
        yield warn("opensim_fault_not_copied", f"{message} These are right, and will differ from OpenSim's.")
    if model._description.closures:
        yield info(
            "loops_ignored",
            f"As in OpenSim, the closed loops ({listing(c.name for c in model._description.closures)}) carry no force.",
        )
