"""The geoms of an MJCF model, and MuJoCo's own rules on which of them may touch."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import combinations_with_replacement
from pathlib import Path

import mujoco
import numpy as np

from ....base.errors import InputError, ModelError, UnsupportedError
from ....base.findings import warn
from ....collision.parts import Part, Rule, name_parts, rule_between
from ....collision.scene import Contents
from ....collision.shapes import Box, Capsule, ConvexHull, Cylinder, Ellipsoid, HalfSpace, Shape, Sphere
from ....model.description import WORLD, Source
from ....model.model import Model
from ..meshes import MeshFinder
from .compiling import compile_mjcf
from .joints import pose_of
from .names import Names, label

_KIND = mujoco.mjtGeom


def read_mjcf_shapes(robot: Model, source: Source, finder: MeshFinder, skipped: Collection[str]) -> Contents:
    # A first pass, which reads no mesh, gives the names of bodies that the file leaves unnamed.
    plain = compile_mjcf(source.text, source.path, lambda _: False).model
    bodies = Names(plain, []).bodies
    if set(bodies[1:]) != set(robot.body_names):
        raise InputError("an included file has changed since the model was loaded", "Load it again.", path=source.path)
    collides = (plain.geom_contype | plain.geom_conaffinity).astype(bool)
    collides[plain.pair_geom1] = collides[plain.pair_geom2] = True
    geoms = [n for n in np.flatnonzero(collides).tolist() if (bodies[plain.geom_bodyid[n]] or "world") not in skipped]
    paired = {plain.geom(n).name for n in (*plain.pair_geom1, *plain.pair_geom2)}

    def is_wanted(geom: mujoco.MjsGeom) -> bool:
        return bool(geom.contype or geom.conaffinity or geom.name in paired) and geom.parent.name not in skipped

    model = compile_mjcf(source.text, source.path, is_wanted, finder.find).model
    findings = finder.conclude()
    links = [bodies[model.geom_bodyid[n]] for n in geoms]
    names = _names(links, [model.geom(n).name for n in geoms], bodies)
    X_WF = robot.structure.description.frames[0].pose  # The file's world, which `with_base` moves.
    hulls: dict[int, ConvexHull] = {}
    parts = []
    for n, name, link in zip(geoms, names, links, strict=True):
        pose = pose_of(model.geom_pos[n], model.geom_quat[n])
        parts.append(
            Part(name, _shape(model, n, link, hulls, source.path), link, X_WF @ pose if link == WORLD else pose)
        )
    if model.nflex:
        findings.append(warn("flex_not_checked", "The model's flexes have no collision shapes here."))
    return Contents(tuple(parts), _rules(model, dict(zip(geoms, names, strict=True)), bodies), False, tuple(findings))


def _names(links: Sequence[str], stated: Sequence[str], bodies: Collection[str]) -> list[str]:
    """A geom's own name, unless that would be taken for a body or for another geom."""
    plain = name_parts(links)
    taken = {"", *bodies, *plain}
    return [other if shape in taken else shape for shape, other in zip(stated, plain, strict=True)]


def _shape(model: mujoco.MjModel, n: int, link: str, hulls: dict[int, ConvexHull], path: Path) -> Shape:
    (a, b, c), mesh, kind = model.geom_size[n].tolist(), int(model.geom_dataid[n]), _KIND(model.geom_type[n])
    what = f"{label('geom', model.geom(n))} of {link or 'world'!r}"
    try:
        match kind:
            case _KIND.mjGEOM_PLANE:
                return HalfSpace()
            case _KIND.mjGEOM_SPHERE:
                return Sphere(a)
            case _KIND.mjGEOM_CAPSULE:
                return Capsule(a, 2 * b)
            case _KIND.mjGEOM_CYLINDER:
                return Cylinder(a, 2 * b)
            case _KIND.mjGEOM_BOX:
                return Box(2 * a, 2 * b, 2 * c)
            case _KIND.mjGEOM_ELLIPSOID:
                return Ellipsoid(a, b, c)
            case _KIND.mjGEOM_MESH:
                if mesh not in hulls:
                    hulls[mesh] = ConvexHull(model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]])
                return hulls[mesh]
    except InputError as error:
        raise ModelError(f"in {what}, {error.cause}", error.remedy, path=path) from None
    cause = f"{what} is of the type {kind.name.removeprefix('mjGEOM_').lower()}, which is not supported"
    raise UnsupportedError(cause, "Replace it by convex shapes, or leave it out with `skip_links`.", path=path)


def _rules(model: mujoco.MjModel, names: dict[int, str], bodies: Sequence[str]) -> tuple[Rule, ...]:
    by_masks: dict[tuple[int, int], set[str]] = defaultdict(set)
    for n, name in names.items():
        by_masks[model.geom_contype[n], model.geom_conaffinity[n]].add(name)
    # Rules on bodies name the links, so that they also hold for shapes that are added later.
    welded: dict[int, set[str]] = defaultdict(set)
    for n in range(1, model.nbody):
        welded[model.body_weldid[n]].add(bodies[n])
    by_body = [{name for n, name in names.items() if not model.geom_bodyid[n]}, *({body} for body in bodies[1:])]
    sides = [
        (by_masks[a], by_masks[b])
        for a, b in combinations_with_replacement(by_masks, 2)
        if not (a[0] & b[1] or a[1] & b[0])
    ]
    if not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_FILTERPARENT):
        parents = {weld: model.body_weldid[model.body_parentid[weld]] for weld in welded}
        sides += [(welded[weld], welded[parent]) for weld, parent in parents.items() if parent]
    sides += [(by_body[both >> 16], by_body[both & 0xFFFF]) for both in model.exclude_signature.tolist()]
    forced = zip(model.pair_geom1.tolist(), model.pair_geom2.tolist(), strict=True)
    return (
        *(Rule(frozenset(first), frozenset(second)) for first, second in sides),
        *(rule_between(names[a], names[b], checks=True) for a, b in forced if a in names and b in names),
    )
