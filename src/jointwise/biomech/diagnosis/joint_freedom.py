"""Whether the markers turn about a joint in a way that the model does not allow."""

from collections.abc import Iterator

import numpy as np

from ...base.errors import listing
from ...base.findings import Finding, warn
from ...ik.marker_matching import Matching
from ...kinematics.poses import forward_kinematics, jacobian
from ...numerics.transforms import apply
from .marker_faults import Stretch

_FRAMES = 40
_EXPLAINED = 0.04  # m, root of the summed squares: as much as one outlier in every frame. Skin moves less.
_LEVER = 0.02  # m; a turn that moves the markers by less than this a radian is not seen.


def review_freedom(stretch: Stretch, matching: Matching) -> Iterator[Finding]:
    """Give each joint in turn three more axes, and see, to first order, how much marker error they take away."""
    model, known = stretch.centred, np.flatnonzero(np.isfinite(stretch.q).all(axis=1))
    rows = known[:: len(known) // _FRAMES + 1]
    if not len(rows):
        return
    q, seen = stretch.q[rows], ~np.isnan(stretch.error[rows])
    points = model._tree.marker_positions(q)[:, matching.indices]
    bodies = [model._description.markers[index].body for index in matching.indices]
    free = [name not in model.locked_names for name in model.velocity_names]
    twists = {body: jacobian(model, q, body, "spatial")[..., free] for body in set(bodies) if body}
    twist = np.stack([twists.get(body, np.zeros((len(q), 6, sum(free)))) for body in bodies], axis=1)
    allowed = (twist[:, :, :3] + np.cross(twist[:, :, 3:], points[..., None], axis=2)) * seen[..., None]
    basis, strength, _ = np.linalg.svd(allowed.reshape(len(q), seen[0].size, sum(free)), full_matrices=False)
    basis *= strength[:, None] > 1e-6
    error = np.nan_to_num(stretch.error[rows]).reshape(len(q), -1, 1)

    beyond = {joint.child: {joint.child} for joint in model._joints}
    for joint in reversed(model._joints):
        beyond.get(joint.parent, set()).update(beyond[joint.child])
    suspects = []
    for joint in model._joints:
        if not (moved := np.array([body in beyond[joint.child] for body in bodies])).any():
            continue
        arms = points - apply(forward_kinematics(model, q, joint.child), joint.in_child[:3, 3])[:, None]
        turns = np.cross(np.eye(3), arms[:, :, None]).swapaxes(2, 3) * (seen & moved[:, None])[..., None]
        turns = turns.reshape(len(q), -1, 3)
        turns -= basis @ (basis.swapaxes(1, 2) @ turns)
        pull = turns.swapaxes(1, 2) @ error
        angles = np.linalg.solve(turns.swapaxes(1, 2) @ turns + _LEVER**2 * np.eye(3), pull)
        explained, angle = (float(np.sqrt(np.sum(angles * other) / len(q))) for other in (pull, angles))
        if explained > _EXPLAINED:
            suspects.append((explained, angle, joint.name))
    if suspects:
        (explained, angle, name), *others = sorted(suspects, reverse=True)
        rivals = f" More freedom at {listing((repr(n) for *_, n in others), 4)} would help too." * bool(others)
        message = (
            f"A suspicion: the joint {name!r} may lack a degree of freedom. Letting it turn freely, by "
            f"{np.degrees(angle):.0f} degrees RMS, would take away {explained * 1000:.0f} mm of marker error a "
            f"frame.{rivals} Moving skin can look the same. Unlock a coordinate there, or use a fuller model."
        )
        yield warn("missing_degree_of_freedom", message, angle, "rad")
