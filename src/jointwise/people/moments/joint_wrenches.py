"""The force and moment that each joint passes on, in the world's axes."""

from collections.abc import Iterable

import numpy as np

from ...base.arrays import Floats
from ...dynamics.loads import Load
from ...kinematics.poses import forward_kinematics
from ...model.compiler import lump
from ...model.description import WORLD
from ...model.model import Model
from ...numerics.transforms import apply, rotate


def joint_wrenches(
    model: Model, q: Floats, v: Floats, a: Floats, loads: Iterable[Load], applied: Floats | None = None
) -> dict[str, Floats]:
    """By joint, (frames, 6), about the world's origin: what the bodies beyond it need, less all else that acts on them.

    `applied`, (frames, bodies, 6), is what the model's own forces exert, likewise.
    """
    bodies = model.structure.description.bodies
    own = model.structure.tree.body_wrenches(q, v, a, [lump([(body, np.eye(4))]) for body in bodies])
    needed = {body.name: own[:, n] - (0 if applied is None else applied[:, n]) for n, body in enumerate(bodies)}
    needed[WORLD] = np.zeros((len(q), 6))
    for load in loads:
        needed[model.structure.compiled.frames[model.structure.frame(load.frame)].body] -= _wrench(model, q, load)
    for joint in reversed(model.structure.joints):
        needed[joint.parent] += needed[joint.child]
    return {joint.name: needed[joint.child] for joint in model.structure.joints}


def about(wrench: Floats, point: Floats) -> Floats:
    """The moment about a point, of a wrench about the origin."""
    return wrench[:, 3:] - np.cross(point, wrench[:, :3])


def _wrench(model: Model, q: Floats, load: Load) -> Floats:
    pose, zero = forward_kinematics(model, q, load.frame), np.zeros((len(q), 3))
    force, torque, point = (zero if x is None else zero + np.asarray(x) for x in (load.force, load.torque, load.point))
    if load.axes == "body":
        force, torque = rotate(pose, force), rotate(pose, torque)
    if load.axes == "body" or load.point is None:
        point = apply(pose, point)
    return np.hstack([force, torque + np.cross(point, force)])
