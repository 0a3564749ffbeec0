"""The meshes that an OpenSim model is drawn with, where they are at hand. Nothing but a picture depends on them."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from ....base.arrays import Floats
from ....base.errors import JointwiseError
from ...text.xml import read_xml
from ..mesh_triangles import read_mesh

_KINDS = (".vtp", ".stl", ".obj")


def read_bones(path: Path) -> dict[str, Floats]:
    """By body: triangles, (n, 3, 3), in its axes. They are sought beside the model, and in a Geometry near it."""
    folders = [path.parent, *(parent / "Geometry" for parent in path.absolute().parents[:3])]
    files = {
        file.name.casefold(): file for folder in folders[::-1] for kind in _KINDS for file in folder.glob(f"*{kind}")
    }
    bones = {}
    for body in (e for e in read_xml(path).walk() if e.tag == "Body") if files and path.suffix == ".osim" else ():
        meshes = [mesh for group in body.find_all("attached_geometry") for mesh in group.find_all("Mesh")]
        with suppress(JointwiseError, KeyError, ValueError, IndexError, AttributeError):
            parts = (
                _triangles(files[mesh.text("mesh_file").casefold()]) * mesh.numbers("scale_factors", 3, (1.0, 1.0, 1.0))
                for mesh in meshes
            )
            bones[body.name] = np.concatenate([*parts])
    return bones


def _triangles(path: Path) -> Floats:
    if path.suffix != ".vtp":
        return np.asarray((mesh := read_mesh(path)).vertices[mesh.faces])  # type: ignore[union-attr]
    piece = read_xml(path).require("PolyData").require("Piece")
    points = np.array(piece.require("Points").text("DataArray").split(), float).reshape(-1, 3)
    polygons = piece.require("Polys").find_all("DataArray")
    arrays = {array.attributes["Name"]: np.array(array.content.split(), int) for array in polygons}
    rings = np.split(arrays["connectivity"], arrays["offsets"][:-1])
    return np.asarray(points[[(ring[0], ring[n - 1], ring[n]) for ring in rings for n in range(2, len(ring))], :])
