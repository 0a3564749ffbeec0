"""A robot's URDF with the geometry and the inertias that were fitted, for other tools."""

from collections.abc import Collection
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, fromstring, indent, tostring

import numpy as np

from ...base.arrays import Floats
from ...io.text.files import write_text
from ...io.text.xml import well_formed
from ...kinematics.poses import forward_kinematics
from ...model.model import Model
from ...numerics.transforms import invert


def is_urdf(model: Model) -> bool:
    source = model.structure.description.source
    return source is not None and fromstring(well_formed(source.text).lstrip()).tag == "robot"


def write_calibrated_urdf(
    path: Path,
    model: Model,
    joints: Collection[str],
    bodies: Collection[str],
    mount: Floats,
    tool: tuple[str, str] | None,
) -> None:
    """Those `joints` and `bodies` are taken from the model. `tool` names a frame to add, and its parent."""
    description, source = model.structure.description, model.structure.description.source
    assert source
    robot = fromstring(well_formed(source.text).lstrip())
    links = {link.get("name", ""): link for link in robot.iterfind("link")}
    children = {child.get("link") for child in robot.iterfind("joint/child")}
    root = next(name for name in links if name not in children)

    def between(parent: str, child: str) -> Floats:
        outer = mount if parent == root else forward_kinematics(model, np.zeros(model.nq), parent)
        return np.asarray(invert(outer) @ forward_kinematics(model, np.zeros(model.nq), child))

    for joint in robot.iterfind("joint"):
        if joint.get("name") in joints and joint.find("mimic") is None:
            _place(joint, between(*(next(joint.iterfind(end)).attrib["link"] for end in ("parent", "child"))))
    for body in (body for body in description.bodies if body.name in bodies and body.name in links):
        inertial = _anew(links[body.name], "inertial")
        SubElement(inertial, "origin", xyz=_numbers(np.array(body.center)))
        SubElement(inertial, "mass", value=repr(float(body.mass)))
        moments = {f"i{'xyz'[i]}{'xyz'[j]}": repr(float(body.inertia[i, j])) for i in range(3) for j in range(i, 3)}
        SubElement(inertial, "inertia", moments)
    if tool:
        _weld(robot, tool[1], tool[0], between(tool[1], tool[0]), tool[0])
    if (mount != np.eye(4)).any():
        _weld(robot, "calibrated_world" + "_" * sum(name.startswith("calibrated_world") for name in links), root, mount)
    for mesh in robot.iter("mesh"):  # The new file lies elsewhere.
        if "://" not in (name := mesh.get("filename", "://")):
            mesh.set("filename", str(source.path.parent / name))
    indent(robot)
    write_text(path, tostring(robot, "unicode") + "\n")


def _weld(robot: Element, parent: str, child: str, pose: Floats, new: str = "") -> None:
    SubElement(robot, "link", name=new or parent)
    joint = SubElement(robot, "joint", name=f"{new or parent}_weld", type="fixed")
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=child)
    _place(joint, pose)


def _anew(owner: Element, tag: str) -> Element:
    for old in owner.findall(tag):
        owner.remove(old)
    return SubElement(owner, tag)


def _place(joint: Element, pose: Floats) -> None:
    """The roll is found after the yaw, so that the two agree also at a pitch of a quarter turn."""
    R = pose[:3, :3]
    yaw = np.arctan2(R[1, 0], R[0, 0])
    cos, sin = np.cos(yaw), np.sin(yaw)
    roll = np.arctan2(sin * R[0, 2] - cos * R[1, 2], cos * R[1, 1] - sin * R[0, 1])
    angles = np.array([roll, np.arctan2(-R[2, 0], np.hypot(R[0, 0], R[1, 0])), yaw])
    _anew(joint, "origin").attrib = {"xyz": _numbers(pose[:3, 3]), "rpy": _numbers(angles)}


def _numbers(values: Floats) -> str:
    return " ".join(map(repr, values.tolist()))
