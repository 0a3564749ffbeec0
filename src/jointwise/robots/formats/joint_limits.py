"""MoveIt's and ros_control's joint_limits.yaml."""

import math
from pathlib import Path
from typing import Any

from ...base.errors import FileFormatError
from ...io.text.encodings import decode
from ...io.text.files import open_bytes

MAX_BYTES = 2**20
# For each of jointwise's limits, the keys that may state it, each with the switch that must be on.
_KEYS = {
    "lower": [("min_position", "has_position_limits")],
    "upper": [("max_position", "has_position_limits")],
    "velocity": [("max_velocity", "has_velocity_limits")],
    "acceleration": [("max_acceleration", "has_acceleration_limits"), ("max_deceleration", "has_deceleration_limits")],
    "jerk": [("max_jerk", "has_jerk_limits")],
    "effort": [("max_effort", "has_effort_limits")],
}


def read_joint_limits(path: Path) -> dict[str, dict[str, float]]:
    """By kind of limit, and then by joint."""
    limits: dict[str, dict[str, float]] = {kind: {} for kind in _KEYS}
    for joint, entry in _table(path).items():
        for kind, keys in _KEYS.items():
            stated = (
                _number(entry[key], f"{key} of {joint}", path)
                for key, switch in keys
                if key in entry and entry.get(switch, True)
            )
            if values := [value if kind in ("lower", "upper") else abs(value) or math.inf for value in stated]:
                limits[kind][str(joint)] = min(values)
    return limits


def _table(path: Path) -> dict[Any, dict[str, Any]]:
    import yaml

    loader: Any = type("Loader", (yaml.SafeLoader,), {})
    loader.add_constructor("!degrees", lambda _, node: math.radians(float(node.value)))  # xacro's tags.
    loader.add_constructor("!radians", lambda _, node: float(node.value))
    with open_bytes(path, MAX_BYTES) as stream:
        text = decode(stream.read())
    try:
        content = yaml.load(text, loader)
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        cause = f"this is not valid YAML: {' '.join(str(error).split())}"
        raise FileFormatError(cause, "Mend that line.", path=path) from None
    for _ in range(5):  # ROS 2 puts the table under a node's name and ros__parameters.
        if isinstance(content, dict) and "joint_limits" not in content:
            content = next((inner for inner in content.values() if isinstance(inner, dict)), None)
    table = content.get("joint_limits") if isinstance(content, dict) else None
    if not isinstance(table, dict) or not all(isinstance(entry, dict) for entry in table.values()):
        raise FileFormatError(
            "the file has no table joint_limits, by joint", "Give MoveIt's joint_limits.yaml.", path=path
        )
    return table


def _number(value: Any, what: str, path: Path) -> float:
    try:
        if not isinstance(value, bool) and not math.isnan(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise FileFormatError(f"{what} is {value!r}", "Write a plain number, in SI units.", path=path)
