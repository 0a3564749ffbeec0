"""Real arms and their tips, and what the tests and benchmarks of pose IK do with them."""

import numpy as np

from jointwise.io.models import read_model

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
EXAMPLES = {"ur5": ("ur_description/urdf/ur5_robot.urdf", "tool0"), "panda": ("panda_description/urdf/panda.urdf", "panda_hand")}
ARMS = [*EXAMPLES, *SHARED]
SIX_AXES = ["ur5", "ur5e", "irb120", "m10ia", "tx40", "crx10", "crx5", "xarm6", "irb5400"]


def load_arm(name, shared_robots, example_robots):
    """The model, its tip and its file."""
    file, tip = (SHARED | EXAMPLES)[name]
    path = (shared_robots if name in SHARED else example_robots) / file
    return read_model(path, arguments={"ur_type": "ur5e"} if name == "ur5e" else None), tip, path


def ranges(model):
    return np.where(np.isfinite(model.lower), model.lower, -np.pi), np.where(np.isfinite(model.upper), model.upper, np.pi)


def draw(model, count, seed=0):
    return np.random.default_rng(seed).uniform(*ranges(model), (count, model.nq))


def mid_range(model):
    return np.mean(ranges(model), axis=0)


def apart(a, b):
    """The largest difference of any joint, whole turns aside; infinite for padding."""
    return np.nan_to_num(np.abs((a - b + np.pi) % (2 * np.pi) - np.pi).max(axis=-1), nan=np.inf)


def recovered(found, q, tolerance=1e-6):
    return (apart(found.q, q[..., None, :]) < tolerance).any(axis=-1)
