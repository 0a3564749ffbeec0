"""The paths of muscles, ligaments and springs: points on bodies, and surfaces that they wrap over."""

import math
from dataclasses import dataclass
from enum import StrEnum

from ...base.arrays import Floats
from ..expressions import Expression, Variable

GLIDE_ARGUMENT = Variable(" glide")  # No coordinate has this name.


@dataclass(frozen=True, eq=False)
class Glide:
    """One component of a moving point: a function of a coordinate, which is first clamped to a range."""

    function: Expression  # Of GLIDE_ARGUMENT.
    coordinate: str
    lower: float = -math.inf
    upper: float = math.inf


@dataclass(frozen=True, eq=False)
class PathPoint:
    body: str
    pose: Floats  # Of the frame that `location` is in, in the body.
    location: tuple[float | Glide, ...]
    condition: tuple[str, float, float] | None = None  # The point is used while this coordinate is in this range.


class Shape(StrEnum):
    CYLINDER = "cylinder"  # Along z. Its size is radius, length.
    SPHERE = "sphere"  # Radius.
    ELLIPSOID = "ellipsoid"  # Three radii.
    TORUS = "torus"  # About z. Radius of the tube, radius of its centre line.


@dataclass(frozen=True, eq=False)
class Surface:
    name: str
    shape: Shape
    size: tuple[float, ...]
    body: str
    pose: Floats  # In the body.
    side: tuple[int, int] | None = None  # OpenSim's quadrant: the axis and sign of the half that paths go over.


@dataclass(frozen=True, eq=False)
class Wrap:
    surface: Surface
    first: int  # Only the stretch between these two of the path's points, counted from 0, may wrap.
    last: int
    method: str = "hybrid"  # How the plane of an ellipsoid's wrap is chosen; or "midpoint", or "axial".


@dataclass(frozen=True, eq=False)
class Formula:
    """A path that is only functions of the coordinates, as fitted to one of points. It has no line of action."""

    length: Expression
    arms: tuple[tuple[str, Expression], ...] = ()  # By coordinate. Without any, minus the length's derivatives.


@dataclass(frozen=True, eq=False)
class ForcePath:
    points: tuple[PathPoint, ...]  # Empty with a formula, and if the path itself is of an unsupported kind.
    wraps: tuple[Wrap, ...] = ()
    lacking: tuple[str, ...] = ()  # Phrases that name what the file has and this leaves out.
    formula: Formula | None = None

    @property
    def bodies(self) -> set[str]:
        return {point.body for point in self.points} | {wrap.surface.body for wrap in self.wraps}
