"""The checks of `check_trajectory`, for a motion that comes as samples; and those of a robot on its feet."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...base.arrays import Flags, Floats, any_along
from ...base.findings import describe_frames
from ...collision.parts import Part, compile_scene
from ...collision.scene import CollisionScene
from ...collision.shapes import HalfSpace
from ...dynamics.contact.failures import ContactStatus
from ...kinematics.chains import Chain
from ...kinematics.poses import forward_kinematics, jacobian
from ...kinematics.singularities import analyse
from ...model.description import WORLD
from ...numerics.transforms import translation
from ..setup.torques import motor_loads
from ..timing.checks import Check, CheckStatus, judge_peaks, measured, unchecked
from ..timing.limits import OF_DRIVES, Bounds
from .samples import Samples
from .support import FloorLoads, Support

SLACK = 1e-3  # Of a limit on a torque or on the tool's speed: differences give these no better.


def drive_curves(bounds: Bounds, tau: Floats, v: Floats, a: Floats) -> dict[str, Floats]:
    """By kind, (n, columns), to be held against `bounds.stated`."""
    motors = motor_loads(bounds.robot, tau, v, a)
    return {"torque": np.abs(tau), "current": np.abs(motors.current), "bus_power": motors.bus_power[:, None]}


def rate_checks(bounds: Bounds, samples: Samples, tau: Floats | None, is_in_use: Flags) -> Iterator[Check]:
    """`tau` is None without inertias, and NaN in a frame that has no solution."""
    model, time = samples.model, samples.time
    is_joint = ~np.isin(model.velocity_names, list(model.structure.angles.root))
    found = {}
    for order, kind in enumerate(("velocity", "acceleration", "jerk"), 1):
        values, times = samples.peaks(order)
        found[kind] = [(values * is_joint, times)]
    tool = jacobian(model, samples.q, bounds.robot.frame)[:, :3] @ samples.v[..., None]
    curves = {"tool_speed": np.linalg.norm(tool, axis=1)}
    if tau is not None and (is_known := np.isfinite(tau).all(axis=1)).any():
        curves |= drive_curves(bounds, np.nan_to_num(tau), samples.v, samples.a)
        if is_known.all():
            heat = motor_loads(bounds.robot, tau, samples.v, samples.a).rms_torque(time)
            found["rms_torque"] = [(heat, np.full(model.nv, np.nan))]
    found |= {kind: [(curve.max(axis=0), time[curve.argmax(axis=0)])] for kind, curve in curves.items()}
    for check in judge_peaks(bounds, found, is_in_use & is_joint):
        if check.name in (*OF_DRIVES, "rms_torque") and check.name not in found and tau is not None:
            check = unchecked(check.name, "the floor cannot carry the robot throughout")
        elif check.status is CheckStatus.FAILED and check.name in curves and check.usage < 1 + SLACK:
            check = measured(check.name, check.time, check.limit, check.limit, check.unit, check.joint)
        elif check.status is CheckStatus.FAILED and check.name in curves:
            check = _during(check, time, (curves[check.name] > (1 + SLACK) * bounds.stated[check.name]).any(axis=1))
        yield check


def position_check(bounds: Bounds, samples: Samples) -> Check:
    model, q = samples.model, samples.q
    if np.isinf([model.lower, model.upper]).all():
        return unchecked("position", "no joint has a range")
    margins = np.stack([q - model.lower, model.upper - q])
    margins[(margins < 0) & (margins >= -samples.rounding)] = 0
    # A joint that stays put within its range, such as a closed finger, is not the news.
    ranked = np.where((np.ptp(q, axis=0) == 0) & (margins >= 0), np.inf, margins)
    side, row, at = np.unravel_index(np.argmin(ranked if np.isfinite(ranked).any() else margins), margins.shape)
    limit, unit = (model.lower, model.upper)[side][at], bounds.unit("position", int(at))
    value = limit + margins[side, row, at] * (-1 if side else 1)
    check = measured("position", samples.time[row], value, limit, unit, model.coordinate_names[at], is_floor=not side)
    return _during(check, samples.time, any_along(margins.min(axis=0) < 0, 1))


def workspace_check(samples: Samples, frame: str, box: Floats) -> Check:
    if np.isinf(box).all():
        return unchecked("workspace", "no box is given")
    places = forward_kinematics(samples.model, samples.q, frame)[:, :3, 3]
    beyond = (places[:, None] - box) * [[-1], [1]]
    row, side, axis = np.unravel_index(np.argmax(beyond), beyond.shape)
    time, value = samples.time[row], places[row, axis]
    return measured("workspace", time, value, box[side, axis], "m", "xyz"[axis], is_floor=not side)


def singularity_check(samples: Samples, chain: Chain, most: float | None) -> Check:
    if not chain.rank:
        return unchecked("singularity", "no joint moves the tool")
    condition = np.minimum(analyse(chain, samples.q).condition_number, 1e16)
    return measured("singularity", samples.time[condition.argmax()], condition.max(), most or math.inf, "")


def clearance_check(samples: Samples, scene: CollisionScene | None, clearance: float) -> Check:
    """Also between the samples, along straight lines in joint space."""
    if scene is None or not scene.pairs:
        return unchecked("clearance", "there are no shapes that could meet")
    tree, time, q = samples.model.structure.tree, samples.time, samples.q
    gaps = scene.clearance(q)
    flags, row = gaps < clearance, int(gaps.argmin())
    if not flags.any() and not (swept := scene.check_segment(q[:-1], q[1:], clearance)).free.all():
        rows, shares = np.flatnonzero(~swept.free), np.linspace(0, 1, 33)[:, None] ** 2
        shares = swept.fraction[rows] + shares * (1 - swept.fraction[rows])
        q = tree.integrate(q[rows], shares[..., None] * tree.difference(q[rows], q[rows + 1])).reshape(-1, q.shape[1])
        time, gaps = (time[rows] + shares * np.diff(time)[rows]).ravel(), scene.clearance(q)
        flags[rows], row = True, int(gaps.argmin())
    pair = " / ".join(scene.closest(q[row]).pair)
    return _during(
        measured("clearance", time[row], gaps[row], clearance, "m", pair, is_floor=True), samples.time, flags
    )


def floor_checks(support: Support, loads: FloorLoads, parts: list[Part]) -> Iterator[Check]:
    """Each frame that has no solution counts for one of them, or for the torque."""
    time, status, force = support.samples.time, loads.status, support.wrench[:, :3]
    yield _depth(support, parts)
    yield _stance(support)
    is_loose = ~support.planted.any(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        grip = np.where(force[:, 2] > 0, np.hypot(force[:, 0], force[:, 1]) / force[:, 2], np.nan)
    weight = support.robot.loaded.total_mass * np.linalg.norm(support.robot.model.gravity)
    unheld, floats = np.where(is_loose, np.linalg.norm(force, axis=1), 0) / weight, is_loose & ~loads.feasible
    sliding = describe_frames(time, floats & np.isfinite(support.slips).any(axis=1))
    tips = (status == ContactStatus.TIPPING) | (status == ContactStatus.NOT_CONVERGED) | (status == "unbalanced")
    for name, values, limit, unit, flags, fault in (
        ("support", unheld, math.nan, "weights", floats, "No foot rests on the floor, and the robot does not fall,"),
        ("pulling", force[:, 2], 0.0, "N", status == ContactStatus.PULLING, "The floor would have to pull on the feet"),
        ("friction", grip, support.friction, "", status == ContactStatus.FRICTION, "A foot would slip or spin"),
        ("balance", support.balance_margins, 0.0, "m", tips & ~is_loose, "The robot would tip over"),
    ):  # fmt: skip
        sign, rows = (
            (-1 if limit == 0 else 1),
            flags if flags.any() else loads.feasible & (~is_loose | (name == "support")),
        )
        if not rows.any():
            yield unchecked(name, "no frame has a solution")
            continue
        row = int(np.argmax(np.where(rows, np.nan_to_num(sign * values, nan=-1e300), -np.inf)))
        value = float(values[row])
        figure = _FIGURES[name].format(value, limit, abs(value), "outside" if value < 0 else "inside")
        message = f"{fault} in {describe_frames(time, flags)}. " * bool(flags.any()) + f"At {time[row]:.3f} s {figure}."
        if name == "support" and flags.any() and not sliding.startswith("0 "):
            message += f" A foot is on the floor, but slides, in {sliding}."
        outcome = CheckStatus.FAILED if flags.any() else CheckStatus.PASSED
        yield Check(name, outcome, message, value, limit, sign * (limit - value), unit, None, float(time[row]))


_FIGURES = {
    "support": "a force of {:.3g} times its weight comes from nowhere",
    "pulling": "the floor's vertical force is {:.4g} N",
    "friction": "the horizontal force is {:.2f} of the vertical one, and the coefficient of friction is {:g}",
    "balance": "the zero-moment point is {2:.3f} m {3} the support polygon",
}


def _depth(support: Support, parts: list[Part]) -> Check:
    model, samples = support.robot.model, support.samples
    depths, names = -support.heights, [sole.frame for sole in support.soles]
    if parts:
        floor = Part("floor", HalfSpace(), WORLD, translation([0, 0, support.floor]), False)
        pairs = np.array([(n, len(parts)) for n in range(len(parts))])
        depths = np.hstack([depths, -compile_scene(model, [*parts, floor], pairs).distances(samples.q)])
        names += [part.body for part in parts]
    row, at = np.unravel_index(depths.argmax(), depths.shape)
    check = measured("floor", samples.time[row], depths[row, at], support.near.height, "m", names[at])
    return _during(check, samples.time, any_along(depths > support.near.height, 1))


def _stance(support: Support) -> Check:
    """Whether each foot that is said to touch does rest on the floor."""
    if support.claimed is None:
        return unchecked("stance", "the table has no contacts, so they are found from the feet")
    time, is_up = support.samples.time, support.claimed & np.isnan(support.slips)
    values, limit, unit = (
        (support.heights, support.near.height, "m") if is_up.any() else (support.slips, support.near.speed, "m/s")
    )
    values = np.where(support.claimed, values, 0)
    row, foot = np.unravel_index(values.argmax(), values.shape)
    check = measured("stance", time[row], values[row, foot], limit, unit, support.soles[int(foot)].frame)
    if check.status is CheckStatus.PASSED:
        return check
    fault = f"is up to {check.value:.3g} m in the air" if is_up.any() else f"slides at up to {check.value:.3g} m/s"
    frames = describe_frames(time, any_along(support.claimed & ~support.planted, 1))
    return replace(check, message=f"A foot that is said to touch carries no load in {frames}: {check.joint} {fault}.")


def _during(check: Check, time: Floats, flags: Flags) -> Check:
    if check.status is not CheckStatus.FAILED:
        return check
    return replace(check, message=f"{check.message} It fails in {describe_frames(time, flags)}.")
