"""The settings of `plan`, and those that `check` shares with it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, PlainValidator, model_validator

from ...io.text.settings import (
    Config,
    Each,
    File,
    Name,
    NonNegative,
    Number,
    OneOrMore,
    Positive,
    Refusal,
    Switch,
    Table,
    TableOr,
    checked_path,
    choice,
    number,
    refuse,
    setting,
    whole,
)
from ..planning.planner import MATCHES
from ..timing.feedback import CONTROLLERS, check_feedback
from .robot_settings import Lower, Placement, RobotSettings, Upper, Vector, gather, numbers

_SHAPES = ("box", "sphere", "cylinder", "capsule", "half_space", "mesh", "sdf")
_FARTHEST = 50.0  # m: an obstacle beyond this was given in millimetres.
_FEEDBACK = check_feedback.__kwdefaults__ or {}


def _metres(most: float) -> AfterValidator:
    def check(length: float) -> float:
        if length > most:
            raise refuse(f"{length:g}", f"metres, up to {most:g}: this looks like millimetres")
        return length

    return AfterValidator(check)


def _pair(value: Any) -> Any:
    if not isinstance(value, list) or len(value) != 2:
        raise refuse(value, 'two names, as in may_touch = [["gripper", "table"]]')
    return value


_Rate = Each[Annotated[Upper, number(0, above=True)]]
_FileOrFalse = Annotated[
    str | bool, PlainValidator(lambda value, info: value is not False and checked_path(value, info))
]


Cell = TypeVar("Cell", bound="CellSettings")


class Round(Table):
    radius: Positive = setting(..., "In m.")
    length: Positive = setting(..., "In m, along z.")


class Obstacle(Placement):
    name: Name | None = setting(None, "For findings and `may_touch`.", unset="`obstacle N`")
    frame: Name | None = setting(None, "What holds it, as a gripper holds a part.", unset="the world")
    box: Vector | None = setting(None, "Its edge lengths, in m.")
    sphere: Positive | None = setting(None, "Its radius, in m.")
    cylinder: Round | None = setting(None, "A table.")
    capsule: Round | None = setting(None, "A table.")
    half_space: Switch | None = setting(None, "All below z = 0.")
    mesh: File | None = setting(None, "A mesh file, in m; or a point cloud, as a PLY file without faces.")
    convex: Switch | None = setting(None, "Fill the hollows of each of the mesh's objects.")
    point_radius: Positive | None = setting(None, "Round each point of a cloud, in m.", unset="their spacing")
    sdf: File | None = setting(None, "An SDF model, whose collision shapes count.")
    mass: NonNegative | None = setting(None, "In kg. It counts while the tool holds it.", unset="0")

    @model_validator(mode="after")
    def _one_shape_in_metres(self) -> Self:
        if sum(bool(getattr(self, key)) for key in _SHAPES) != 1:
            raise Refusal("needs exactly one shape", f"Give one of: {', '.join(_SHAPES)}.")
        sizes = [*(self.position or ()), *(self.box or ()), self.sphere or 0]
        sizes += [size for shape in (self.cylinder, self.capsule) if shape for size in (shape.radius, shape.length)]
        if (largest := max(map(abs, sizes))) > _FARTHEST:
            raise Refusal(f"has a length of {largest:g} m", "Give metres, not millimetres.")
        return self


class WorkFrame(Placement):
    frame: Name | None = setting(None, "What carries it, such as a positioner's table.", unset="the world")


class Workspace(Table):
    lower: Annotated[list[Lower], numbers(3)] = setting([float("-inf")] * 3, "x, y and z, in m.")
    upper: Annotated[list[Upper], numbers(3)] = setting([float("inf")] * 3, "x, y and z, in m.")


class Feedback(Table):
    controller: Annotated[str, choice(*CONTROLLERS)] = setting(_FEEDBACK["controller"], "`computed_torque` or `pd`.")
    bandwidth: Positive = setting(_FEEDBACK["bandwidth"], "Of the servo loop, in Hz.")
    rate: Positive = setting(_FEEDBACK["rate"], "Of the controller, in Hz.")
    payload_error: Number | None = setting(
        None, "The mass that the controller does not know of, in kg.", unset="by the payload"
    )
    friction_error: Number = setting(_FEEDBACK["friction_error"], "The relative error of the controller's friction.")
    tolerance: Positive = setting(_FEEDBACK["tolerance"], "Of the tool's tracking, in m.")
    longest: Positive = setting(_FEEDBACK["longest"], "The most that is simulated, in s.")


class CellSettings(RobotSettings):
    """The limits and the surroundings that a motion is held to."""

    match: Annotated[str, choice(*MATCHES)] | None = setting(
        None,
        "`position_axis` frees the turn about the tool's axis, and `position` the whole orientation.",
        unset="`pose`",
    )
    axis: Annotated[str, choice("x", "y", "z")] = setting("z", "The tool's axis, for `position_axis`.")
    max_acceleration: _Rate | None = setting(
        None, "Of each joint, in rad/s² or m/s². Beside `limits.acceleration`, the lower holds.", flag=(float, "A")
    )
    max_jerk: _Rate | None = setting(None, "Each, in rad/s³ or m/s³.")
    max_tool_speed: Positive | None = setting(None, "In m/s.")
    max_bus_power: Positive | None = setting(None, "In W.")
    max_condition: Annotated[Number, number(1)] | None = setting(
        None, "Of the Jacobian. It is checked, not steered round."
    )
    workspace: Workspace | None = setting(None, "A box for the tool. It is checked, not steered round.")
    joint_limits: _FileOrFalse | None = setting(
        None, "MoveIt's joint_limits.yaml. `false` uses none.", flag=(Path, "FILE"), unset="one beside the robot"
    )
    collisions: Switch | None = setting(None, "`false` waives the check, and `true` refuses a robot without shapes.")
    clearance: Annotated[NonNegative, _metres(1)] = setting(
        0.0, "Between any two shapes, in m. Set it for a real cell."
    )
    srdf: File | None = setting(None, "Pairs of links that may touch.", unset="one beside the robot, or in `../srdf`")
    may_touch: list[Annotated[list[Name], BeforeValidator(_pair)]] = setting(
        [], "Pairs of shapes or links that are not checked. A held object may only touch an obstacle."
    )
    skip_links: list[Name] = setting([], "Links whose shapes are left out.")
    hollow_links: list[Name] = setting([], "Links of a URDF whose meshes collide as triangles, not as hulls.")
    obstacles: list[Obstacle] = setting([], "Each has one shape, and a pose.")
    feedback: TableOr[Feedback, Switch] = setting(True, "Simulate the tracking of the trajectory: `false`, or a table.")

    def completed(self) -> Self:
        """With the obstacles' names and the feedback's defaults filled in."""
        feedback = self.feedback and (Feedback() if self.feedback is True else self.feedback).recorded()
        obstacles = [{"name": f"obstacle {n}"} | entry.given() for n, entry in enumerate(self.obstacles, 1)]
        return self.changed(feedback=feedback, obstacles=obstacles)

    @property
    def skips_collisions(self) -> bool:
        return self.collisions is False


class PlanSettings(CellSettings):
    start: TableOr[dict[str, Number], list[Number]] | None = setting(
        None,
        "The present joint values, as 0 -1.2 0.5. A list, or by name. With times, it is at time 0.",
        flag=(str, "NUMBERS"),
    )
    start_velocity: TableOr[dict[str, Number], list[Number]] | None = setting(
        None, "Like `start`. The robot first brakes.", unset="at rest"
    )
    start_acceleration: TableOr[dict[str, Number], list[Number]] | None = setting(None, "Likewise.", unset="0")
    work_frame: WorkFrame | None = setting(None, "In which the targets are given.", unset="the world")
    linear: Switch = setting(False, "Keep the tool on straight lines.", flag=bool)
    blend: Annotated[NonNegative, _metres(1)] = setting(
        0.0, "Round the lines' corners from this far away, in m.", flag=(float, "M")
    )
    stop: Switch = setting(False, "Come to rest at every target.")
    tolerance: Annotated[Number, number(1e-6), _metres(0.05)] | None = setting(
        None,
        "Of the tool from its lines, in m. That of its orientation is ten times the number, in rad.",
        unset="0.0001",
    )
    times: Annotated[str, choice("keep", "stretch", "ignore")] = setting(
        "keep", "For a `time` column: `stretch` slows the motion if it must, and `ignore` finds the fastest."
    )
    waive: OneOrMore[Annotated[str, choice("collisions", "torque", "model", "columns")]] = setting(
        [],
        "Plan although this cannot be checked: `collisions`, `torque`, `model` or `columns`.",
        flag=(list[str], "CHECK"),
    )
    seed: Annotated[int, whole(0, 2**32)] = setting(0, "Of the searches.")
    rate: Positive = setting(1000.0, "Of trajectory.csv, in Hz.")
    export: OneOrMore[Annotated[str, choice("ros", "urscript")]] = setting(
        [], "Also write the trajectory for a controller: `ros` or `urscript`.", flag=(list[str], "FORMAT")
    )

    @property
    def skips_collisions(self) -> bool:
        return self.collisions is False or "collisions" in self.waive


def gather_plan_settings(config: Config, overrides: Mapping[str, Any]) -> tuple[PlanSettings, Path | None]:
    """And the file that was read."""
    if isinstance(config, str | os.PathLike) and Path(config).suffix.lower() in (".yaml", ".yml"):
        config, overrides = None, {**overrides, "joint_limits": overrides.get("joint_limits") or config}
    settings, file = gather(PlanSettings, config, overrides)
    return settings.completed(), file
