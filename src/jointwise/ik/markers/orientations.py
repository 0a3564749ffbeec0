"""Measured orientations in a marker fit: each sensor is three unit vectors, followed like markers."""

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats, as_floats
from ...base.errors import InputError
from ...base.references import OrientationData
from ...kinematics.poses import forward_kinematics
from ...model.model import Model, require_model
from ...numerics.lie import so3_exp, so3_log
from ...numerics.signals.resampling import neighbours


def calibrate_orientations(model: Model, orientations: OrientationData, q: ArrayLike | None = None) -> OrientationData:
    """The same data, with the mounts that make its first frame match the pose q, by default `model.default_q`."""
    require_model(model)
    q = model.default_q if q is None else as_floats(q, "q", (model.nq,))
    if np.isnan(orientations.rotations[0]).any() or q.ndim != 1:
        raise InputError("calibration needs one pose, and a first frame with every sensor")
    mounts = _frame_axes(model, q, orientations).swapaxes(-1, -2) @ orientations.rotations[0]
    return OrientationData(orientations.time, orientations.frames, orientations.rotations, mounts)


def _frame_axes(model: Model, q: Floats, orientations: OrientationData) -> Floats:
    return np.stack([forward_kinematics(model, q, frame)[..., :3, :3] for frame in orientations.frames], axis=-3)


def rotations_at(orientations: OrientationData, time: Floats) -> Floats:
    """(n_frames, n_sensors, 3, 3), turning steadily between samples; NaN outside them."""
    for matrices in (orientations.mounts, orientations.rotations):
        so3_log(matrices)  # Refuses what is no rotation.
    before, after, share = neighbours(orientations.time, time)
    start, end = orientations.rotations[before], orientations.rotations[after]
    rotations = start @ so3_exp(so3_log(start.swapaxes(-1, -2) @ end) * share[:, None, None])
    if np.isnan(rotations).all():
        raise InputError(
            f"the orientations, from {orientations.time[0]:g} to {orientations.time[-1]:g} s, do not cover any frame",
            "Put them on the markers' clock.",
        )
    return rotations


def with_measured_axes(positions: Floats, orientations: OrientationData, time: Floats) -> Floats:
    """For the core: each frame's markers, and then what was measured of its `sensor_axes`."""
    axes = rotations_at(orientations, time).swapaxes(-1, -2).reshape(len(time), -1, 3)
    return np.concatenate([positions, axes], axis=1)


def sensor_axes(model: Model, orientations: OrientationData) -> list[tuple[int, list[float]]]:
    """For the core: the x, y and z of each sensor in turn, each as an axis of the tree and a vector in its frame."""
    rows = []
    for name, mount in zip(orientations.frames, orientations.mounts, strict=True):
        frame = model.structure.compiled.frames[model.structure.frame(name)]
        axis, pose = model.structure.compiled.places[frame.body]
        rows += [(axis, vector) for vector in ((pose @ frame.pose)[:3, :3] @ mount).T.tolist()]
    return rows


def angle_between(chords: Floats) -> Floats:
    """From how far each of a sensor's three axes is off, (..., 3 * sensors), the angle between the orientations."""
    squares = np.sum(chords.reshape(*chords.shape[:-1], chords.shape[-1] // 3, 3) ** 2, axis=-1)
    return 2 * np.arcsin(np.minimum(np.sqrt(squares / 8), 1))
