"""The objects of a mesh file, as their convex hulls. A file is read whole, or refused.

Only positions count, so a fault in normals, materials or textures loses nothing.
"""

import json
import re
from io import BytesIO
from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.errors import FileFormatError, InputError, JointwiseError, UnsupportedError, listing
from ...collision.shapes import MIN_SIZE, ConvexHull
from ..text.encodings import decode
from ..text.files import is_file, open_bytes
from .collada import collada_objects

MAX_MESH_BYTES = 256 * 2**20
_FORMATS = ("stl", "obj", "dae", "ply", "off", "glb", "gltf")
Z_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])  # From glTF's axes, in which y is up.


def hulls_of(objects: list[Floats], scale: tuple[float, ...] = (1.0,)) -> list[ConvexHull]:
    """One for each object. Among several, a flat one is a panel, and is given the least thickness."""
    hulls = []
    for points in (points * scale for points in objects):
        try:
            hulls.append(ConvexHull(points))
        except InputError:
            if len(objects) == 1:
                raise
            hulls.append(ConvexHull(np.vstack([points + step for step in 5 * MIN_SIZE * np.r_[np.eye(3), -np.eye(3)]])))
    return hulls


def read_objects(path: Path) -> list[Floats]:
    """The vertices, (n, 3), of each object, placed by the file's own transforms and unit, with z up.

    COLLADA's up axis is ignored, as in ROS.
    """
    kind = path.suffix.lower().removeprefix(".")
    if kind not in _FORMATS:
        raise UnsupportedError(f"meshes are read from {listing(_FORMATS)} files", "Convert it.", path=path)
    if not is_file(path):
        raise InputError("there is no such mesh file", "Check the path.", path=path)
    with open_bytes(path, MAX_MESH_BYTES) as stream:
        data = stream.read()
    try:
        objects = [points for points in _parse(data, kind, path) if len(points)]
    except JointwiseError:
        raise
    except Exception as error:  # Each parser fails in its own way.
        cause = f"the mesh cannot be read: it may be cut short, or have decimal commas ({error})"
        raise FileFormatError(cause, "Export it again.", path=path) from error
    if not objects:
        raise FileFormatError("the mesh is empty, or is not what its name says", "Export it again.", path=path)
    return objects


def _parse(data: bytes, kind: str, path: Path) -> list[Floats]:
    if kind == "dae":
        return collada_objects(decode(data))
    if kind in ("glb", "gltf"):
        return _gltf(data, kind, path)
    if (text := as_text(data, kind)) is None:
        return _whole(data, kind)
    if kind == "obj":
        return _obj(text)
    if kind == "stl":
        return _text_stl(text.lower())
    objects = _whole(text.encode(), kind)
    stated = re.search(r"^element vertex (\d{1,18})|\AOFF\s+(\d{1,18})", text, re.MULTILINE)
    if stated and sum(map(len, objects)) < int(stated[1] or stated[2]):
        raise ValueError("it lacks vertices")
    return objects


def as_text(data: bytes, kind: str) -> str | None:
    """With single spaces between its words; None if the file is binary."""
    is_binary = b"format binary" in data[:99] or len(data) == 84 + 50 * int.from_bytes(data[80:84], "little")
    if is_binary or (kind == "stl" and b"\0" in data[:999] and data[:2] != b"\xff\xfe"):
        return None
    return "".join(" ".join(line.split()) + "\n" for line in decode(data).splitlines())


def _whole(data: bytes, kind: str) -> list[Floats]:
    """Of a format that has no objects."""
    import trimesh

    # `maintain_order` keeps the vertices that have no face, as in a file that is cut among its faces.
    scene = trimesh.load_scene(BytesIO(data), file_type=kind, process=False, skip_materials=True, maintain_order=True)
    return [np.asarray(part.vertices) for part in scene.geometry.values()]


def _gltf(data: bytes, kind: str, path: Path) -> list[Floats]:
    import trimesh

    content = json.loads(data if kind == "gltf" else data[20 : 20 + int.from_bytes(data[12:16], "little")])
    if packed := [name for name in content.get("extensionsRequired", ()) if re.search("compression|quantiz", name)]:
        raise UnsupportedError(f"the mesh is packed by {listing(packed)}", "Export it without compression.", path=path)
    resolver = trimesh.resolvers.FilePathResolver(str(path))
    scene = trimesh.load_scene(BytesIO(data), file_type=kind, resolver=resolver, process=False, skip_materials=True)
    placed = (scene.graph[node] for node in scene.graph.nodes_geometry)
    objects = [trimesh.transform_points(scene.geometry[name].vertices, pose) @ Z_UP.T for pose, name in placed]
    # The library passes over what it cannot read.
    pending, stated = list(content["scenes"][content.get("scene", 0)]["nodes"]) if "scenes" in content else [], 0
    for visited, at in enumerate(pending):
        node = content["nodes"][at]
        pending += node.get("children", ()) if visited < len(content["nodes"]) else ()
        for part in content["meshes"][node["mesh"]]["primitives"] if "mesh" in node else ():
            positions = content["accessors"][part["attributes"]["POSITION"]]
            stated += positions["count"] + ("sparse" in positions)
    if sum(map(len, objects)) < stated:
        raise FileFormatError("a part of the mesh cannot be read", "Export it again, as plain triangles.", path=path)
    return objects


def _obj(text: str) -> list[Floats]:
    """By `o` lines, or without those by `g` lines. An object has the vertices that its faces and lines use."""
    text = text.replace("\\\n", " ")
    divider, name = "o" if re.search(r"^o\b", text, re.MULTILINE) else "g", ""
    vertices: list[list[str]] = []
    used: dict[str, set[int]] = {}
    for key, *words in (line.partition("#")[0].split() or [""] for line in text.splitlines()):
        if key == "v":
            vertices.append(words[:3])
        elif key == divider:
            name = " ".join(words) if divider == "g" else f"{len(used)} {' '.join(words)}"
        elif key in ("f", "l", "p"):
            numbers = (int(word.partition("/")[0]) for word in words)
            used.setdefault(name, set()).update(n - 1 if n > 0 else len(vertices) + n for n in numbers)
    if not used:
        raise ValueError("it has no faces")
    points = np.array(vertices, float).reshape(-1, 3)
    if len(used) == 1:
        return [points[sorted({*range(len(points)), *used[next(iter(used))]})]]
    # Vertices after the last one in use are those of an object whose faces were cut off.
    return [*(points[sorted(rows)] for rows in used.values()), points[max(map(max, used.values())) + 1 :]]


def _text_stl(text: str) -> list[Floats]:
    *solids, rest = re.split(r"^endsolid.*", text, flags=re.MULTILINE)
    if re.search(r"^vertex", rest, re.MULTILINE):
        raise ValueError("its last solid has no end")
    rows = (re.findall(r"\bvertex (\S+) (\S+) (\S+)", solid) for solid in solids)
    return [np.array(vertices, float).reshape(-1, 3) for vertices in rows]
