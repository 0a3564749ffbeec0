"""Where a model touches its surroundings with a force that is not known."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Flags, Floats, as_floats, require_finite
from ...base.errors import InputError
from ...kinematics.poses import forward_kinematics, jacobian
from ...model.arguments import as_finite
from ...model.model import Model
from ...numerics.transforms import apply
from ..inverse import inverse_dynamics
from ..loads import Load

_FLAT = 1e-4  # m; corners typed to four decimals still lie in one plane.


@dataclass(frozen=True, eq=False)
class PointContact:
    """A point of the model on a surface. It passes a force, and no torque.

    Attributes:
        frame: One of `model.frame_names`.
        friction: Coulomb's coefficient, from 0; infinity never slips.
        point: (3,), m, in `frame`.
        normal: (..., 3), in the world: the way that the surface pushes. Straight up by default.
        active: (...), whether it touches. By default a free body's does unless it moves, or is above another.
    """

    frame: str
    friction: float
    point: ArrayLike = (0.0, 0.0, 0.0)
    normal: ArrayLike | None = None
    active: ArrayLike | None = None


@dataclass(frozen=True, eq=False)
class FlatContact:
    """A sole or a palm that lies flat on a surface, which therefore slopes as the sole does.

    Attributes:
        frame: One of `model.frame_names`.
        friction: Coulomb's coefficient, from 0; infinity never slips.
        corners: (n, 3), m, in `frame`, in any order. Their convex hull is the support polygon.
        normal: (3,), in `frame`: the way that the surface pushes, square to the sole.
        active: (...), whether it touches. By default a free body's does unless it moves, or is above another.
    """

    frame: str
    friction: float
    corners: ArrayLike
    normal: ArrayLike = (0.0, 0.0, 1.0)
    active: ArrayLike | None = None


@dataclass(frozen=True, eq=False)
class Patch:
    """A contact of either kind, placed in the world. The batch axes of its arrays broadcast."""

    frame: str
    friction: float
    points: Floats  # (..., n, 3); a polygon's run anticlockwise about the normal
    axes: Floats  # (..., 3, 3): two tangents and the normal, as columns
    active: Flags  # (...)
    origin: Floats  # (..., 3), of the frame
    jacobian: Floats  # (..., 6, nv), of the frame, world-aligned

    def effect(self, sample: int | tuple[int, ...]) -> Floats:
        """(nv, 3 n): the generalised force of a newton along each of `axes` at each point."""
        axes, arms = self.axes[sample].T, self.points[sample] - self.origin[sample]
        moments = np.cross(arms[:, None], axes).reshape(-1, 3)
        return (np.hstack([np.tile(axes, (len(arms), 1)), moments]) @ self.jacobian[sample]).T

    def resultant(self, forces: Floats) -> tuple[Floats, Floats, Floats]:
        """The force, its centre of pressure and the torque about that, of `forces`, (..., n, 3), along `axes`."""
        in_world = forces @ self.axes.swapaxes(-1, -2)
        pressure = np.maximum(forces[..., 2:], 0.0) + 1e-12  # N; with no load, the centre is that of the corners.
        center = np.sum(pressure * self.points, axis=-2) / pressure.sum(axis=-2)
        return in_world.sum(axis=-2), center, np.cross(self.points - center[..., None, :], in_world).sum(axis=-2)

    def inset(self, point: Floats) -> Floats:
        """How far a point of a polygon's plane is inside its nearest edge."""
        inward = np.cross(self.axes[..., None, :, 2], np.roll(self.points, -1, axis=-2) - self.points)
        depth = np.sum(inward * (point[..., None, :] - self.points), axis=-1) / np.linalg.norm(inward, axis=-1)
        return depth.min(axis=-1)


def place(model: Model, q: Floats, contact: PointContact | FlatContact) -> Patch:
    """Check a contact, and find where it is at q."""
    if not isinstance(contact, PointContact | FlatContact):
        raise InputError(
            f"contacts holds a {type(contact).__name__}", "Pass a list of jointwise.PointContact or FlatContact."
        )
    pose, name = forward_kinematics(model, q, contact.frame), f"the contact on {contact.frame!r}"
    friction = as_friction(contact.friction, f"the friction of {name}")
    active = np.asarray(True if contact.active is None else contact.active)
    if active.dtype != bool:
        raise InputError(f"`active` of {name} is not boolean", "Give True or False, or an array of them.")
    if contact.normal is None and isinstance(contact, PointContact) and not model.gravity.any():
        raise InputError(f"{name} has no normal, and without gravity there is no up", "Give its normal.")
    normal = -model.gravity if contact.normal is None and isinstance(contact, PointContact) else contact.normal
    axes = axes_about(normal, f"the normal of {name}")
    if isinstance(contact, PointContact):
        points = as_finite(contact.point, f"the point of {name}", 3)[None]
    else:
        if axes.ndim > 2:
            raise InputError(f"{name} has several normals", "Give one, in the frame's own axes.")
        points = _polygon(as_finite(contact.corners, f"the corners of {name}", -1, 3), axes, name)
        axes = pose[..., :3, :3] @ axes
    in_world = apply(pose[..., None, :, :], points)
    return Patch(contact.frame, friction, in_world, axes, active, pose[..., :3, 3], jacobian(model, q, contact.frame))


def finite_dynamics(
    model: Model, q: ArrayLike, v: ArrayLike, a: ArrayLike, loads: Iterable[Load]
) -> tuple[Floats, Floats, Floats, Floats]:
    """q, v and a as arrays, and their inverse dynamics. The search for an unknown force can take no gap in them."""
    q, v, a = (require_finite(as_floats(x, name), name) for x, name in ((q, "q"), (v, "v"), (a, "a")))
    need = inverse_dynamics(model, q, v, a, loads)
    if not np.isfinite(need).all():
        raise InputError("a load holds NaN or infinity, a quaternion in q is zero, or the motion is absurdly fast")
    return q, v, a, need


def as_friction(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not float(value) >= 0:
        raise InputError(f"{name} is {value!r}", "Give a coefficient from 0.")
    return float(value)


def axes_about(normal: ArrayLike, name: str = "the normal") -> Floats:
    """(..., 3, 3): right-handed axes, as columns, of which the last is along `normal`."""
    normal = require_finite(as_floats(normal, name, (3,)), name)
    length = np.linalg.norm(normal, axis=-1, keepdims=True)
    if not length.all():
        raise InputError(f"{name} is zero", "Give the direction in which the surface pushes.")
    normal = normal / length
    first = np.cross(normal, np.eye(3)[np.abs(normal).argmin(axis=-1)])
    first /= np.linalg.norm(first, axis=-1, keepdims=True)
    return np.stack([first, np.cross(normal, first), normal], axis=-1)


def _polygon(corners: Floats, axes: Floats, name: str) -> Floats:
    from scipy.spatial import ConvexHull, QhullError

    flat = corners @ axes
    if (spread := np.ptp(flat[:, 2])) > 2 * _FLAT:
        raise InputError(
            f"the corners of {name} are not in one plane square to its normal: their heights differ by {spread:.3g} m",
            "Give both in the frame's own axes.",
        )
    try:
        return corners[ConvexHull(flat[:, :2]).vertices]
    except QhullError:
        raise InputError(
            f"the corners of {name} enclose no area", "Give three or more; for an edge, use two PointContacts."
        ) from None
