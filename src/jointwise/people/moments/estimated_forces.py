"""Ground forces from the motion alone, for trials without force plates.

The motion fixes the sum of the ground's forces and moments. Each frame shares that sum among the corners of the soles
that are on the ground, without pulling or slipping, at the least cost. A corner costs more while its foot lands or
leaves, and as it lifts. Joint moments cost too, which turns each force along its leg. What the soles cannot supply
costs most.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Flags, Floats, any_along, as_floats, as_time
from ...base.errors import InputError, ModelError, listing
from ...base.findings import Finding, describe_frames, warn
from ...base.trial import ExternalForce, ExternalLoads
from ...dynamics.contact.contacts import Patch, as_friction, axes_about
from ...dynamics.contact.distribution import Distribution, NotConvergedError
from ...kinematics.poses import center_of_mass, forward_kinematics, jacobian
from ...model.description import Marker
from ...model.model import Model, require_model
from ...numerics.signals.resampling import bridge_gaps
from ...numerics.signals.splines import sample_times
from ...numerics.transforms import apply, invert
from ..lab.feet import Foot, episodes, find_feet, up_direction
from ..lab.subject_mass import body_weight
from .net import DEFAULT_CUTOFF, FEWEST_FRAMES, joint_moments
from .residuals import large_residuals

_LEAD, _LAG = 0.03, 0.05  # s; a foot bears load this long before and after it is seen to rest,
_RAMP = 0.15  # s; and takes this long to take up or give up its share.
_LAST_RESORT = 1e-5  # Its share beyond that, as far as the filter spreads the force. It counts only in flight.
_LIFT = 0.03  # m; an end of the sole that is this far above the other takes half as much.
_HALF_WIDTH = 0.17  # Of a sole's length.
_MOMENT_COST, _RESIDUAL_COST = 2.0, 50.0  # In newtons at a corner, of a N m at a joint and a N or N m at the root.
_SUSTAINED = 0.1  # s


def estimate_ground_forces(
    model: Model,
    time: ArrayLike,
    q: ArrayLike,
    *,
    cutoff: float = DEFAULT_CUTOFF,
    smoothing: Literal["butterworth", "spline"] = "butterworth",
    friction: float = 1.0,
) -> ExternalLoads:
    """Estimate the force on each foot from a motion on level ground or a treadmill, for `joint_moments`.

    Nothing but the ground may touch the subject. The forces are made to fit the motion, so small residuals under
    them are no evidence that either is right: do not give them to `diagnose`, `error_bands` or `reduce_residuals`.
    They are NaN where the pose is unknown, and where the feet cannot account for the motion. Read `findings`.

    Args:
        model: With a free root and feet, and the subject's mass.
        time: (n_frames,), s.
        q: (n_frames, nq), as from `fit_markers`; NaN marks a gap.
        cutoff: Hz, of the filter on the motion; give `joint_moments` the same.
        smoothing: Likewise.
        friction: The most that a force can lean: its horizontal over its vertical part.

    Raises:
        ModelError: The model has no feet.
        InputError: The trial is too short to filter, or a shape does not match.
    """
    require_model(model)
    time, q, friction = as_time(time), as_floats(q, "q", (model.nq,)), as_friction(friction, "friction")
    if q.shape != (len(time), model.nv) or len(time) < FEWEST_FRAMES:
        raise InputError(
            f"q has shape {q.shape} for {len(time)} time stamps",
            f"Ground forces need one row a stamp, {FEWEST_FRAMES} or more, and a model without quaternions.",
        )
    clock, unseen = sample_times(time), ~any_along(~np.isnan(q), 0)
    whole = np.where(unseen, model.default_q, bridge_gaps(clock, q))
    motion = joint_moments(model, time, whole, cutoff=cutoff, smoothing=smoothing, assume_no_contact=True)
    feet, findings = _feet_with_soles(model, clock, q)
    soles = [_sole(model, foot, clock, motion.q, friction, 0.5 / cutoff) for foot in feet]
    known = np.isfinite(motion.tau.sum(axis=1) + sum(foot.ends.sum(axis=(1, 2)) for foot in feet))
    forces, rest = _share(model, soles, motion.tau, known)

    unexplained = np.zeros(len(time), dtype=bool)
    for large in large_residuals(model, rest).values():
        for start, stop in episodes(clock, large, _SUSTAINED):
            unexplained[start:stop] |= clock[stop - 1] - clock[start] >= _SUSTAINED
    forces[:, unexplained] = np.nan
    loads = []
    for (patch, _), on_sole in zip(soles, forces, strict=True):
        force, point, torque = patch.resultant(on_sole)
        loads.append(ExternalForce(f"estimated_{patch.frame}", patch.frame, time.copy(), force, torque, point))
    findings += _review(model, time, feet, unseen, any_along(np.isnan(rest), 1), unexplained)
    message = (
        "The ground forces are estimated from the motion, not measured, and so is every moment and power that follows. "
        "They assume level ground, and that nothing else touches the subject. Residuals cannot check them."
    )
    return ExternalLoads(tuple(loads), (), (warn("forces_estimated", message), *findings))


def _feet_with_soles(model: Model, time: Floats, q: Floats) -> tuple[list[Foot], list[Finding]]:
    """A foot whose joints and markers do not span it gets a sole of the usual length, about its mass centre."""
    feet = find_feet(model, time, q) if model.total_mass else []
    if not feet:
        raise ModelError(
            "ground forces cannot be estimated, since the model has no feet",
            "It needs mass, gravity, a free root, and legs that reach the ground in its default pose.",
            path=model.structure.path,
        )
    up, markers, short = up_direction(model), list(model.structure.description.markers), []
    for foot in feet:
        pose = forward_kinematics(model, model.default_q, foot.body)
        center = apply(pose, model.structure.description.bodies[model.body_names.index(foot.body)].center)
        length = 0.27 * (center_of_mass(model, model.default_q) - center) @ up
        if not np.fmax.reduce(np.linalg.norm(foot.ends[:, 1] - foot.ends[:, 0], axis=1)) < 0.6 * length:
            continue
        forward = np.cross(up, np.cross(center - pose[:3, 3], up))
        if np.linalg.norm(forward) < 0.005:
            raise ModelError(
                f"nothing shows which way {foot.body!r} points",
                "Give it a heel and a toe marker.",
                path=model.structure.path,
            )
        ends = center + length * (np.outer([-0.5, 0.5], forward / np.linalg.norm(forward)) - 0.12 * up)
        markers += [Marker(f"{foot.body} sole {n}", foot.body, tuple(apply(invert(pose), ends[n]))) for n in (0, 1)]
        short.append(foot.body)
    if not short:
        return feet, []
    message = f"No markers show the heel and toe of {listing(short)}; a sole of the usual length is assumed."
    return find_feet(Model(replace(model.structure.description, markers=tuple(markers))), time, q), [
        warn("sole_assumed", message)
    ]


def _sole(model: Model, foot: Foot, time: Floats, q: Floats, friction: float, spread: float) -> tuple[Patch, Floats]:
    """The four corners of a sole's outline on the floor, and how readily each takes load, (n_frames, 4)."""
    up = up_direction(model)
    heights = foot.ends @ up
    lowest = heights.min(axis=1)
    share, floor = np.zeros(len(time)), lowest.copy()
    for start, stop in episodes(time, foot.grounded):
        first, last = time[start] if start else -np.inf, time[stop - 1] if stop < len(time) else np.inf
        reach = max(spread, _LAG)
        rows = slice(*np.searchsorted(time, [first - reach, last + reach]))
        ramps = np.clip([(time[rows] - first + _LEAD) / _RAMP, (last + _LAG - time[rows]) / _RAMP], 0, 1)
        share[rows] = np.maximum(share[rows], ramps.prod(axis=0) ** 2 + _LAST_RESORT)
        floor[rows] = np.median(lowest[start:stop])
    along = foot.ends[:, 1] - foot.ends[:, 0]
    side = np.cross(up, along)
    side *= (_HALF_WIDTH * np.linalg.norm(along, axis=1) / np.maximum(np.linalg.norm(side, axis=1), 1e-9))[:, None]
    ends = foot.ends - (heights - floor[:, None])[..., None] * up
    corners = np.concatenate([ends + side[:, None], ends - side[:, None]], axis=1)
    axes, origin = np.broadcast_to(axes_about(up), (len(time), 3, 3)), forward_kinematics(model, q, foot.body)[:, :3, 3]
    patch = Patch(foot.body, friction, corners, axes, share > 0, origin, jacobian(model, q, foot.body))
    return patch, np.tile(share[:, None] / (1 + ((heights - lowest[:, None]) / _LIFT) ** 2), 2)


def _share(model: Model, soles: list[tuple[Patch, Floats]], need: Floats, known: Flags) -> tuple[Floats, Floats]:
    """The forces, (feet, n_frames, 4, 3), and the generalised forces that they leave, (n_frames, nv)."""
    costs = np.where(np.isin(model.velocity_names, list(model.structure.angles.root)), _RESIDUAL_COST, _MOMENT_COST)
    costs[np.isin(model.velocity_names, model.locked_names)] = 0
    unlimited, weight = np.full(model.nv, np.inf), body_weight(model)
    forces, rest = np.zeros((len(soles), len(need), 4, 3)), np.full(need.shape, np.nan)
    for n in np.flatnonzero(known).tolist():
        down = [k for k, (patch, _) in enumerate(soles) if patch.active[n]]
        if not down:
            rest[n] = need[n]
            continue
        effect, shares = np.hstack([soles[k][0].effect(n) for k in down]), np.hstack([soles[k][1][n] for k in down])
        friction, weights = np.full(len(shares), soles[0][0].friction), np.repeat(np.sqrt(shares.max() / shares), 3)
        with suppress(NotConvergedError):
            if (x := Distribution(need[n], effect, friction, unlimited, weights, costs, weight).solve()) is not None:
                forces[down, n], rest[n] = x.reshape(-1, 4, 3), need[n] - effect @ x
    forces[:, any_along(np.isnan(rest), 1)] = np.nan
    return forces, rest


def _review(
    model: Model, time: Floats, feet: list[Foot], unseen: Flags, unknown: Flags, unexplained: Flags
) -> list[Finding]:
    findings = []
    if unseen.any() and not unknown.all():
        names = listing(np.array(model.coordinate_names)[unseen])
        message = f"The ground forces are estimated as if these unobserved coordinates kept their defaults: {names}."
        findings.append(warn("estimate_holds_coordinates", message))
    if unknown.any():
        message = f"There is no estimate of the ground forces in {describe_frames(time, unknown)}"
        findings.append(warn("estimate_gap", f"{message}: it needs the whole pose.", int(unknown.sum()), "frames"))
    if unexplained.any():
        message = (
            f"Feet on level ground cannot produce the motion in {describe_frames(time, unexplained)}, as on a seat, a "
            "stair or a rail. There is no estimate of the ground forces there."
        )
        findings.append(warn("motion_unexplained", message, int(unexplained.sum()), "frames"))
    for foot in feet:
        raised = np.zeros(len(time), dtype=bool)
        for start, stop in episodes(time, foot.still & ~foot.grounded & ~unknown & ~unexplained):
            raised[start:stop] = time[stop - 1] - time[start] >= 2 * _SUSTAINED
        if raised.any():
            message = (
                f"{foot.body!r} rests above the floor in {describe_frames(time, raised)}, and is taken to bear "
                "nothing. If it stands on something, the estimate is wrong there."
            )
            findings.append(warn("raised_foot", message, int(raised.sum()), "frames"))
    return findings
