"""Path timing: limits by Pinocchio at 10 kHz, duration and speed beside toppra, and growth with the path's length."""

import re
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pinocchio as pin
import toppra
from common import best_times, duration, example_robot, print_row, threads
from scipy.interpolate import BarycentricInterpolator

import jointwise as jw
from jointwise.robots.setup.drives import Drives
from jointwise.robots.setup.robot import Robot

ARMS = {"UR5": "ur_description/urdf/ur5_robot.urdf", "Panda": "panda_description/urdf/panda.urdf"}
ACCELERATION = 15.0  # rad/s^2


def arm(name):
    """Without fingers or friction, and with 70% of its effort limits, so that torque binds."""
    path = example_robot(ARMS[name])
    peer = pin.buildModelFromUrdf(str(path))
    fingers = [peer.getJointId(joint) for joint in peer.names if "finger" in joint]
    peer = pin.buildReducedModel(peer, fingers, pin.neutral(peer))
    text = path.read_text().replace('type="prismatic"', 'type="fixed"')
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / path.name).write_text(re.sub(r"<mimic[^>]*>", "", text))
        model = jw.load_model(Path(folder) / path.name)
    model = model.with_limits(acceleration=ACCELERATION, effort=0.7 * peer.effortLimit)
    return Robot(model, Drives(model, damping=0, friction=0)), peer


def random_path(model, random, count):
    """`count` waypoints on the polynomial through 2 to 6 random poses; with 0, those poses."""
    low, high = np.maximum(model.lower, -2.5), np.minimum(model.upper, 2.5)
    poses = random.uniform(low, high, (random.integers(2, 7), model.nq))
    s = np.linspace(0, 1, count or len(poses))
    return jw.JointPath(BarycentricInterpolator(np.linspace(0, 1, len(poses)), poses)(s), s=s)


def toppra_duration(model, peer, path):
    data, both = peer.createData(), [-1, 1]
    constraints = [
        toppra.constraint.JointVelocityConstraint(np.outer(model.velocity_limit, both)),
        toppra.constraint.JointAccelerationConstraint(np.outer(model.acceleration_limit, both)),
        toppra.constraint.JointTorqueConstraint(
            lambda q, v, a: pin.rnea(peer, data, q, v, a).copy(), np.outer(model.effort_limit, both), np.zeros(model.nv)
        ),
    ]
    curve, grid = toppra.SplineInterpolator(path.s, path.waypoints), np.linspace(0, 1, 1000)
    speeds = toppra.algorithm.TOPPRA(constraints, curve, grid, "seidel").compute_parameterization(0, 0)[1]
    return np.sum(2 * np.diff(grid) / (speeds[1:] + speeds[:-1]))


def greatest_usage(model, peer, trajectory):
    motion, data = trajectory.sample(10_000), peer.createData()
    tau = np.array([pin.rnea(peer, data, *state).copy() for state in zip(motion.q, motion.v, motion.a, strict=True)])
    pairs = (motion.v, model.velocity_limit), (motion.a, model.acceleration_limit), (tau, model.effort_limit)
    return [np.abs(values / limit).max() for values, limit in pairs]


def agreement(tasks):
    print_row("Arm", "Paths", "Greatest use of velocity, acceleration, torque", "Duration over toppra's: median, most")
    for name in ARMS:
        (robot, peer), random, usages, ratios = arm(name), np.random.default_rng(0), [], []
        for task in range(tasks):
            path = random_path(robot.model, random, 1000 * (task % 2))
            trajectory = jw.fastest_trajectory(robot, path).trajectory
            usages.append(greatest_usage(robot.model, peer, trajectory))
            ratios.append(trajectory.duration / toppra_duration(robot.model, peer, path))
        used = ", ".join(f"{usage:.4f}" for usage in np.max(usages, axis=0))
        print_row(name, str(tasks), used, f"{np.median(ratios):.3f}, {max(ratios):.3f}")


def speed():
    print_row("Panda, five paths", "jointwise", "toppra, 1,000 points", "Ratio")
    robot, peer = arm("Panda")
    for label, count in (("2 to 6 waypoints", 0), ("1,000 waypoints", 1000)):
        paths = [random_path(robot.model, np.random.default_rng(seed), count) for seed in range(5)]
        ours, theirs = best_times(
            lambda paths=paths: [jw.fastest_trajectory(robot, path) for path in paths],
            lambda paths=paths: [toppra_duration(robot.model, peer, path) for path in paths],
        )
        print_row(label, duration(ours / 5), duration(theirs / 5), f"{theirs / ours:.1f}x")


def growth():
    print_row("Waypoints", "Motion", "Timing, a waypoint", "Checks, a waypoint", "Peak memory of arrays, a waypoint")
    robot, _ = arm("Panda")
    for count in (1000, 10_000, 100_000):
        phases = np.arange(count)[:, None] * np.linspace(0.004, 0.011, 7)
        waypoints = (robot.model.lower + robot.model.upper) / 2 + np.sin(phases)
        start = time.process_time()
        trajectory = jw.fastest_trajectory(robot, jw.JointPath(waypoints)).trajectory
        middle = time.process_time()
        jw.check_trajectory(trajectory)
        costs = (duration(seconds / count) for seconds in (middle - start, time.process_time() - middle))
        tracemalloc.start()
        jw.fastest_trajectory(robot, jw.JointPath(waypoints))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print_row(f"{count:,}", duration(trajectory.duration), *costs, f"{peak / count / 1000:.2f} kB")


if __name__ == "__main__":
    with threads(1):
        agreement(int(sys.argv[1]) if sys.argv[1:] else 40)
        speed()
        growth()
