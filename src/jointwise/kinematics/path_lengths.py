"""The lengths of muscles, ligaments and springs."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats, as_floats
from ..base.errors import listing
from ..base.findings import Finding, announce, info, warn
from ..model.description import WORLD
from ..model.expressions import evaluate
from ..model.force_paths import ForcePath, Glide, PathPoint, Shape, Wrap
from ..model.model import Model
from ..numerics.transforms import apply
from .configuration import all_coordinates
from .poses import forward_kinematics
from .wrapping import wrap_stretch

_RANGE_SLACK = 1e-5  # Of a conditional point.
_ROUNDS, _SETTLED = 30, 1e-9  # Several surfaces are wrapped in turn, until the length changes by less (m).


class _Vertex(NamedTuple):
    position: Floats  # In the world.
    source: int | Wrap  # The index of a path point, or the wrap that this is a tangent point of.
    arc: float | None = None  # The length along a surface from the vertex before.


def muscle_lengths(model: Model, q: ArrayLike) -> Floats:
    """The length of each of `model.muscle_names` from origin to insertion, (..., muscles), m.

    Warns of paths that may differ from OpenSim's. A pose with NaN gives NaN for the muscles that it affects.

    Raises:
        UnsupportedError: A path needs a kind of point or surface that jointwise does not implement.
    """
    paths = model._muscle_paths
    for name, path in zip(model.muscle_names, paths, strict=True):
        for element in path.lacking:
            raise model._refusal(f"the length of {name!r}", element)
    announce(approximations(paths))
    return path_lengths(model, paths, q)


def approximations(paths: Sequence[ForcePath]) -> list[Finding]:
    """Where these lengths are known to part from OpenSim's in some poses."""
    findings, wraps = [], [wrap for path in paths for wrap in path.wraps]
    if names := dict.fromkeys(wrap.surface.name for wrap in wraps if _is_ambiguous(wrap)):
        message = (
            f"Paths over {listing(names)} may in some poses go round another side than in OpenSim. That holds for a "
            "torus, a sphere with a quadrant, and an ellipsoid by the axial method."
        )
        findings.append(warn("wrap_approximate", message))
    if names := dict.fromkeys(w.surface.name for w in wraps if w.surface.shape is Shape.ELLIPSOID and w.surface.side):
        message = f"A path that meets the closed half of {listing(names)} may, rarely, go round it unlike OpenSim's."
        findings.append(info("wrap_approximate", message))
    if names := dict.fromkeys(wrap.surface.name for path in paths if len(path.wraps) > 1 for wrap in path.wraps):
        message = (
            f"Where a path touches two surfaces at once ({listing(names)}), OpenSim 4.6 reports a length that is some "
            "millimetres from that of its own path. Here it is the length of the path."
        )
        findings.append(info("several_wraps", message))
    return findings


def _is_ambiguous(wrap: Wrap) -> bool:
    if wrap.surface.shape is Shape.ELLIPSOID:
        return wrap.method == "axial"
    return wrap.surface.shape is Shape.TORUS or (wrap.surface.shape is Shape.SPHERE and wrap.surface.side is not None)


def path_lengths(model: Model, paths: Sequence[ForcePath], q: ArrayLike) -> Floats:
    """(..., len(paths)), m. What a path lacks is left out of it."""
    q = as_floats(q, "q", (model.nq,))
    rows = q.reshape(math.prod(q.shape[:-1]), model.nq)
    values = dict(zip(model.all_coordinate_names, all_coordinates(model, rows).T, strict=True))
    bodies = {body for path in paths for body in path.bodies}
    poses = {body: forward_kinematics(model, rows, body) for body in bodies - {WORLD}}
    poses[WORLD] = np.broadcast_to(np.eye(4), (len(rows), 4, 4))
    lengths = np.full((len(rows), len(paths)), np.nan)
    for column, path in enumerate(paths):
        if not path.points:
            continue
        places = np.stack([_place(point, poses[point.body], values) for point in path.points], axis=1)
        used = np.ones(places.shape[:2], dtype=bool)
        for index, point in enumerate(path.points):
            if point.condition:
                name, lower, upper = point.condition
                used[:, index] = (values[name] >= lower - _RANGE_SLACK) & (values[name] <= upper + _RANGE_SLACK)
                places[np.isnan(values[name]), index] = np.nan
        frames = {wrap: poses[wrap.surface.body] @ wrap.surface.pose for wrap in path.wraps}
        known = np.all([np.isfinite(array).all(axis=(1, 2)) for array in (places, *frames.values())], axis=0)
        for row in np.flatnonzero(known):
            vertices = [_Vertex(places[row, index], index) for index in np.flatnonzero(used[row]).tolist()]
            lengths[row, column] = _wrapped_length(vertices, {wrap: pose[row] for wrap, pose in frames.items()})
    return lengths.reshape(*q.shape[:-1], len(paths))


def _place(point: PathPoint, body_poses: Floats, values: Mapping[str, Floats]) -> Floats:
    location = np.empty((len(body_poses), 3))
    for axis, part in enumerate(point.location):
        if isinstance(part, Glide):
            location[:, axis] = evaluate(part.function, np.clip(values[part.coordinate], part.lower, part.upper))
        else:
            location[:, axis] = part
    return apply(body_poses, apply(point.pose, location))


def _length(vertices: Sequence[_Vertex]) -> float:
    return sum(math.dist(a.position, b.position) if b.arc is None else b.arc for a, b in pairwise(vertices))


def _wrapped_length(vertices: list[_Vertex], frames: Mapping[Wrap, Floats]) -> float:
    length = math.inf
    for _ in range(_ROUNDS if len(frames) > 1 else 1):
        for wrap, pose in frames.items():
            vertices = _with_wrap([v for v in vertices if v.source is not wrap], wrap, pose, len(frames) == 1)
        previous, length = length, _length(vertices)
        if abs(length - previous) < _SETTLED:
            break
    return length


def _with_wrap(vertices: list[_Vertex], wrap: Wrap, pose: Floats, alone: bool) -> list[_Vertex]:
    """Wrap the first stretch that pierces the surface, or else the one that wrapping lengthens least."""
    within = [n for n, v in enumerate(vertices) if isinstance(v.source, int) and wrap.first <= v.source <= wrap.last]
    best, least = vertices, math.inf
    for n in range(within[0], within[-1]) if within else ():
        if vertices[n + 1].arc is not None:
            continue
        a, b = ((vertex.position - pose[:3, 3]) @ pose[:3, :3] for vertex in vertices[n : n + 2])
        if contact := wrap_stretch(wrap, a, b, alone):
            tangents = (
                _Vertex(apply(pose, contact.start), wrap),
                _Vertex(apply(pose, contact.end), wrap, contact.length),
            )
            wrapped = [*vertices[: n + 1], *tangents, *vertices[n + 1 :]]
            if contact.pierces:
                return wrapped
            if (length := _length(wrapped)) < least:
                best, least = wrapped, length
    return best
