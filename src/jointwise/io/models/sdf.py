"""The collision shapes of an SDF model or world, as they stand: joints are not read."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.errors import InputError
from ...collision.shapes import Box, Capsule, Cylinder, Ellipsoid, HalfSpace, Shape, Sphere
from ...numerics.quaternions import make_pose
from ...numerics.transforms import Z, roll_pitch_yaw, translation, unit, z_along
from ..text.xml import Element, read_xml
from .mesh_triangles import read_mesh
from .meshes import MeshFinder

_HOLDERS = ("sdf", "world", "model", "link")


def read_sdf_shapes(path: Path) -> list[tuple[Shape, Floats]]:
    """Each with its pose in the file's frame."""
    if not (shapes := list(_shapes(top := read_xml(path), translation(), MeshFinder(path, [])))):
        raise top.error("the file has no collision shapes", "Give an SDF model whose links have <collision>.")
    return shapes


def _shapes(element: Element, outer: Floats, finder: MeshFinder) -> Iterator[tuple[Shape, Floats]]:
    if included := element.find("include"):
        raise included.error("<include> is not read", "Give the included model as an obstacle of its own.")
    pose = outer @ _pose(element)
    for tag in _HOLDERS:
        for child in element.find_all(tag):
            yield from _shapes(child, pose, finder)
    for collision in element.find_all("collision"):
        geometry = collision.require("geometry")
        try:
            shape, turn = _shape(geometry, finder)
        except InputError as error:
            raise error if error.path else geometry.error(error.cause, error.remedy) from None
        yield shape, pose @ _pose(collision) @ turn


def _pose(element: Element) -> Floats:
    if (pose := element.find("pose")) is None:
        return translation()
    if pose.attributes.get("relative_to") or pose.attributes.get("frame"):
        raise pose.error("a pose that is relative to a named frame is not read", "Give it in its parent's frame.")
    if pose.attributes.get("rotation_format") == "quat_xyzw":
        numbers = np.array(element.numbers("pose", 7))
        return make_pose(numbers[:3], numbers[3:])
    numbers = np.array(element.numbers("pose", 6, (0.0,) * 6))
    roll, pitch, yaw = np.radians(numbers[3:]) if pose.attributes.get("degrees") in ("true", "1") else numbers[3:]
    return translation(numbers[:3]) @ roll_pitch_yaw(roll, pitch, yaw)


def _shape(geometry: Element, finder: MeshFinder) -> tuple[Shape, Floats]:
    element = geometry.require("box", "sphere", "cylinder", "capsule", "ellipsoid", "plane", "mesh")
    if element.tag == "plane":
        return HalfSpace(), z_along(unit(element.numbers("normal", 3, Z)) or Z)
    if element.tag == "mesh":
        if not (path := finder.find(element.text("uri"))):
            raise element.error(f"the mesh {element.text('uri')!r} is not found", "Put it beside the file.")
        return read_mesh(path, element.numbers("scale", 3, (1.0, 1.0, 1.0))), translation()
    if element.tag in ("cylinder", "capsule"):
        return (Cylinder if element.tag == "cylinder" else Capsule)(
            element.number("radius"), element.number("length")
        ), translation()
    if element.tag == "sphere":
        return Sphere(element.number("radius")), translation()
    return (
        Box(*element.numbers("size", 3)) if element.tag == "box" else Ellipsoid(*element.numbers("radii", 3))
    ), translation()
