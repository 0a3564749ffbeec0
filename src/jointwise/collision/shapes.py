"""Convex shapes. Sizes are in metres; each shape but a hull is centred on its own frame."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats, read_only
from ..base.engine import core
from ..base.errors import InputError
from ..model.arguments import as_finite

MIN_SIZE = 1e-6  # m
MAX_SIZE = 1e6
_NO_POINTS = np.empty((0, 3))


class Shape:
    """Base of the shapes that a `CollisionScene` holds. They are immutable, and may be used many times."""

    @cached_property
    def _convex(self) -> core.Convex:
        return self._compile()

    def _compile(self) -> core.Convex:
        raise NotImplementedError

    @property
    def _bounds(self) -> Floats:
        """(2, 3): the lowest and the highest corner of a box round it."""
        return np.array(self._convex.bounds())

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_convex"}


@dataclass(frozen=True)
class _Sized(Shape):
    """A shape whose fields are all lengths."""

    def __post_init__(self) -> None:
        for field in fields(self):
            what = f"the {field.name} of a {type(self).__name__}"
            size = float(as_finite(getattr(self, field.name), what))
            if not MIN_SIZE <= size <= MAX_SIZE:
                raise InputError(f"{what} is {size:g}", f"Give a size in metres, from {MIN_SIZE:g} to {MAX_SIZE:g}.")
            vars(self)[field.name] = size


@dataclass(frozen=True)
class Sphere(_Sized):
    """Centred on its origin.

    Attributes:
        radius: In m.
    """

    radius: float

    def _compile(self) -> core.Convex:
        return core.Convex(core.Form.CAPSULE, [self.radius] * 3, _NO_POINTS)


@dataclass(frozen=True)
class Capsule(_Sized):
    """All points within `radius` of a segment along z. The `length` is the segment's, without the two caps.

    Attributes:
        radius: In m.
        length: In m, along z.
    """

    radius: float
    length: float

    def _compile(self) -> core.Convex:
        return core.Convex(core.Form.CAPSULE, (self.radius, self.radius, self.length / 2 + self.radius), _NO_POINTS)


@dataclass(frozen=True)
class Cylinder(_Sized):
    """Along z, with flat ends.

    Attributes:
        radius: In m.
        length: In m, along z.
    """

    radius: float
    length: float

    def _compile(self) -> core.Convex:
        return core.Convex(core.Form.CYLINDER, (self.radius, self.radius, self.length / 2), _NO_POINTS)


@dataclass(frozen=True)
class Box(_Sized):
    """The sizes are those of whole edges.

    Attributes:
        x: The edge along x, m.
        y: The edge along y, m.
        z: The edge along z, m.
    """

    x: float
    y: float
    z: float

    def _compile(self) -> core.Convex:
        return core.Convex(core.Form.BOX, (self.x / 2, self.y / 2, self.z / 2), _NO_POINTS)


@dataclass(frozen=True)
class Ellipsoid(_Sized):
    """Centred on its origin, with a radius along each axis.

    Attributes:
        radius_x: The semi-axis along x, m.
        radius_y: The semi-axis along y, m.
        radius_z: The semi-axis along z, m.
    """

    radius_x: float
    radius_y: float
    radius_z: float

    def _compile(self) -> core.Convex:
        return core.Convex(core.Form.ELLIPSOID, (self.radius_x, self.radius_y, self.radius_z), _NO_POINTS)


@dataclass(frozen=True)
class HalfSpace(Shape):
    """All that lies at or below z = 0: a floor or, turned, a wall. It cannot be put on a moving link."""

    def _compile(self) -> core.Convex:
        return core.Convex(core.Form.HALF_SPACE, (0.0, 0.0, 0.0), _NO_POINTS)


@dataclass(frozen=True, eq=False, init=False, repr=False)
class ConvexHull(Shape):
    """The least convex shape that holds some points, (n, 3), such as a mesh's vertices. Hollows are filled in.

    Raises:
        InputError: The points are not finite, or enclose no volume.

    Attributes:
        vertices: (k, 3): those of the points that are corners.
    """

    vertices: Floats

    def __init__(self, points: ArrayLike) -> None:
        from scipy import spatial

        cloud = as_finite(points, "a hull's points", -1, 3)
        if np.abs(cloud).max() > MAX_SIZE:
            raise InputError(f"a hull's points reach beyond {MAX_SIZE:g} m", "Give them in metres.")
        try:
            hull = spatial.ConvexHull(cloud)
        except spatial.QhullError:
            hull = None
        # A thin slab's volume is its thickness times half its area.
        if hull is None or hull.volume < 1e-9 * hull.area:
            raise InputError(
                f"the hull is degenerate: its {len(cloud)} points lie in one plane, and enclose no volume",
                "Give it some thickness, or use a thin box.",
            )
        vars(self)["vertices"] = cloud[hull.vertices]
        read_only(self.vertices)

    def __repr__(self) -> str:
        return f"<ConvexHull of {len(self.vertices)} vertices>"

    def _compile(self) -> core.Convex:
        return core.Convex(core.Form.HULL, (0.0, 0.0, 0.0), self.vertices)
