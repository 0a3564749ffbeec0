"""URDF. Geometry is left to `urdf_shapes`, so no mesh has to be present."""

import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from ....base.arrays import Floats
from ....base.errors import FileFormatError, ModelError, listing, suggestion
from ....base.findings import Finding, info, warn
from ....base.limits import limit_model
from ....model.description import GRAVITY, WORLD, Axis, Body, Coordinate, Description, Drive, Joint, Kind
from ....model.expressions import Expression, Variable, scaled, variables
from ....model.topology import cycle_error
from ....numerics.transforms import (
    LARGEST_TURN,
    ORIGIN,
    Vector,
    X,
    Z,
    roll_pitch_yaw,
    rotation,
    translation,
    unit,
    z_along,
)
from ...text.xml import Element
from .typos import find_slips

_TYPES = ("revolute", "continuous", "prismatic", "fixed", "floating", "planar", "spherical")
_FARTHEST = 30.0  # m, from one joint to the next.


def read_urdf(robot: Element, floating: bool) -> Description:
    limit_model(robot.path, bodies=len(robot.find_all("link")))
    findings = find_slips(robot)
    bodies = [_body(link, findings) for link in robot.find_all("link")]
    if not bodies:
        raise robot.error("the robot has no <link>")
    names = dict.fromkeys(body.name for body in bodies)
    joints: dict[str, Joint] = {}
    couplings: dict[str, Expression] = {}
    drives: dict[str, Drive] = {}
    actuators = {
        joint.name: transmission.find("actuator")
        for transmission in robot.find_all("transmission")
        for joint in transmission.find_all("joint")
    }
    for element in robot.find_all("joint"):
        if not element.name or element.name in joints:
            raise element.error(f"{element} has no name of its own", "Give each joint one.")
        joint = joints[element.name] = _joint(element, names, findings)
        findings += _doubtful_units(element, joint)
        if joint.velocity_names:
            drives |= dict.fromkeys(joint.velocity_names, _drive(element, actuators.get(joint.name), findings))
        if (mimic := element.find("mimic")) and len(joint.coordinates) == 1:
            leader = Variable(mimic.attributes.get("joint", "").strip())
            couplings[joint.name] = scaled(leader, _number(mimic, "multiplier", 1.0), _number(mimic, "offset", 0.0))
        elif mimic:
            findings.append(info("mimic_ignored", f"The <mimic> of {joint.type} joint {joint.name!r} is ignored."))
    for name, law in list(couplings.items()):
        (followed,) = variables(law)
        if followed not in joints or len(joints[followed].coordinates) != 1:
            del couplings[name]
            message = f"Joint {name!r} mimics {followed!r}, which is no joint with one axis; it is left independent."
            findings.append(warn("mimic_without_leader", message))
    for name in couplings:
        (follower,) = joints[name].coordinates
        if follower.lower > follower.upper:
            joints[name] = replace(joints[name], coordinates=(replace(follower, lower=-math.inf, upper=math.inf),))
            message = f"The bounds of the mimic joint {name!r} are in the wrong order. Its leader's alone are kept."
            findings.append(info("mimic_limits_ignored", message))
    ordered = _depth_first(list(names), list(joints.values()), robot.path)
    root = ordered[0].parent if ordered else bodies[0].name
    if floating and any(joint.parent == root and joint.quaternion_speeds == 6 for joint in ordered):
        findings.append(info("already_floating", "The file has a floating joint at its root; no other is added."))
        floating = False
    base = Joint("root", "floating" if floating else "fixed", WORLD, root, quaternion_speeds=6 * floating)
    return Description(
        name=robot.name or robot.path.stem,
        gravity=GRAVITY,
        bodies=tuple(bodies),
        joints=(base, *ordered),
        couplings=couplings,
        findings=tuple(findings),
        paths=(robot.path,),
        drives=drives,
    )


def _numbers(element: Element | None, name: str, default: Vector, *, finite: bool = True) -> Vector:
    if element is None or not element.attributes.get(name, "").strip():
        return default
    return element.parse_numbers(element.attributes[name], f"{name} of {element}", len(default), finite=finite)


def _number(element: Element | None, name: str, default: float, *, finite: bool = True) -> float:
    return _numbers(element, name, (default,), finite=finite)[0]


def origin_of(owner: Element) -> Floats:
    origin = owner.find("origin")
    pose = translation(_numbers(origin, "xyz", ORIGIN))
    if origin and "quat_xyzw" in origin.attributes:
        quaternion = np.array(_numbers(origin, "quat_xyzw", (0.0, 0.0, 0.0, 1.0)))
        if "rpy" in origin.attributes or not quaternion.any():
            raise origin.error(f"the origin of {owner} has a zero quat_xyzw, or an rpy beside it")
        angle = 2 * math.atan2(math.hypot(*quaternion[:3]), quaternion[3])
        return pose @ rotation(unit(quaternion[:3].tolist()) or Z, angle)
    roll, pitch, yaw = _numbers(origin, "rpy", ORIGIN)
    return pose @ roll_pitch_yaw(roll, pitch, yaw)


def _body(link: Element, findings: list[Finding]) -> Body:
    inertial = link.find("inertial")
    if inertial is None:
        return Body(link.name)
    mass, moments, pose = inertial.find("mass"), inertial.find("inertia"), origin_of(inertial)
    if mass is None or not mass.attributes.get("value", "").strip() or moments is None:
        message = f"The <inertial> of link {link.name!r} lacks its mass or its inertia, which is taken as zero."
        findings.append(warn("incomplete_inertial", message))
    inertia = np.array([[_number(moments, f"i{min(a, b)}{max(a, b)}", 0.0) for a in "xyz"] for b in "xyz"])
    axes = pose[:3, :3]
    return Body(link.name, _number(mass, "value", 0.0), tuple(pose[:3, 3].tolist()), axes @ inertia @ axes.T)


def _joint(element: Element, links: dict[str, None], findings: list[Finding]) -> Joint:
    name, kind = element.name, element.attributes.get("type", "").strip().lower()
    if kind not in _TYPES:
        raise element.error(f"{element} has the unknown type {kind!r}", suggestion(kind, _TYPES))
    parent, child = (element.require(end).attributes.get("link", "").strip() for end in ("parent", "child"))
    for link in (parent, child):
        if link not in links:
            raise element.error(f"{element} names the link {link!r}, which does not exist", suggestion(link, links))
    if kind in ("fixed", "floating", "spherical"):
        speeds = {"fixed": 0, "spherical": 3, "floating": 6}[kind]
        return Joint(name, kind, parent, child, origin_of(element), quaternion_speeds=speeds)
    direction = unit(_numbers(element.find("axis"), "xyz", X))
    if direction is None:
        raise element.require("axis").error(f"the axis of {kind} {element} is zero", "Give its direction.")
    if kind == "planar":
        u, v = (tuple(column) for column in z_along(direction)[:3, :2].T.tolist())
        motions = [(f"{name}_x", False, u), (f"{name}_y", False, v), (f"{name}_angle", True, direction)]
    else:
        motions = [(name, kind != "prismatic", direction)]
    lower, upper = -math.inf, math.inf
    if kind in ("revolute", "prismatic"):
        lower, upper = _within_soft_limits(element, *_limits(element, findings), findings)
    return Joint(
        name,
        kind,
        parent,
        child,
        origin_of(element),
        axes=tuple(Axis(turns, along, Variable(coordinate_name)) for coordinate_name, turns, along in motions),
        coordinates=tuple(
            Coordinate(coordinate_name, Kind.ROTATIONAL if turns else Kind.TRANSLATIONAL, 0.0, lower, upper)
            for coordinate_name, turns, _ in motions
        ),
    )


def _doubtful_units(element: Element, joint: Joint) -> list[Finding]:
    origin = element.find("origin")
    turn, reach = max(map(abs, _numbers(origin, "rpy", ORIGIN))), math.hypot(*_numbers(origin, "xyz", ORIGIN))
    bounds = [abs(bound) for c in joint.coordinates if c.kind is Kind.ROTATIONAL for bound in (c.lower, c.upper)]
    bound = max(bounds, default=0.0)
    doubts = {
        f"its rpy holds {turn:g}, which looks like degrees": turn > LARGEST_TURN,
        f"a bound is {bound:g}, which looks like degrees": 8 * math.pi < bound <= 720,
        f"its origin is {reach:g} away, which looks like millimetres": reach > _FARTHEST,
    }
    return [
        warn("doubtful_unit", f"In {element}, {doubt}. URDF is in radians and metres, and is read so.")
        for doubt, holds in doubts.items()
        if holds
    ]


def _limits(joint: Element, findings: list[Finding]) -> tuple[float, float]:
    limit = joint.find("limit")
    given = [side for side in ("lower", "upper") if limit and limit.attributes.get(side, "").strip()]
    if not given:
        findings.append(info("no_limits", f"Joint {joint.name!r} states no bounds, and is taken as unbounded."))
        return -math.inf, math.inf
    lower, upper = (_number(limit, side, 0.0, finite=False) for side in ("lower", "upper"))
    if len(given) == 1:
        findings.append(warn("one_limit", f"Joint {joint.name!r} states only its {given[0]} bound; the other is 0."))
    elif lower == upper and not joint.find("mimic"):
        findings.append(warn("frozen_joint", f"Joint {joint.name!r} cannot move: both its bounds are {lower:g}."))
    return lower, upper


def _within_soft_limits(joint: Element, lower: float, upper: float, findings: list[Finding]) -> tuple[float, float]:
    """The controller pushes a joint back from beyond these, so MoveIt too plans within them."""
    safety = joint.find("safety_controller")
    low = _number(safety, "soft_lower_limit", -math.inf, finite=False)
    high = _number(safety, "soft_upper_limit", math.inf, finite=False)
    if lower >= upper or (low <= lower and upper <= high):
        return lower, upper
    if not max(lower, low) < min(upper, high):  # Exporters write 0 and 0 for none.
        message = f"The soft limits of joint {joint.name!r}, {low:g} to {high:g}, leave it no room, and are ignored."
        findings.append((warn if low or high else info)("soft_limits_ignored", message))
        return lower, upper
    lower, upper = max(lower, low), min(upper, high)
    findings.append(info("soft_limits", f"The <safety_controller> keeps {joint.name!r} from {lower:g} to {upper:g}."))
    return lower, upper


def _drive(joint: Element, actuator: Element | None, findings: list[Finding]) -> Drive:
    def stated(owner: Element | None, tag: str, attribute: str) -> float:
        """0 if it is not given. Poses and rigid-body dynamics do not need it, so a faulty one stops nothing."""
        try:
            return _number(owner and owner.find(tag), attribute, 0.0, finite=tag != "limit")
        except FileFormatError as error:
            findings.append(warn("unreadable_drive", f"In joint {joint.name!r}, {error.cause}. It is left out."))
            return 0.0

    def limit(*attributes: str) -> float:
        given = (stated(joint, "limit", attribute) for attribute in attributes)
        return min((value for value in given if value > 0), default=math.inf)

    ratio = stated(actuator, "drake:gear_ratio", "value") or 1.0
    return Drive(
        velocity_limit=limit("velocity"),
        acceleration_limit=limit("acceleration", "drake:acceleration"),
        effort_limit=limit("effort"),
        armature=stated(joint, "dynamics", "armature") or ratio**2 * stated(actuator, "drake:rotor_inertia", "value"),
        damping=stated(joint, "dynamics", "damping"),
        friction=stated(joint, "dynamics", "friction"),
    )


def _depth_first(links: list[str], joints: list[Joint], path: Path) -> list[Joint]:
    """The joints from the root outwards, with siblings by name: the order does not depend on the file's."""
    carrier: dict[str, Joint] = {}
    below: dict[str, list[Joint]] = defaultdict(list)
    for joint in sorted(joints, key=lambda joint: joint.name, reverse=True):
        if (other := carrier.setdefault(joint.child, joint)) is not joint:
            raise ModelError(
                f"link {joint.child!r} is the child of both {joint.name!r} and {other.name!r}: a kinematic cycle",
                "URDF joints must form a tree: remove one of them.",
                path=path,
            )
        below[joint.parent].append(joint)
    roots = [link for link in links if link not in carrier]
    if len(roots) > 1:
        raise ModelError(
            f"no joints connect the links {listing(roots)}", "Join them, or remove all but one.", path=path
        )
    ordered: list[Joint] = []
    pending = [joint for root in roots for joint in below[root]]
    while pending:
        ordered.append(pending.pop())
        pending += below[ordered[-1].child]
    if len(ordered) < len(joints):
        reached = {joint.child for joint in ordered}
        error = cycle_error(link for link in links if link in carrier and link not in reached)
        error.path = path
        raise error
    return ordered
