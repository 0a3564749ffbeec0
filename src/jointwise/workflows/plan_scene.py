"""The collision scene of a plan: the robot's own shapes, and the obstacles of the settings."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..base.errors import InputError, JointwiseError
from ..base.findings import Finding, info, warn
from ..collision.scene import CollisionScene
from ..collision.shapes import Box, Capsule, ConvexHull, Cylinder, HalfSpace, Shape, Sphere
from ..io.collision_scenes import BY_HAND, load_collision_scene
from ..io.meshes import read_vertices
from .robot_setup import RobotSetup, pose_of


def build_plan_scene(setup: RobotSetup, settings: dict[str, Any]) -> tuple[CollisionScene | None, list[Finding]]:
    """Without any setting on collisions, a robot whose shapes cannot be read is planned for with a warning.

    An SRDF that is found beside the robot's file is entered in the settings.
    """
    findings = []
    is_needed = any(
        settings[key] for key in ("collisions", "obstacles", "srdf", "clearance", "may_touch", "skip_links")
    )
    if settings["collisions"] is False:
        return None, [warn("collisions_not_checked", "Collisions are not checked, since the settings say so.")]
    file = setup.description
    beside = (
        folder / f"{file.name.split('.')[0]}.srdf" for folder in (file.parent, file.absolute().parent.parent / "srdf")
    )
    srdf = settings["srdf"] or next((path for path in beside if path.is_file()), None)
    try:
        scene = load_collision_scene(setup.robot.model, srdf, skip_links=settings["skip_links"])
    except JointwiseError as error:
        if error.remedy == BY_HAND:
            error.remedy = "Give the robot's links collision shapes, or set collisions = false."
        if is_needed or (srdf and error.path == Path(srdf)):
            raise
        return None, [warn("collisions_not_checked", f"Collisions are not checked: {error}")]
    if srdf and not settings["srdf"]:
        settings["srdf"] = str(Path(srdf).absolute())
        findings.append(info("srdf_found", f"The links that may touch are taken from {srdf}."))
    obstacles = settings["obstacles"]
    scene = scene._with_obstacles([(own["name"], _shape(own), pose_of(own)) for own in obstacles if "frame" not in own])
    for own in (own for own in obstacles if "frame" in own):
        scene = scene.with_held_object(own["name"], _shape(own), own["frame"], pose_of(own))
    for first, second in settings["may_touch"]:
        scene = scene.with_ignored(first, second)
    if not scene.pairs:
        findings.append(warn("collisions_not_checked", "Collisions are not checked: no two shapes could meet."))
    in_settings = (
        replace(own, message=own.message.replace("use `with_ignored`", "list them in the setting may_touch"))
        for own in scene.findings
    )
    return scene, [*findings, *in_settings]


def _shape(entry: Mapping[str, Any]) -> Shape:
    if "box" in entry:
        return Box(*entry["box"])
    if "sphere" in entry:
        return Sphere(entry["sphere"])
    if "cylinder" in entry:
        return Cylinder(**entry["cylinder"])
    if "capsule" in entry:
        return Capsule(**entry["capsule"])
    if "mesh" not in entry:
        return HalfSpace()
    hull = ConvexHull(read_vertices(Path(entry["mesh"])))
    if abs(hull.vertices).max() > 50:
        raise InputError("the mesh is over 50 m in size", "Save it in metres, not millimetres.", path=entry["mesh"])
    return hull
