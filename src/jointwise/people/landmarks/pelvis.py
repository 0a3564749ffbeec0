"""The pelvis's anatomical axes, and the hip centres, from its landmarks."""

import numpy as np

from ...base.arrays import Floats


def axes_from(lateral: Floats, forward: Floats) -> Floats:
    """(3, 3): columns forward, up and to the right. `lateral` points right, and is kept exactly."""
    right = lateral / np.linalg.norm(lateral)
    up = np.cross(right, forward)
    up /= np.linalg.norm(up)
    return np.column_stack([np.cross(up, right), up, right])


def hip_centres(
    right: Floats, left: Floats, back: Floats, leg_length: float | None = None, radius: float = 0.0
) -> Floats:
    """(2, 3), right and left, from the anterior superior iliac spines and the middle of the posterior ones.

    The regression of Harrington et al. (J Biomech 40, 2007), on scans of adults and children. It is for the bones'
    landmarks, which lie `radius` beneath the markers' centres.
    """
    middle = (right + left) / 2
    axes = axes_from(right - left, middle - back)
    width, depth = np.linalg.norm(right - left), np.linalg.norm(middle - back) - 2 * radius
    forward = -0.24 * depth - 0.0099 - radius
    if leg_length:
        up, out = -0.16 * width - 0.04 * leg_length - 0.0071, 0.28 * depth + 0.16 * width + 0.0079
    else:
        up, out = -0.30 * width - 0.0109, 0.33 * width + 0.0073
    return middle + np.array([[forward, up, out], [forward, up, -out]]) @ axes.T
