"""One step of differential IK, with position and velocity limits, beside placo and mink.

placo needs its own Pinocchio, so it runs in another environment: set PLACO_PYTHON to that one's interpreter.
"""

import os
import pickle
import re
import subprocess
import sys
import time

import numpy as np
from common import OPENSIM_CASES, best_times, duration, example_robot, print_row, threads

DT, STEPS, ROUNDS = 0.005, 4000, 5
LIMBS = [f"{side}_{link}" for link in ("ankle_roll_link", "wrist_yaw_link") for side in ("left", "right")]
ROBOTS = {
    "Panda": ("panda_description/urdf/panda.urdf", False, ["panda_hand"]),
    "G1, five poses": ("g1_description/urdf/g1_29dof_rev_1_0.urdf", True, [*LIMBS, "torso_link"]),
}


def make_case(robot, jumps):
    """The poses of a smooth motion of all joints; or random ones of them, each held for 0.1 s."""
    import jointwise as jw

    file, floating, frames = ROBOTS[robot]
    model = jw.load_model(example_robot(file), floating=floating)
    joints, rng = np.isfinite(model.lower), np.random.default_rng(0)
    low, high = model.lower[joints], model.upper[joints]
    q = np.tile(model.default_q, (STEPS, 1))
    waves = np.sin(np.outer(np.arange(STEPS) * DT, rng.uniform(0.5, 1.5, len(low))))
    q[:, joints] = (low + high) / 2 + 0.15 * (high - low) * waves
    targets = np.stack([jw.forward_kinematics(model, q, frame) for frame in frames], axis=1)
    bare = re.sub(r"<(visual|collision)\b.*?</\1>", "", example_robot(file).read_text(), flags=re.DOTALL)
    return model, {
        "path": str(example_robot(file)),
        "urdf": bare,
        "floating": floating,
        "frames": frames,
        "start": dict(zip(model.coordinate_names, q[0].tolist(), strict=True)),
        "speeds": dict(zip(model.velocity_names, model.velocity_limit.tolist(), strict=True)),
        "targets": np.repeat(targets[rng.integers(STEPS, size=STEPS // 20)], 20, axis=0) if jumps else targets,
    }


def timed(step, targets):
    times = []
    for poses in targets:
        start = time.perf_counter()
        step(poses)
        times.append(time.perf_counter() - start)
    return np.array(times)


def by_jointwise(model, case):
    """Like its peers: the seconds that each step took, and the last frame's final position."""
    import jointwise as jw

    servo = jw.DifferentialIK(model, case["frames"], DT)
    q, v = np.array(list(case["start"].values())), np.zeros(model.nv)

    def step(poses):
        nonlocal q, v
        taken = servo.step(q, v, poses)
        q, v = taken.q, taken.v

    return timed(step, list(case["targets"])), jw.forward_kinematics(model, q, case["frames"][-1])[:3, 3]


def by_placo(case):
    import placo

    robot = placo.RobotWrapper(case["path"], placo.Flags.ignore_collisions, case["urdf"])
    for name in set(robot.joint_names()) & set(case["start"]):
        robot.set_joint(name, case["start"][name])
    solver = placo.KinematicsSolver(robot)
    solver.dt = DT
    solver.mask_fbase(not case["floating"])
    solver.enable_joint_limits(True)
    solver.enable_velocity_limits(True)
    tasks = [solver.add_frame_task(frame, np.eye(4)) for frame in case["frames"]]
    for task in tasks:
        task.configure("pose", "soft", 1.0, 1.0)

    def step(poses):
        for task, pose in zip(tasks, poses, strict=True):
            task.T_world_frame = pose
        solver.solve(True)
        robot.update_kinematics()

    robot.update_kinematics()
    return timed(step, list(map(list, case["targets"]))), robot.get_T_world_frame(case["frames"][-1])[:3, 3]


def by_placo_elsewhere(case):
    command = [os.environ["PLACO_PYTHON"], __file__, "placo"]
    return pickle.loads(subprocess.run(command, input=pickle.dumps(case), stdout=subprocess.PIPE, check=True).stdout)


def by_mink(case):
    import mink
    import mujoco

    spec = mujoco.MjSpec.from_string(re.sub(r"<mujoco>.*?</mujoco>", "", case["urdf"], flags=re.DOTALL))
    spec.compiler.fusestatic = False
    if case["floating"]:
        spec.worldbody.first_body().add_freejoint()
    model = spec.compile()
    joints = [joint for joint in map(model.joint, range(model.njnt)) if joint.name in case["start"]]
    q = model.qpos0.copy()
    for joint in joints:
        q[joint.qposadr] = case["start"][joint.name]
    state = mink.Configuration(model, q)
    tasks = [mink.FrameTask(frame, "body", 1.0, 1.0) for frame in case["frames"]]
    limits = [
        mink.ConfigurationLimit(model),
        mink.VelocityLimit(model, {j.name: case["speeds"][j.name] for j in joints}),
    ]

    def step(poses):
        for task, pose in zip(tasks, poses, strict=True):
            task.set_target(pose)
        state.integrate_inplace(mink.solve_ik(state, tasks, DT, "daqp", 1e-6, limits=limits), DT)

    times = timed(step, [list(map(mink.SE3.from_matrix, poses)) for poses in case["targets"]])
    return times, state.get_transform_frame_to_world(case["frames"][-1], "body").translation()


def compare(robot, jumps):
    """Each solver's run repeats exactly, so a step's least time over the rounds is its time without interruptions."""
    model, case = make_case(robot, jumps)
    jobs = {"jointwise": lambda: by_jointwise(model, case), "mink": lambda: by_mink(case)}
    if "PLACO_PYTHON" in os.environ:
        jobs["placo"] = lambda: by_placo_elsewhere(case)
    runs = {name: [] for name in jobs}
    for turn in range(ROUNDS):
        for name, job in jobs.items():
            if name != "mink" or turn < 2:
                times, end = job()
                assert jumps or np.linalg.norm(end - case["targets"][-1, -1, :3, 3]) < 1e-3, f"{name} does not track"
                runs[name].append(times)
    best = {name: np.min(times, axis=0) for name, times in runs.items()}
    placo = best.get("placo")
    print_row(
        f"{robot}, {'jumping' if jumps else 'moving'} targets",
        *(f"{name} {duration(t.mean())}, 99.9% {duration(np.quantile(t, 0.999))}" for name, t in best.items()),
        "no PLACO_PYTHON" if placo is None else f"{placo.mean() / best['jointwise'].mean():.1f}x placo, required 1x",
        f"jointwise's 99.9% with interruptions {duration(np.quantile(runs['jointwise'], 0.999))}",
    )


def compare_batch(count=4096):
    import jointwise as jw

    model, case = make_case("Panda", False)
    servo, start = jw.DifferentialIK(model, case["frames"], DT), np.array(list(case["start"].values()))
    q = start + np.random.default_rng(0).uniform(-0.5, 0.5, (count, model.nq)) * (model.upper - model.lower) / 2
    v, targets = np.zeros_like(q), jw.forward_kinematics(model, q + 0.002, case["frames"][0])
    with threads(1):
        batch, loop = best_times(
            lambda: servo.step(q, v, targets), lambda: [servo.step(*row) for row in zip(q, v, targets, strict=True)]
        )
    print_row(f"Panda, a batch of {count}", duration(batch), f"{loop / batch:.2f}x a loop of steps, required 1.5x")


def compare_near_singularity(dt=0.01, speed=np.pi):
    """ALOHA's left arm from its zero pose, where the wrist is singular, along 24 random loops of up to 10 cm."""
    import mink
    import mujoco

    import jointwise as jw

    file, frame = OPENSIM_CASES.parent / "robots/mjcf/aloha/aloha.xml", "left/gripper"
    model, spec = jw.load_model(file).with_limits(velocity=speed), mujoco.MjSpec.from_file(str(file))
    for part in [*spec.geoms, *spec.keys, *spec.meshes, *spec.materials, *spec.textures]:
        spec.delete(part)
    peer, servo, task = spec.compile(), jw.DifferentialIK(model, frame, dt), mink.FrameTask(frame, "site", 1.0, 1.0)
    speeds = {peer.joint(n).name: speed for n in range(peer.njnt)}
    limits, turn = [mink.ConfigurationLimit(peer), mink.VelocityLimit(peer, speeds)], 3 * np.arange(0, 4, dt)
    errors = np.zeros((24, len(turn), 2))
    for axes, error in zip(np.random.default_rng(0).normal(0, 0.04, (24, 2, 3)), errors, strict=True):
        q, v, state = model.default_q, np.zeros(model.nv), mink.Configuration(peer)
        targets = np.tile(jw.forward_kinematics(model, q, frame), (len(turn), 1, 1))
        targets[:, :3, 3] += np.column_stack([np.sin(turn), np.cos(turn) - 1]) @ axes
        for target, row in zip(targets, error, strict=True):
            step = servo.step(q, v, target)
            q, v = step.q, step.v
            task.set_target(mink.SE3.from_matrix(target))
            state.integrate_inplace(mink.solve_ik(state, [task], dt, "daqp", 1e-6, limits=limits), dt)
            reached = state.get_transform_frame_to_world(frame, "site").translation()
            row[:] = step.position_error[0], np.linalg.norm(reached - target[:3, 3])
    ours, theirs = 1000 * errors.max(axis=1).T
    print_row(
        "ALOHA at its singular home",
        f"peak error {ours.mean():.1f} mm on average",
        f"mink {theirs.mean():.1f} mm",
        f"at worst {(ours - theirs).max():.1f} mm more",
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["placo"]:
        pickle.dump(by_placo(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
    else:
        for jumping in (False, True):
            for name in ROBOTS:
                compare(name, jumping)
        compare_batch()
        compare_near_singularity()
