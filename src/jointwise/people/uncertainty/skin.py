"""Soft-tissue artefact: how a segment's markers move together over its bone.

They shift and turn as one rigid cluster. Most of that is a fixed linear function of the neighbouring joints' excursion
from the calibration pose, which is the model's default one; its coefficients are unknown, and as likely of either sign.
The rest is wobble, which is smooth in time and differs between strides.
"""

import re
from typing import NamedTuple

import numpy as np

from ...base.arrays import Floats, times
from ...ik.markers.gain import LinearFit
from ...kinematics.poses import forward_kinematics
from ...model.description import WORLD
from ..lab.feet import up_direction
from ..skeleton.limbs import find_parts


class _Tissue(NamedTuple):
    """Standard deviations, for each radian of excursion."""

    shift: float  # m, along each axis
    tilt: float  # rad, across the segment
    twist: float  # rad, about its long axis


# The thigh's and the shank's are set on bone pins and fluoroscopy (Cereatti et al., J Biomech, 2017). No such data was
# at hand for the others, which are assumed to be like the shank's.
_TISSUES = {
    "thigh": _Tissue(0.010, 0.095, 0.11),
    "shank": _Tissue(0.004, 0.038, 0.044),
    "pelvis": _Tissue(0.005, 0.035, 0.02),
    "foot": _Tissue(0.003, 0.034, 0.034),
}
_OTHER = _Tissue(0.005, 0.04, 0.06)
_NAMES = {"thigh": "fem|thigh", "shank": "tib|shank", "pelvis": "pelvis", "foot": "foot|calc|toe|talus"}
_WOBBLE, _WOBBLE_TIME = 0.2, 0.1  # rad of excursion that would move the skin as much; and s, over which it changes
_ADULT = 0.4  # m, of a thigh. Shifts go with the subject's size.


class Skin:
    """`size` multiplies all of it."""

    def __init__(self, linear: LinearFit, size: float, draws: int, rng: np.random.Generator) -> None:
        model, self._linear, self._rng = linear.model, linear, rng
        parts = find_parts(model)
        kinds = {part.body: name.split("_")[0] for name, part in parts.items()}
        scale = parts["thigh_r"].length / _ADULT if parts else 1.0
        self._bodies = list(dict.fromkeys(marker.body for marker in linear.markers if marker.body != WORLD))
        self._modes = np.zeros((len(self._bodies), len(linear.markers), 3, 6))  # In each body's axes.
        self._drivers = np.zeros((len(self._bodies), model.nq))
        turning = model.structure.angles.turning - model.structure.angles.root
        for n, body in enumerate(self._bodies):
            kind = kinds.get(body) or next(
                (kind for kind, words in _NAMES.items() if re.search(words, body, re.IGNORECASE)), ""
            )
            tissue, worn = _TISSUES.get(kind, _OTHER), np.array([marker.body == body for marker in linear.markers])
            arms = np.array([marker.location for marker in linear.markers])[worn]
            long = up_direction(model) @ forward_kinematics(model, model.default_q, body)[:3, :3]
            axes = tissue.tilt * np.eye(3) + (tissue.twist - tissue.tilt) * np.outer(long, long)
            self._modes[n, worn, :, :3] = size * scale * tissue.shift * np.eye(3)
            self._modes[n, worn, :, 3:] = size * np.cross(axes[None], (arms - arms.mean(axis=0))[:, :, None], axis=1)
            names = {
                name
                for joint in model.structure.joints
                if body in (joint.parent, joint.child)
                for name in joint.velocity_names
            }
            names |= {
                name
                for key, part in parts.items()
                if part.body == body and key.startswith("foot")
                for name in part.joint.velocity_names
            }
            self._drivers[n] = [name in names & turning for name in model.coordinate_names]
        self._coefficients = rng.standard_normal((len(self._bodies), model.nq, 6 * draws)) * self._drivers[..., None]

    def effects(self, by_marker: Floats) -> Floats:
        """(frames, nv, bodies, 6): what each mode does to the fit, whose gain in the bodies' axes is `by_marker`."""
        modes = self._modes.transpose(1, 2, 0, 3).reshape(by_marker.shape[2], -1)
        return times(by_marker, modes).reshape(*by_marker.shape[:2], -1, 6)

    def _excursions(self, q: Floats) -> Floats:
        return np.asarray(q - self._linear.model.default_q)

    def spreads(self, q: Floats) -> tuple[Floats, float]:
        """The modes' standard deviations: of the part that repeats, (frames, bodies), and of the wobble."""
        return np.sqrt(self._excursions(q) ** 2 @ self._drivers.T), _WOBBLE

    def repeating(self, q: Floats, draws: slice) -> Floats:
        """(frames, 6 bodies, draws)."""
        coefficients = self._coefficients.reshape(*self._coefficients.shape[:2], 6, -1)[..., draws]
        modes = np.matmul(
            self._excursions(q), coefficients.swapaxes(0, 1).reshape(coefficients.shape[1], -1), dtype="f4"
        )
        return modes.reshape(len(q), 6 * len(self._bodies), -1)

    def wobble(self, time: Floats, draws: int) -> Floats:
        """Likewise."""
        knots = np.arange(time[0] - 2 * _WOBBLE_TIME, time[-1] + 3 * _WOBBLE_TIME, _WOBBLE_TIME)
        bumps = np.exp(-0.5 * ((time[:, None] - knots) / _WOBBLE_TIME) ** 2)
        bumps *= _WOBBLE / np.linalg.norm(bumps, axis=1, keepdims=True)
        heights = self._rng.standard_normal((len(knots), 6 * len(self._bodies) * draws))
        return np.matmul(bumps * (bumps > 1e-9), heights, dtype="f4").reshape(len(time), -1, draws)
