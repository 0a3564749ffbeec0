"""A geared mechanism under a sampled controller, and gains that suit it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..base.arrays import Floats
from ..base.engine import core
from ..dynamics.loads import Load, pack_loads
from ..model.model import Model

LOST = 1.0  # rad or m: a run ends when a coordinate is this far off.


class Drag(NamedTuple):
    """Friction on the speed s = direction @ v: dry * tanh(s / onset) + viscous * s, forwards and backwards."""

    direction: Sequence[float]
    dry: tuple[float, float]
    viscous: tuple[float, float]
    onset: float


class Plant(NamedTuple):
    model: Model
    rotors: Floats  # (nv, nv), added to the mass matrix
    offset: Floats  # (nv,): torque that is lost whatever the motion
    drags: Sequence[Drag]
    loads: Sequence[Load]  # Constant


class Plan(NamedTuple):
    """Each is (steps, nv). The last three hold from one step to the next."""

    q: Floats
    v: Floats
    a: Floats
    feedforward: Floats
    lower: Floats
    upper: Floats


class Servo(NamedTuple):
    """The gains, (nv,), give a torque; or, with the `model` that the controller believes in, an acceleration."""

    stiffness: Floats
    damping: Floats
    model: Model | None = None


def follow(plant: Plant, servo: Servo, plan: Plan, step: float) -> tuple[Floats, Floats]:
    """q, and the torque that is asked for before saturation: each (steps, nv), NaN once the run is lost."""
    model = plant.model
    sites, loads = pack_loads(model, plant.loads)
    locked = [model.velocity_names.index(name) for name in model.locked_names]
    row = (plant.rotors.ravel().tolist(), plant.offset.tolist(), plant.drags, sites, loads.ravel().tolist(), locked)
    believed = servo.model.structure.tree if servo.model else None
    gains = (servo.stiffness.tolist(), servo.damping.tolist())
    q, asked = core.follow_plan(model.structure.tree, row, believed, *gains, step, LOST, np.array(plan))
    return q, asked


def joint_inertias(masses: Floats, frequency: float, step: float) -> Floats:
    """The inertia, (n,), for which to tune each joint's own PD loop, from mass matrices along a motion, (..., n, n).

    It is the joint's usual one, unless a light mode, as of two joints in line that turn against each other, would
    then make the sampled loop unstable. `frequency` is in rad/s.
    """
    inverses = np.linalg.inv(masses)
    inertias = np.median(np.diagonal(masses, axis1=-2, axis2=-1), axis=0)
    lightest = 1 / np.diagonal(inverses, axis1=-2, axis2=-1).max(axis=0)
    cap = (inertias / lightest).max()
    while True:
        roots = np.sqrt(np.minimum(inertias, cap * lightest))
        # Damping may take no more than all of a mode's speed error in one step; at twice that it diverges.
        if 2 * frequency * step * np.linalg.eigvalsh(roots[:, None] * inverses * roots).max() <= 1:
            return roots**2
        cap *= 0.8
