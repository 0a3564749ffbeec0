"""`jointwise plan` on random tasks, judged by Pinocchio and coal, and timed beside toppra; then on long paths.

    python benchmarks/planning.py [TASKS_AN_ARM [MOST_TARGETS]]

The figures in docs/robots/plan.md are from `200 100000`.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
import warnings
from itertools import pairwise
from pathlib import Path

import coal
import numpy as np
import pinocchio as pin
import toppra
from common import OPENSIM_CASES, duration, example_robot, print_row, threads

import jointwise as jw

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/support"))
from plan_cases import ACCELERATION, Bench, write_targets


def toppra_duration(bench, task, path):
    """On the same spline, with 1,000 points from each stop to the next. It has no term for friction."""
    model, arm = bench.loaded(task), bench.arm
    data, rest = model.createData(), bench.peer.configurations(bench.model, path.waypoints[0])
    state = np.array([rest, 0 * rest, 0 * rest])

    def torques(*rates):
        state[:, arm] = rates
        return pin.rnea(model, data, *state)[arm]

    def both_ways(limit):
        return np.outer(limit[arm], [-1, 1])

    constraints = [
        toppra.constraint.JointVelocityConstraint(both_ways(model.velocityLimit)),
        toppra.constraint.JointAccelerationConstraint(both_ways(np.full(model.nv, ACCELERATION))),
        toppra.constraint.JointTorqueConstraint(torques, both_ways(model.effortLimit), np.zeros(len(arm))),
    ]
    total = 0.0
    for first, last in pairwise(path.stops):
        s = path.s[first : last + 1] - path.s[first]
        spline = toppra.SplineInterpolator(s, path.waypoints[first : last + 1, arm])
        grid = np.linspace(0, s[-1], 1000)
        speeds = toppra.algorithm.TOPPRA(constraints, spline, gridpoints=grid).compute_parameterization(0, 0)[1]
        total += np.sum(2 * np.diff(grid) / (speeds[1:] + speeds[:-1]))
    return total


def random_tasks(name, bench, count):
    rows, seconds, detours = [], [], 0
    for number in range(count):
        task = bench.task(number)
        start = time.process_time()
        result = bench.plan(task)
        seconds.append(time.process_time() - start)
        if not result.success:
            print(f"{name}, task {number}: {result.summary.findings[0].message}", file=sys.stderr)
            continue
        share, distance, miss = bench.judge(task, result)
        ratio = result.trajectory.duration / toppra_duration(bench, task, result.path.path)
        rows.append((share, distance, 0 if "blend" in task.settings else miss, ratio))
        detours += bool(len(result.path.detours))
    share, distance, miss, ratio = np.transpose(rows)
    print_row(
        name,
        f"{len(rows)} of {count}",
        str(detours),
        f"{share.max():.3%}",
        f"{(distance <= 0).sum()}",
        f"{miss.max():.1g} m",
        f"{np.nanmedian(ratio):.3f}",
        duration(np.median(seconds)),
    )


def cost_of_plan(robot, targets, out, settings):
    """From files to files: CPU seconds, and the kB by which the process grows."""
    start, before = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    result = jw.plan(robot, targets, out=out, **settings)
    assert result.success, result.summary.findings[0]
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before


def long_paths(name, bench, most, linear):
    """Loops of the tool, with a target each 0.2 mm."""
    posture = {"ur5": [0, -1.2, 1.6, -2, -1.57, 0], "panda": [0, -0.3, 0, -2.2, 0, 2, 0.8, 0]}[name]
    cells = []
    for count in (most // 10, most):
        angle = np.arange(count) * 0.002
        poses = np.tile(jw.forward_kinematics(bench.model, posture, bench.frame), (count, 1, 1))
        poses[:, :3, 3] += 0.1 * np.column_stack([np.cos(angle) - 1, np.sin(angle), 0.3 * np.sin(0.37 * angle)])
        targets = write_targets(bench.folder / "long.csv", poses)
        settings = {"frame": bench.frame, "srdf": bench.srdf, "max_acceleration": ACCELERATION, "linear": linear}
        with multiprocessing.get_context("fork").Pool(1) as pool:
            seconds, peak = pool.apply(cost_of_plan, (bench.path, targets, bench.folder / "out", settings))
        cells.append(f"{count:,}: {duration(seconds)}, {peak / 1e3:.0f} MB")
    print_row(name, "lines" if linear else "joint moves", *cells)


def main(count=8, most=10_000):
    warnings.simplefilter("ignore", jw.JointwiseWarning)
    with tempfile.TemporaryDirectory() as folder, threads(1):
        places = OPENSIM_CASES.parent / "robots", example_robot(""), pin, coal, Path(folder)
        benches = {name: Bench(name, *places) for name in ("ur5", "panda", "iiwa")}
        print_row(
            "Arm",
            "Planned",
            "With a detour",
            "Most of a limit",
            "Collide",
            "Largest miss",
            "Duration / toppra's",
            "Time",
        )
        for name, bench in benches.items() if count else ():
            random_tasks(name, bench, count)
        for name, linear in (("ur5", True), ("panda", False)) if most else ():
            long_paths(name, benches[name], most, linear)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
