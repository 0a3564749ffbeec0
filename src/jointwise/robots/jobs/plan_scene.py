"""The collision scene of a plan: the robot's own shapes, and the obstacles of the settings."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ...base.context import blaming
from ...base.errors import InputError, ModelError, listing
from ...base.findings import Finding, info, warn
from ...collision.meshes import Mesh, PointCloud
from ...collision.parts import PRESS, Part, Rule, Touch, axis_of, compile_scene
from ...collision.scene import CollisionScene
from ...collision.shapes import MIN_SIZE, Box, Capsule, ConvexHull, Cylinder, HalfSpace, Shape, Sphere
from ...io.models.collision_scenes import NoShapesError, load_collision_scene
from ...io.models.mesh_files import hulls_of, read_objects
from ...io.models.mesh_triangles import read_mesh
from ...io.models.sdf import read_sdf_shapes
from ...kinematics.poses import forward_kinematics
from ...numerics.transforms import invert, translation, z_along
from ..planning.bystanders import drivers_by_body
from ..setup.robot import Robot
from .plan_settings import Cell, CellSettings
from .robot_setup import pose_of

_WAIVE = "--waive collisions goes on without this check."
_COVERED = 0.01  # m: a tool frame or a joint that is this near to a shape needs none of its own.
_BETWEEN_FINGERS = 0.06  # m: half of a wide gripper's opening
_LONG_LINK = 0.05  # m, from one joint to the next: a shorter one is a part of a wrist, within its neighbours' shapes.
_TIP = 0.0005  # m of the tool's line are left out, so that it can touch what it works on.


def find_srdf(description: Path) -> Path | None:
    name = f"{description.name.split('.')[0]}.srdf"
    beside = (folder / name for folder in (description.parent, description.absolute().parent.parent / "srdf"))
    return next((path for path in beside if path.is_file()), None)


def build_plan_scene(
    robot: Robot, description: Path, moving: list[int], settings: Cell
) -> tuple[CollisionScene | None, Cell, list[Finding]]:
    """Only a robot that states no shapes, and meets no obstacle, is planned for without the check.

    `moving` are the joints that move the tool. An SRDF that is found beside the robot is entered in the settings.
    """
    if settings.skips_collisions:
        return (
            None,
            settings,
            [warn("collisions_not_checked", "Collisions are not checked, since the settings say so.")],
        )
    findings, srdf = [], settings.srdf or find_srdf(description)
    try:
        scene = load_collision_scene(
            robot.model, srdf, skip_links=settings.skip_links, hollow_links=settings.hollow_links
        )
    except NoShapesError as error:
        if not any(getattr(settings, key) for key in ("collisions", "obstacles", "srdf", "clearance", "may_touch")):
            return None, settings, [warn("collisions_not_checked", f"Collisions are not checked: {error.cause}.")]
        error.remedy = f"Give the robot's links collision shapes. {_WAIVE}"
        raise
    except InputError as error:
        error.remedy = f"{error.remedy} {_WAIVE}".strip()
        raise
    if srdf and not settings.srdf:
        settings = settings.changed(srdf=srdf)
        findings.append(info("srdf_found", f"The links that may touch are taken from {Path(srdf).name}."))
    scene, pieces = _with_obstacles(scene, [entry.given() for entry in settings.obstacles], findings)
    has_obstacles = any(not axis_of(robot.model, part.body) and not part.is_robot for part in scene._contents.parts)
    if has_obstacles:
        _require_shapes(scene, robot, settings.skip_links)
    if not robot.model.structure.angles.root:
        scene = _with_tool_line(scene, robot, settings, has_obstacles, findings)
    for first, second in settings.may_touch:
        ones, others = (frozenset(pieces.get(name) or [scene._known(name)]) for name in (first, second))
        loose = [part for part in scene._contents.parts if part.name in ones | others and not part.is_robot]
        if len(loose) == len(ones | others):
            scene = scene._with(touches=(*scene._contents.touches, Touch(ones, others, settings.clearance + PRESS)))
        else:
            scene = scene._with_rule(Rule(ones, others))
    scene = _without_idle_pairs(scene, moving)
    if not scene.pairs:
        findings.append(warn("collisions_not_checked", "Collisions are not checked: no two shapes could meet."))
    return scene, settings, [*findings, *scene.findings]


def _with_obstacles(
    scene: CollisionScene, entries: list[dict[str, Any]], findings: list[Finding]
) -> tuple[CollisionScene, dict[str, list[str]]]:
    """Also returns the names of the pieces of each."""
    pieces, placed = {}, []
    for entry in entries:
        name, pose = entry["name"], pose_of(entry)
        shapes = (
            read_sdf_shapes(Path(entry["sdf"]))
            if "sdf" in entry
            else [(s, np.eye(4)) for s in _shapes(entry, findings)]
        )
        pieces[name] = [f"{name}[{n}]" for n in range(len(shapes))] if shapes[1:] else [name]
        placed += [
            (entry.get("frame"), piece, shape, pose @ own)
            for piece, (shape, own) in zip(pieces[name], shapes, strict=True)
        ]
    scene = scene._with_obstacles((name, shape, pose) for frame, name, shape, pose in placed if not frame)
    for frame, name, shape, pose in placed:
        if frame:
            scene = scene.with_held_object(name, shape, frame, pose)
    return scene, pieces


def _shapes(entry: Mapping[str, Any], findings: list[Finding]) -> list[Shape]:
    if "box" in entry:
        return [Box(*entry["box"])]
    if "sphere" in entry:
        return [Sphere(entry["sphere"])]
    if "cylinder" in entry:
        return [Cylinder(**entry["cylinder"])]
    if "capsule" in entry:
        return [Capsule(**entry["capsule"])]
    if "mesh" not in entry:
        return [HalfSpace()]
    with blaming(path := Path(entry["mesh"])):
        shapes: list[ConvexHull | Mesh | PointCloud] = (
            [*hulls_of(read_objects(path))] if entry.get("convex") else [read_mesh(path)]
        )
        if max(np.abs(shape.vertices).max() for shape in shapes) > 50:
            raise InputError("the mesh is over 50 m in size", "Save it in metres, not millimetres.")
    if isinstance(cloud := shapes[0], PointCloud):
        radius = entry.get("point_radius", cloud.radius)
        message = (
            f"{path.name} has no faces, so each of its points is taken as a ball of {1000 * radius:.3g} mm radius."
        )
        findings.append(info("point_cloud", message, radius, "m"))
        return [PointCloud(cloud.vertices, radius)]
    return [*shapes]


def _require_shapes(scene: CollisionScene, robot: Robot, skipped: list[str]) -> None:
    """Refuse an arm of which a whole link could pass through an obstacle unseen."""
    model = robot.model
    covered = {
        axis_of(model, body) for body in (*skipped, *(part.body for part in scene._contents.parts)) if body != "world"
    }
    carriers = {body for body, _ in drivers_by_body(model)[scene._locate(robot.frame)[0]]}
    joints = [joint for joint in model.structure.joints if joint.child in carriers]
    places = [(forward_kinematics(model, model.default_q, joint.child) @ joint.in_child)[:3, 3] for joint in joints]
    spans = (np.linalg.norm(b - a) for a, b in pairwise(places))
    if bare := [
        j.child
        for j, span in zip(joints, spans, strict=False)
        if span > _LONG_LINK and axis_of(model, j.child) not in covered
    ]:
        raise ModelError(
            f"there is no collision shape on {listing(bare)}, so the obstacles cannot be checked there",
            f"Give each a shape, or name it in the setting skip_links. {_WAIVE}",
            path=model.structure.path,
        )


def _with_tool_line(
    scene: CollisionScene, robot: Robot, settings: CellSettings, has_obstacles: bool, findings: list[Finding]
) -> CollisionScene:
    """A tool frame that lies outside all shapes is still at the end of something: at least of a line from the arm."""
    model, (body, _) = robot.model, scene._locate(robot.frame)
    axis, fingers = axis_of(model, body), scene._links_beyond(body)
    if not axis or any(name != "world" and axis_of(model, name) == axis for name in settings.skip_links):
        return scene
    X_WT = forward_kinematics(model, model.default_q, robot.frame)
    near = [part for part in scene._contents.parts if axis_of(model, part.body) == axis or part.body in fingers]
    if near:
        tip = Part("", Sphere(MIN_SIZE), "", X_WT)
        pairs = np.array([(n, len(near)) for n in range(len(near))])
        nearest = compile_scene(model, [*near, tip], pairs).closest(model.default_q)
        root, is_gripper = nearest[2:5], any(part.body in fingers for part in near)
        if nearest[1] < (_BETWEEN_FINGERS if is_gripper else _COVERED):
            return scene
    else:
        joint = next(joint for joint in model.structure.joints if axis_of(model, joint.child) == axis)
        root = (forward_kinematics(model, model.default_q, joint.child) @ joint.in_child)[:3, 3]
    back = invert(X_WT)[:3] @ [*root, 1]
    length, spare = float(np.linalg.norm(back)), settings.clearance + _TIP
    if length < spare + _COVERED:
        return scene
    pose = z_along(tuple(back / length)) @ translation([0, 0, (length + spare) / 2])
    message = (
        f"The tool frame {robot.frame!r} lies {length:.3g} m outside the robot's shapes, so the tool is checked as a "
        "line without thickness, named 'tool line'. Give it a shape: an obstacle with that frame."
    )
    findings.append((warn if has_obstacles else info)("tool_without_shape", message, length, "m"))
    return scene.with_shape("tool line", Capsule(MIN_SIZE, length - spare), robot.frame, pose)


def _without_idle_pairs(scene: CollisionScene, moving: list[int]) -> CollisionScene:
    """Two shapes that the plan cannot move against each other, such as a second arm and its table, do not count."""
    names, above = {scene.model.velocity_names[at] for at in moving}, drivers_by_body(scene.model)
    groups = defaultdict(set)
    for part in scene._contents.parts:
        groups[frozenset(joint for joint, name in above[part.body] if name in names)].add(part.name)
    rules = (Rule(frozenset(group), frozenset(group)) for group in groups.values())
    return scene._with(rules=(*scene._contents.rules, *rules))
