"""By how much a sampled motion must be slowed to keep its limits."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from ...base.arrays import Indices
from ..setup.torques import joint_torques, motor_loads
from ..timing.checks import Check, CheckStatus
from ..timing.limits import OF_DRIVES, POWERS, Bounds
from .checks import SLACK, drive_curves
from .samples import Samples
from .support import FloorLoads, Support

OF_DYNAMICS = (*OF_DRIVES, "rms_torque", "support", "pulling", "friction", "balance")
_LADDER = (1.0, 1.1, 1.25, 1.5, 2.0, 3.0, 5.0, 10.0, 100.0)
_FIRST_LOOK = 30  # Frames that failed are tried before all.


def slowing(
    checks: Mapping[str, Check], bounds: Bounds, samples: Samples, support: Support | None, loads: FloorLoads | None
) -> float:
    """The least factor found that mends all that depends on speed; 1 if none fails, and infinite if none does.

    It is sought on a ladder, since a walk that balances at one pace may fall at a slower one.
    """
    failed = [check for check in checks.values() if check.status is CheckStatus.FAILED]
    least = max((c.usage ** (1 / POWERS[c.name]) for c in failed if c.name in POWERS.keys() - OF_DRIVES), default=1.0)
    if not (any(check.name in OF_DYNAMICS for check in failed) or (support and least > 1)):
        return least
    doubtful = np.flatnonzero(~loads.feasible) if loads else np.empty(0, int)

    def works(factor: float) -> bool:
        v, a = samples.v / factor, samples.a / factor**2
        if support:
            if len(doubtful) and not support.loads(_spread(doubtful), factor).feasible.all():
                return False
            tau = support.loads(None, factor).tau
        else:
            tau = joint_torques(bounds.robot, samples.q, v, a)
        curves = drive_curves(bounds, tau, v, a)
        is_hot = motor_loads(bounds.robot, tau, v, a).rms_torque(samples.time) > bounds.robot.drives.rated_torque
        is_over = any((curve > (1 + SLACK / 2) * bounds.stated[kind]).any() for kind, curve in curves.items())
        return bool(np.isfinite(tau).all() and not is_over and not is_hot.any())

    return _least(works, [least * rung for rung in _LADDER])


def _spread(rows: Indices) -> Indices:
    return rows[:: len(rows) // _FIRST_LOOK + 1]


def _least(works: Callable[[float], bool], ladder: list[float]) -> float:
    at = next((n for n, factor in enumerate(ladder) if works(factor)), None)
    if not at:
        return math.inf if at is None else ladder[0]
    low, high = ladder[at - 1], ladder[at]
    while high > 1.01 * low:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if works(middle) else (middle, high)
    return high
