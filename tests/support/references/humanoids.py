"""Pinocchio and MuJoCo as judges of a humanoid's motion. They read only the robot's file and the written tables."""

import csv
import re
from types import SimpleNamespace

import numpy as np

# The file; links at the hip, knee and ankle, and at the shoulder and elbow; and the wrist's link with a point in it.
ROBOTS = {
    "g1": (
        "g1_description/urdf/g1_29dof_rev_1_0.urdf",
        "{0}_hip_roll_link {0}_knee_link {0}_ankle_pitch_link "
        "{0}_shoulder_roll_link {0}_elbow_link {0}_wrist_pitch_link",
        (0, 0, 0),
    ),
    "talos": (
        "talos_data/robots/talos_reduced.urdf",
        "leg_{0}_3_link leg_{0}_4_link leg_{0}_5_link arm_{0}_2_link arm_{0}_4_link arm_{0}_6_link",
        (0, 0, 0),
    ),
    "h1": (
        "robots/mjcf/unitree_h1/h1.xml",
        "{0}_hip_pitch_link {0}_knee_link {0}_ankle_link {0}_shoulder_roll_link {0}_elbow_link {0}_elbow_link",
        (0.28, 0, -0.015),
    ),
}
SIDES = ("left", "right")


def read_table(path):
    with path.open() as stream:
        labels, *rows = csv.reader(stream)
    return {
        label: np.array(cells if label == "status" else [float(cell or "nan") for cell in cells])
        for label, cells in zip(labels, zip(*rows, strict=True), strict=True)
    }


def in_pinocchio(path, scratch):
    """The model and its collision geometry, with the meshes as triangles."""
    import pinocchio as pin

    if path.suffix == ".xml":
        text = re.sub(
            r"<asset>.*?</asset>|<geom[^>]*class=\"visual\"[^>]*/>| material=\"\w+\"",
            "",
            path.read_text(),
            flags=re.DOTALL,
        )
        (bare := scratch / "bare.xml").write_text(text)
        model = pin.buildModelFromMJCF(str(bare))
        return model, pin.buildGeomFromMJCF(model, str(bare), pin.GeometryType.COLLISION)
    model = pin.buildModelFromUrdf(str(path), pin.JointModelFreeFlyer())
    return model, pin.buildGeomFromUrdf(
        model, str(path), pin.GeometryType.COLLISION, package_dirs=[str(path.parents[4])]
    )


def positions(model, table):
    base = [label for label in table if label.startswith("q_")][:7]
    return np.column_stack([table[label] for label in (*base, *(f"q_{name}" for name in list(model.names)[2:]))])


def _balls(shape):
    """Centres and a radius."""
    import coal

    if isinstance(shape, coal.Sphere):
        return np.zeros((1, 3)), shape.radius
    if isinstance(shape, coal.Capsule):
        return np.outer([-1, 1], [0, 0, shape.halfLength]), shape.radius
    return np.array(shape.vertices()), 0.0


def judge_kinematics(name, path, folder, ignored):
    """`ignored` says of two links whether they may touch."""
    import pinocchio as pin

    model, geometry = in_pinocchio(path, folder)
    table, shapes = read_table(folder / "motion.csv"), list(geometry.geometryObjects)
    time, q, links = table["time"], positions(model, table), [model.frames[shape.parentFrame].name for shape in shapes]
    for a, b in zip(*np.triu_indices(len(shapes), 1), strict=True):
        if shapes[a].parentJoint != shapes[b].parentJoint and not ignored(links[a], links[b]):
            geometry.addCollisionPair(pin.CollisionPair(int(a), int(b)))
    data, placed = model.createData(), geometry.createData()
    feet = [label.removeprefix("contact_") for label in table if label.startswith("contact_")]
    joints = [model.frames[model.getFrameId(foot)].parentJoint for foot in feet]
    soles = [
        [(n, *_balls(shape.geometry)) for n, shape in enumerate(shapes) if shape.parentJoint == joint]
        for joint in joints
    ]
    marks = [model.getFrameId(link, pin.BODY) for side in SIDES for link in ROBOTS[name][1].format(side).split()]
    bottoms, limbs, collisions = [[], []], [], 0
    for n, row in enumerate(q):
        pin.framesForwardKinematics(model, data, row)
        pin.updateGeometryPlacements(model, data, geometry, placed)
        collisions += n % 3 == 0 and pin.computeCollisions(geometry, placed, True)
        for sole, found in zip(soles, bottoms, strict=True):
            found.append(
                np.vstack([c @ placed.oMg[n].rotation.T + placed.oMg[n].translation - [0, 0, r] for n, c, r in sole])
            )
        limbs.append(
            [data.oMf[mark].act(np.multiply(ROBOTS[name][2], k % 6 == 5, dtype=float)) for k, mark in enumerate(marks)]
        )
    bottoms, touches = np.array(bottoms), np.array([table[f"contact_{foot}"] for foot in feet]) == 1
    heights, lowest = bottoms[..., 2].min(axis=2), bottoms[..., 2].argmin(axis=2)[..., None]
    speeds = np.linalg.norm(np.gradient(bottoms[..., :2], time, axis=1), axis=-1)
    slips = np.take_along_axis(speeds, lowest, axis=2)[..., 0]
    bones = np.diff(np.reshape(limbs, (len(q), 2, 2, 3, 3)).swapaxes(1, 2).reshape(len(q), 4, 3, 3), axis=2)
    rates = np.abs(np.diff(q[:, 7:], axis=0)) / np.diff(time)[:, None]
    return SimpleNamespace(
        beyond=max((q - model.upperPositionLimit)[:, 7:].max(), (model.lowerPositionLimit - q)[:, 7:].max()),
        speed=(rates / model.velocityLimit[6:]).max(),
        depth=-heights.min(),
        planted=np.mean((heights[touches] < 0.005) & (slips[touches] < 0.01)),
        standing=touches.any(axis=0).mean(),
        collisions=collisions,
        bones=bones / np.linalg.norm(bones, axis=-1, keepdims=True),
    )


def judge_dynamics(path, folder, friction=0.7):
    """The share of frames that are solved, and how far their torques and forces are from balancing or from a limit."""
    import pinocchio as pin

    model, geometry = in_pinocchio(path, folder)
    motion, loads, data = read_table(folder / "motion.csv"), read_table(folder / "loads.csv"), model.createData()
    q, step = positions(model, motion), np.diff(motion["time"]).mean()
    tau = np.column_stack([np.zeros((len(q), 6)), *(loads[f"tau_{name}"] for name in list(model.names)[2:])])
    feet = [label.removeprefix("contact_") for label in motion if label.startswith("contact_")]
    residual = excess = 0.0
    for n in 1 + np.flatnonzero(loads["status"][1:-1] == "solved"):
        before, after = (pin.difference(model, q[k], q[k + 1]) / step for k in (n - 1, n))
        left = pin.rnea(model, data, q[n], (before + after) / 2, (after - before) / step) - tau[n]
        for foot in feet:
            frame = model.getFrameId(foot)
            wrench = np.array([loads[f"{kind}_{foot}_{axis}"][n] for kind in ("force", "moment") for axis in "xyz"])
            left -= pin.computeFrameJacobian(model, data, q[n], frame, pin.LOCAL_WORLD_ALIGNED).T @ wrench
            excess = max(
                excess,
                np.hypot(*wrench[:2]) - friction * wrench[2],
                np.abs(wrench).max() * (1 - motion[f"contact_{foot}"][n]),
            )
            pin.updateFramePlacements(model, data)
            corners = [s.placement.translation for s in geometry.geometryObjects if s.parentFrame == frame]
            if wrench[2] > 1:  # The centre of pressure, in the foot's frame, must be among its four spheres.
                pose = data.oMf[frame]
                arm = np.array([-wrench[4], wrench[3]]) / wrench[2] - pose.translation[2] * wrench[:2] / wrench[2]
                centre = pose.actInv(np.append(pose.translation[:2] + arm, 0))[:2]
                outside = np.maximum(centre - np.max(corners, axis=0)[:2], np.min(corners, axis=0)[:2] - centre).max()
                excess = max(excess, 1000 * (outside - 0.001))
        residual, excess = (
            max(residual, np.abs(left).max()),
            max(excess, (np.abs(tau[n]) - model.effortLimit)[6:].max()),
        )
    return SimpleNamespace(feasible=np.mean(loads["status"] == "solved"), residual=residual, excess=excess)


def play_in_mujoco(path, folder, stiffness=10.0, friction=0.7):
    """With the written torques and joint PD, within the effort limits. How far the base strays, in m.

    A joint's gain is `stiffness` times its effort limit a radian.
    """
    import mujoco

    text = re.sub(r"<mujoco>.*?</mujoco>|<visual>.*?</visual>", "", path.read_text(), flags=re.DOTALL)
    spec = mujoco.MjSpec.from_string(
        re.sub(r"<collision>((?!</collision>).)*<mesh.*?</collision>", "", text, flags=re.DOTALL)
    )
    spec.worldbody.first_body().add_freejoint()
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], friction=[friction, 0, 0], priority=1)
    spec.option.timestep, spec.option.integrator = 0.001, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    model = spec.compile()
    names, limits = [model.joint(n).name for n in range(1, model.njnt)], model.jnt_actfrcrange[1:, 1]
    motion, loads, data = read_table(folder / "motion.csv"), read_table(folder / "loads.csv"), mujoco.MjData(model)
    time, q = motion["time"], np.column_stack([motion[f"q_{name}"] for name in names])
    tau, known = np.column_stack([loads[f"tau_{name}"] for name in names]), np.isfinite(loads[f"tau_{names[0]}"])
    base = np.column_stack([motion[f"q_root_{part}"] for part in ("x", "y", "z", "qw", "qx", "qy", "qz")])
    ticks = np.arange(time[0], time[-1], model.opt.timestep)
    wanted, speeds, places, ahead = (
        np.column_stack([np.interp(ticks, at, column) for column in values.T])
        for at, values in (
            (time, q),
            (time, np.gradient(q, time, axis=0)),
            (time, base[:, :3]),
            (time[known], tau[known]),
        )
    )
    gain, damping = stiffness * limits, 0.02 * stiffness * limits
    model.dof_damping[6:], data.qpos = damping, np.append(base[0], q[0])  # As the joints' own, damping is implicit.
    mujoco.mj_differentiatePos(model, data.qvel, time[1] - time[0], data.qpos.copy(), np.append(base[1], q[1]))
    stray = 0.0
    for n in range(len(ticks)):
        drag = damping * data.qvel[6:]
        asked = ahead[n] + gain * (wanted[n] - data.qpos[7:]) + damping * speeds[n] - drag
        data.qfrc_applied[6:] = np.clip(asked, -limits, limits) + drag
        mujoco.mj_step(model, data)
        stray = max(stray, float(np.linalg.norm(data.qpos[:3] - places[n])))
    return stray
