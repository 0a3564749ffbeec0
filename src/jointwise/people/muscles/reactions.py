"""The loads that joints carry once the muscles pull."""

import numpy as np

from ...base.arrays import Floats
from ...base.errors import UnsupportedError
from ...kinematics.poses import forward_kinematics
from ...model.model import Model
from ...numerics.transforms import apply, rotate
from ..moments.joint_wrenches import about, joint_wrenches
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
    wrenches, reactions = joint_wrenches(model, q, moments.v, moments.a, moments.loads, applied), {}
    for joint in model.structure.joints:
        pose, wrench = forward_kinematics(model, q, joint.child), wrenches[joint.name]
        parts = wrench[:, :3], about(wrench, apply(pose, joint.in_child[:3, 3]))
        reactions[joint.name] = np.hstack([rotate(pose.swapaxes(1, 2), part) for part in parts])
    return reactions
