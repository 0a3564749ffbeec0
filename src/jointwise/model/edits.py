"""Edited descriptions, for the `with_` methods of Model."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import as_floats
from ..base.errors import InputError, UnsupportedError, listing, suggestion
from ..numerics.rounding import limit_slack
from ..numerics.transforms import apply, translation
from .arguments import as_each, as_finite, as_fixed_pose
from .compiler import lump
from .description import WORLD, Body, Coordinate, Description, Drive, Joint
from .expressions import variables
from .frames import Frame
from .structure import Structure

Limits = Mapping[str, float] | ArrayLike | None


def add_frame(structure: Structure, name: str, parent: str, pose: ArrayLike | None) -> Description:
    if not isinstance(name, str) or not name or name in structure.frame_names:
        raise InputError(f"{name!r} cannot name a new frame", "Give a name that the model's frames do not have.")
    description, carrier = structure.description, structure.compiled.frames[structure.frame(parent)]
    frame = Frame(name, carrier.body, carrier.pose @ as_fixed_pose(pose, "the pose"))
    return replace(description, frames=(*description.frames, frame))


def move_base(structure: Structure, pose: ArrayLike) -> Description:
    description, X_WB = structure.description, as_fixed_pose(pose, "the pose")
    if any(WORLD in path.bodies for path in structure.muscle_paths):
        raise UnsupportedError("a model with muscles attached to the ground cannot be moved", path=structure.path)

    def mounted(joint: Joint) -> Joint:
        if joint.child == WORLD:
            return replace(joint, in_child=X_WB @ joint.in_child)
        return replace(joint, in_parent=X_WB @ joint.in_parent) if joint.parent == WORLD else joint

    def moved(frame: Frame) -> Frame:
        return replace(frame, pose=X_WB @ frame.pose) if frame.body == WORLD else frame

    return replace(
        description,
        joints=tuple(map(mounted, description.joints)),
        frames=tuple(map(moved, description.frames)),
        closures=tuple(replace(closure, a=moved(closure.a), b=moved(closure.b)) for closure in description.closures),
        markers=tuple(
            replace(marker, location=tuple(apply(X_WB, marker.location).tolist())) if marker.body == WORLD else marker
            for marker in description.markers
        ),
    )


def lock(structure: Structure, coordinates: Mapping[str, float] | Iterable[str]) -> Description:
    if not isinstance(coordinates, Iterable):
        raise InputError(f"cannot lock {coordinates!r}", "Pass a list of names, or {name: value}.")
    changed = {}
    for name in [coordinates] if isinstance(coordinates, str) else coordinates:
        coordinate = _coordinate(structure, name, "locked")
        value = coordinates[name] if isinstance(coordinates, Mapping) else coordinate.default
        value = float(as_finite(value, f"the value of {name!r}"))
        inside = min(max(value, coordinate.lower), coordinate.upper)
        changed[name] = replace(
            coordinate, locked=True, default=inside if abs(inside - value) <= limit_slack(value) else value
        )
        _require_within(changed[name])
    stated = (c for c in structure.layout.everything if c.name in changed)
    return _with_coordinates(structure, [replace(c, locked=True, default=changed[c.name].default) for c in stated])


def set_limits(structure: Structure, lower: Limits, upper: Limits, rates: Mapping[str, Limits]) -> Description:
    """`rates` has the keys velocity, acceleration and effort."""
    leaders = {name: line.name for name, line in structure.layout.followers.items() if line}
    changed: dict[str, Coordinate] = {}
    for side, limits, none in (("lower", lower, -math.inf), ("upper", upper, math.inf)):
        for name, value in values_by_name(structure, limits, side, structure.coordinate_names).items():
            if name not in structure.layout.velocities and (value == none or np.isscalar(limits)):
                continue  # An entry of a ball or free joint, which was not singled out.
            limited = changed.get(name) or _coordinate(structure, name, "limited")
            changed[name] = replace(limited, lower=value) if side == "lower" else replace(limited, upper=value)
    for coordinate in changed.values():
        if coordinate.locked:
            _require_within(coordinate)
    followers = (c for c in structure.layout.everything if leaders.get(c.name) in changed)
    freed = [replace(c, lower=-math.inf, upper=math.inf) for c in followers]

    drives = dict(structure.description.drives)
    for kind, limits in rates.items():
        values = values_by_name(structure, limits, kind, structure.layout.velocities)
        if stopped := [name for name, value in values.items() if value <= 0]:
            raise InputError(f"the {kind} limit of {listing(stopped)} is not positive", "Use infinity for no limit.")
        values |= {follower: math.inf for follower, leader in leaders.items() if leader in values}
        for name, value in values.items():
            drives[name] = replace(drives.get(name, Drive()), **{f"{kind}_limit": value})
    return replace(_with_coordinates(structure, [*changed.values(), *freed]), drives=drives)


def add_payload(structure: Structure, frame: str, mass: float, center: ArrayLike, inertia: ArrayLike) -> Description:
    description, carrier = structure.description, structure.compiled.frames[structure.frame(frame)]
    if carrier.body == WORLD:
        raise InputError(f"{frame!r} is a frame of the world", "Put the payload on a body.")
    kilograms, moments = float(as_finite(mass, "the mass")), as_floats(inertia, "the inertia")
    moments = as_finite(np.diag(moments) if moments.shape == (3,) else moments, "the inertia", 3, 3)
    slack = 1e-6 * np.abs(moments).max()
    if kilograms < 0:
        raise InputError(f"the payload's mass, {kilograms:g} kg, is negative")
    if np.abs(moments - moments.T).max() > slack or np.linalg.eigvalsh(moments)[0] < -slack:
        raise InputError("the inertia is not symmetric, or has a negative principal moment")
    payload = Body("", kilograms, tuple(as_finite(center, "the center", 3).tolist()), moments)

    def loaded(body: Body) -> Body:
        total, x, y, z, xx, yy, zz, xy, xz, yz = lump([(body, translation()), (payload, carrier.pose)])
        return Body(body.name, total, (x, y, z), np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]))

    return replace(description, bodies=tuple(loaded(b) if b.name == carrier.body else b for b in description.bodies))


def _require_known(structure: Structure, name: str, known: Sequence[str]) -> None:
    if name in known:
        return
    if isinstance(name, str) and name in structure.layout.followers:
        leaders = listing(sorted(variables(structure.description.couplings[name])))
        raise InputError(f"{name!r} follows {leaders}", "Name the leader instead.")
    raise InputError(f"the model has no coordinate {name!r}", suggestion(name, known))


def _coordinate(structure: Structure, name: str, verb: str) -> Coordinate:
    """An independent coordinate, within the limits that its followers leave it."""
    for joint in structure.description.joints:
        if joint.quaternion_speeds and name in (joint.name, *(c.name for c in joint.positions)):
            raise UnsupportedError(f"{name!r} cannot be {verb}, since {joint.name!r} is a ball or free joint")
    _require_known(structure, name, structure.coordinate_names)
    return structure.layout.positions[structure.coordinate_names.index(name)]


def _require_within(c: Coordinate) -> None:
    if not c.lower <= c.default <= c.upper:
        raise InputError(
            f"{c.name!r} would be locked at {c.default:g}, outside its limits of {c.lower:g} to {c.upper:g}",
            "Values are in radians or metres.",
        )


def values_by_name(structure: Structure, limits: Limits, kind: str, names: Sequence[str]) -> dict[str, float]:
    if limits is None:
        return {}
    if not isinstance(limits, Mapping):
        # One number is for the joints. On a free base it would be a motor that holds the robot in the air.
        free = [j.velocity_names for j in structure.joints if j.quaternion_speeds == 6 and isinstance(limits, Real)]
        values = zip(names, as_each(limits, kind, len(names)), strict=True)
        return {name: value for name, value in values if not any(name in base for base in free)}
    for name in limits:
        _require_known(structure, name, names)
    return {name: as_each(value, f"{kind}[{name!r}]", 1)[0] for name, value in limits.items()}


def _with_coordinates(structure: Structure, changed: list[Coordinate]) -> Description:
    description, by_name = structure.description, {coordinate.name: coordinate for coordinate in changed}
    joints = (replace(j, coordinates=tuple(by_name.get(c.name, c) for c in j.coordinates)) for j in description.joints)
    return replace(description, joints=tuple(joints))
