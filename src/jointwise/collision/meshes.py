"""Shapes that need not be convex: triangles, and points."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats, Indices, read_only
from ..base.engine import core
from ..base.errors import InputError
from ..model.arguments import as_finite
from .shapes import MAX_SIZE, MIN_SIZE, Shape

MAX_TRIANGLES = 5_000_000
_OPEN, _WOUND, _UNWOUND = range(3)  # As the core has them.
_WELD = 1e-7  # m: corners this near are one.


def _as_points(points: ArrayLike, what: str, most: int) -> Floats:
    found = as_finite(points, what, -1, 3).copy()
    if not 0 < len(found) <= most:
        raise InputError(f"there are {len(found):,} of {what}", f"Give from 1 to {most:,}: thin them out.")
    if np.abs(found).max() > MAX_SIZE:
        raise InputError(f"{what} reach beyond {MAX_SIZE:g} m", "Give them in metres.")
    read_only(found)
    return found


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Mesh(Shape):
    """Triangles, which collide as they are, so that a bin is hollow. Each part that is closed is solid inside.

    A depth of overlap is that of the deepest triangle, or that of a buried shape below the surface.

    Attributes:
        vertices: (n, 3), m.
        faces: (k, 3), indices into them.
    """

    vertices: Floats
    faces: Indices

    def __init__(self, vertices: ArrayLike, faces: ArrayLike) -> None:
        points, rows = _as_points(vertices, "a mesh's vertices", 3 * MAX_TRIANGLES), np.array(faces)
        if rows.dtype.kind not in "iu" or rows.shape[1:] != (3,) or not 0 < len(rows) <= MAX_TRIANGLES:
            raise InputError("a mesh's faces are not rows of three indices", f"Give 1 to {MAX_TRIANGLES:,} of those.")
        if rows.min() < 0 or rows.max() >= len(points):
            raise InputError(f"a face names a vertex that is not among the {len(points)}", "Count them from 0.")
        vars(self).update(vertices=points, faces=rows.astype(np.intp))
        read_only(self.faces)

    def __repr__(self) -> str:
        return f"<Mesh of {len(self.faces)} triangles>"

    def _compile(self) -> core.Convex:
        surfaces, firsts = _parts(self.vertices, self.faces)
        corners = self.vertices[self.faces]
        return core.Convex.mesh(corners.reshape(-1, 3), surfaces.tolist(), corners[firsts, 0], 0.0)


def _parts(vertices: Floats, faces: Indices) -> tuple[Indices, Indices]:
    """Each face's kind of surface, and a face of each connected part.

    A part is closed if each of its edges is used an even number of times, and wound if as often in either direction.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count, cells = len(vertices), np.ascontiguousarray(np.round(vertices / _WELD).astype(np.int64))
    faces = np.unique(cells.view("V24")[:, 0], return_inverse=True)[1][faces]
    tails, heads = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    parts = connected_components(coo_array((np.ones(len(tails)), (tails, heads)), (count, count)), directed=False)[1]
    edges, uses = np.unique(np.minimum(tails, heads) * count + np.maximum(tails, heads), return_inverse=True)
    balance, owners = np.bincount(uses, np.sign(heads - tails)), parts[edges // count]
    kinds = np.full(count, _WOUND)
    kinds[owners[balance != 0]] = _UNWOUND
    kinds[owners[balance % 2 != 0]] = _OPEN
    return kinds[parts[faces[:, 0]]], np.unique(parts[faces[:, 0]], return_index=True)[1]


@dataclass(frozen=True, eq=False, init=False, repr=False)
class PointCloud(Shape):
    """A ball round each point. Nothing lies between them, so give a radius of at least their spacing.

    Attributes:
        vertices: (n, 3), m.
        radius: In m.
    """

    vertices: Floats
    radius: float

    def __init__(self, points: ArrayLike, radius: float) -> None:
        if not MIN_SIZE <= (radius := float(as_finite(radius, "a cloud's radius"))) <= 1:
            raise InputError(f"a cloud's radius is {radius:g}", f"Give metres, from {MIN_SIZE:g} to 1.")
        vars(self).update(vertices=_as_points(points, "a cloud's points", MAX_TRIANGLES), radius=radius)

    def __repr__(self) -> str:
        return f"<PointCloud of {len(self.vertices)} points>"

    def _compile(self) -> core.Convex:
        points = self.vertices
        return core.Convex.mesh(np.repeat(points, 3, axis=0), [_OPEN] * len(points), points, self.radius)
