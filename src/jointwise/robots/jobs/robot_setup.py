"""Loads a robot by its settings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...base.context import blaming
from ...base.errors import InputError, listing
from ...base.findings import Finding, announce, info, warn
from ...dynamics.loads import Load
from ...io.models.loading import read_model
from ...io.text.files import PathLike, as_path, sha256
from ...model.description import Body
from ...model.edits import Limits, values_by_name
from ...model.model import Model
from ...numerics.lie import so3_exp
from ...numerics.transforms import LARGEST_TURN, ORIGIN, Z, roll_pitch_yaw, translation, unit
from ..formats.robot_file import RobotFile, is_robot_file, read_robot_file
from ..planning.bystanders import without_bystanders
from ..setup.corrections import with_bodies, with_joint_offsets, with_joint_origins
from ..setup.drives import Drives
from ..setup.robot import Payload, Robot, tip_frame
from .robot_settings import RobotSettings, gather

TOOL_NAME = "tcp"
_FARTHEST = 5.0  # m: a tool or a mass centre farther than this from its frame was given in millimetres.
_ALTERNATIVES = (("armature", "rotor_inertia"), ("rotor_inertia", "armature"))


@dataclass(frozen=True, eq=False)
class RobotSetup:
    robot: Robot
    description: Path  # The URDF, xacro or MJCF file, also when a robot file was opened.
    settings: dict[str, Any]  # The robot file's with the given ones on top, and the frame. They build it again.
    inputs: tuple[Path, ...]  # The files that were read, but for the config.
    doubts: tuple[str, ...] = ()  # The robot file's.


def load_robot(path: PathLike, config: PathLike | Mapping[str, Any] | None = None, **settings: Any) -> Robot:
    """Read a robot with its drives, mounting, tool and payload.

    Args:
        path: A URDF, xacro or MJCF file, or a robot file (.toml) such as `compare` writes.
        config: A TOML file or a mapping of settings, which go on top of a robot file's.
        settings: Single settings, which go on top of the config's.
    """
    given, file = gather(RobotSettings, config, settings)
    robot = set_up_robot(path, given.of_robot(), file).robot
    announce(robot.findings)
    return robot


def set_up_robot(
    path: PathLike,
    given: Mapping[str, Any],
    config: Path | None = None,
    max_acceleration: Limits = None,
    arm_alone: bool = False,
    floating: bool = False,
) -> RobotSetup:
    """`given` are checked settings, as from `RobotSettings.of_robot`; `config` is the file that errors in them name.

    `max_acceleration` holds beside the settings' own limits, and is not entered in them. With `arm_alone`, free bodies
    and loops outside the tool's chain are fixed.
    """
    file = as_path(path)
    with blaming(file):
        opened = read_robot_file(file) if is_robot_file(file) else RobotFile(file, None, [], {})
        description, stored = opened.description, RobotSettings.checked(opened.settings, file.parent).of_robot()
    opening = {"arguments": stored.get("arguments", {}) | given.get("arguments", {})}
    model = read_model(description, floating, **opening, packages=given.get("packages", stored.get("packages")))
    findings = []
    if opened.doubts:
        message = f"{file.name} is not to be trusted. When it was fitted: {' '.join(opened.doubts)}"
        findings.append(warn("doubtful_model", message))
    if opened.sha256 and opened.sha256 != sha256(description):
        message = f"{description.name} has changed since {file.name} was written, whose values may no longer fit it."
        findings.append(warn("description_changed", message))
    with blaming(config or file):
        if arm_alone and (model.nq != model.nv or model.structure.description.closures):
            model, remarks = without_bystanders(model, _carrier(model, stored | dict(given)))
            findings += remarks
        if floating and (loose := [j.child for j in model.structure.joints if j.quaternion_speeds == 6])[1:]:
            raise InputError(f"{listing(loose)} all move freely", "Give the file of the robot alone, not of its scene.")
        settings = _merged(model, stored, given)
        robot = _build(model, _capped(model, settings, max_acceleration), findings)
    inputs = tuple(dict.fromkeys((file, *model.structure.description.paths)))
    return RobotSetup(robot, description, settings | {"frame": robot.frame}, inputs, tuple(opened.doubts))


def _carrier(model: Model, settings: Mapping[str, Any]) -> str:
    """A frame of the model itself that moves with the tool."""
    frame, tool = settings.get("frame"), settings.get("tool")
    if tool is not None and frame in (None, tool.get("name", TOOL_NAME)):
        frame = tool.get("parent")
    return frame or tip_frame(model)


def _merged(model: Model, stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Limits and drives are merged joint by joint, and arguments and bodies by name; the others are replaced whole."""
    settings = {**stored, **given}
    for key in {"arguments", "bodies"} & stored.keys() & given.keys():
        settings[key] = stored[key] | given[key]
    for key in {"limits", "drives"} & stored.keys() & given.keys():
        old, new = (
            {
                kind: v if kind == "coupling" else values_by_name(model.structure, v, kind, model.velocity_names)
                for kind, v in s.items()
            }
            for s in (stored[key], given[key])
        )
        for kind, other in _ALTERNATIVES:
            old[kind] = {name: value for name, value in old.get(kind, {}).items() if name not in new.get(other, {})}
        merged = {kind: old.get(kind, {}) | new.get(kind, {}) for kind in old | new}
        settings[key] = {kind: values for kind, values in merged.items() if values}
    return settings


def _capped(model: Model, settings: Mapping[str, Any], max_acceleration: Limits) -> Mapping[str, Any]:
    if max_acceleration is None:
        return settings
    limits = settings.get("limits", {})
    stated = values_by_name(model.structure, limits.get("acceleration"), "acceleration", model.velocity_names)
    caps = values_by_name(model.structure, max_acceleration, "max_acceleration", model.velocity_names)
    lowest = stated | {name: min(cap, stated.get(name, cap)) for name, cap in caps.items()}
    return {**settings, "limits": limits | {"acceleration": lowest}}


def _build(model: Model, settings: Mapping[str, Any], findings: list[Finding]) -> Robot:
    if bodies := settings.get("bodies"):
        model = with_bodies(model, {name: Body(name, *_mass_parts(b, f"bodies.{name}")) for name, b in bodies.items()})
    model = with_joint_origins(model, {name: pose_of(move) for name, move in settings.get("joint_origins", {}).items()})
    if "joint_offsets" in settings:
        _require_small_offsets(model, settings["joint_offsets"])
        model = with_joint_offsets(model, settings["joint_offsets"])
    if "mount" in settings:
        model = model.with_base(pose_of(settings["mount"]))
    frame = settings.get("frame")
    if (tool := settings.get("tool")) is not None:
        _require_metres(tool.get("position", ORIGIN), "tool.position")
        name = tool.get("name", TOOL_NAME)
        model = model.with_frame(name, tool.get("parent") or tip_frame(model), pose_of(tool))
        if (frame := frame or name) != name:
            message = f"The settings add the tool frame {name!r}, but the frame in use is {frame!r}."
            findings.append(warn("tool_not_used", message))
    if frame is None:
        frame = tip_frame(model)
        if not model.structure.angles.root:
            findings.append(info("frame_chosen", f"No tool frame is named, so it is taken to be {frame!r}."))
    if "limits" in settings:
        model = model.with_limits(**settings["limits"])
        _require_radians(model, settings["limits"])
    if "locked" in settings:
        model = model.with_locked(settings["locked"])
    payload, loads = None, []
    if held := settings.get("payload"):
        payload = Payload(*_mass_parts(held, "payload"), held.get("frame"))
    if wrench := settings.get("wrench"):
        loads.append(Load(**{"frame": frame, "force": ORIGIN} | wrench))
    drives = Drives(model, **settings.get("drives", {}))
    return Robot(model, drives, frame=frame, payload=payload, loads=loads, findings=(*model.findings, *findings))


def pose_of(entry: Mapping[str, Any]) -> Floats:
    pose = translation(entry.get("position", ORIGIN))
    if "quaternion" in entry:
        *vector, w = entry["quaternion"]
        pose[:3, :3] = so3_exp(2 * math.atan2(math.hypot(*vector), w) * np.array(unit(vector) or Z))
        return pose
    roll, pitch, yaw = entry.get("rpy", ORIGIN)
    return pose @ roll_pitch_yaw(roll, pitch, yaw)


def _mass_parts(entry: Mapping[str, Any], name: str) -> tuple[float, tuple[float, ...], Floats]:
    xx, yy, zz, xy, xz, yz = [*entry.get("inertia", ORIGIN), *ORIGIN][:6]
    _require_metres(center := entry.get("center", ORIGIN), f"{name}.center")
    return entry["mass"], tuple(center), np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])


def _require_metres(point: list[float] | tuple[float, ...], name: str) -> None:
    if (distance := math.hypot(*point)) > _FARTHEST:
        raise InputError(f"the setting {name} is {distance:g} m from its frame", "Give metres, not millimetres.")


def _require_small_offsets(model: Model, offsets: Limits) -> None:
    given = values_by_name(model.structure, offsets, "joint_offsets", model.velocity_names)
    if large := [name for name, value in given.items() if abs(value) > LARGEST_TURN]:
        cause = f"the setting joint_offsets is {given[large[0]]:g} for {large[0]}"
        raise InputError(cause, "Give radians and metres, not degrees or millimetres.")


def _require_radians(model: Model, limits: Mapping[str, Any]) -> None:
    for side in {"lower", "upper"} & limits.keys():
        given = values_by_name(model.structure, limits[side], side, model.coordinate_names)
        turning = {c.name for c in model.structure.layout.positions if c.kind == "rotational"}
        if wide := [name for name, value in given.items() if name in turning and 8 * math.pi < abs(value) <= 1080]:
            raise InputError(f"the {side} limit of {listing(wide)} is over four turns", "Give radians, not degrees.")
