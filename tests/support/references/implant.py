"""The knee's load, beside what an instrumented implant measured."""

from typing import NamedTuple

import numpy as np

WEIGHT = 75 * 9.81  # N
KNEE = "walker_knee_l"


class Score(NamedTuple):
    """Forces are in body weights, over the frames that have moments."""

    frames: float  # Their share.
    rms: float
    covered: float
    half_width: float
    medial_share: float  # Its RMS error.


def score(analysis, path):
    time, medial, _, total = np.loadtxt(path, delimiter=",", skiprows=1).T
    found, edges = analysis.muscles, analysis.results["muscle_bands"].joints[KNEE]
    curves = np.linalg.norm(found.joint_reactions()[KNEE][:, :3], axis=1), *edges, found.medial_shares()[KNEE]
    force, low, high, share = (np.interp(time, found.time, curve) for curve in curves)
    known = np.isfinite(force)
    return Score(
        known.mean(),
        np.sqrt(np.mean((force - total)[known] ** 2)) / WEIGHT,
        np.mean(((low <= total) & (total <= high))[known]),
        np.mean((high - low)[known]) / 2 / WEIGHT,
        np.sqrt(np.nanmean((share - medial / total)[total > WEIGHT] ** 2)),
    )
