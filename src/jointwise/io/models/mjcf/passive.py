"""MJCF's passive forces, other than the joints' own friction."""

import mujoco
import numpy as np

from ....model.description import Passive, Spring
from .joints import is_disabled
from .names import Names, label


def passive_of(model: mujoco.MjModel, names: Names, velocities: list[str]) -> Passive:
    springs, lacking = [], []
    has_springs, has_dampers = (not is_disabled(model, flag) for flag in ("SPRING", "DAMPER"))
    for n, name in enumerate(names.joints):
        stiffness, rest = float(model.jnt_stiffness[n]), float(model.qpos_spring[model.jnt_qposadr[n]])
        is_plain = np.count_nonzero(model.dof_jntid == n) == 1
        if has_springs and (model.jnt_stiffnesspoly[n].any() or (stiffness and not is_plain)):
            lacking.append(f"the spring of {name!r}")
        elif has_springs and stiffness:
            springs.append(Spring({name: 1.0}, stiffness, rest, rest))
        if has_dampers and model.dof_dampingpoly[model.dof_jntid == n].any():
            lacking.append(f"the nonlinear damping of {name!r}")
    for n in range(model.ntendon):
        wraps = slice(model.tendon_adr[n], model.tendon_adr[n] + model.tendon_num[n])
        is_fixed = (model.wrap_type[wraps] == mujoco.mjtWrap.mjWRAP_JOINT).all()
        stiffness = float(model.tendon_stiffness[n]) * has_springs
        rubs = model.tendon_frictionloss[n] or model.tendon_armature[n] or (has_dampers and model.tendon_damping[n])
        if (
            rubs
            or model.tendon_stiffnesspoly[n].any()
            or model.tendon_dampingpoly[n].any()
            or (stiffness and not is_fixed)
        ):
            lacking.append(f"the forces of {label('tendon', model.tendon(n))}")
        elif stiffness:
            joints = (names.joints[joint] for joint in model.wrap_objid[wraps])
            weights = dict(zip(joints, model.wrap_prm[wraps].tolist(), strict=True))
            springs.append(Spring(weights, stiffness, *model.tendon_lengthspring[n].tolist()))
    if not (has_springs or has_dampers):  # With both off, MuJoCo leaves out every passive force.
        return Passive((), lacking=tuple(lacking))
    lacking += ["the fluid"] * bool(model.opt.density or model.opt.viscosity)
    lifted = {names.bodies[n]: share for n, share in enumerate(model.body_gravcomp.tolist()) if n and share > 0}
    driven = frozenset(
        name for name, joint in zip(velocities, model.dof_jntid, strict=True) if model.jnt_actgravcomp[joint]
    )
    return Passive(tuple(springs), lifted, driven, tuple(lacking))
