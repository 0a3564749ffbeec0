"""Turns what `compare` finds into a robot's settings, which is how it reaches identified.toml."""

from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...base.findings import Finding, info, warn
from ...model.edits import values_by_name
from ...numerics.quaternions import split_pose
from ..logs.calibration import Calibration
from ..logs.identification import Identification
from ..setup.robot import Robot
from .robot_setup import TOOL_NAME, pose_of

_GAIN = 0.8  # A calibration must cut an error, on poses left out of it, to this share.
_MOST_TILT = 0.05  # rad


def with_calibration(
    settings: dict[str, Any], robot: Robot, found: Calibration
) -> tuple[dict[str, Any], list[Finding]]:
    """The same settings, if the calibration is not to be trusted or changes nothing."""
    ratios = np.divide(found.after, np.maximum(found.before, 1e-7))
    doubted = any(finding.code == "poor_calibration" for finding in found.findings)
    doubted |= not any(parameter.determined for parameter in found.parameters)
    if doubted or np.nanmax(found.before) < 1e-7 or np.nanmin(ratios) > _GAIN or np.nanmax(ratios) > 1.5:
        return settings, [
            info("calibration_not_used", "The calibration does not explain the poses clearly better, and is not used.")
        ]
    model, settings, findings = robot.model, dict(settings), []
    old = values_by_name(model.structure, settings.get("joint_offsets"), "joint_offsets", model.velocity_names)
    offsets = {
        n: old.get(n, 0.0) + by for n, by in zip(model.velocity_names, found.joint_offsets.tolist(), strict=True)
    }
    settings["joint_offsets"] = {name: by for name, by in offsets.items() if by}
    origins = settings.get("joint_origins", {})
    if moved := {name: _placed(pose_of(origins.get(name, {})) @ X) for name, X in found.joint_origins.items()}:
        settings["joint_origins"] = origins | moved
    tilt = float(np.linalg.norm(found.base[:3, :3] @ model.gravity - model.gravity))
    if tilt > _MOST_TILT * np.linalg.norm(model.gravity):
        message = (
            "The poses are measured in a frame that is tilted against the model's world. The base is left out of the "
            "identified model, where it would turn gravity; if the robot really is tilted, give the setting mount."
        )
        findings.append(warn("base_not_used", message))
    elif (found.base != np.eye(4)).any():
        settings["mount"] = _placed(found.base @ pose_of(settings.get("mount", {})))
    if (found.tool != np.eye(4)).any():
        tool = settings.get("tool")
        if tool is None:
            name = TOOL_NAME if TOOL_NAME not in model.frame_names else f"calibrated_{TOOL_NAME}"
            for key in {"payload", "wrench"} & settings.keys():
                settings[key] = {"frame": robot.frame} | settings[key]
            settings |= {"tool": {"parent": robot.frame, "name": name, **_placed(found.tool)}, "frame": name}
            findings.append(info("tool_added", f"The calibrated tool is the frame {name!r} of the identified model."))
        elif tool.get("name", TOOL_NAME) == robot.frame:
            kept = {key: tool[key] for key in ("parent", "name") if key in tool}
            settings["tool"] = kept | _placed(pose_of(tool) @ found.tool)
        else:
            message = f"The calibrated tool is left out of the identified model, whose tool is not {robot.frame!r}."
            findings.append(warn("tool_not_used", message))
    return settings, findings


def with_identification(settings: dict[str, Any], found: Identification) -> dict[str, Any]:
    robot, fitted = found.robot, {parameter.owner for parameter in found.parameters if parameter.name == "mass"}
    settings = settings | {"drives": robot.drives._arguments()}
    if robot.payload and "payload" in fitted:
        held = robot.payload
        settings["payload"] = _mass_parts(held.mass, held.center, held.inertia) | {"frame": held.frame}
    if fitted - {"payload"}:
        bodies = (body for body in robot.model.structure.description.bodies if body.name in fitted)
        settings["bodies"] = settings.get("bodies", {}) | {
            b.name: _mass_parts(b.mass, b.center, b.inertia) for b in bodies
        }
    return settings


def _placed(pose: Floats) -> dict[str, list[float]]:
    position, quaternion = split_pose(pose)
    return {"position": position.tolist(), "quaternion": quaternion.tolist()}


def _mass_parts(mass: float, center: Any, inertia: Any) -> dict[str, Any]:
    entries = np.asarray(inertia)[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
    return {"mass": mass, "center": list(center), "inertia": entries.tolist()}
