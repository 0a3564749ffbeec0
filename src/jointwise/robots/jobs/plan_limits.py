"""The limits that a plan keeps: all that are stated, and cautious ones where none is."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.context import blaming
from ...base.errors import InputError, JointwiseError, listing
from ...base.findings import Finding, info, warn
from ...io.text.files import is_file
from ...model.edits import values_by_name
from ...model.model import Model
from ..formats.joint_limits import read_joint_limits
from ..setup.robot import Robot
from ..timing.limits import MotionLimits, sliding
from .plan_settings import Cell

# Each for a joint that turns, and for one that slides.
_SLOW = 1.0, 0.25  # rad/s, m/s: the speed of teaching by hand
_BRISK = np.pi, 1.0  # A stated speed beyond this is often a placeholder, and says nothing of the acceleration.
_RUN_UP = 0.5  # s to top speed
_RISE, _STATED_RISE = 0.1, 0.01  # s to an acceleration that is assumed, and to one that is stated
_HOW = "State the real ones in MoveIt's joint_limits.yaml (--joint-limits)"


def stated_limits(robot: Robot, description: Path, settings: Cell) -> tuple[Robot, MotionLimits, Cell, list[Finding]]:
    """A file of limits that is found is entered in the settings."""
    model, names, findings = robot.model, robot.model.velocity_names, []
    stated = values_by_name(model.structure, settings.max_jerk, "jerk", names)
    jerk = np.array([stated.get(name, np.inf) for name in names])
    if settings.joint_limits is None and (found := _find(description, settings.srdf, model)):
        settings = settings.changed(joint_limits=found)
        findings.append(info("joint_limits_found", f"Joint limits are also taken from {found}."))
    if isinstance(settings.joint_limits, str):
        with blaming(path := Path(settings.joint_limits)):
            model, jerk = _within(model, jerk, read_joint_limits(path), findings)
    limits = MotionLimits(jerk, settings.max_tool_speed, settings.max_bus_power)
    return robot._with(model=model), limits, settings, findings


def assume_limits(robot: Robot, limits: MotionLimits, moving: list[int]) -> tuple[Robot, MotionLimits, list[Finding]]:
    """Where `stated_limits` leaves a joint that is `moving` without one."""
    model, jerk, findings = robot.model, np.asarray(limits.jerk), []
    slides = sliding(model, model.velocity_names).astype(int)
    is_used = np.isin(np.arange(model.nv), moving)
    no_velocity, no_acceleration, no_jerk = (
        np.isinf(x) & is_used for x in (model.velocity_limit, model.acceleration_limit, jerk)
    )
    velocity = np.where(no_velocity, np.take(_SLOW, slides), model.velocity_limit)
    acceleration = np.where(
        no_acceleration, np.minimum(velocity, np.take(_BRISK, slides)) / _RUN_UP, model.acceleration_limit
    )
    jerk = np.where(no_jerk, acceleration / np.where(no_acceleration, _RISE, _STATED_RISE), jerk)
    if no_velocity.any():
        message = (
            f"No velocity limit is stated for {_named(model, no_velocity)}, so {_SLOW[0]:g} rad/s or {_SLOW[1]:g} m/s "
            f"is assumed. {_HOW}, or with the setting limits.velocity."
        )
        findings.append(warn("velocity_not_checked", message))
    if no_acceleration.any():
        message = (
            f"No acceleration limit is stated for {_named(model, no_acceleration)}, so each is taken to need "
            f"{_RUN_UP:g} s to reach its top speed, and {_RISE:g} s to reach that acceleration. {_HOW}, or with "
            "--max-acceleration and the setting max_jerk."
        )
        findings.append(warn("acceleration_unlimited", message))
    if (rest := no_jerk & ~no_acceleration).any():
        message = (
            f"No jerk limit is stated for {_named(model, rest)}, so each is taken to need {1000 * _STATED_RISE:g} ms "
            "to reach its acceleration limit. The setting max_jerk states another."
        )
        findings.append(info("jerk_assumed", message))
    robot = robot._with(model=model.with_limits(velocity=velocity, acceleration=acceleration))
    return robot, replace(limits, jerk=jerk), findings


def _named(model: Model, flags: np.ndarray) -> str:
    return listing(np.array(model.velocity_names)[flags])


def _find(description: Path, srdf: str | None, model: Model) -> Path | None:
    """Beside the SRDF or the robot's file, or in their package's config; if it names joints of this robot."""
    folder = description.absolute().parent
    for place in [*([Path(srdf).parent] if srdf else []), folder, folder / "config", folder.parent / "config"]:
        if is_file(path := place / "joint_limits.yaml"):
            try:
                named = set().union(*read_joint_limits(path).values())
            except JointwiseError as error:
                error.remedy = f"{error.remedy} Or set joint_limits = false.".strip()
                raise
            if named & set(model.all_coordinate_names):
                return path
    return None


def _within(
    model: Model, jerk: Floats, limits: dict[str, dict[str, float]], findings: list[Finding]
) -> tuple[Model, Floats]:
    """Where two sources state a limit, the tighter holds."""
    named = set().union(*limits.values())
    if named and named.isdisjoint(model.all_coordinate_names):
        raise InputError(
            f"the file limits none of the robot's joints: it names {listing(sorted(named))}", "Give this robot's own."
        )
    if unknown := sorted(named - set(model.all_coordinate_names)):
        findings.append(
            warn("joint_limits_unknown", f"The file of limits names joints that the robot lacks: {listing(unknown)}.")
        )

    def column(kind: str, absent: float = np.inf) -> Floats:
        return np.array([limits[kind].get(name, absent) for name in model.velocity_names])

    tighter = model.with_limits(
        lower=np.maximum(model.lower, column("lower", -np.inf)),
        upper=np.minimum(model.upper, column("upper")),
        velocity=np.minimum(model.velocity_limit, column("velocity")),
        acceleration=np.minimum(model.acceleration_limit, column("acceleration")),
        effort=np.minimum(model.effort_limit, column("effort")),
    )
    return tighter, np.minimum(jerk, column("jerk"))
