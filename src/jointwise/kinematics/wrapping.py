"""One straight stretch of a path over one surface, in the surface's frame.

Whether it wraps, and which way round, is decided as in OpenSim, since models were tuned against those choices.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..base.arrays import Floats
from ..model.force_paths import Shape, Wrap
from .ellipsoid_plane import point_of_plane

Side = tuple[int, int] | None
_NODES = (np.arange(400) + 0.5) / 400  # Midpoints, for the length of an elliptic arc to about 1e-6 of itself.


@dataclass(frozen=True, eq=False)
class Contact:
    start: Floats
    end: Floats
    length: float  # Along the surface.
    pierces: bool = True  # Whether the straight line goes through the surface; if not, it passes on the wrong side.


def wrap_stretch(wrap: Wrap, a: Floats, b: Floats, alone: bool) -> Contact | None:
    """Where the stretch from a to b touches the surface, if it does. `alone`: the path has no other surface."""
    surface = wrap.surface
    if surface.shape is Shape.CYLINDER:
        return _cylinder(a, b, surface.size[0], surface.size[1], surface.side, alone)
    if surface.shape is Shape.TORUS:
        return _torus(a, b, surface.size[0], surface.size[1], surface.side, alone)
    radii = np.broadcast_to(surface.size, 3)
    chord = _chord(a / radii, b / radii)
    if chord is None:
        return None
    enters, leaves = (a + t * (b - a) for t in chord)
    if surface.shape is Shape.ELLIPSOID:
        return _section(a, b, radii, point_of_plane(enters, leaves, radii, surface.side, wrap.method))
    middle = (enters + leaves) / 2
    bulge = middle if np.linalg.norm(middle) > 1e-9 else np.eye(3)[np.argmin(np.abs(b - a))]
    is_allowed = not surface.side or _on(surface.side, bulge) or (_on(surface.side, a) and _on(surface.side, b))
    return _section(a, b, radii, bulge * (radii[0] if is_allowed else -radii[0]) / np.linalg.norm(bulge))


def _on(side: tuple[int, int], point: Floats) -> bool:
    return bool(point[side[0]] >= 0) == (side[1] > 0)


def _chord(a: Floats, b: Floats) -> tuple[float, float] | None:
    """The fractions of the way from a to b at which it enters and leaves the unit ball, if it does both."""
    step = b - a
    if not step @ step > 0:
        return None
    middle = float(-(a @ step) / (step @ step))
    half = math.sqrt(max(middle**2 - float((a @ a - 1) / (step @ step)), 0.0))
    return (middle - half, middle + half) if 0 < middle - half < middle + half < 1 else None


def _arc(a: Floats, b: Floats, radius: float, sense: int) -> tuple[float, float]:
    """The angle at which a string from a to b meets a circle in the x-y plane, and its signed sweep along it."""
    start = math.atan2(a[1], a[0]) + sense * math.acos(min(radius / math.hypot(a[0], a[1]), 1.0))
    end = math.atan2(b[1], b[0]) - sense * math.acos(min(radius / math.hypot(b[0], b[1]), 1.0))
    sweep = sense * (end - start) % math.tau
    return start, sense * (sweep if sweep < math.tau - 1e-7 else 0.0)


def _ring(angle: float) -> Floats:
    return np.array([math.cos(angle), math.sin(angle), 0.0])


def _section(a: Floats, b: Floats, radii: Floats, via: Floats) -> Contact | None:
    """Over an ellipsoid, in the plane through a, b and `via`, on its side. Divided by the radii, that is a circle."""
    a, b, via = a / radii, b / radii, via / radii
    x = (b - a) / np.linalg.norm(b - a)
    y = via - a - (via - a) @ x * x
    if not np.linalg.norm(y) > 1e-12:
        return None
    plane = np.array([x, y / np.linalg.norm(y)])
    centre = a - plane @ a @ plane
    radius = math.sqrt(max(1 - centre @ centre, 0.0))
    start, sweep = _arc(plane @ a, plane @ b, radius, -1)
    angles = start + sweep * _NODES
    speeds = np.linalg.norm(np.column_stack([-np.sin(angles), np.cos(angles)]) @ plane * radii, axis=1)
    first, last = ((centre + radius * _ring(angle)[:2] @ plane) * radii for angle in (start, start + sweep))
    return Contact(first, last, radius * abs(sweep) * float(speeds.mean()))


def _cylinder(a: Floats, b: Floats, radius: float, length: float, side: Side, alone: bool) -> Contact | None:
    reach = math.hypot(a[0], a[1]), math.hypot(b[0], b[1])
    step = b - a
    if min(reach) < radius or not step[:2] @ step[:2] > 0:
        return None
    along = -(a[:2] @ step[:2]) / (step[:2] @ step[:2])
    nearest = a + along * step
    pierces = bool(math.hypot(nearest[0], nearest[1]) < radius and 0 < along < 1)
    arcs = {sense: _arc(a, b, radius, sense) for sense in (1, -1)}
    tighter = max(arcs, key=lambda sense: math.cos(arcs[sense][1]))  # Its tangent points are closer together.
    sense = tighter
    if side:
        ends = _on(side, a) + _on(side, b)
        if ends and not pierces and (ends == 2 or _on(side, nearest)):
            return None
        meets = [sense for sense, (start, _) in arcs.items() if _on(side, _ring(start))]
        leaves = [sense for sense, (start, sweep) in arcs.items() if _on(side, _ring(start + sweep))]
        sense = meets[0] if len(meets) == 1 else -1 if -1 in leaves else 1 if leaves or meets else -tighter
        pierces = pierces and ends > 0
    elif not pierces:
        return None

    # Unrolled, the shortest path is a straight line, so height is shared out in proportion to the flat lengths.
    start, sweep = arcs[sense]
    first, last = radius * _ring(start), radius * _ring(start + sweep)
    before, after = (math.sqrt(distance**2 - radius**2) for distance in reach)
    slope = step[2] / (before + radius * abs(sweep) + after)
    first[2], last[2] = a[2] + slope * before, b[2] - slope * after
    if alone:
        first[2], last[2] = _plane_heights(a, b, first, last, radius, sense != tighter)
    if min(abs(first[2]), abs(last[2])) > length / 2:
        return None
    return Contact(first, last, math.hypot(radius * sweep, last[2] - first[2]), pierces)


def _plane_heights(a: Floats, b: Floats, first: Floats, last: Floats, radius: float, far: bool) -> tuple[float, float]:
    """OpenSim puts a lone cylinder's tangent points in the plane through a, b and an apex between them."""
    reach = math.hypot(a[0], a[1]), math.hypot(b[0], b[1])
    between = a + (b - a) * reach[0] / sum(reach)
    on_axis = np.array([0.0, 0.0, between[2]])
    normal = np.cross(a - on_axis, b - on_axis)
    outward = np.array([-normal[1], normal[0], 0.0])
    if not np.linalg.norm(outward) > 1e-14:
        return first[2], last[2]
    outward *= radius / np.linalg.norm(outward) * (1 if (outward @ between > 0) != far else -1)
    normal = np.cross(a - on_axis - outward, b - on_axis - outward)
    heights = []
    for point, own, other in ((first, a[2], b[2]), (last, b[2], a[2])):
        height = a[2] + normal[:2] @ (a - point)[:2] / normal[2] if normal[2] else math.inf
        heights.append(height if abs(height - other) < abs(own - other) else own)
    return heights[0], heights[1]


def _torus(a: Floats, b: Floats, tube: float, ring: float, side: Side, alone: bool) -> Contact | None:
    """Over the inner side of a cylinder that is tangent to the ring where the line passes it."""
    span = float(np.linalg.norm(b - a))
    if not span > 0:
        return None
    passes = [_passing(start, (end - start) / span, 2 * ring) for start, end in ((a, b), (b, a))]
    passes = [point for point in passes if point[:2].any() and (not side or _on(side, point))]
    if not passes:
        return None
    point = min(passes, key=lambda p: math.hypot(math.hypot(p[0], p[1]) - ring, p[2]))
    inward = -_ring(math.atan2(point[1], point[0]))
    axes, origin = np.array([inward, [0, 0, -1], np.cross(inward, [0, 0, -1])]), -ring * inward
    contact = _cylinder(axes @ (a - origin), axes @ (b - origin), tube, math.inf, (0, 1), alone)
    return contact and replace(
        contact, start=origin + contact.start @ axes, end=origin + contact.end @ axes, pierces=False
    )


def _passing(start: Floats, direction: Floats, radius: float) -> Floats:
    """The line's locally closest point to a circle about z, from `start`. OpenSim takes twice the ring's radius."""
    point = start
    for _ in range(200):  # Project on the circle and back on the line, in turn.
        target = radius * _ring(math.atan2(point[1], point[0]))
        previous, point = point, start + (target - start) @ direction * direction
        if np.abs(point - previous).max() < 1e-10:
            break
    return point
