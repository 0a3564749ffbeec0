"""The medial and the lateral share of a knee's load, from the balance of two contacts in the frontal plane."""

import numpy as np

from ...base.arrays import Floats
from ...model.model import Model
from ..skeleton.limbs import find_parts

_APART = 0.11  # Of the shank's length: the contacts are about 45 mm apart in an adult.
_LOADED = 0.3  # Of the greatest load. Under less, ligaments balance the knee, and shares mean nothing.


def medial_shares(model: Model, reactions: dict[str, Floats]) -> dict[str, Floats]:
    """By knee: (n_frames,), from 0 to 1. Where one side would have to pull, the other has all."""
    shares, parts = {}, find_parts(model)
    for side, inward in (("r", -1), ("l", 1)):
        if (shank := parts.get(f"shank_{side}")) and shank.joint.name in reactions:
            force, moment = (part @ shank.axes for part in np.hsplit(reactions[shank.joint.name], 2))
            load = np.where(-force[:, 1] > _LOADED * np.fmax.reduce(np.abs(force[:, 1])), -force[:, 1], np.nan)
            shares[shank.joint.name] = np.clip(0.5 + inward * moment[:, 0] / load / (_APART * shank.length), 0, 1)
    return shares
