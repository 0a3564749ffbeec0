"""How pose IK takes its steps, and what it reports."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from ...base.arrays import Floats, InArrays
from ...base.engine import core
from ...base.errors import InputError, require_choice
from ...kinematics.poses import Reference


@dataclass(frozen=True, kw_only=True)
class IKSolver:
    """Newton's method for `solve_ik`: q += step_length * J^T (J J^T + damping^2 I)^-1 error.

    Attributes:
        form: The error of a whole pose, and the Jacobian that goes with it. "spatial" is the twist
            log(target pose^-1), and "body" is log(pose^-1 target). "world_aligned" takes the difference of the
            positions and the rotation vector apart; it needs the fewest iterations.
        damping: Lambda, where 0 gives the pseudoinverse. "adaptive" makes it vanish with the error, and grow after a
            step that did not help; it also weighs metres by the mechanism's size.
        step_length: A share of the Newton step; "adaptive" halves it until the step helps.
        max_iterations: For each start.
        restarts: The most further starts, if the first fails.
        seed: For the restarts. The same seed gives the same answer, in a batch or alone.
        position_tolerance: m.
        orientation_tolerance: rad.
        limits: Whether joint limits count.
    """

    form: Reference = "world_aligned"
    damping: float | Literal["adaptive"] = "adaptive"
    step_length: float | Literal["adaptive"] = 1.0
    max_iterations: int = 200
    restarts: int = 300
    seed: int = 0
    position_tolerance: float = 1e-6
    orientation_tolerance: float = 1e-6
    limits: bool = True

    def __post_init__(self) -> None:
        require_choice(self.form, get_args(Reference), "form")
        for name in "max_iterations", "restarts", "seed":
            if not isinstance(value := getattr(self, name), Integral) or not 0 <= int(value) < 2**24:
                raise InputError(f"{name} is {value!r}", f"Give a whole number from 0 to {2**24 - 1}.")
        for name in "damping", "step_length", "position_tolerance", "orientation_tolerance":
            value, adapts = getattr(self, name), "tolerance" not in name
            is_number = isinstance(value, Real) and (0 < float(value) < math.inf or (value == 0 and name == "damping"))
            if not (is_number or (adapts and isinstance(value, str) and value == "adaptive")):
                raise InputError(f"{name} is {value!r}", "Give a positive number" + ', or "adaptive"' * adapts + ".")

    def _build(self, problem: core.PoseProblem, branches: core.BranchMethod | None = None) -> core.PoseSolver:
        damping, step = (-1.0 if isinstance(value, str) else float(value) for value in (self.damping, self.step_length))
        return core.PoseSolver(
            problem,
            get_args(Reference).index(self.form),
            damping,
            step,
            int(self.max_iterations),
            float(self.position_tolerance),
            float(self.orientation_tolerance),
            bool(self.limits),
            int(self.restarts),
            int(self.seed),
            branches if self.limits else None,
        )


class IKStatus(StrEnum, metaclass=InArrays):
    """Why `solve_ik` stopped.

    Attributes:
        UNREACHABLE: No start led to the target, even without the joint limits.
        JOINT_LIMITS: It is reached, but only outside them.
        COLLISION: It is reached, but every solution found collides.
        REJECTED: It is reached, but the user's cost rules out every solution found.
        TASK_UNMET: It is reached, but no solution found has the user's tasks within their tolerances.
        STALLED: The descent ended short of it, for want of restarts or by the solver's other settings.
        INVALID_TARGET: Only in a batch: this row's target holds NaN or infinity.
    """

    SOLVED = "solved"
    UNREACHABLE = "unreachable"
    JOINT_LIMITS = "joint_limits"
    COLLISION = "collision"
    REJECTED = "rejected"
    TASK_UNMET = "task_unmet"
    STALLED = "stalled"
    ITERATION_LIMIT = "iteration_limit"
    INVALID_TARGET = "invalid_target"


@dataclass(frozen=True, eq=False)
class IKHistory:
    """A row for each start and each iteration after it. A step that was refused repeats the row before.

    Attributes:
        restart: (rows,): 0 for the user's start.
        position_error: (rows,), m; the largest, if there are several frames.
        orientation_error: (rows,), rad.
        q: (rows, nq).
    """

    restart: NDArray[np.int_]
    position_error: Floats
    orientation_error: Floats
    q: Floats


@dataclass(frozen=True, eq=False)
class IKResult:
    """For one target the fields are plain numbers; for a batch they are arrays of its shape.

    Attributes:
        q: (..., nq), within the limits. Without success it is the nearest that was found.
        success: Both errors are within their tolerances, and nothing collides.
        status: IKStatus.
        position_error: m, or 0 if no position was asked for; (..., frames) for several frames.
        orientation_error: rad, likewise.
        iterations: Over all starts.
        restarts: How many further starts were tried.
        start: (..., nq): the start that led to q.
        start_moved: The given start was outside the limits, and was moved inside.
        history: If it was asked for.
    """

    q: Floats
    success: Any
    status: Any
    position_error: Any
    orientation_error: Any
    iterations: Any
    restarts: Any
    start: Floats
    start_moved: Any
    history: IKHistory | None = None
    _remarks: Any = field(default="", repr=False)  # For each target, what the status alone does not say.

    @property
    def reason(self) -> Any:
        """Why it stopped, in words."""
        frames = tuple(range(np.ndim(self.success), np.ndim(self.position_error)))
        errors = (np.max(error, axis=frames) for error in (self.position_error, self.orientation_error))
        with np.errstate(invalid="ignore"):
            return np.frompyfunc(_explain, 5, 1)(
                np.array(self.status, object), *errors, self.start_moved, self._remarks
            )


_REASONS = {
    IKStatus.SOLVED: "Solved.",
    IKStatus.UNREACHABLE: "The target is out of reach.",
    IKStatus.JOINT_LIMITS: "The target can be reached only outside the joint limits.",
    IKStatus.COLLISION: "Every solution that was found collides.",
    IKStatus.REJECTED: "The user's cost rules out every solution that was found.",
    IKStatus.TASK_UNMET: "The target is reached, but the tasks could not be met as well.",
    IKStatus.STALLED: "The descent stalled.",
    IKStatus.ITERATION_LIMIT: "The iterations ran out.",
    IKStatus.INVALID_TARGET: "The target holds NaN or infinity.",
}


def _explain(status: IKStatus, position: float, orientation: float, start_moved: bool, remark: str) -> str:
    sentences = [_REASONS[status]]
    gap = " and ".join(f"{error:.3g} {unit}" for error, unit in ((position, "m"), (orientation, "rad")) if error > 0)
    if gap and status not in (IKStatus.SOLVED, IKStatus.COLLISION, IKStatus.REJECTED, IKStatus.TASK_UNMET):
        sentences.append(f"The nearest pose found is {gap} from the target.")
    if remark:
        sentences.append(remark)
    if start_moved:
        sentences.append("The start was moved inside the joint limits.")
    return " ".join(sentences)
