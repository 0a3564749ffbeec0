"""How markers move with the pose, the scale factors and their own offsets."""

import numpy as np

from ...base.arrays import Floats
from ...ik.markers.gain import marker_jacobian
from ...model.description import WORLD, Joint, Marker
from ...model.model import Model
from ..lab.marker_placement import body_poses


def marker_jacobians(
    model: Model, q: Floats, markers: list[Marker], factors: Floats, offsets: Floats
) -> tuple[Floats, Floats]:
    """By the pose, (frames, markers, 3, nv), and by the shape, (frames, markers, 3, 3 bodies + 3 markers).

    The model already has these factors, (bodies, 3), and offsets, (markers, 3).
    """
    by_offset = np.zeros((len(q), len(markers), 3, offsets.size))
    axes = {body: body_poses(model, q, body)[:, :3, :3] for body in {marker.body for marker in markers}}
    for n, marker in enumerate(markers):
        by_offset[:, n, :, 3 * n : 3 * n + 3] = axes[marker.body]
    by_shape = np.concatenate([shape_jacobian(model, q, markers, factors, offsets), by_offset], axis=3)
    return marker_jacobian(model, q, markers), by_shape


def shape_jacobian(model: Model, q: Floats, markers: list[Marker], factors: Floats, offsets: Floats) -> Floats:
    """By the factors alone.

    Scaling turns no body, so in a given pose a marker's position is a sum of vectors, each fixed in a body and
    proportional to its factors.
    """
    count = factors.size
    poses = {body: body_poses(model, q, body) for body in (WORLD, *model.body_names)}
    index = {body: n for n, body in enumerate(model.body_names)}

    def stretching(body: str, axes: Floats, vector: Floats) -> Floats:
        block = np.zeros((len(q), 3, count))
        if body != WORLD:
            block[..., 3 * index[body] : 3 * index[body] + 3] = (
                axes[:, :3, :3] * (vector / factors[index[body]])[..., None, :]
            )
        return block

    def sliding(joint: Joint, near: Floats, slide: Floats) -> Floats:
        """Each axis of the joint's frame stretches by the factors, weighted with its squared direction cosines."""
        block, shares = np.zeros((len(q), 3, count)), joint.in_parent[:3, :3].T ** 2
        if joint.parent != WORLD:
            at = index[joint.parent]
            block[..., 3 * at : 3 * at + 3] = near[:, :3, :3] * (slide / (shares @ factors[at]))[:, None, :] @ shares
        return block

    origins = {WORLD: np.zeros((len(q), 3, count))}
    for joint in model.structure.joints:
        near, far = poses[joint.parent] @ joint.in_parent, poses[joint.child] @ joint.in_child
        slide = np.einsum("fij,fi->fj", near[:, :3, :3], (far - near)[:, :3, 3])
        origins[joint.child] = (
            origins[joint.parent]
            + stretching(joint.parent, poses[joint.parent], joint.in_parent[:3, 3])
            + sliding(joint, near, slide)
            - stretching(joint.child, poses[joint.child], joint.in_child[:3, 3])
        )

    places = zip(markers, offsets, strict=True)
    return np.stack(
        [origins[m.body] + stretching(m.body, poses[m.body], m.location - offset) for m, offset in places], axis=1
    )
