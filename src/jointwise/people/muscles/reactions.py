"""The loads that joints carry once the muscles pull."""

import numpy as np

from ...base.arrays import Floats
from ...base.errors import UnsupportedError
from ...dynamics.loads import Load
from ...kinematics.poses import forward_kinematics, jacobian, jacobian_derivative
from ...model.description import WORLD, Body
from ...model.model import Model
from ...numerics.transforms import apply, rotate
from ..moments.net import JointMoments
from .passive import PassiveForces
from .problem import LoadProblem


def undetermined_by(model: Model) -> str | None:
    """What keeps a model's joint reactions from being known."""
    if model.structure.description.closures:
        return "closed loops"
    return "function-based muscle paths" if any(path.formula for path in model.structure.muscle_paths) else None


def joint_reactions(problem: LoadProblem, moments: JointMoments, muscles: Floats, others: Floats) -> dict[str, Floats]:
    """Each joint gives what the bodies beyond it need, less all else that acts on them. See MuscleForces."""
    model, q = problem.muscles.model, moments.q
    if obstacle := undetermined_by(model):
        raise UnsupportedError(
            f"the joint reactions of a model with {obstacle} are not determined", path=model.structure.path
        )
    # All wrenches are in the world's axes, about its origin.
    applied = problem.muscles.paths.wrenches(q, muscles)[:, : len(model.body_names)]
    applied = applied + problem.actuators.wrenches(q, others) + PassiveForces(model).wrenches(q, moments.v)
    needed = {
        b.name: _inertial(model, moments, b) - applied[:, n] for n, b in enumerate(model.structure.description.bodies)
    }
    needed[WORLD] = np.zeros((len(q), 6))
    for load in moments.loads:
        needed[model.structure.compiled.frames[model.structure.frame(load.frame)].body] -= _wrench(model, q, load)
    reactions = {}
    for joint in reversed(model.structure.joints):
        needed[joint.parent] += needed[joint.child]
        pose, (force, moment) = forward_kinematics(model, q, joint.child), np.hsplit(needed[joint.child], 2)
        moment = moment - np.cross(apply(pose, joint.in_child[:3, 3]), force)
        reactions[joint.name] = np.hstack([rotate(pose.swapaxes(1, 2), part) for part in (force, moment)])
    return dict(reversed(reactions.items()))


def _inertial(model: Model, moments: JointMoments, body: Body) -> Floats:
    """Newton's and Euler's equations, with the weight."""
    q = moments.q
    J, J_dot = jacobian(model, q, body.name), jacobian_derivative(model, q, moments.v, body.name)
    v, a = np.nan_to_num(moments.v)[..., None], np.nan_to_num(moments.a)[..., None]  # The pose is NaN with them.
    spin, (linear, angular) = (J @ v)[:, 3:, 0], np.hsplit((J @ a + J_dot @ v)[..., 0], 2)
    pose = forward_kinematics(model, q, body.name)
    R, arm = pose[:, :3, :3], rotate(pose, body.center)
    force = body.mass * (linear + np.cross(angular, arm) + np.cross(spin, np.cross(spin, arm)) - model.gravity)
    inertia = R @ body.inertia @ R.swapaxes(1, 2)
    moment = rotate(inertia, angular) + np.cross(spin, rotate(inertia, spin)) + np.cross(pose[:, :3, 3] + arm, force)
    return np.hstack([force, moment])


def _wrench(model: Model, q: Floats, load: Load) -> Floats:
    pose, zero = forward_kinematics(model, q, load.frame), np.zeros((len(q), 3))
    force, torque, point = (zero if x is None else zero + np.asarray(x) for x in (load.force, load.torque, load.point))
    if load.axes == "body":
        force, torque = rotate(pose, force), rotate(pose, torque)
    if load.axes == "body" or load.point is None:
        point = apply(pose, point)
    return np.hstack([force, torque + np.cross(point, force)])
