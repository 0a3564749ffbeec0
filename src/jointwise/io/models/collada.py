"""The shapes of a COLLADA scene. Libraries for the format drop a whole mesh for a fault in its material."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from ...base.arrays import Floats
from ...numerics.transforms import Z, apply, rotation, translation, unit
from ..text.xml import well_formed

_MOST_NODES = 100_000  # Once the instances are written out.


def collada_objects(text: str, as_triangles: bool = False) -> list[Floats]:
    """(n, 3), m, for each use of a geometry; as triangles, each three rows are one. Raises ValueError at a fault."""
    read = _corners if as_triangles else _positions
    top = fromstring(well_formed(text).lstrip())
    for element in top.iter():
        element.tag = element.tag.rpartition("}")[2]
    known = {(element.tag, f"#{element.get('id')}"): element for element in top.iter()}

    def target(tag: str, url: str | None) -> Element:
        if (found := known.get((tag, f"#{(url or '').removeprefix('#')}"))) is None:
            raise ValueError(f"it has no {tag} {url!r}")
        return found

    stated, chosen = top.find("asset/unit"), top.find("scene/instance_visual_scene")
    metres = float(stated.get("meter", "1")) if stated is not None else 1.0
    scene = top.find(".//visual_scene") if chosen is None else target("visual_scene", chosen.get("url"))
    if scene is None:
        return [read(geometry) * metres for geometry in top.iter("geometry")]
    objects, pending = [], [(scene, translation())]
    for node, outer in pending:
        if len(pending) > _MOST_NODES:
            raise ValueError(f"it has more than {_MOST_NODES:,} nodes")
        pose = np.linalg.multi_dot([outer, translation(), *_transforms(node)])
        for child in node:
            if child.tag in ("node", "instance_node"):
                pending.append((child if child.tag == "node" else target("node", child.get("url")), pose))
            elif child.tag == "instance_geometry":
                objects.append(apply(pose, read(target("geometry", child.get("url")))))
            elif child.tag == "instance_controller":
                skin = next(iter(target("controller", child.get("url")).iterfind("*[@source]")))
                bound = _numbers(skin.findtext("bind_shape_matrix") or "1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1").reshape(4, 4)
                objects.append(apply(pose @ bound, read(target("geometry", skin.get("source")))))
    return [points * metres for points in objects]


def _numbers(text: str | None) -> Floats:
    return np.array((text or "").split(), float)


def _transforms(node: Element) -> Iterator[Floats]:
    for child in node:
        if child.tag == "matrix":
            yield _numbers(child.text).reshape(4, 4)
        elif child.tag == "translate":
            yield translation(_numbers(child.text).reshape(3))
        elif child.tag == "rotate":
            *axis, degrees = _numbers(child.text).reshape(4).tolist()
            yield rotation(unit(axis) or Z, np.radians(degrees) * any(axis))
        elif child.tag == "scale":
            yield np.diag([*_numbers(child.text).reshape(3), 1.0])
        elif child.tag in ("lookat", "skew") and node.find(".//instance_geometry") is not None:
            raise ValueError(f"<{child.tag}> is not supported")


def _positions(geometry: Element) -> Floats:
    sources = {source.get("id"): source for source in geometry.iter("source")}
    parts = [np.empty((0, 3))]
    for link in geometry.iterfind(".//input[@semantic='POSITION']"):
        source = sources[link.get("source", "").removeprefix("#")]
        values, layout = _numbers(source.findtext("float_array")), source.find(".//accessor")
        stated = {} if layout is None else layout.attrib
        stride, offset = int(stated.get("stride", 3)), int(stated.get("offset", 0))
        parts.append(values[offset:].reshape(-1, stride)[:, :3])
    if len(parts) == 1 and len(geometry.findall(".//p")):
        raise ValueError(f"the geometry {geometry.get('id')!r} has no positions")
    return np.vstack(parts)


def _corners(geometry: Element) -> Floats:
    rows: list[list[int]] = []
    for group in geometry.iterfind("mesh/*[input][p]"):
        offsets = {link.get("semantic"): int(link.get("offset", 0)) for link in group.iterfind("input")}
        stride = 1 + max(int(link.get("offset", 0)) for link in group.iterfind("input"))
        lists = [_numbers(p.text).astype(int)[offsets["VERTEX"] :: stride].tolist() for p in group.iterfind("p")]
        if group.tag in ("triangles", "polylist"):
            sizes = _numbers(group.findtext("vcount")) if group.tag == "polylist" else [3] * (len(lists[0]) // 3)
            lists = [part.tolist() for part in np.split(np.array(lists[0], int), np.cumsum(sizes).astype(int)[:-1])]
        for ring in lists if not group.tag.startswith("line") else ():
            rows += [[ring[(n - 2) * (group.tag == "tristrips")], *ring[n - 1 : n + 1]] for n in range(2, len(ring))]
    return np.asarray(_positions(geometry)[np.array(rows, int).ravel()])
