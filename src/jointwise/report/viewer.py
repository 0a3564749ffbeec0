"""An animated 3-D scene for any report: lines, points and arrows over time. viewer.js draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..base.arrays import Floats

_MOST_NUMBERS = 500_000  # Frames are skipped to stay within it: about 2.5 MB.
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
class Scene:
    time: Floats  # (n_frames,), s
    up: Floats  # (3,): the floor is square to it, through the origin
    layers: Sequence[Layer]
    focus: Floats  # (n_frames, 3): what the camera follows; finite

    @property
    def legend(self) -> dict[str, str]:
        return {layer.name: layer.colour for layer in self.layers if layer.positions.size}

    def data(self) -> dict[str, Any]:
        """In axes whose z is up, and whose x is as near to the world's as can be."""
        side = np.cross(self.up, np.eye(3)[int(abs(self.up[0]) > 0.9)])
        side /= np.linalg.norm(side)
        axes = np.column_stack([np.cross(side, self.up), side, self.up])
        rows = slice(None, None, sum(layer.positions.size for layer in self.layers) // _MOST_NUMBERS + 1)

        def millimetres(positions: Floats) -> list[list[int]]:
            turned = np.nan_to_num((positions[rows] @ axes * 1000).clip(-_UNKNOWN, _UNKNOWN), nan=_UNKNOWN)
            return np.rint(turned).astype(int).reshape(len(turned), -1).tolist()

        layers = [
            vars(layer) | {"positions": millimetres(layer.positions), "size": layer.size * 1000}
            for layer in self.layers
            if layer.positions.size
        ]
        return {
            "time": self.time[rows].tolist(),
            "focus": millimetres(self.focus),
            "layers": layers,
            "unknown": _UNKNOWN,
        }
