"""OpenSim's inverse dynamics tool, by its own conventions."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.context import blaming
from ...base.errors import listing
from ...base.findings import Finding, info, warn
from ...base.trial import Table
from ...dynamics.inverse import inverse_dynamics
from ...dynamics.loads import Load
from ...io.models.loading import read_model
from ...model.model import Model
from ..formats.motion import moments_table
from ..muscles.passive import PassiveForces
from .dynamics import opensim_inverse_dynamics, unreproduced_joints, with_spurious_accelerations
from .inputs import applied_loads, splined_motion
from .loads import acting_forces
from .setups import DynamicsSetup


def run_dynamics(setup: DynamicsSetup) -> tuple[dict[Path, tuple[str, Table]], list[Finding], list[Path]]:
    """The table to write, with its title; the findings; and the files that were read."""
    reduced = read_model(setup.model)
    model, findings = reduced.unreduced, list(reduced.findings)
    inputs = [*model.structure.description.paths, setup.coordinates]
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


def _quirks(
    reduced: Model, state: tuple[Floats, Floats, Floats], loads: list[Load], rigid: Floats, passive: Floats
) -> Iterator[Finding]:
    """How far each of OpenSim's conventions moves the result from the net moments of this motion."""
    model = reduced.unreduced
    true, swept = inverse_dynamics(model, *state, loads), with_spurious_accelerations(model, *state, loads)
    followers = [name in reduced.structure.layout.followers for name in model.coordinate_names]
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
    if model.structure.description.closures:
        yield info(
            "loops_ignored",
            f"As in OpenSim, the closed loops ({listing(c.name for c in model.structure.description.closures)}) "
            "carry no force.",
        )
