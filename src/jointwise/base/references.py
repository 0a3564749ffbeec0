"""Evidence of a motion other than markers: measured orientations, and coordinates from an earlier solution."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats, as_floats, as_time, freeze
from .errors import InputError
from .trial import Table, as_names


@dataclass(frozen=True, eq=False, init=False)
class OrientationData:
    """Measured orientations of segments, as from inertial sensors. The arrays are copied, and read-only.

    Attributes:
        time: (n_frames,), s, on the markers' clock but at any rate.
        frames: The model's frame that carries each sensor.
        rotations: (n_frames, n_sensors, 3, 3): each sensor's axes in the model's world; NaN where unknown.
        mounts: (n_sensors, 3, 3): each sensor's axes in its frame; the identity by default.
    """

    time: Floats
    frames: tuple[str, ...]
    rotations: Floats
    mounts: Floats

    def __init__(
        self, time: ArrayLike, frames: Iterable[str], rotations: ArrayLike, mounts: ArrayLike | None = None
    ) -> None:
        time, frames = as_time(time).copy(), as_names(frames, "frame")
        rotations = as_floats(rotations, "rotations").copy()
        mounts = np.tile(np.eye(3), (len(frames), 1, 1)) if mounts is None else as_floats(mounts, "mounts").copy()
        for name, array, leading in (("rotations", rotations, (len(time),)), ("mounts", mounts, ())):
            if array.shape != (*leading, len(frames), 3, 3) or not frames:
                raise InputError(f"{name} has shape {array.shape}, where {(*leading, len(frames), 3, 3)} is needed")
        if not np.isfinite(mounts).all():
            raise InputError("a mount is not finite")
        rotations[~np.isfinite(rotations).all(axis=(2, 3))] = np.nan
        vars(self).update(time=time, frames=frames, rotations=rotations, mounts=mounts)
        freeze(self)


@dataclass(frozen=True, eq=False, init=False)
class Tracking:
    """Coordinates to stay close to, as in `Tracking(fit.time, fit.coordinate_names, fit.q, sigma=0.05)`.

    Attributes:
        table: In rad and m, at any rate; NaN where there is nothing to track.
        sigma: rad or m: how far the new solution may be expected to lie from it.
    """

    table: Table
    sigma: float

    def __init__(self, time: ArrayLike, names: Iterable[str], values: ArrayLike, sigma: float) -> None:
        vars(self).update(table=Table(time, names, values, False), sigma=sigma)
