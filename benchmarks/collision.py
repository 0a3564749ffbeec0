"""Collision queries beside coal and MuJoCo: agreement, then speed on one core."""

import sys
import tempfile
from itertools import combinations_with_replacement
from pathlib import Path

import coal
import mujoco
import numpy as np
import pinocchio as pin
from common import OPENSIM_CASES, best_times, duration, example_robot, print_row, threads

import jointwise as jw
from jointwise.io.models.collision_scenes import load_collision_scene

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/support"))
import collision_cases as cases

PANDA, FANUC = example_robot("panda_description"), OPENSIM_CASES.parent / "robots" / "fanuc_m10ia"
ROBOTS = {
    "Panda": (PANDA / "urdf/panda.urdf", PANDA / "srdf/panda.srdf", PANDA.parents[2]),
    "Fanuc M-10iA": (FANUC / "moveit_resources_fanuc_description/urdf/fanuc.urdf", FANUC / "fanuc.srdf", FANUC),
}


def load(name, count):
    urdf, srdf, _ = ROBOTS[name]
    model = jw.load_model(urdf)
    q = np.random.default_rng(0).uniform(model.lower, model.upper, (count, model.nq))
    return load_collision_scene(model, srdf), cases.PinocchioHulls(pin, coal, *ROBOTS[name]), q


def print_agreement(label, ours, theirs, proved):
    """`proved` marks where our way out is shorter than coal's and was shown to part the shapes."""
    error, apart = abs(ours - theirs), ours > 0
    disputed = error > np.where(apart, 1e-6, 1e-4)
    print_row(
        label,
        f"{apart.sum()} apart, within {error[apart & ~disputed].max():.1g} m",
        f"{(~apart).sum()} overlapping, within {error[~apart & ~disputed].max():.1g} m",
        f"{disputed.sum()} disputed, of which coal is proved wrong in {(disputed & proved).sum()}",
    )


def agreement():
    rng, rows = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        body = cases.free_body(Path(folder))
    for kinds in [*combinations_with_replacement(cases.KINDS, 2)] * 50:
        fixed, moving = (cases.random_shape(kind, rng) for kind in kinds)
        q = cases.random_poses(rng, 100)
        found = cases.two_shapes(body, fixed, moving).closest(q)
        rows.append(
            (
                found.distance,
                cases.coal_distances(coal, fixed, moving, q),
                cases.gap_along(fixed, moving, q, found.normal),
            )
        )
    ours, theirs, gaps = np.concatenate(rows, axis=1)
    print_agreement("Random pairs", ours, theirs, (abs(gaps - ours) < 1e-9) & (theirs < gaps))
    for name in ROBOTS:
        scene, peer, q = load(name, 2000)
        ours = scene.distances(q)[:, [scene.pairs.index(pair) for pair in peer.pairs]]
        print_agreement(name, ours, peer.distances(scene.model, q, coal), False)


def mujoco_twin(scene):
    """The same hulls and pairs, with one contact a pair at most."""
    spec = mujoco.MjSpec.from_string(
        ROBOTS["Panda"][0]
        .read_text()
        .replace("package://", f"{ROBOTS['Panda'][2]}/")
        .replace(
            "</robot>", '<mujoco><compiler fusestatic="false" strippath="false" discardvisual="true"/></mujoco></robot>'
        )
    )
    link = {part.name: part.body for part in scene._contents.parts}
    checked = {frozenset(map(link.get, pair)) for pair in scene.pairs}
    for a, b in combinations_with_replacement(sorted(set(link.values())), 2):
        if a != b and frozenset((a, b)) not in checked:
            spec.add_exclude(bodyname1=a, bodyname2=b)
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_MULTICCD
    model = spec.compile()
    return model, mujoco.MjData(model)


def speed():
    """Each call gets an unrelated configuration, from Python, and does its own forward kinematics."""
    scene, peer, q = load("Panda", 2000)
    rows, full = list(q), list(peer.configurations(scene.model, q))
    model, data = mujoco_twin(scene)
    arguments, qpos = (peer.model, peer.data, peer.shapes, peer.results), data.qpos

    def by_mujoco():
        answers = []
        for row in full:
            qpos[:] = row
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            answers.append(data.ncon > 0)
        return answers

    assert len(scene.pairs) == len(peer.pairs) == 44
    assert np.mean(scene.collides(q) != by_mujoco()) < 1e-3
    jobs = {
        "yes or no": lambda: [scene.collides(row) for row in rows],
        "MuJoCo": by_mujoco,
        "coal, yes or no": lambda: [pin.computeCollisions(*arguments, row, True) for row in full],
        "all distances": lambda: [scene.distances(row) for row in rows],
        "coal": lambda: [pin.computeDistances(*arguments, row) for row in full],
        "yes or no, in a batch": lambda: scene.collides(q),
        "clearance": lambda: [scene.clearance(row) for row in rows],
        "proof of a segment between two random poses": lambda: scene.check_segment(q, q[::-1]),
    }
    with threads(1):
        times = dict(zip(jobs, np.divide(best_times(*jobs.values()), len(q)), strict=True))
    for ours, theirs, required in (("yes or no", "MuJoCo", 1), ("all distances", "coal", 2)):
        ratio = f"{times[theirs] / times[ours]:.1f}x, required {required}x"
        print_row(f"Panda, {ours}", duration(times.pop(ours)), f"{theirs} {duration(times.pop(theirs))}", ratio)
    for label, seconds in times.items():
        print_row(f"Panda, {label}", duration(seconds), "", "")


if __name__ == "__main__":
    agreement()
    speed()
