"""The rows of a program, and the runs of them that are made without a stop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats, as_floats, require_finite
from ...base.errors import InputError, require_choice
from ...model.arguments import as_finite, as_fixed_pose
from ...numerics.quaternions import make_pose

KINDS = ("joint", "linear", "arc")
_MOST = {"speed": (20, "m/s"), "blend": (1, "m"), "dwell": (3600, "s")}


@dataclass(frozen=True, eq=False)
class Move:
    """The move to a target, and then what happens there: the gripper's move, the grasp or release, and the dwell.

    Attributes:
        pose: Of the tool: (4, 4), or (3,) where only positions count. None for a joint target, or to stay.
        kind: "joint", "linear" or "arc". Two arcs in a row give the middle and the end of one.
        speed: m/s, of the tool; None is as fast as the limits allow.
        blend: m: from so far, a corner is rounded. A joint move with any blend passes its target without stopping.
        dwell: s.
        grasp: The name of an obstacle, which is then held.
        release: That of a held object, which is then an obstacle.
        joints: By coordinate. A gripper's are set after the move, and all others during it.
    """

    pose: ArrayLike | None = None
    kind: str = "joint"
    speed: float | None = None
    blend: float = 0.0
    dwell: float = 0.0
    grasp: str | None = None
    release: str | None = None
    joints: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_choice(self.kind, KINDS, "move")
        for name, (most, unit) in _MOST.items():
            value = getattr(self, name)
            if (name, value) != ("speed", None) and not (name == "speed") * 1e-5 <= as_finite(value, name) <= most:
                raise InputError(f"the {name} is {value:g}", f"Give a positive number of {unit}, up to {most}.")
        if self.pose is not None:
            pose = require_finite(as_floats(self.pose, "pose"), "pose")
            vars(self)["pose"] = make_pose(pose) if pose.shape == (3,) else as_fixed_pose(pose, "pose")
        if not isinstance(self.joints, Mapping):
            raise InputError("joints is no mapping", 'Write {"elbow": 1.2}.')
        vars(self)["joints"] = {name: float(as_finite(value, name)) for name, value in self.joints.items()}


class RowError(InputError):
    """A move that cannot be meant. `row` counts from 0."""

    row: int

    @classmethod
    def at(cls, row: int, cause: str, remedy: str) -> "RowError":
        error = cls(f"at target {row + 1}, {cause}", remedy)
        error.row = row
        return error


@dataclass(eq=False)
class Stuck(Exception):
    """Ends the planning. `place` is a fractional index into the moves, where the start is -1."""

    code: str
    place: float
    cause: str  # Whole sentences.
    q: Floats


def runs_of(moves: Sequence[Move], grippers: frozenset[str]) -> list[range]:
    def goes_on(move: Move, following: Move) -> bool:
        if move.pose is None or following.pose is None or move.speed != following.speed:
            return False
        if move.dwell or move.grasp or move.release or grippers & move.joints.keys():
            return False
        if "joint" in (move.kind, following.kind):
            return (
                move.kind == following.kind
                and bool(move.blend)
                and not (move.joints or following.joints.keys() - grippers)
            )
        return True

    firsts = [0, *(n for n in range(1, len(moves)) if not goes_on(moves[n - 1], moves[n]))]
    return [range(*ends) for ends in zip(firsts, [*firsts[1:], len(moves)], strict=True)]


def poses_of(moves: Sequence[Move]) -> Floats:
    return np.array([move.pose for move in moves])
