"""Every joint solution for a target, best first."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats
from ..base.errors import InputError
from ..kinematics.chains import Chain, Match, chain_of, recall
from ..kinematics.singularities import analyse
from ..model.model import Model
from .arm_families import ArmFamily, arm_of
from .obstacles import obstacles_of
from .pose_problem import as_poses
from .preference import NEAREST, Costs, Preference
from .redundant_arms import RedundantArm, redundant_arm
from .selection import Rejected, Selection, on_rows, select, with_all_turns

if TYPE_CHECKING:
    from ..collision.scene import CollisionScene


@dataclass(frozen=True, eq=False)
class IKBranches:
    """The solutions for a target, best first. In a batch, `k` is the largest count, and other rows are NaN."""

    q: Floats  # (..., k, nq): verified to 1e-6 m and rad, within the limits, and not rejected
    count: Any  # (...)
    complete: Any  # (...): there are no others. Otherwise these are a sample, as of a continuum.
    family: ArmFamily
    # The rest is worked out when it is asked for.
    _context: tuple[Chain, RedundantArm | None, Floats, Floats, Selection | None] = field(repr=False)

    @property
    def costs(self) -> Mapping[str, Floats]:
        """Each (..., k): the costs that have a weight, unweighted; the "user" cost; and the weighted "total"."""
        return self._selection.costs

    @property
    def rejected(self) -> Rejected:
        """The solutions that cannot be used, each with its reason."""
        return self._selection.rejected

    @cached_property
    def singular(self) -> Any:
        """(..., k): the frame has lost a direction of motion there; see `singularity`."""
        return on_rows(self.q, lambda q: analyse(self._context[0], q).singular, False)

    @property
    def redundancy_parameter(self) -> str | None:
        """ "swivel" or a coordinate's name, for an arm with one joint to spare."""
        return self._context[1] and self._context[1].parameter

    @cached_property
    def redundancy(self) -> Floats | None:
        """(..., k): that parameter's value in each solution."""
        return self._context[1] and on_rows(self.q, self._context[1].value_at, np.nan)

    @cached_property
    def _selection(self) -> Selection:
        chain, _, outside, start, made = self._context
        return made or select(chain, self.q, outside, start, Costs(NEAREST, chain, None), None)


def solve_ik_all(
    model: Model,
    frame: str,
    target: ArrayLike,
    start: ArrayLike | None = None,
    *,
    match: Match = "pose",
    axis: str | ArrayLike = "z",
    all_turns: bool = False,
    redundancy: ArrayLike | None = None,
    redundancy_parameter: str | None = None,
    prefer: Preference | None = None,
    scene: "CollisionScene | None" = None,
    margin: float = 0.0,
) -> IKBranches:
    """List the joint solutions for a target, by a method that suits the arm's geometry.

    Each branch appears once, with each joint at its legal turn nearest the start. The arguments that `solve_ik` has
    too mean the same here.

    Args:
        all_turns: List every other whole turn within the limits too. A joint without limits keeps its one.
        redundancy: For an arm with one joint to spare, the value or values at which to solve. By default 24 are
            spread over the range, and the start's own is added.
        redundancy_parameter: "swivel", or the coordinate to hold at those values; chosen from the geometry by default.
        prefer: How to rank them; by distance from the start by default.
    """
    job = recall(model, _Job, frame, match, axis)
    if match != "pose":
        target = as_poses(job.chain, target)
    if start is None:
        start = model.default_q
    spare = job.spare if redundancy_parameter is None else redundant_arm(job.arm, redundancy_parameter)
    if spare:
        q, count, complete, outside, start = spare.list(target, start, redundancy)
    elif redundancy is None and redundancy_parameter is None:
        q, count, complete, outside, start = job.arm.list(target, start)
    else:
        raise InputError(
            f"a redundancy is for chains of hinges with one to spare, and this has {len(job.chain.moving)} joints "
            f"for {job.chain.rank} freedoms",
            "Leave it out, or fix joints with model.with_locked.",
        )
    selection = None
    if all_turns or prefer is not None or scene is not None or margin:
        obstacles = obstacles_of(model, scene, margin)
        costs = Costs(NEAREST if prefer is None else prefer, job.chain, scene)
        if prefer and prefer.gradient and not prefer.cost:
            raise InputError("a gradient alone cannot rank solutions", "Give the Preference its cost too.")
        selection = select(
            job.chain, with_all_turns(job.chain, q) if all_turns else q, outside, start, costs, obstacles
        )
        q, count = selection.q, selection.count
    return IKBranches(
        q, count, complete, spare.family if spare else job.arm.family, (job.chain, spare, outside, start, selection)
    )


class _Job:
    """All that does not depend on the target."""

    def __init__(self, model: Model, frame: str, match: Any, axis: Any) -> None:
        if isinstance(frame, list | tuple):
            raise InputError("branches are listed for one frame", "Give its name; solve_ik takes several.")
        self.chain = chain_of(model, frame, match, axis)
        self.arm = arm_of(self.chain)
        self.spare = redundant_arm(self.arm, None)
