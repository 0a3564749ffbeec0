"""Markers that are in other places on the subject than on the model.

A fit hides part of such an error by turning the marker's body: of a heel marker's, often over half. So each suspect
is set free, with all poses fitted again to first order. With P the projection onto what no pose can explain, and A a
marker's move in its body's axes, the move is (sum of A^T P A)^-1 (sum of A^T P e) over the frames.
"""

import numpy as np

from ...base.arrays import Floats, thinned
from ...ik.markers.matching import Matching
from ...model.model import Model
from ..lab.marker_placement import body_poses
from .joint_freedom import pose_basis

BIAS = 0.02  # m; careful placing and scaling leave less.
_SEEN = 0.1  # The least share of a move's square that has to stay visible; any less, and noise would pass for one.
_RIVAL = 0.9  # Another marker that takes away this share of as much error explains it as well.


def hidden_biases(
    model: Model, matching: Matching, q: Floats, error: Floats, known: dict[int, Floats]
) -> dict[int, Floats]:
    """By marker in use: the move, in its body's axes, of each that alone explains a steady error.

    `error`, (frames, markers, 3), is measured less modelled in the poses q. The `known` moves are only refined.
    """
    rows = thinned(len(q), 40)
    q, seen, error = q[rows], ~np.isnan(error[rows]), np.nan_to_num(error[rows])
    bodies = [model.structure.description.markers[index].body for index in matching.indices]
    axes = {body: body_poses(model, q, body)[:, :3, :3] for body in set(bodies)}
    turns = np.stack([axes[body] for body in bodies], axis=1) * seen[..., None]
    basis, count = pose_basis(model, matching, q, seen), len(bodies)
    moved = np.einsum("fmij,fmik->fmjk", turns, basis.reshape(len(q), count, 3, -1)).reshape(len(q), 3 * count, -1)
    error = error.reshape(len(q), -1, 1)
    left = (error - basis @ (basis.swapaxes(1, 2) @ error)).reshape(len(q), count, 3)
    shown = np.repeat(seen[..., 0].mean(axis=0), 3)
    matrix = np.diag(shown + 1e-9) - np.mean(moved @ moved.swapaxes(1, 2), axis=0)
    pull = np.einsum("fmij,fmi->mj", turns, left).ravel() / len(q)

    found, free = dict(known), list(known)
    while len(free) < count // 2:
        at = (3 * np.array(free, int)[:, None] + np.arange(3)).ravel()
        through = matrix[:, at] @ np.linalg.pinv(matrix[np.ix_(at, at)], 1e-3, hermitian=True)
        blocks = (matrix - through @ matrix[at]).reshape(count, 3, count, 3)[np.arange(count), :, np.arange(count)]
        pulls = (pull - through @ pull[at]).reshape(count, 3)
        visible, directions = np.linalg.eigh(blocks)
        along = np.einsum("mij,mi->mj", directions, pulls) * (visible > _SEEN)
        moves = np.einsum("mij,mj->mi", directions, along / np.maximum(visible, _SEEN))
        gains = np.sum(moves * pulls, axis=1)
        best, second = np.argsort(-gains)[:2].tolist()
        if np.linalg.norm(moves[best]) < BIAS / 2:
            break
        if np.linalg.norm(moves[best]) > BIAS and gains[second] < _RIVAL * gains[best]:
            found[best] = moves[best]
        free.append(best)
    at, start = (3 * np.array([*found], int)[:, None] + np.arange(3)).ravel(), np.ravel([*found.values()])
    visible, directions = np.linalg.eigh(block := matrix[np.ix_(at, at)])
    change = directions @ ((pull[at] - block @ start) @ directions * (visible > _SEEN) / np.maximum(visible, _SEEN))
    return dict(zip(found, (start + change).reshape(-1, 3), strict=True))
