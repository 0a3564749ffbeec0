"""95% bands of muscle and joint forces: the whole problem is solved again for people who might have been measured."""

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Floats, Indices, freeze
from ..moments.measured_loads import load_at
from ..moments.net import JointMoments
from ..uncertainty.bands import ErrorBands
from .problem import LoadProblem
from .reactions import joint_reactions, undetermined_by

_DRAWS, _FRAMES = 40, 1000
_EXPONENTS = (2.0, 2.0, 3.0, 1.5)  # In turn.
_TRUST, _GAIN = 1.0, 0.4  # SDs of the logarithms of the EMG's weight, and of each channel's gain
_ARMS = 0.1  # SD of the logarithm of all of a muscle's moment arms
_IDLE = 0.02  # The most activation that all muscles keep at rest.
_PASSIVE = 0.01  # SD of the moment of a joint's capsule and ligaments, as a share of its muscles' strength
_TIMING = 0.02  # s, SD: each frame is solved alone, though forces take time to rise and fall


@dataclass(frozen=True, eq=False)
class ForceBands:
    """Each band is a pair, its low and its high edge, in N. NaN is unknown, as is all after 1000 solved frames.

    Attributes:
        time: (n_frames,), s.
        muscles: Each edge is (n_frames, muscles).
        joints: By joint, of the size of its reaction force: (n_frames,). Empty where reactions are not determined.
    """

    time: Floats
    muscles: tuple[Floats, Floats]
    joints: dict[str, tuple[Floats, Floats]]

    def __post_init__(self) -> None:
        freeze(self)


def force_bands(
    problem: LoadProblem, moments: JointMoments, forces: Floats, others: Floats, errors: ErrorBands | None, seed: int
) -> ForceBands:
    model, count, rng = problem.muscles.model, forces.shape[1], np.random.default_rng(seed)
    shifts = np.zeros((len(forces), 1, 1)) if errors is None else errors.moment_draws
    rows = np.flatnonzero(np.isfinite(forces).any(axis=1) & np.isfinite(shifts[:, 0, 0]))[:_FRAMES]
    if not len(rows):
        return ForceBands(moments.time, (forces * np.nan, forces * np.nan), {})
    few, motion = problem.at(rows), _at(moments, rows)
    joints = [] if undetermined_by(model) else model.structure.joints

    def sizes(muscles: Floats, actuators: Floats) -> Floats:
        reactions = joint_reactions(few, motion, muscles, actuators) if joints else {}
        return np.column_stack([muscles, *(np.linalg.norm(part[:, :3], axis=1) for part in reactions.values())])

    drawn = []
    for n in range(_DRAWS):
        solved = _another(few, shifts[rows, n % shifts.shape[1]], rng).solve(_EXPONENTS[n % len(_EXPONENTS)]).forces
        drawn.append(sizes(solved[:, :count], solved[:, count:]))
    edges = np.full((2, len(forces), count + len(joints)), np.nan)
    edges[:, rows] = _edges(motion.time, sizes(forces[rows], others[rows]), np.array(drawn))
    by_joint = {joint.name: (edges[0, :, n], edges[1, :, n]) for n, joint in enumerate(joints, count)}
    return ForceBands(moments.time, (edges[0, :, :count], edges[1, :, :count]), by_joint)


def _at(moments: JointMoments, rows: Indices) -> JointMoments:
    motion = {name: getattr(moments, name)[rows] for name in ("time", "q", "v", "a", "tau", "validity")}
    return replace(moments, **motion, loads=tuple(load_at(load, rows) for load in moments.loads))


def _another(problem: LoadProblem, shift: Floats, rng: np.random.Generator) -> LoadProblem:
    muscles, count, capacity = problem.muscles, len(problem.muscles.names), problem.capacity
    muscles = muscles.varied(np.exp(muscles.spreads * rng.standard_normal((3, count))))
    muscles.lower = np.minimum(rng.uniform(0, _IDLE), muscles.upper)
    assert problem.geometry is not None
    geometry = problem.geometry._replace(arms=problem.geometry.arms * rng.lognormal(0, _ARMS, (count, 1)))
    measured = None if problem.measured is None else problem.measured * rng.lognormal(0, _GAIN, count)
    shift = shift + _PASSIVE * capacity * rng.standard_normal(len(capacity))
    trust = problem.trust * rng.lognormal(0, _TRUST)
    return replace(
        problem, muscles=muscles, geometry=geometry, demand=problem.demand + shift, measured=measured, trust=trust
    )


def _edges(time: Floats, estimate: Floats, drawn: Floats) -> Floats:
    """About the estimate. The distance that holds 90% of the draws is widened to 95%, as for a normal spread.

    The farthest draws are people too weak for the movement, whose forces are inflated.
    """
    width = 1.96 / 1.645 * np.quantile(np.nan_to_num(np.abs(drawn - estimate), nan=1e30), 0.9, axis=0)
    rates = np.nan_to_num(np.gradient(estimate, time, axis=0)) if len(time) > 1 else 0
    width = np.where(width < 1e20, np.hypot(width, 1.96 * _TIMING * rates), np.nan)
    return np.stack([np.maximum(estimate - width, np.minimum(estimate, 0)), estimate + width])
