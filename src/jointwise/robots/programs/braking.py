"""From a moving state to rest, as quickly as acceleration and jerk allow."""

import math

import numpy as np

from ...base.arrays import Floats
from ..timing.laws import Law, evenly
from ..timing.paths import Curve, JointPath, path_along


def braking(q: Floats, v: Floats, a: Floats, most: Floats, jerk: Floats) -> tuple[JointPath, Law]:
    """A path whose parameter is the time. Each joint has up to three phases of constant jerk."""
    phases = [_phases(*joint) for joint in zip(v, a, most, jerk, strict=True)]
    ends = np.cumsum([durations for durations, _ in phases], axis=1)
    breaks, pieces = np.unique(np.append(0, ends)), []
    for start, span in zip(breaks[:-1], np.diff(breaks), strict=True):
        j = np.array([[*jerks, 0][int(np.sum(own <= start))] for (_, jerks), own in zip(phases, ends, strict=True)])
        pieces.append([q, v, a / 2, j / 6])
        q, v, a = q + span * (v + span * (a / 2 + span * j / 6)), v + span * (a + span * j / 2), a + span * j
    law = evenly(breaks[-1], breaks[-1])
    return path_along(Curve(breaks, np.array(pieces))), law.cut(np.array([32]))


def _phases(v: float, a: float, most: float, jerk: float) -> tuple[list[float], list[float]]:
    if not (v or a):
        return [0.0] * 3, [0.0] * 3
    sign = math.copysign(1, v + a * abs(a) / (2 * jerk))  # Of the speed that is left once the acceleration is gone.
    v, a = sign * v, sign * a
    peak = max(min(math.sqrt(max(jerk * v + a * a / 2, 0)), most), -a)
    level = max((v + (a * a - 2 * peak**2) / (2 * jerk)) / peak, 0) if peak else 0
    return [(a + peak) / jerk, level, peak / jerk], [-sign * jerk, 0, sign * jerk]
