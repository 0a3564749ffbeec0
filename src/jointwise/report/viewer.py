"""An animated 3-D scene for any report: shaded solids, lines, points and arrows over time. viewer.js draws it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ..base.arrays import Floats, Indices

_MOST_NUMBERS = 500_000  # Frames are skipped to stay within it: about 2.5 MB.
_MOST_FACES = 60_000  # Finer solids are drawn coarser.
_UNKNOWN = 10**9  # Stands for NaN among whole millimetres.


@dataclass(frozen=True, eq=False)
class Layer:
    name: str  # For the legend.
    colour: str
    kind: Literal["lines", "arrows", "points"]
    positions: Floats  # m, in the world: (n_frames, n, 2, 3) ends, or (n_frames, n, 3) points. NaN hides one.
    labels: Sequence[str] = ()  # Of points; shown under the pointer.
    size: float = 0.012  # m: the width of a line, or the radius of a point


@dataclass(frozen=True, eq=False)
class Solid:
    name: str  # For the legend.
    colour: str  # As #rrggbb.
    vertices: Floats  # (n, 3), m
    faces: Indices  # (k, 3)
    poses: Floats  # (n_frames, 4, 4), or (1, 4, 4) if it stays. They may stretch it; NaN hides it.

    def coarse(self, most: int) -> tuple[Floats, Indices]:
        """With vertices merged in ever larger cells, until it has at most so many faces."""
        vertices, faces, cell = self.vertices, self.faces, 1e-5
        while True:
            cells = np.ascontiguousarray(np.round(vertices / cell).astype(np.int64)).view("V24")[:, 0]
            _, kept, merged = np.unique(cells, return_index=True, return_inverse=True)
            vertices, faces = vertices[kept], merged[faces]
            faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
            if len(faces) <= most:
                used, faces = np.unique(faces, return_inverse=True)
                return vertices[used], faces.reshape(-1, 3)
            cell = max(1.5 * cell, np.ptp(vertices) / 500)


def round_solid(half: Floats, stretch: float = 0.0) -> tuple[Floats, Indices]:
    """An ellipsoid with these semi-axes, whose halves are `stretch` apart along z."""
    around, up = np.meshgrid(np.arange(16) * np.pi / 8, np.radians([-90, -60, -30, -1e-3, 1e-3, 30, 60, 90]))
    points = np.stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)], axis=-1).reshape(-1, 3)
    first = np.arange(7 * 16)
    beside = first - first % 16 + (first + 1) % 16
    faces = np.stack([first, beside, beside + 16, first, beside + 16, first + 16], axis=1).reshape(-1, 3)
    return points * half + np.sign(points) * [0, 0, stretch / 2], faces


def hull_solid(points: Floats) -> tuple[Floats, Indices]:
    from scipy.spatial import ConvexHull

    return points, ConvexHull(points, qhull_options="QJ").simplices


@dataclass(frozen=True, eq=False)
class Scene:
    time: Floats  # (n_frames,), s
    up: Floats  # (3,): the floor is square to it, through the origin
    layers: Sequence[Layer]
    focus: Floats  # (n_frames, 3): what the camera follows; finite
    solids: Sequence[Solid] = ()
    reach: float = 0.0  # m: the view holds at least so much round the focus.

    @property
    def legend(self) -> dict[str, str]:
        return {one.name: one.colour for one in self.solids} | {
            layer.name: layer.colour for layer in self.layers if layer.positions.size
        }

    def moved(self, shift: Floats) -> "Scene":
        lift = np.eye(4)
        lift[:3, 3] = shift
        layers = [replace(layer, positions=layer.positions + shift) for layer in self.layers]
        solids = [replace(solid, poses=lift @ solid.poses) for solid in self.solids]
        return replace(self, layers=layers, solids=solids, focus=self.focus + shift)

    def data(self) -> dict[str, Any]:
        """In axes whose z is up, and whose x is as near to the world's as can be."""
        side = np.cross(self.up, np.eye(3)[int(abs(self.up[0]) > 0.9)])
        side /= np.linalg.norm(side)
        axes = np.column_stack([np.cross(side, self.up), side, self.up])
        numbers = sum(layer.positions.size for layer in self.layers) + sum(solid.poses.size for solid in self.solids)
        rows = slice(None, None, numbers // _MOST_NUMBERS + 1)

        def millimetres(positions: Floats) -> list[list[int]]:
            turned = np.nan_to_num((positions[rows] @ axes * 1000).clip(-_UNKNOWN, _UNKNOWN), nan=_UNKNOWN)
            return np.rint(turned).astype(int).reshape(len(turned), -1).tolist()

        layers = [
            vars(layer) | {"positions": millimetres(layer.positions), "size": layer.size * 1000}
            for layer in self.layers
            if layer.positions.size
        ]
        share, solids = min(_MOST_FACES / sum((len(solid.faces) for solid in self.solids), 1), 1), []
        for solid in self.solids:
            vertices, faces = solid.coarse(max(int(share * len(solid.faces)), 12))
            poses = np.nan_to_num(axes.T @ solid.poses[rows, :3] * [1, 1, 1, 1000]).round(4).reshape(-1, 12)
            shape = {"vertices": (vertices * 1000).round(1).ravel().tolist(), "faces": faces.ravel().tolist()}
            solids.append({"colour": solid.colour, "poses": poses.tolist(), **shape})
        return {
            "solids": solids,
            "least": 1000 * self.reach,
            "time": self.time[rows].tolist(),
            "focus": millimetres(self.focus),
            "layers": layers,
            "unknown": _UNKNOWN,
        }
