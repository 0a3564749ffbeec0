"""The triangles of a mesh file, or its points if it has none."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...base.errors import FileFormatError
from ...collision.meshes import Mesh, PointCloud
from ..text.encodings import decode
from .collada import collada_objects
from .mesh_files import Z_UP, as_text, read_objects


def read_mesh(path: Path, scale: tuple[float, ...] = (1.0,)) -> Mesh | PointCloud:
    """Placed as by `read_objects`, which refuses a file that is not whole. Balls round bare points leave no gaps."""
    points = np.vstack(read_objects(path)) * scale
    try:
        corners = _corners(path.read_bytes(), path.suffix.lower()[1:], path) * scale
    except Exception as error:  # Each parser fails in its own way.
        cause = f"the faces of the mesh cannot be read: it may be cut short ({error})"
        raise FileFormatError(cause, "Export it again, as triangles.", path=path) from error
    from scipy.spatial import KDTree

    if not len(corners):
        return PointCloud(points, spacing_of(points))
    loose = points[KDTree(corners).query(points)[0] > 1e-6]
    corners = np.vstack([corners, np.repeat(loose, 3, axis=0)])
    return Mesh(corners, np.arange(len(corners)).reshape(-1, 3))


def spacing_of(points: Floats) -> float:
    """m: the usual distance to a point's fourth neighbour, from 1 mm to 5 cm."""
    from scipy.spatial import KDTree

    return float(np.clip(np.median(KDTree(points).query(points[:: len(points) // 2000 + 1], 5)[0][:, 4]), 0.001, 0.05))


def _corners(data: bytes, kind: str, path: Path) -> Floats:
    import trimesh

    if kind == "dae":
        return np.vstack(collada_objects(decode(data), as_triangles=True))
    options: dict[str, Any] = {"file_type": kind, "process": False, "skip_materials": True}
    if kind in ("glb", "gltf"):
        options["resolver"] = trimesh.resolvers.FilePathResolver(str(path))
    elif (text := as_text(data, kind)) is not None:
        if kind == "stl":
            return np.array(re.findall(r"\bvertex (\S+) (\S+) (\S+)", text.lower()), float).reshape(-1, 3)
        if kind == "obj":
            lines = re.findall(r"^[vf] [^#\n]*", text.replace("\\\n", " "), re.MULTILINE)
            text = re.sub(r"/\S*", "", "\n".join(lines) + "\n")
        data = text.encode()
    scene = trimesh.load_scene(BytesIO(data), **options)
    placed = [(pose, scene.geometry[name]) for pose, name in map(scene.graph.__getitem__, scene.graph.nodes_geometry)]
    parts = [
        trimesh.transform_points(part.vertices, pose)[part.faces.ravel()]
        for pose, part in placed
        if hasattr(part, "faces")
    ]
    corners = np.vstack([np.empty((0, 3)), *parts])
    stated = re.search(rb"^element face (\d{1,18})|\AOFF\s+\d+\s+(\d{1,18})", data[:9999], re.MULTILINE)
    if stated and len(corners) < 3 * int(stated[1] or stated[2]):
        raise ValueError("it lacks faces")
    return corners @ Z_UP.T if kind in ("glb", "gltf") else corners
