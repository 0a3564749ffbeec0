"""The search for a way round obstacles beside OMPL's, and meshes beside coal's: `python benchmarks/cell.py`.

OMPL's RRT-Connect and simplifier ask Pinocchio and coal about the same hulls every 1/32 rad. All is on one core.
"""

import sys
import time
import timeit
from pathlib import Path

import coal
import numpy as np
import trimesh
from common import duration, print_row, threads
from ompl import base, geometric, util

import jointwise as jw

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from references.triangles import Judge, coal_mesh, problems

FOLDER = Path(__file__).resolve().parents[2] / "shared/data/planning"
PATIENCE = 20.0  # s


def timed(job, *arguments):
    start = time.process_time()
    return job(*arguments), time.process_time() - start


def by_ompl(judge, model, ends):
    space, bounds = base.RealVectorStateSpace(model.nq), base.RealVectorBounds(model.nq)
    for n in range(model.nq):
        bounds.setLow(n, model.lower[n])
        bounds.setHigh(n, model.upper[n])
    space.setBounds(bounds)
    space.setLongestValidSegmentFraction(1 / 32 / space.getMaximumExtent())
    setup, states = geometric.SimpleSetup(space), [space.allocState() for _ in ends]
    setup.setStateValidityChecker(lambda state: not judge.collides(np.array(state[0 : model.nq])))
    for state, q in zip(states, ends, strict=True):
        state[0 : model.nq] = q.tolist()
    setup.setStartAndGoalStates(*states)
    setup.setPlanner(geometric.RRTConnect(setup.getSpaceInformation()))
    setup.solve(PATIENCE)
    if not setup.haveExactSolutionPath():
        return np.nan
    setup.simplifySolution()
    return setup.getSolutionPath().length()


def from_a_pose(scene, ends):
    robot = jw.Robot(scene.model, frame="panda_hand")
    plan = jw.plan_path(robot, [jw.forward_kinematics(robot.model, ends[1], robot.frame)], start=ends[0], scene=scene)
    return plan.success and jw.fastest_trajectory(robot, plan.path).success


def search(every):
    rows = []
    for problem, scene, ends in list(problems(FOLDER))[::every]:
        way, ours = timed(jw.find_detour, scene, *ends)
        length, theirs = timed(by_ompl, Judge.of(FOLDER, problem, as_hulls=True), scene.model, ends)
        is_free = way is not None and Judge.of(FOLDER, problem).passes(way)
        ratio = np.linalg.norm(np.diff(way, axis=0), axis=1).sum() / length if is_free else np.nan
        rows.append((theirs, ours, *timed(from_a_pose, scene, ends)[::-1], is_free, ratio))
    theirs, ours, whole, planned, free, ratios = np.transpose(rows)
    print_row("Work", "Solved", "Median", "95th percentile", "Times OMPL's speed")
    print_row(*["---"] * 5)
    for title, solved, spent in (
        ("OMPL", np.isfinite(ratios), theirs),
        ("`find_detour`", free, ours),
        ("`plan_path` from a pose, and timing", planned, whole),
    ):
        figures = map(duration, np.quantile(spent, (0.5, 0.95)))
        print_row(title, f"{solved.sum():.0f} of {len(rows)}", *figures, f"{np.median(theirs) / np.median(spent):.0f}")
    print(f"\nLength over OMPL's: median {np.nanmedian(ratios):.2f}, mean {np.nanmean(ratios):.2f}.\n")


def meshes():
    """The Panda in random poses, within a rough torus."""
    ring, rng = trimesh.creation.torus(0.65, 0.12, 320, 160), np.random.default_rng(0)
    vertices = ring.vertices + rng.normal((0, 0, 0.5), 0.0005, ring.vertices.shape)
    model = jw.load_model(FOLDER / "panda.urdf")
    scene = jw.load_collision_scene(model, FOLDER / "panda.srdf").with_obstacle("ring", jw.Mesh(vertices, ring.faces))
    obstacles = [(coal_mesh(coal, vertices, ring.faces), np.eye(4))]
    judge, poses = (
        Judge(FOLDER / "panda.urdf", FOLDER / "panda.srdf", obstacles, True),
        rng.uniform(model.lower, model.upper, (2000, model.nq)),
    )
    theirs, ours = (
        min(timeit.repeat(lambda ask=ask: [*map(ask, poses)], number=1, repeat=3)) / len(poses)
        for ask in (judge.collides, scene.collides)
    )
    print(f"Yes or no, against {len(ring.faces):,} triangles: coal {duration(theirs)}, jointwise {duration(ours)}.")


if __name__ == "__main__":
    util.setLogLevel(util.LOG_NONE)
    with threads(1):
        search(int(sys.argv[1]) if sys.argv[1:] else 1)
        meshes()
