"""Real arms and their tips, and what the tests and benchmarks of pose IK do with them."""

import re

import numpy as np

import jointwise as jw
from jointwise.io.models.loading import read_model

SHARED = {
    "iiwa": ("kuka_iiwa14/iiwa14_spheres_collision.urdf", "iiwa_link_ee"),
    "irb120": ("abb_irb120/irb120_3_58.urdf", "tool0"),
    "irb5400": ("abb_irb5400/irb5400.urdf", "tool0"),
    "crx10": ("fanuc_crx10ial/crx10ial.urdf", "tool0"),
    "lrmate": ("fanuc_lrmate200ic5h/lrmate200ic5h.urdf", "tool0"),
    "m10ia": ("fanuc_m10ia/moveit_resources_fanuc_description/urdf/fanuc.urdf", "tool0"),
    "gen3": ("kinova_gen3/GEN3-7DOF-NOVISION_FOR_URDF_ARM_V12.urdf", "end_effector_link"),
    "xarm6": ("ufactory_xarm6/xarm6.urdf", "link_eef"),
    "stretch": ("stretch_re2/stretch_description_RE2V0_tool_stretch_gripper.urdf", "link_grasp_center"),
    "open_manipulator": ("open_manipulator/open_manipulator.urdf", "end_effector_link"),
    "ur5e": ("ur5e_xacro/ur_description/urdf/ur.urdf.xacro", "tool0"),
    "crx5": ("fanuc_crx5ia_xacro/fanuc_crx_description/robot/crx5ia.urdf.xacro", "ee_link"),
    "tx40": ("logs/staubli_tx40/tx40_mdh_modified.urdf", "link_6"),
}
EXAMPLES = {
    "ur5": ("ur_description/urdf/ur5_robot.urdf", "tool0"),
    "panda": ("panda_description/urdf/panda.urdf", "panda_hand"),
}
ARMS = [*EXAMPLES, *SHARED]
SIX_AXES = ["ur5", "ur5e", "irb120", "m10ia", "tx40", "crx10", "crx5", "xarm6", "irb5400"]


def load_arm(name, shared_robots, example_robots):
    """The model, its tip and its file."""
    file, tip = (SHARED | EXAMPLES)[name]
    path = (shared_robots if name in SHARED else example_robots) / file
    return read_model(path, arguments={"ur_type": "ur5e"} if name == "ur5e" else None), tip, path


def ranges(model):
    return np.nan_to_num(model.lower, neginf=-np.pi), np.nan_to_num(model.upper, posinf=np.pi)


def draw(model, count, seed=0):
    return np.random.default_rng(seed).uniform(*ranges(model), (count, model.nq))


def mid_range(model):
    return np.mean(ranges(model), axis=0)


def apart(a, b):
    """The largest difference of any joint, whole turns aside; infinite for padding."""
    return np.nan_to_num(np.abs((a - b + np.pi) % (2 * np.pi) - np.pi).max(axis=-1), nan=np.inf)


def recovered(found, q, tolerance=1e-6):
    return (apart(found.q, q[..., None, :]) < tolerance).any(axis=-1)


def screws_of(model, tip):
    """The axes at q = 0, (n, 6), and the tip's pose there."""
    zero = np.zeros(model.nq)
    return jw.jacobian(model, zero, tip, "spatial").T, jw.forward_kinematics(model, zero, tip)


def calibrated(model, tip, error, seed):
    """A copy of a chain of hinges with every axis moved and tilted at random, by about `error` m and rad."""
    screws, home = screws_of(model, tip)
    moves = jw.se3_exp(np.random.default_rng(seed).normal(0, error, screws.shape))
    return jw.screw_chain((jw.se3_adjoint(moves) @ screws[..., None])[..., 0], home)


def random_arm(random, joints=6):
    directions = random.normal(size=(joints, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    points = np.cumsum(random.uniform(-0.3, 0.3, (joints + 1, 3)), axis=0)
    return jw.screw_chain(np.hstack([np.cross(points[:-1], directions), directions]), jw.make_pose(points[-1]))


def pinocchio_poses(pin, model, tip, path, q):
    """The tip's pose for each row of q. Only the values of mimic joints come from jointwise."""
    text = model.structure.description.source.text if path.suffix == ".xacro" else path.read_text(encoding="utf-8")
    peer = pin.buildModelFromXML(
        re.sub(r"<robot(?![^>]*\bname=)\s", '<robot name="unnamed" ', text.replace("<robot>", "<robot >"))
    )
    data, frame, full = peer.createData(), peer.getFrameId(tip), np.zeros((len(q), peer.nq))
    for name, x in zip(model.unreduced.coordinate_names, jw.all_coordinates(model, q).T, strict=True):
        joint = peer.joints[peer.getJointId(name)]
        full[:, joint.idx_q : joint.idx_q + joint.nq] = np.column_stack(
            [x] if joint.nq == 1 else [np.cos(x), np.sin(x)]
        )
    poses = []
    for row in full:
        pin.framesForwardKinematics(peer, data, row)
        poses.append(data.oMf[frame].homogeneous)
    return np.array(poses)


def pose_errors(reached, targets):
    """Metres and radians."""
    turn = np.linalg.norm(reached[..., :3, :3] - targets[..., :3, :3], axis=(-1, -2))
    distance = np.linalg.norm(reached[..., :3, 3] - targets[..., :3, 3], axis=-1)
    return distance, 2 * np.arcsin(np.minimum(turn / 8**0.5, 1))


def six_axes():
    """A synthetic arm with a spherical wrist and an offset shoulder."""
    quarter = np.pi / 2
    table = [
        [0.1, quarter, 0.4, 0],
        [0.5, 0, 0, 0],
        [0.05, quarter, 0.08, 0],
        [0, -quarter, 0.45, 0],
        [0, quarter, 0, 0],
        [0, 0, 0.1, 0],
    ]
    return jw.dh_chain(table, lower=[-3, -2, -2.5, -3, -2, -6], upper=[3, 2, 2.5, 3, 2, 6])


def seven_axes():
    """A synthetic arm with a spherical shoulder and wrist."""
    twists, offsets = np.array([-1, 1, 1, -1, -1, 1, 0]) * np.pi / 2, [0.35, 0, 0.4, 0, 0.38, 0, 0.12]
    limits = np.array([2.9, 2, 2.9, 2, 2.9, 2, 3])
    return jw.dh_chain(np.column_stack([np.zeros(7), twists, offsets, np.zeros(7)]), lower=-limits, upper=limits)
