"""A synthetic walk of the lower-body model, with ground forces that match it exactly.

The feet roll over heel and ball along drawn paths, and the legs are fitted to them. The pelvis is then moved until
the centre of pressure stays under the feet. Each coordinate is kept as a Fourier series, so its derivatives
are exact; and the ground forces are whatever that motion needs, so the true residuals are zero.
"""

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Floats
from ..base.trial import MarkerData
from ..dynamics.inverse import inverse_dynamics
from ..dynamics.loads import Load
from ..ik.markers.fit import fit_markers
from ..ik.markers.result import CoordinateTask
from ..kinematics.poses import center_of_mass, jacobian, marker_positions
from ..model.model import Model
from ..numerics.lie import so3_exp
from .lower_body import ANKLE_HEIGHT, BALL, HEEL

PERIOD, STRIDE, STANCE = 1.1, 1.3, 0.62  # s, m, share of the cycle
_SIDES = (("r", 0.0, 0.08), ("l", 0.5, -0.08))  # With the phase of heel strike, and the foot's z.
_SAMPLES, _HARMONICS = 64, 16


@dataclass(frozen=True, eq=False)
class Truth:
    q: Floats
    v: Floats
    a: Floats
    tau: Floats
    loads: list[Load]  # On the right foot, then the left, each at its centre of pressure.


class Walk:
    """Straight along x, with a right heel strike at time 0."""

    def __init__(self, model: Model) -> None:
        self._model = model
        phase = np.arange(_SAMPLES) / _SAMPLES
        once, twice = 2 * np.pi * phase, 4 * np.pi * phase
        trunk = {
            "pelvis_tilt": -0.06 + 0.015 * np.sin(twice),
            "pelvis_list": -0.05 * np.sin(once + 0.5),
            "pelvis_rotation": 0.09 * np.cos(once),
            "pelvis_tx": STRIDE * phase - 0.24,
            "pelvis_ty": 0.904 - 0.018 * np.cos(twice - 0.2),
            "pelvis_tz": 0.02 * np.sin(once - 0.3),
            "lumbar_extension": 0.02 - 0.012 * np.sin(twice),
            "lumbar_bending": 0.06 * np.sin(once + 0.5),
            "lumbar_rotation": -0.11 * np.cos(once),
        }
        feet = _foot_markers(model, phase)
        drift = np.array([STRIDE * (name == "pelvis_tx") for name in model.coordinate_names])
        self._speed = drift / PERIOD
        # Shifting an inverted pendulum by x moves its centre of pressure by x - x'' h / g.
        response = 1 + (2 * np.pi / PERIOD * np.arange(_HARMONICS + 1)) ** 2 * 1.0 / 9.81
        taper = np.exp(
            -((np.arange(_HARMONICS + 1)[:, None] / 5) ** 3) * [name not in trunk for name in model.coordinate_names]
        )
        for _ in range(8):
            tasks = [CoordinateTask(name, target, np.inf) for name, target in trunk.items()]
            q = fit_markers(model, feet, tasks=tasks).q - np.outer(phase, drift)
            self._series = np.fft.rfft(q, axis=0)[: _HARMONICS + 1] / _SAMPLES * taper
            error = self._pressure(feet.time, *self._motion(feet.time))[2]
            for name, axis in (("pelvis_tx", 0), ("pelvis_tz", 2)):
                trunk[name] = trunk[name] - np.fft.irfft(
                    np.fft.rfft(error[:, axis])[: _HARMONICS + 1] / response, _SAMPLES
                )

    def at(self, time: Floats) -> Truth:
        q, v, a = self._motion(time)
        force, free_moment, error = self._pressure(time, q, v, a)
        center = center_of_mass(self._model, q)
        shares = [_share(time / PERIOD - strike)[:, None] for _, strike, _ in _SIDES]
        points = [_pressure_path(time / PERIOD - strike, strike, z) + error for _, strike, z in _SIDES]
        # Each foot pushes towards the mass centre, and they share what that leaves over.
        pushes = [force[:, 1:2] * (center - point) / center[:, 1:2] for point in points]
        rest = force - sum(share * push for share, push in zip(shares, pushes, strict=True))
        forces = [share * (push + rest) for share, push in zip(shares, pushes, strict=True)]
        twist = free_moment - sum(np.cross(point, force)[:, 1] for point, force in zip(points, forces, strict=True))
        loads = [
            Load(f"foot_{side}", force, share * np.outer(twist, (0, 1, 0)), point * (share > 0))
            for (side, _, _), force, share, point in zip(_SIDES, forces, shares, points, strict=True)
        ]
        return Truth(q, v, a, inverse_dynamics(self._model, q, v, a, loads), loads)

    def markers(self, time: Floats, noise: float, seed: int = 0) -> MarkerData:
        """With white noise of that standard deviation, in m, on each axis."""
        exact = marker_positions(self._model, self._motion(time)[0])
        return MarkerData(time, self._model.marker_names, np.random.default_rng(seed).normal(exact, noise))

    def _motion(self, time: Floats) -> tuple[Floats, Floats, Floats]:
        rates = 2j * np.pi / PERIOD * np.arange(_HARMONICS + 1)
        waves = np.exp(np.outer(time, rates)) * np.where(rates == 0, 1, 2)
        q, v, a = ((waves * rates**order @ self._series).real for order in range(3))
        return q + np.outer(time, self._speed), v + self._speed, a

    def _pressure(self, time: Floats, q: Floats, v: Floats, a: Floats) -> tuple[Floats, Floats, Floats]:
        """The ground's total force, its moment about the y axis, and how far its centre is from the drawn path."""
        root = jacobian(self._model, q, "pelvis", "spatial")[..., :6]
        needed = inverse_dynamics(self._model, q, v, a)[:, :6, None]
        wrench = np.linalg.solve(root.swapaxes(1, 2), needed)[..., 0].astype(np.float64)
        center = np.cross((0, 1, 0), wrench[:, 3:]) / wrench[:, 1:2]
        for _, strike, z in _SIDES:
            phase = time / PERIOD - strike
            center -= _share(phase)[:, None] * _pressure_path(phase, strike, z)
        return wrench[:, :3], wrench[:, 4], center


def _ease(x: Floats) -> Floats:
    return 0.5 - 0.5 * np.cos(np.pi * np.clip(x, 0, 1))


def _share(phase: Floats) -> Floats:
    """Of the load, on a foot whose heel strikes at phase 0. The two feet's add up to 1."""
    return _ease(phase % 1 / (STANCE - 0.5)) * (1 - _ease((phase % 1 - 0.5) / (STANCE - 0.5)))


def _pressure_path(phase: Floats, strike: float, z: float) -> Floats:
    along = HEEL + 0.02 + (BALL - HEEL) * _ease((phase % 1 + 0.1) / 0.6)
    return np.column_stack([(np.floor(phase) + strike) * STRIDE + along, 0 * phase, 0 * phase + z])


def _foot_markers(model: Model, phase: Floats) -> MarkerData:
    from scipy.interpolate import CubicSpline

    # In stance the foot pivots about its heel, and then about its ball.
    knots = np.array([0.0, 0.06, 0.13, 0.22, 0.32, 0.42, 0.5, 0.56, STANCE])
    pitch = np.radians([16.0, 7, 1, 0, -1, -4, -13, -30, -52])
    pivot = np.where(pitch > 0, HEEL, BALL)
    x = pivot * (1 - np.cos(pitch)) - ANKLE_HEIGHT * np.sin(pitch)
    y = ANKLE_HEIGHT * np.cos(pitch) - pivot * np.sin(pitch)
    swing = [(0.72, 0.42, 0.225, -0.95), (0.82, 0.8, 0.145, -0.4), (0.92, 1.15, 0.105, 0.15)]
    keys = np.vstack([np.column_stack([knots, x, y, pitch]), swing])
    keys[:, 1] -= STRIDE * keys[:, 0]
    path = CubicSpline(np.append(keys[:, 0], 1), np.vstack([keys[:, 1:], keys[0, 1:]]), bc_type="periodic")

    names, positions = [], []
    for side, strike, z in _SIDES:
        x, y, pitch = path(phase - strike).T
        ankle, axes = np.column_stack([x + STRIDE * phase, y, 0 * x + z]), so3_exp(np.outer(pitch, (0, 0, 1)))
        for marker in model.structure.description.markers:
            if marker.body == f"foot_{side}":
                names.append(marker.name)
                positions.append(ankle + axes @ marker.location)
    return MarkerData(phase * PERIOD, names, np.stack(positions, axis=1))
