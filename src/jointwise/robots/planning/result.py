"""What `plan_path` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats, Indices, as_floats
from ..timing.paths import JointPath


@dataclass(frozen=True, eq=False)
class PathFailure:
    """Where and why a path breaks. docs/robots/plan.md lists the codes.

    Attributes:
        code: As the finding has it.
        target: An index into the targets: 2.4 is 40% of the way from 2 to 3, and -1 is the start.
        cause: Whole sentences.
        position: (3,), m: the tool's place there.
        q: (nq,): the configuration that came nearest.
    """

    code: str
    target: float
    cause: str
    position: Floats
    q: Floats

    @property
    def message(self) -> str:
        """The place and the cause. It counts targets from 1."""
        x, y, z = np.round(self.position, 3) + 0.0
        return (
            f"{describe_place(self.target).capitalize()}, with the tool at ({x:g}, {y:g}, {z:g}) m: "
            f"{self.cause[0].lower()}{self.cause[1:]}"
        )


def describe_place(target: float) -> str:
    first, share = int(target // 1), target % 1
    if (off := abs(target - round(target))) < 0.005:
        return ("at " if off < 1e-6 else "next to ") + (
            "the start" if round(target) < 0 else f"target {round(target) + 1}"
        )
    return f"at {share:.0%} of the way from {'the start' if first < 0 else f'target {first + 1}'} to target {first + 2}"


@dataclass(frozen=True, eq=False)
class BranchChoice:
    """The candidates at a target where the branch could be chosen.

    Attributes:
        target: Its index among the targets.
        q: (k, nq): the chosen one, and then the others from good to bad.
        extra_cost: (k,), s: what the best whole path through each costs beyond the chosen; infinite if none.
        reasons: Why there is none; otherwise "".
    """

    target: int
    q: Floats
    extra_cost: Floats
    reasons: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class PathPlan:
    """With a failure, the path is None and the arrays are empty.

    Attributes:
        path: None after a failure.
        failure: Where and why there is no path.
        s: (targets,): the path's parameter at each. At a blended corner it is that of the blend's middle.
        times: For `timed_trajectory`, if times were given: one a waypoint, and NaN where there is none.
        choices: The branches that were open at the targets.
        detours: The targets that are reached by a way round an obstacle.
    """

    path: JointPath | None
    failure: PathFailure | None
    s: Floats
    times: Floats | None
    choices: tuple[BranchChoice, ...]
    detours: Indices
    # With each waypoint's u on them; and for a program, values of s with their places.
    _lines: tuple[Callable[[Floats], Floats], Floats] | None = field(default=None, repr=False)
    _places: tuple[Floats, Floats] | None = field(default=None, repr=False)

    @property
    def success(self) -> bool:
        return self.failure is None

    def place(self, s: float) -> float:
        """A value of the path's parameter as a fractional index into the targets, where the start is -1."""
        return float(np.interp(s, *self._places or (np.append(0, self.s), np.arange(-1, len(self.s)))))

    def tool_poses(self, s: ArrayLike) -> Floats:
        """The poses on the lines, (..., 4, 4), as `check_trajectory` takes for its reference. NaN for joint moves."""
        s = as_floats(s, "s")
        if self._lines is None or self.path is None:
            return np.full((*s.shape, 4, 4), np.nan)
        lines, u = self._lines
        return lines(np.interp(s.ravel(), self.path.s, u)).reshape(*s.shape, 4, 4)

    @property
    def status(self) -> str:
        """Either "solved", or the failure's code."""
        return self.failure.code if self.failure else "solved"
