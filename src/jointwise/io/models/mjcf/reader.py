"""A description from the arrays of a compiled MJCF model."""

from dataclasses import replace

import mujoco
import numpy as np

from ....base.errors import InputError, listing
from ....base.findings import Finding, info, warn
from ....model.description import WORLD, Body, Description, Joint, Passive, Unsupported
from ....model.frames import Frame
from ....numerics.transforms import ORIGIN
from ...text.xml import MAX_MAGNITUDE, Element
from .compiling import compile_mjcf
from .equalities import Equalities
from .extent import checked_files
from .joints import drives_of, free_joint, joints_of, pose_of
from .names import Names, label
from .passive import passive_of

_FINITE = (
    *("body_pos", "body_quat", "body_mass", "body_ipos", "body_iquat", "body_inertia", "jnt_pos", "jnt_axis"),
    *("qpos0", "site_pos", "site_quat", "eq_data", "dof_armature", "dof_damping", "dof_frictionloss", "actuator_gear"),
)


def read_mjcf(top: Element, text: str, floating: bool) -> Description:
    included = checked_files(top)
    compilation = compile_mjcf(text, top.path)
    model = compilation.model
    for name, values in {"gravity": model.opt.gravity, **{name: getattr(model, name) for name in _FINITE}}.items():
        if not (np.abs(values) <= MAX_MAGNITUDE).all():
            raise top.error(f"the model's {name} holds NaN, or a number that is too large", "Give it a finite value.")
    if any("NaN" in message for message in compilation.remarks):
        raise top.error("the model holds NaN", "Give a number in its place.")
    findings = [info("mujoco_message", f"MuJoCo says: {message}") for message in dict.fromkeys(compilation.remarks)]
    names = Names(model, findings)
    joints = [joint for body in range(1, model.nbody) for joint in joints_of(model, body, names)]
    velocities = [name for joint in joints for name in joint.velocity_names]
    drives = dict(zip(velocities, drives_of(model), strict=True))
    passive = passive_of(model, names, velocities)
    if floating:
        joints = _floated(model, joints, names, top, findings)
    sites = [
        Frame(name, names.bodies[model.site_bodyid[n]], pose_of(model.site_pos[n], model.site_quat[n]))
        for n, name in enumerate(names.sites)
    ]
    equalities = Equalities(model, names, sites, findings)
    unweighed = {names.bodies[n]: file for n, file in compilation.unweighed.items()}
    if example := next(iter(unweighed.values()), None):
        message = (
            f"The inertia of {listing(unweighed)} comes from missing meshes, such as {example}. "
            "Kinematics is not affected. The total mass leaves such a body out, and dynamics is refused if it can move."
        )
        findings.append(warn("missing_mesh", message))
    weighed = {name: _body(model, n, name) for n, name in enumerate(names.bodies) if n and name not in unweighed}
    weightless = model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_GRAVITY)
    return Description(
        name=top.attributes.get("model", "").strip() or top.path.stem,
        gravity=ORIGIN if weightless else tuple(model.opt.gravity.tolist()),
        bodies=tuple(weighed.get(joint.child) or Body(joint.child) for joint in joints),
        joints=tuple(_locked(joint, equalities.locks) for joint in joints),
        frames=(Frame("world", WORLD), *sites),
        couplings=equalities.couplings,
        closures=tuple(equalities.closures),
        unsupported=Unsupported(constraints=tuple(equalities.unsupported)),
        findings=(*findings, *_left_out(model, names, passive)),
        paths=(top.path, *included),
        drives=drives,
        unweighed=unweighed,
        passive=passive,
    )


def _body(model: mujoco.MjModel, n: int, name: str) -> Body:
    axes = pose_of(model.body_ipos[n], model.body_iquat[n])[:3, :3]
    inertia = axes * model.body_inertia[n] @ axes.T
    return Body(name, float(model.body_mass[n]), tuple(model.body_ipos[n].tolist()), inertia)


def _locked(joint: Joint, locks: dict[str, float]) -> Joint:
    held = (replace(c, locked=True, default=locks[c.name]) if c.name in locks else c for c in joint.coordinates)
    return replace(joint, coordinates=tuple(held))


def _floated(
    model: mujoco.MjModel, joints: list[Joint], names: Names, top: Element, findings: list[Finding]
) -> list[Joint]:
    """The robot is the one tree on the world that has joints, and is not free already."""
    roots = np.unique(model.body_rootid[model.jnt_bodyid]).tolist()
    free = model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE].tolist()
    robots = [root for root in roots if root not in free]
    if free and not robots:
        findings.append(info("already_floating", "The file has a free joint at its root; no other is added."))
        return joints
    if len(robots) != 1 or model.body_jntnum[robots[0]]:
        raise InputError(
            "floating=True needs one robot, whose root body is fixed to the world",
            "Put a <freejoint> in the body that should float.",
            path=top.path,
        )
    child = names.bodies[robots[0]]
    base = free_joint(model, robots[0], names.fresh("root") if "root" in names.joints else "root", child)
    return [base if joint.child == child else joint for joint in joints]


def _left_out(model: mujoco.MjModel, names: Names, passive: Passive) -> list[Finding]:
    def joints(kind: str, flags: np.ndarray) -> list[str]:
        return [f"{kind} {names.joints[n]!r}" for n in np.flatnonzero(flags)]

    def tendons(kind: str, flags: np.ndarray) -> list[str]:
        return [label(kind, model.tendon(n)) for n in np.flatnonzero(flags).tolist()]

    is_ball = model.jnt_type == mujoco.mjtJoint.mjJNT_BALL
    limits = joints("the limit of ball joint", is_ball & (model.jnt_limited > 0))
    limits += tendons("the limit of tendon", model.tendon_limited)
    flexes = [f"flex {mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_FLEX, n) or n!r}" for n in range(model.nflex)]
    findings = [
        make("unsupported_element", f"Not supported: {listing(elements)}. {effect}")
        for make, elements, effect in (
            (warn, limits, "Solutions may go beyond such a limit."),
            (warn, flexes, "Its bodies move freely."),
            (info, passive.lacking, "The drives' torques leave them out, and so are not checked."),
        )
        if elements
    ]
    if passive.lifted:
        message = (
            f"As in MuJoCo, gravcomp carries the weight of {listing(passive.lifted)}. If the real drives must carry "
            "it, set actuatorgravcomp on their joints."
        )
        findings.append(info("weight_compensated", message))
    if mocap := [names.bodies[n] for n in np.flatnonzero(model.body_mocapid >= 0)]:
        findings.append(
            info("mocap_fixed", f"These mocap bodies are fixed where the file puts them: {listing(mocap)}.")
        )
    return findings
