"""Every joint solution for a target, best first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Floats
from ...base.errors import InputError
from ...kinematics.chains import Match, chain_of, recall
from ...kinematics.singularities import analyse
from ...model.model import Model
from ..obstacles import obstacles_of
from .arm_families import ArmFamily, arm_of
from .preference import NEAREST, Costs, Preference
from .problem import as_poses
from .redundant_arms import RedundantArm, as_redundancy, redundant_arm
from .selection import Ranking, RejectedBranches, Selection, on_rows, with_all_turns

if TYPE_CHECKING:
    from ...collision.scene import CollisionScene


@dataclass(frozen=True, eq=False)
class IKBranches:
    """The solutions for a target, best first. In a batch, `k` is the largest count, and other rows are NaN.

    Attributes:
        q: (..., k, nq): verified to 1e-6 m and rad, within the limits, and not rejected.
        count: (...).
        complete: (...): there are no others. Otherwise these are a sample, as of a continuum.
        family: The kind of arm, which decides the method.
    """

    q: Floats
    count: Any
    complete: Any
    family: ArmFamily
    # The rest is worked out when it is asked for, from a ranking; or from the target, the start and the redundancy.
    _job: "_Job" = field(repr=False)
    _known: Ranking | bytes | tuple[Floats, Floats, Sequence[float]] = field(repr=False)
    _spare: RedundantArm | None = field(default=None, repr=False)

    @property
    def costs(self) -> Mapping[str, Floats]:
        """Each (..., k): the costs that have a weight, unweighted; the "user" cost; and the weighted "total"."""
        return self._selection.costs

    @property
    def rejected(self) -> RejectedBranches:
        """The solutions that cannot be used, each with its reason."""
        return self._selection.rejected

    @cached_property
    def singular(self) -> Any:
        """(..., k): the frame has lost a direction of motion there; see `singularity`."""
        return on_rows(self.q, lambda q: analyse(self._job.chain, q).singular, False)

    @cached_property
    def redundancy_parameter(self) -> str | None:
        """For an arm with one joint to spare: "swivel", or a coordinate's name."""
        return self._spare.parameter if self._spare else None

    @cached_property
    def redundancy(self) -> Floats | None:
        """(..., k): that parameter's value in each solution."""
        return on_rows(self.q, self._spare.value_at, np.nan) if self._spare else None

    def __getstate__(self) -> dict[str, Any]:
        """The solvers do not pickle, so the rest is worked out now."""
        rest = {name: getattr(self, name) for name in ("singular", "redundancy_parameter", "redundancy", "_selection")}
        return vars(self) | rest | dict.fromkeys(["_job", "_known", "_spare"])

    @cached_property
    def _selection(self) -> Selection:
        job, spare, known = self._job, self._spare, self._known
        if isinstance(known, bytes):
            known = np.frombuffer(known)[:16].reshape(4, 4), np.frombuffer(known)[16:], ()
        if not isinstance(known, Ranking):
            target, start, values = known
            outside = (spare.list(target, start, values) if spare else job.arm.list(target, start))[3]
            known = Ranking(job.chain, self.q, outside, start, Costs(NEAREST, job.chain, None), None)
        return known.selection

    @property
    def success(self) -> Any:
        """(...): there is a solution."""
        return self.count > 0

    @property
    def status(self) -> Any:
        """(...): "solved" or "no_solution"."""
        return np.array(["no_solution", "solved"], object)[np.asarray(self.success, int)]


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
            spread over the range, with the start's own and that of `solve_ik`'s answer.
        redundancy_parameter: "swivel", or the coordinate to hold at those values; chosen from the geometry by default.
        prefer: How to rank them; by distance from the start by default.
    """
    try:  # Even a call of `recall` would show in the time.
        job: _Job = model.structure.remembered[_Job, frame, match, axis]  # type: ignore[index]
    except (KeyError, TypeError, AttributeError):
        job = recall(model, _Job, frame, match, axis)
    if match != "pose":
        target = as_poses(job.chain, target)
    if start is None:
        start = model.default_q
    is_ranked = all_turns or prefer is not None or scene is not None or margin
    if job.quick and not is_ranked and redundancy is None and redundancy_parameter is None:
        if found := job.quick.solve_one(target, start):
            result = object.__new__(IKBranches)  # A frozen class's own initialiser would add a third to the time.
            own = result.__dict__
            own["q"], own["count"], own["complete"], own["_known"] = found
            own["family"], own["_job"] = job.family, job
            return result
        q, count, complete, target, start = job.quick.solve(target, start, None, False)
        return IKBranches(q, count, complete, job.family, job, (target, start, ()))
    spare = job.spare if redundancy_parameter is None else redundant_arm(job.arm, redundancy_parameter)
    if spare:
        q, count, complete, outside, start = spare.list(
            target, start, values := as_redundancy(redundancy), bool(is_ranked)
        )
        if not is_ranked:  # `outside` is then the target.
            return IKBranches(q, count, complete, spare.family, job, (outside, start, values), spare)
    elif redundancy is None and redundancy_parameter is None:
        q, count, complete, outside, start = job.arm.list(target, start)
    else:
        joints, freedoms = len(job.chain.moving), job.chain.rank
        fault = "has no closed form with one held" if joints == freedoms + 1 else f"has {joints - freedoms} to spare"
        raise InputError(
            f"a redundancy is for chains of hinges with one to spare, and this chain of {joints} joints {fault}",
            "Leave it out, or fix joints with model.with_locked.",
        )
    obstacles = obstacles_of(model, scene, margin)
    costs = Costs(NEAREST if prefer is None else prefer, job.chain, scene)
    if prefer and prefer.gradient and not prefer.cost:
        raise InputError("a gradient alone cannot rank solutions", "Give the Preference its cost too.")
    ranking = Ranking(job.chain, with_all_turns(job.chain, q) if all_turns else q, outside, start, costs, obstacles)
    if is_ranked:
        q, count = ranking.selection.q, ranking.selection.count
    return IKBranches(q, count, complete, (spare or job.arm).family, job, ranking, spare)


class _Job:
    """All that does not depend on the target."""

    def __init__(self, model: Model, frame: str, match: Any, axis: Any) -> None:
        if isinstance(frame, list | tuple):
            raise InputError("branches are listed for one frame", "Give its name; solve_ik takes several.")
        self.chain = chain_of(model, frame, match, axis)
        self.arm = arm_of(self.chain)
        self.family = self.arm.family
        self.spare = redundant_arm(self.arm, None)
        self.quick = None if self.spare or self.arm.family is ArmFamily.PLANAR else self.arm.method
