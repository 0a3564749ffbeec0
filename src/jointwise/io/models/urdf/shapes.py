"""The <collision> elements of a URDF."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from ....base.arrays import Floats
from ....base.errors import InputError, UnsupportedError, listing, suggestion
from ....base.findings import Finding, info, warn
from ....collision.parts import Part, Rule, name_parts
from ....collision.scene import Contents
from ....collision.shapes import MIN_SIZE, Box, Capsule, ConvexHull, Cylinder, Ellipsoid, Shape, Sphere
from ...text.xml import Element
from ..mesh_files import hulls_of, read_objects
from ..mesh_triangles import read_mesh
from ..meshes import MeshFinder
from .reader import origin_of

# Each with the attributes that give its sizes, and how many numbers each of those holds.
_PRIMITIVES: dict[str, tuple[type[Shape], tuple[str, ...], int]] = {
    "box": (Box, ("size",), 3),
    "sphere": (Sphere, ("radius",), 1),
    "cylinder": (Cylinder, ("radius", "length"), 1),
    "capsule": (Capsule, ("radius", "length"), 1),
    "drake:capsule": (Capsule, ("radius", "length"), 1),
    "drake:ellipsoid": (Ellipsoid, ("a", "b", "c"), 1),
}
_HUGE = 20.0  # m, across a mesh


def read_urdf_shapes(robot: Element, finder: MeshFinder, skipped: Collection[str], hollow: Collection[str]) -> Contents:
    reader = _ShapeReader(finder, hollow)
    found: list[tuple[Shape, str, Floats]] = []
    bare, wholes = [], list[str]()
    for link in robot.find_all("link"):
        if link.name in skipped:
            continue
        if odd := next((e for e in link.children if e.tag != "collision" and e.tag.lower() == "collision"), None):
            raise odd.error(f"<{odd.tag}> is no element of URDF", "Write <collision>.")
        if link.find("visual") and not link.find("collision"):
            bare.append(link.name)
        for collision in link.find_all("collision"):
            if not (geometries := [child for g in collision.find_all("geometry") for child in g.children]):
                raise collision.error(f"a <collision> of {link} has no shape", "Give it a <geometry>, or remove it.")
            for element in geometries:
                pieces = reader.read(element, link.name)
                wholes += [f"{link.name} {len(found)}"] * len(pieces)
                found += [(shape, link.name, origin_of(collision)) for shape in pieces]
    findings = finder.conclude() + list(dict.fromkeys(reader.findings))
    if bare:
        message = f"These links are drawn but have no collision shape, so nothing can hit them: {listing(bare, 100)}."
        findings.append(warn("links_without_shapes", message))
    names = name_parts([link for _, link, _ in found])
    parts = tuple(Part(name, *rest, whole=whole) for name, rest, whole in zip(names, found, wholes, strict=True))
    return Contents(parts, _filter_groups(robot), findings=tuple(findings))


class _ShapeReader:
    def __init__(self, finder: MeshFinder, hollow: Collection[str]) -> None:
        self._finder, self._hollow = finder, hollow
        self._hulls: dict[tuple[Path, tuple[float, ...]], list[ConvexHull]] = {}
        self.findings: list[Finding] = []

    def read(self, element: Element, link: str) -> Sequence[Shape]:
        """One for each object of a mesh; none for a shape of no size, or a missing mesh."""
        if element.tag == "mesh":
            return self._mesh(element, link)
        if element.tag not in _PRIMITIVES:
            cause = f"the collision shape <{element.tag}> of link {link!r} is not supported"
            remedy = suggestion(element.tag, [*_PRIMITIVES, "mesh"])
            raise UnsupportedError(cause, remedy, path=element.path, line=element.line)
        make, attributes, count = _PRIMITIVES[element.tag]
        what = f"the {element.tag} of link {link!r}"
        sizes = [
            size
            for name in attributes
            for size in element.parse_numbers(element.attributes.get(name, ""), f"{name} of {what}", count)
        ]
        if not any(sizes):
            self.findings.append(info("empty_shape", f"A {element.tag} of link {link!r} has no size, and is left out."))
            return []
        if any(0 <= size < MIN_SIZE for size in sizes):
            message = f"A {element.tag} of link {link!r} is flat, and is given a thickness of {MIN_SIZE:g} m."
            self.findings.append(info("flat_shape", message))
        try:
            return [make(*(MIN_SIZE if 0 <= size < MIN_SIZE else size for size in sizes))]
        except InputError as error:
            raise element.error(f"in link {link!r}, {error.cause}", error.remedy) from None

    def _mesh(self, element: Element, link: str) -> Sequence[Shape]:
        spelling = element.attributes.get("filename", "").strip()
        if not spelling:
            raise element.error(f"the mesh of link {link!r} has no filename", "Give one.")
        text = element.attributes.get("scale", "").strip() or "1"
        scale = element.parse_numbers(text, f"the scale of {spelling!r}", 1 if len(text.split()) == 1 else 3)
        if not (path := self._finder.find(spelling)):
            return []
        if link in self._hollow:
            return [read_mesh(path, scale)]
        if (path, scale) not in self._hulls:
            objects = read_objects(path)
            try:
                self._hulls[path, scale] = hulls_of(objects, scale)
            except InputError as error:
                raise element.error(f"in the mesh {path} of link {link!r}, {error.cause}", error.remedy) from None
            if (size := float(np.ptp(np.vstack(objects) * scale, axis=0).max())) > _HUGE:
                message = f"The mesh of {link!r} is {size:.0f} m across."
                self.findings.append(warn("huge_mesh", message, size, "m"))
        return self._hulls[path, scale]


def _filter_groups(robot: Element) -> tuple[Rule, ...]:
    """Drake's way to state exclusions."""
    groups = robot.find_all("drake:collision_filter_group")
    members = {g.name: frozenset(m.attributes.get("link", "") for m in g.find_all("drake:member")) for g in groups}
    return tuple(
        Rule(members[group.name], members.get(other.name, frozenset()))
        for group in groups
        if group.attributes.get("ignore", "").strip().lower() != "true"
        for other in group.find_all("drake:ignored_collision_filter_group")
    )
