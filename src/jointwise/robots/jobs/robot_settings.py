"""The settings that describe a robot, which `load_robot`, `plan` and `compare` share."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, WrapValidator, model_validator

from ...io.text.settings import (
    Config,
    Each,
    File,
    Name,
    NonNegative,
    Number,
    OneOrMore,
    Refusal,
    Table,
    TableOr,
    choice,
    refuse,
    setting,
)
from ...numerics.transforms import LARGEST_TURN


def numbers(*counts: int) -> AfterValidator:
    def check(values: list[float]) -> list[float]:
        if len(values) not in counts:
            raise refuse(values, f"{' or '.join(map(str, counts))} numbers")
        return values

    return AfterValidator(check)


def _or_infinity(infinity: float) -> WrapValidator:
    """summary.json has null for it."""
    return WrapValidator(lambda value, check: infinity if value is None or value == infinity else check(value))


def _argument(value: Any) -> Any:
    if not isinstance(value, str | int | float):
        raise refuse(value, "a word, a number, true or false")
    return value


def _radians(rpy: list[float]) -> list[float]:
    if max(map(abs, rpy)) > LARGEST_TURN:
        raise refuse(rpy, "radians: these look like degrees")
    return rpy


def _unit_length(quaternion: list[float]) -> list[float]:
    if abs(math.hypot(*quaternion) - 1) > 0.01:
        raise refuse(quaternion, "x, y, z and w, of length 1")
    return quaternion


Vector = Annotated[list[Number], numbers(3)]
Lower = Annotated[Number, _or_infinity(-math.inf)]
Upper = Annotated[Number, _or_infinity(math.inf)]
_Numbers = Each[Number] | None
_Bounds = Each[Upper] | None


class Placement(Table):
    position: Vector | None = setting(None, "x, y and z, in m.")
    rpy: Annotated[Vector, AfterValidator(_radians)] | None = setting(None, "Roll, pitch and yaw, in rad.")
    quaternion: Annotated[list[Number], numbers(4), AfterValidator(_unit_length)] | None = setting(
        None, "x, y, z and w, in place of `rpy`."
    )

    @model_validator(mode="after")
    def _one_rotation(self) -> Self:
        if self.rpy and self.quaternion:
            raise Refusal("has both rpy and a quaternion", "Give one.")
        return self


class Tool(Placement):
    parent: Name | None = setting(None, "The frame that carries it.", unset="the tip")
    name: Name | None = setting(None, "Of the new frame.", unset="`tcp`")


class Mass(Table):
    mass: NonNegative = setting(..., "In kg.")
    center: Vector | None = setting(None, "The mass centre, in m.")
    inertia: Annotated[list[Number], numbers(3, 6)] | None = setting(
        None, "xx yy zz, and optionally xy xz yz, in kg m² about the centre."
    )


class HeldMass(Mass):
    frame: Name | None = setting(None, "Where it is held.", unset="the tool")


class JointLimits(Table):
    lower: Each[Lower] | None = setting(None, "Each, in rad or m.")
    upper: _Bounds = setting(None, "Each, in rad or m.")
    velocity: _Bounds = setting(None, "Each, in rad/s or m/s.")
    acceleration: _Bounds = setting(None, "Each, in rad/s² or m/s².")
    effort: _Bounds = setting(None, "Each, in N m or N.")


class Wrench(Table):
    force: Vector | None = setting(None, "In N.")
    torque: Vector | None = setting(None, "In N m.")
    point: Vector | None = setting(None, "Where the force acts, in m.")
    frame: Name | None = setting(None, "What it acts on.", unset="the tool")
    axes: Annotated[str, choice("world", "body")] | None = setting(None, "`world` or `body`.", unset="`world`")


class DriveSettings(Table):
    gear_ratio: _Numbers = setting(None, "Motor speed over joint speed; may be negative.", unset="1")
    coupling: dict[str, dict[str, Number]] | None = setting(
        None, "`{ joint = { other = ratio } }`: that joint's motor also turns `ratio` times as fast as the other joint."
    )
    armature: _Numbers = setting(None, "The rotor's inertia at the joint.", unset="the file's")
    rotor_inertia: _Numbers = setting(None, "The same at the motor, in place of `armature`.")
    damping: _Numbers = setting(None, "Viscous friction, at the joint.", unset="the file's")
    friction: _Numbers = setting(None, "Dry friction, at the joint.", unset="the file's")
    damping_backward: _Numbers = setting(None, "For negative speeds.", unset="`damping`")
    friction_backward: _Numbers = setting(None, "For negative speeds.", unset="`friction`")
    friction_speed: _Numbers = setting(None, "The speed over which dry friction builds up.", unset="0.01")
    motor_damping: _Numbers = setting(None, "On motor speed over gear ratio, for coupled motors.", unset="0")
    motor_friction: _Numbers = setting(None, "Likewise.", unset="0")
    offset: _Numbers = setting(None, "A constant torque.", unset="0")
    efficiency: _Numbers = setting(None, "Of the gear.", unset="1")
    efficiency_backdriven: _Numbers = setting(None, "While the load drives the motor.", unset="`efficiency`")
    torque_constant: _Numbers = setting(None, "In N m/A. Without it, currents are NaN.")
    resistance: _Numbers = setting(None, "In ohm.", unset="0")
    current_limit: _Bounds = setting(None, "The peak current, in A.")
    rated_torque: _Bounds = setting(None, "The motor's continuous torque, for its RMS load.")


class RobotSettings(Table):
    arguments: dict[str, Annotated[Any, AfterValidator(_argument)]] | None = setting(None, "For xacro, by name.")
    packages: OneOrMore[File] | None = setting(None, "Folders with ROS packages.")
    mount: Placement | None = setting(None, "The robot's pose in the world.")
    tool: Tool | None = setting(None, "Adds a tool frame.")
    frame: Name | None = setting(
        None, "The tool's link or site; `jointwise info` lists them.", flag=(str, "NAME"), unset="`tool`, or the tip"
    )
    locked: TableOr[dict[str, Number], list[Name]] | None = setting(None, "Joints, or a table of their positions.")
    limits: JointLimits | None = setting(None, "In place of the file's.")
    payload: (
        Annotated[HeldMass, BeforeValidator(lambda value: value if isinstance(value, Mapping) else {"mass": value})]
        | None
    ) = setting(None, "A mass at the tool. In kg, or as a table.", flag=(float, "KG"))
    wrench: Wrench | None = setting(None, "A constant external load.")
    drives: DriveSettings | None = setting(None, "Motors and gears. Each, in SI units.")
    joint_origins: dict[str, Placement] | None = setting(None, "By joint: how far it is from its place, in its axes.")
    joint_offsets: _Numbers = setting(None, "Each: a joint stands at its reading plus this.")
    bodies: dict[str, Mass] | None = setting(None, "By link, in place of the file's inertia.")

    def of_robot(self) -> dict[str, Any]:
        """Those of the robot itself that were given, as a robot file holds them."""
        return {key: value for key, value in self.given().items() if key in RobotSettings.model_fields}

    def of_job(self) -> dict[str, Any]:
        """All that a subclass adds."""
        return {key: value for key, value in self.recorded().items() if key not in RobotSettings.model_fields}


_Settings = TypeVar("_Settings", bound=RobotSettings)


def gather(kind: type[_Settings], config: Config, overrides: Mapping[str, Any]) -> tuple[_Settings, Path | None]:
    """A payload that is given as a bare mass keeps the config's centre, inertia and frame."""
    stored, file = kind.read(config)
    if stored.payload and not isinstance(mass := overrides.get("payload"), Mapping | None):
        overrides = {**overrides, "payload": stored.payload.given() | {"mass": mass}}
    return stored.changed(**overrides), file
