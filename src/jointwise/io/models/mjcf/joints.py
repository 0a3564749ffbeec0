"""MJCF's joints, and the drives that move them."""

import math
from dataclasses import replace
from itertools import groupby

import mujoco
import numpy as np
from mujoco import mjtJoint

from ....base.arrays import Floats
from ....model.description import WORLD, Axis, Coordinate, Drive, Joint, Kind
from ....model.expressions import Variable
from ....numerics.transforms import translation, unit
from .names import Names

_TYPES = {int(getattr(mjtJoint, f"mjJNT_{name.upper()}")): name for name in ("free", "ball", "slide", "hinge")}


def pose_of(position: Floats, wxyz: Floats) -> Floats:
    pose, axes = translation(position), np.empty(9)
    mujoco.mju_quat2Mat(axes, wxyz / np.linalg.norm(wxyz))
    pose[:3, :3] = axes.reshape(3, 3)
    return pose


def joints_of(model: mujoco.MjModel, body: int, names: Names) -> list[Joint]:
    """From the body's parent to the body: one joint, unless a ball shares the body with other joints."""
    parent, child = names.bodies[model.body_parentid[body]], names.bodies[body]
    placement = pose_of(model.body_pos[body], model.body_quat[body])
    ids = range(model.body_jntadr[body], model.body_jntadr[body] + model.body_jntnum[body])
    if not ids:
        return [Joint(names.fresh(f"{child}_fixed"), "fixed", parent, child, placement)]
    if _TYPES[model.jnt_type[ids[0]]] == "free":
        return [free_joint(model, body, names.joints[ids[0]], child)]
    joints = []
    for is_ball, members in groupby(ids, lambda n: _TYPES[model.jnt_type[n]] == "ball"):
        group = list(members)
        name = "+".join(names.joints[n] for n in group)
        carried = child if group[-1] == ids[-1] else names.fresh(f"{child}_{name}")
        joint = Joint(
            name,
            "+".join(dict.fromkeys(_TYPES[model.jnt_type[n]] for n in group)),
            parent,
            carried,
            placement @ translation(model.jnt_pos[group[0]]),
            translation(model.jnt_pos[group[-1]]),
        )
        joints.append(replace(joint, quaternion_speeds=3) if is_ball else _with_axes(joint, model, group, names))
        parent, placement = carried, translation()
    return joints


def free_joint(model: mujoco.MjModel, body: int, name: str, child: str) -> Joint:
    """Its q is the body's pose in the world, which starts where the file puts the body."""
    default = (*model.body_pos[body].tolist(), *np.roll(model.body_quat[body], -1).tolist())
    return Joint(name, "free", WORLD, child, quaternion_speeds=6, free_default=default)


def _with_axes(joint: Joint, model: mujoco.MjModel, group: list[int], names: Names) -> Joint:
    axes, coordinates, anchor = [], [], model.jnt_pos[group[0]]
    for n in group:
        step, anchor = (model.jnt_pos[n] - anchor).tolist(), model.jnt_pos[n]
        if towards := unit(step):
            axes.append(Axis(False, towards, math.hypot(*step)))
        turns, direction = _TYPES[model.jnt_type[n]] == "hinge", tuple(model.jnt_axis[n].tolist())
        if reference := reference_of(model, n):
            axes.append(Axis(turns, direction, -reference))
        axes.append(Axis(turns, direction, Variable(names.joints[n])))
        limits = model.jnt_range[n].tolist() if model.jnt_limited[n] else (-math.inf, math.inf)
        kind = Kind.ROTATIONAL if turns else Kind.TRANSLATIONAL
        coordinates.append(Coordinate(names.joints[n], kind, reference, limits[0], limits[1]))
    return replace(joint, axes=tuple(axes), coordinates=tuple(coordinates))


def reference_of(model: mujoco.MjModel, joint: int) -> float:
    """The value of a hinge or slide in the pose that the file draws."""
    return float(model.qpos0[model.jnt_qposadr[joint]])


def drives_of(model: mujoco.MjModel) -> list[Drive]:
    """One for each of MuJoCo's degrees of freedom."""
    armature, damping = model.dof_armature.copy(), model.dof_damping.copy()
    reach, driven = np.zeros((model.njnt, 2)), np.zeros(model.njnt, bool)  # The range of the actuators' summed force.
    is_off = [
        is_disabled(model, "ACTUATION") or (0 <= g <= 30 and model.opt.disableactuator >> g & 1)
        for g in model.actuator_group.tolist()
    ]
    for n in range(model.nactuator):
        target, kind = model.actuator_trnid[n, 0], mujoco.mjtTrn(model.actuator_trntype[n])
        if kind == mujoco.mjtTrn.mjTRN_TENDON and not is_off[n]:
            wraps = slice(model.tendon_adr[target], model.tendon_adr[target] + model.tendon_num[target])
            reach[model.wrap_objid[wraps][model.wrap_type[wraps] == mujoco.mjtWrap.mjWRAP_JOINT]] = -np.inf, np.inf
        elif kind in (mujoco.mjtTrn.mjTRN_JOINT, mujoco.mjtTrn.mjTRN_JOINTINPARENT):
            gear, dofs = model.actuator_gear[model.actuator_outadr[n], 0], model.dof_jntid == target
            armature[dofs] += gear**2 * model.actuator_armature[n]
            damping[dofs] += gear**2 * model.actuator_damping[n]
            if gear and dofs.sum() == 1 and not is_off[n]:
                reach[target] += np.sort(gear * _force_range(model, n))
                driven[target] = True
    reach[~driven] = -np.inf, np.inf
    clamped = model.jnt_actfrclimited.astype(bool)
    reach[clamped] = np.clip(reach[clamped], *np.hsplit(model.jnt_actfrcrange[clamped], 2))
    weaker = np.minimum(-reach[:, 0], reach[:, 1])
    effort = np.where(weaker > 0, weaker, np.abs(reach).max(axis=1))[model.dof_jntid]
    damping *= not is_disabled(model, "DAMPER")
    friction = model.dof_frictionloss * (not is_disabled(model, "FRICTIONLOSS", "CONSTRAINT"))
    return [
        Drive(effort_limit=limit or math.inf, armature=rotor, damping=viscous, friction=dry)
        for limit, rotor, viscous, dry in np.column_stack([effort, armature, damping, friction]).tolist()
    ]


def is_disabled(model: mujoco.MjModel, *flags: str) -> bool:
    return any(model.opt.disableflags & int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag}")) for flag in flags)


def _force_range(model: mujoco.MjModel, actuator: int) -> Floats:
    """A motor's force is also bounded by the range of its control, which a filter passes on, or of its activation."""
    span, control = np.array([-np.inf, np.inf]), model.actuator_ctrladr[actuator]
    dynamics, gain = mujoco.mjtDyn(model.actuator_dyntype[actuator]).name, model.actuator_gainprm[actuator, 0]
    is_motor = model.actuator_gaintype[actuator] == mujoco.mjtGain.mjGAIN_FIXED and (
        model.actuator_biastype[actuator] == mujoco.mjtBias.mjBIAS_NONE or not model.actuator_biasprm[actuator].any()
    )
    if is_motor:
        is_clamped = model.actuator_ctrllimited[control] and not is_disabled(model, "CLAMPCTRL")
        if is_clamped and dynamics in ("mjDYN_NONE", "mjDYN_FILTER", "mjDYN_FILTEREXACT"):
            span = model.actuator_ctrlrange[control]
        if model.actuator_actlimited[actuator]:
            span = np.clip(span, *model.actuator_actrange[actuator])
        span = np.sort(gain * span) if gain else np.zeros(2)
    return np.clip(span, *model.actuator_forcerange[actuator]) if model.actuator_forcelimited[actuator] else span
