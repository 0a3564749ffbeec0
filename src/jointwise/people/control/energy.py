"""Metabolic power, after Minetti and Alexander (1997), J. Theor. Biol. 186, 467-476."""

import numpy as np

from ...base.arrays import Floats
from ..muscles.hill import Geometry, Muscles


def full_power(muscles: Muscles, geometry: Geometry) -> Floats:
    """W, (..., muscles), at an activation of 1, to which it is proportional. Tendons are rigid."""
    span = np.maximum(geometry.lengths - muscles.slack_length, 1e-9)
    shortening = -geometry.speeds * span / np.hypot(span, muscles.height)
    x = np.clip(shortening / muscles.max_speed, -1.0, 1.0)
    rate = (0.054 + 0.506 * x + 2.46 * x**2) / (1 - 1.13 * x + 12.8 * x**2 - 1.64 * x**3)
    return muscles.max_force * muscles.max_speed * rate
