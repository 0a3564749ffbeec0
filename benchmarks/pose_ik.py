"""Pose IK: success on real arms, checked by Pinocchio; then speed on one core, beside the fastest peers."""

import importlib
import sys
import time
from collections import deque
from pathlib import Path

import numpy as np
import pinocchio as pin
import roboticstoolbox as rtb
from common import OPENSIM_CASES, best_times, duration, example_robot, print_row, threads
from eaik.IK_HP import HPRobot

import jointwise as jw

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/support"))
import arms

POSES = 10_000
SSIK = {"crx10": "fanuc.crx10ial_ik", "xarm6": "ufactory.xarm6_ik"}


def load(name, count):
    model, tip, path = arms.load_arm(name, OPENSIM_CASES.parent / "robots", example_robot(""))
    q = arms.draw(model, count)
    return model, tip, path, q, jw.forward_kinematics(model, q, tip)


def within_tolerance(reached, targets):
    return np.maximum(*arms.pose_errors(reached, targets)) <= 1e-6


def one_by_one(solve, targets):
    return lambda: deque(map(solve, targets), maxlen=0)


def success():
    print_row("Arm", "Solved", "False successes", "Family", "Recovered by solve_ik_all", "Complete")
    for name in arms.ARMS:
        model, tip, path, q, targets = load(name, POSES)
        result = jw.solve_ik(model, tip, targets, arms.mid_range(model))
        true = within_tolerance(arms.pinocchio_poses(pin, model, tip, path, result.q), targets)
        true &= ((model.lower <= result.q) & (result.q <= model.upper)).all(axis=1)
        cells = [name, f"{(result.success & true).mean():.2%}", str((result.success & ~true).sum())]
        if name in arms.SIX_AXES:
            found = jw.solve_ik_all(model, tip, targets, arms.mid_range(model))
            cells += [found.family, f"{arms.recovered(found, q).mean():.2%}", f"{found.complete.mean():.2%}"]
        print_row(*cells)


def toolbox_chain(model, tip, path):
    """The same hinges, as elementary transforms."""
    peer, chain, moving = pin.buildModelFromUrdf(str(path)), [], []
    frame = peer.frames[peer.getFrameId(tip)]
    for joint in list(peer.supports[frame.parentJoint])[1:]:
        at = model.coordinate_names.index(peer.names[joint])
        turn = getattr(rtb.ET, "R" + peer.joints[joint].shortname()[-1].lower())
        chain += [rtb.ET.SE3(peer.jointPlacements[joint].homogeneous), turn(qlim=[model.lower[at], model.upper[at]])]
        moving.append(at)
    return rtb.ETS([*chain, rtb.ET.SE3(frame.placement.homogeneous)]), moving


def one_solution(name):
    model, tip, path, _, targets = load(name, POSES)
    chain, moving = toolbox_chain(model, tip, path)
    start, some = arms.mid_range(model), list(targets[:2000])
    own = start[moving]
    theirs, single, batch = best_times(
        one_by_one(lambda target: chain.ik_LM(target, own, tol=4e-11, k=0.1), some),
        one_by_one(lambda target: jw.solve_ik(model, tip, target, start), some),
        lambda: jw.solve_ik(model, tip, targets, start),
        repeats=5,
    )
    reached = np.array([chain.eval(chain.ik_LM(target, own, tol=4e-11, k=0.1).q) for target in some])
    theirs, single, batch = theirs / len(some), single / len(some), batch / POSES
    print_row(
        name,
        f"ik_LM {duration(theirs)}, {within_tolerance(reached, np.array(some)).mean():.0%} within 1e-6",
        f"one call {duration(single)}, {theirs / single:.1f}x",
        f"batch {duration(batch)}, {theirs / batch:.0f}x",
    )


def closed_form(name):
    model, tip, _, _, targets = load(name, POSES)
    screws, home = arms.screws_of(model, tip)
    points = np.vstack([np.zeros(3), np.cross(screws[:, 3:], screws[:, :3]), home[:3, 3]])
    peer, unturned = HPRobot(screws[:, 3:], np.diff(points, axis=0)), targets.copy()
    unturned[:, :3, :3] = targets[:, :3, :3] @ home[:3, :3].T
    start, ours, theirs = arms.mid_range(model), list(targets[:2000]), list(unturned)
    answer = peer.IK(theirs[0])
    assert within_tolerance(jw.forward_kinematics(model, answer.Q[~answer.is_LS], tip), targets[0]).all()
    times = best_times(
        one_by_one(lambda target: peer.IK(target), theirs[:2000]),
        one_by_one(lambda target: jw.solve_ik_all(model, tip, target, start), ours),
        lambda: peer.IK_batched(theirs, 1),
        lambda: jw.solve_ik_all(model, tip, targets, start),
    )
    their_call, our_call, their_batch, our_batch = np.divide(times, [2000, 2000, POSES, POSES])
    print_row(
        name,
        f"one call {duration(our_call)}, EAIK {duration(their_call)}, {their_call / our_call:.2f}x",
        f"batch {duration(our_batch)}, EAIK {duration(their_batch)}, {their_batch / our_batch:.1f}x",
    )


def seven_joints(name):
    """No peer lists these."""
    model, tip, _, _, targets = load(name, 500)
    start = arms.mid_range(model)
    single, batch = best_times(
        one_by_one(lambda target: jw.solve_ik_all(model, tip, target, start), targets),
        lambda: jw.solve_ik_all(model, tip, targets, start),
    )
    count = jw.solve_ik_all(model, tip, targets, start).count.mean()
    print_row(name, f"{count:.0f} solutions", f"one call {duration(single / 500)}", f"batch {duration(batch / 500)}")


def general(name):
    """Each on its own description of the arm, at the same joint values."""
    model, tip, _, q, targets = load(name, 200)
    peer = importlib.import_module(f"ssik.prebuilt.{SSIK[name]}")
    theirs, began = [peer.fk(row) for row in q], time.perf_counter()
    jw.solve_ik_all(model, tip, targets[0])
    setup = time.perf_counter() - began
    their_time, our_time = best_times(
        one_by_one(lambda target: peer.solve(target, enumerate_windings=False), theirs),
        one_by_one(lambda target: jw.solve_ik_all(model, tip, target), targets),
        repeats=5,
    )
    print_row(
        name,
        f"one call {duration(our_time / len(q))}, ssik {duration(their_time / len(q))}, {their_time / our_time:.0f}x",
        f"set-up {duration(setup)}",
    )


if __name__ == "__main__":
    with threads(1):
        if "--speed" not in sys.argv:
            success()
        for arm in "ur5", "panda", "iiwa":
            one_solution(arm)
        for arm in "ur5", "irb120":
            closed_form(arm)
        for arm in "panda", "iiwa", "gen3":
            seven_joints(arm)
        for arm in SSIK:
            general(arm)
