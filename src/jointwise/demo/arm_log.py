"""A synthetic log of the demo's arm, with friction and rotor inertia that its URDF lacks, for `jointwise compare`."""

from pathlib import Path

import numpy as np

from ..dynamics.inverse import inverse_dynamics
from ..io.text.spreadsheets import write_csv
from ..model.model import Model

FRICTION = np.array([7.0, 7.0, 6.0, 1.8, 1.8, 1.8])  # N m
DAMPING = np.array([6.0, 6.0, 5.0, 1.2, 1.2, 1.2])  # N m s/rad
ARMATURE = np.array([1.2, 1.2, 1.2, 0.2, 0.2, 0.2])  # kg m^2
_MIDDLE = np.array([0.0, -1.4, 1.2, -1.2, -1.4, 0.0])  # rad
_SECONDS, _RATE = 20, 125
_POSITION_NOISE, _TORQUE_NOISE = 2e-5, 0.2  # rad, N m


def write_arm_log(path: Path, model: Model) -> None:
    """Each joint follows three sines of its own."""
    random, time = np.random.default_rng(0), np.arange(_SECONDS * _RATE) / _RATE
    pace = random.uniform(0.8, 1.2, (3, model.nv)) * [[0.7], [1.7], [3.6]]  # rad/s
    size, phase = np.array([[0.5], [0.25], [0.1]]), time[:, None, None] * pace + random.uniform(0, 6, pace.shape)
    q, v, a = (np.sum(size * pace**order * np.sin(phase + order * np.pi / 2), axis=1) for order in range(3))
    tau = inverse_dynamics(model, _MIDDLE + q, v, a) + FRICTION * np.sign(v) + DAMPING * v + ARMATURE * a
    logged = {"q": random.normal(_MIDDLE + q, _POSITION_NOISE), "tau": random.normal(tau, _TORQUE_NOISE)}
    columns = [
        (f"{kind}_{name}", column)
        for kind, values in logged.items()
        for name, column in zip(model.coordinate_names, values.T, strict=True)
    ]
    write_csv(path, [("time", time), *columns])
