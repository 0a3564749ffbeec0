"""Moves a model's markers to where they were measured."""

import numpy as np

from ...base.arrays import Floats
from ...kinematics.poses import forward_kinematics
from ...model.description import WORLD
from ...model.model import Model


def body_poses(model: Model, q: Floats, body: str) -> Floats:
    return np.broadcast_to(np.eye(4), (len(q), 4, 4)) if body == WORLD else forward_kinematics(model, q, body)


def misplacement(model: Model, q: Floats, name: str, measured: Floats) -> Floats:
    """From a model's marker to its measured positions, (frames, 3), in the axes of its body. q is (frames, nq)."""
    marker = model.structure.description.markers[model.marker_names.index(name)]
    poses = body_poses(model, q, marker.body)
    return np.einsum("fij,fi->fj", poses[:, :3, :3], measured - poses[:, :3, 3]) - marker.location
