"""Streams of targets for differential IK, and the measures of what it does. The benchmark uses them too."""

from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import jointwise as jw

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
BENT = np.array([0.2, 0.6, -0.3, 1.4, 0.4, 1.0, -0.5])  # The example's arm, far from limits and singularities.


def shifted(position, pose=None):
    moved = np.eye(4) if pose is None else pose.copy()
    moved[:3, 3] += position
    return moved


def random_q(model, rng, around=None, spread=np.pi):
    around = np.zeros(model.nq) if around is None else around
    return rng.uniform(np.maximum(model.lower, around - spread), np.minimum(model.upper, around + spread))


def free_q(model, rng, scene):
    while True:
        q = random_q(model, rng)
        if scene is None or scene.clearance(q) > 0.005:
            return q


def cluttered(scene):
    """A floor below the base, a ball, and a plate thin enough to jump in one step."""
    return (
        scene.with_obstacle("floor", jw.HalfSpace(), shifted([0, 0, -0.15]))
        .with_obstacle("ball", jw.Sphere(0.12), shifted([0.45, 0.2, 0.5]))
        .with_obstacle("plate", jw.Box(0.4, 0.002, 0.5), shifted([-0.3, -0.4, 0.5]))
    )


def run(servo, q, steps, targets=None, v=None, **command):
    """Hold one command. The states, the first included, and the steps."""
    qs, vs, taken = [np.asarray(q, float)], [np.zeros(servo.model.nv) if v is None else np.asarray(v, float)], []
    for _ in range(steps):
        taken.append(servo.step(qs[-1], vs[-1], targets, **command))
        qs.append(taken[-1].q)
        vs.append(taken[-1].v)
    return np.array(qs), np.array(vs), taken


def excess(model, dt, qs, vs, jerk=None):
    """By how much a motion from rest exceeds any limit; of jerk, as a share of it. NaN if it holds NaN."""
    rates = np.abs(np.diff(vs, axis=0)) / dt
    parts = (qs - model.upper, model.lower - qs, np.abs(vs) - model.velocity_limit, rates - model.acceleration_limit)
    if jerk is not None:
        parts += (np.abs(np.diff(vs, 2, axis=0, prepend=vs[:1])) / dt**2 / jerk - 1,)
    return np.max([0.0, *(part.max() for part in parts)])


def wild_targets(model, frame, rng, count):
    """Stretches of held, drifting, jumping and unreachable poses."""
    targets = []
    while len(targets) < count:
        kind, length = rng.integers(4), rng.integers(5, 200)
        poses = jw.forward_kinematics(model, rng.uniform(-np.pi, np.pi, (length, model.nq)), frame)
        if kind == 0:
            poses[:] = poses[0]
        elif kind == 1:
            poses = poses[0] @ jw.se3_exp(np.cumsum(rng.normal(0, 0.01, (length, 6)), axis=0))
        elif kind == 2:
            poses[:] = shifted(rng.normal(0, 2, 3), poses[0])
        targets.extend(poses)
    return np.array(targets[:count])


def stress(model, frame, dt, count, rng, mode="least_squares", scene=None, jerk=None):
    """Follow wild targets from rest. `skew` is the sine of the angle from a parallel step's twist to its command."""
    servo = jw.DifferentialIK(model, frame, dt, max_jerk=jerk, mode=mode, scene=scene)
    targets = wild_targets(model, frame, rng, count)
    qs, vs, statuses = [free_q(model, rng, scene)], [np.zeros(model.nv)], []
    for target in targets:
        step = servo.step(qs[-1], vs[-1], target)
        qs.append(step.q)
        vs.append(step.v)
        statuses.append(str(step.status))
    qs, vs = np.array(qs), np.array(vs)

    poses = jw.forward_kinematics(model, qs[:-1], frame)
    turns = jw.so3_log(targets[:, :3, :3] @ poses[:, :3, :3].swapaxes(1, 2))
    commands = np.hstack([targets[:, :3, 3] - poses[:, :3, 3], turns])
    commands /= np.linalg.norm(commands, axis=1, keepdims=True) + 1e-300
    twists = (jw.jacobian(model, qs[:-1], frame) @ vs[1:, :, None])[..., 0]
    across = np.linalg.norm(twists - np.sum(twists * commands, axis=1, keepdims=True) * commands, axis=1)
    speeds = np.linalg.norm(twists, axis=1)
    claimed = np.isin(statuses, ["solved", "scaled"]) & (speeds > 0.01) & (mode == "direction")
    return SimpleNamespace(
        excess=excess(model, dt, qs, vs, jerk),
        statuses=Counter(statuses),
        skew=np.max(across[claimed] / speeds[claimed], initial=0.0),
        clearance=scene.clearance(qs).min() if scene else np.inf,
        travel=np.abs(vs).max(axis=1).sum() * dt,
    )


def reaches(model, frame, dt, rng, scene=None, seconds=8.0, jerk=None):
    """Whether the frame comes to rest within 1 mm and 1 mrad of a pose that is up to 1 rad a joint away."""
    servo = jw.DifferentialIK(model, frame, dt, max_jerk=jerk, scene=scene)
    while True:
        q = free_q(model, rng, scene)
        goal = random_q(model, rng, q, 1.0)
        if scene is None or scene.check_segment(q, goal, 0.005).free:
            break
    target, v = jw.forward_kinematics(model, goal, frame), np.zeros(model.nv)
    for _ in range(round(seconds / dt)):
        step = servo.step(q, v, target)
        q, v = step.q, step.v
        if step.status in ("solved", "stuck") and np.abs(v).max() < 1e-6:
            break
    gap = jw.se3_log(np.linalg.inv(jw.forward_kinematics(model, q, frame)) @ target)
    return np.linalg.norm(gap[:3]) < 1e-3 and np.linalg.norm(gap[3:]) < 1e-3 and np.abs(v).max() < 1e-3
