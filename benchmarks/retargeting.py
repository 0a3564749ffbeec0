"""Retargeting on three humanoids, as Pinocchio and MuJoCo judge it; and its speed beside mink."""

import re
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from common import OPENSIM_CASES, best_times, duration, example_robot, print_row, threads

import jointwise as jw
from jointwise.retarget import job
from jointwise.retarget.footsteps import find_stances
from jointwise.retarget.settings import RetargetSettings

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/support"))
from references import humanoids

PEOPLE = OPENSIM_CASES.parent / "people"
CLIPS = {"dance": (PEOPLE / "bvh/cmu_05_20.bvh", {})}
CLIPS |= {name: (PEOPLE / f"tasks/{name}.trc", {"model": PEOPLE / "tasks/scaled.osim"}) for name in ("walk", "squats")}


def file_of(name):
    return (OPENSIM_CASES.parent if name == "h1" else example_robot("")) / humanoids.ROBOTS[name][0]


def quality(name, clip, folder):
    found = jw.retarget_motion(CLIPS[clip][0], file_of(name), out=folder, overwrite=True, **CLIPS[clip][1])
    checked = {frozenset(part.split("[")[0] for part in pair) for pair in found.check.scene.pairs}
    judged = humanoids.judge_kinematics(name, file_of(name), folder, lambda *links: frozenset(links) not in checked)
    angles = np.arccos(np.clip(np.sum(judged.bones * found._attempts[0].figure.directions, axis=-1), -1, 1))
    print_row(
        f"{name}, {clip}",
        f"{max(judged.beyond, 0):.1g} rad past a limit, {judged.speed:.0%} of a velocity limit",
        f"{1000 * judged.depth:.2f} mm below the floor",
        f"{judged.planted:.1%} planted, a foot down in {judged.standing:.0%}",
        f"{judged.collisions} collisions",
        f"limbs {np.degrees(angles.mean()):.1f}°",
        f"{found.check.loads.feasible.mean():.0%} feasible",
    )
    return found


def balance(name, clip, folder):
    start = time.perf_counter()
    found = jw.retarget_motion(
        CLIPS[clip][0], file_of(name), out=folder, overwrite=True, balance=True, **CLIPS[clip][1]
    )
    metrics, cells = found.summary.metrics, [duration(time.perf_counter() - start)]
    if name == "g1":
        judged = humanoids.judge_dynamics(file_of(name), folder)
        cells += [f"unbalanced by {judged.residual:.1g} N or N m", f"a bound exceeded by {judged.excess:.1g}"]
        cells += [
            f"MuJoCo at gain {k}: strays {1000 * humanoids.play_in_mujoco(file_of(name), folder, k):.0f} mm"
            for k in (3, 10)
        ]
    print_row(
        f"{name}, {clip}, adjusted",
        f"{metrics['feasible']:.1%} feasible",
        f"{found.slow_down:g} times as long",
        f"limbs {np.degrees(metrics['limb_error']):.1f}°",
        *cells,
    )


def speed(found):
    """mink gets our own poses of the same links as targets, which it can reach; and stops when its step is 1 mrad."""
    import mink
    import mujoco

    path, figure = file_of("g1"), found._attempts[0].figure
    rig, follower = job.open_humanoid(path, RetargetSettings(), None)
    text = re.sub(r"<mujoco>.*?</mujoco>|<visual>.*?</visual>", "", path.read_text(), flags=re.DOTALL)
    spec = mujoco.MjSpec.from_string(re.sub(r'filename="[^"]*/', f'filename="{path.parents[1]}/meshes/', text))
    spec.compiler.fusestatic, spec.strippath = False, False
    spec.worldbody.first_body().add_freejoint()
    peer, robot, model, dt = spec.compile(), follower.body.robot, rig.robot.model, float(np.diff(found.time)[0])
    weights = {robot.pelvis: (1, 1), robot.chest: (0, 1)} | {
        link: (0, 1) for limb in robot.limbs for link in limb.links[:2]
    }
    weights |= {sole.frame: (100, 30) for sole in follower.body.soles}
    tasks = {link: mink.FrameTask(link, "body", *weight) for link, weight in weights.items()}
    frames = len(found.time)
    poses = {
        link: [mink.SE3.from_matrix(pose) for pose in jw.forward_kinematics(model, found.q, link)] for link in tasks
    }
    speeds = dict(zip(model.velocity_names[6:], model.velocity_limit[6:], strict=True))
    geoms = {peer.body(n).name: np.flatnonzero(peer.geom_bodyid == n).tolist() for n in range(peer.nbody)}
    links = {tuple(part.split("[")[0] for part in pair) for pair in rig.scene.pairs}
    apart = mink.CollisionAvoidanceLimit(peer, [(geoms[a], geoms[b]) for a, b in links], 0.85, 0.001, 0.02)
    plain = [mink.ConfigurationLimit(peer), mink.VelocityLimit(peer, speeds)]
    first = found.q[0]
    start = [
        *first[:3],
        first[6],
        *first[3:6],
        *(first[model.coordinate_names.index(peer.joint(n).name)] for n in range(1, peer.njnt)),
    ]

    def by_mink(limits):
        state = mink.Configuration(peer, np.array(start))
        for frame in range(frames):
            for link, task in tasks.items():
                task.set_target(poses[link][frame])
            for _ in range(20):
                velocity = mink.solve_ik(state, tasks.values(), dt, "daqp", 1e-3, limits=limits)
                state.integrate_inplace(velocity, dt)
                if np.abs(velocity).max() * dt < 1e-3:
                    break

    with threads(1):
        ours, same, bare = best_times(
            lambda: job.follow_plainly(follower, figure, find_stances(figure)),
            lambda: by_mink([*plain, apart]),
            lambda: by_mink(plain),
            repeats=3,
        )
    ours, same, bare = ours / frames, same / frames, bare / frames
    print_row(
        "g1, a frame of the dance",
        duration(ours),
        f"mink {duration(same)}: {same / ours:.1f}x, required 20x",
        f"mink without collisions {duration(bare)}: {bare / ours:.1f}x",
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", jw.JointwiseWarning)
    with tempfile.TemporaryDirectory() as scratch:
        speed(quality("g1", "dance", Path(scratch)))
        if sys.argv[1:] != ["speed"]:
            for job_of, cases in (quality, CLIPS), (balance, ("walk", "squats")):
                for robot_name, clip_name in ((name, clip) for name in humanoids.ROBOTS for clip in cases):
                    job_of(robot_name, clip_name, Path(scratch))
