"""What `retarget` found."""

from dataclasses import dataclass, field

import numpy as np

from ..base.arrays import Flags, Floats
from ..report.summary import Summary, Verdict
from ..robots.motions.support import Support
from ..robots.results.check import MotionCheck
from .figure import Figure

BONES = tuple(
    f"{side}_{bone}"
    for bones in (("thigh", "shank"), ("upper_arm", "forearm"))
    for side in ("left", "right")
    for bone in bones
)


@dataclass(frozen=True, eq=False)
class Attempt:
    """One motion of the robot, with the figure that it follows."""

    figure: Figure
    support: Support
    slower: float
    errors: Floats  # (n, bones), rad, from each of the person's bones to the robot's
    feasible: float  # The share of the frames.

    @property
    def error(self) -> float:
        return float(np.mean(self.errors))


@dataclass(frozen=True, eq=False)
class Retargeting:
    """A person's motion on a humanoid.

    Attributes:
        summary: What summary.json holds.
        check: The verdict of `check` on it, with torques and forces.
        slow_down: How many times as long it takes as the person's.
        limb_errors: By bone, (n,), rad: the angle from the person's to the robot's.
    """

    summary: Summary
    check: MotionCheck
    slow_down: float
    limb_errors: dict[str, Floats]
    _attempts: tuple[Attempt, Attempt] = field(repr=False)  # Before any adjustment, and after.
    _length: float = field(repr=False)  # m, of the robot's leg

    @property
    def time(self) -> Floats:
        """(n,), s."""
        return self.check.time

    @property
    def q(self) -> Floats:
        """(n, nq), of `check.robot.model`, with z up and the floor at zero."""
        return self.check.q

    @property
    def contacts(self) -> dict[str, Flags]:
        """By foot, (n,): where it is planted."""
        return self.check.contacts

    @property
    def success(self) -> bool:
        """The limits on position and velocity hold, and nothing collides. It may still not balance."""
        return self.summary.verdict is not Verdict.FAIL

    @property
    def status(self) -> str:
        """Either "solved", or the code of the first finding that fails it."""
        return "solved" if self.success else self.summary.findings[0].code
