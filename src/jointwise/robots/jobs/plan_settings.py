"""The settings of `plan`, beside those of the robot. docs/plan.md describes each."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...base.errors import InputError
from ...io.text.files import PathLike
from ...io.text.setting_checks import Check, array, choice, flag, number, path, refuse, table, text, whole
from ..planning.planner import MATCHES
from ..timing.feedback import CONTROLLERS, check_feedback
from .robot_settings import each_joint, gather, numbers, placed, sparse_record

SHAPE_KEYS = ("box", "sphere", "cylinder", "capsule", "half_space", "mesh")
WAIVERS = ("collisions", "torque", "model", "columns")
_POSITIVE = number(0, above=True)
_FARTHEST = 50.0  # m: an obstacle beyond this was given in millimetres.


def _length(most: float, least: float = 0.0) -> Check:
    def check(name: str, value: Any) -> float:
        if (length := number(least)(name, value)) > most:
            raise refuse(name, value, f"metres, up to {most:g}: this looks like millimetres")
        return float(length)

    return check


def _joint_limit(name: str, value: Any) -> Any:
    limit = each_joint(math.inf)(name, value)
    each = limit.values() if isinstance(limit, dict) else limit if isinstance(limit, list) else [limit]
    if any(own <= 0 for own in each):
        raise refuse(name, value, "numbers above 0")
    return limit


def _start(name: str, value: Any) -> list[float] | dict[str, float]:
    return table(number())(name, value) if isinstance(value, Mapping) else array(number())(name, value)


def _obstacle(name: str, value: Any) -> dict[str, Any]:
    round_shape = sparse_record({"radius": _POSITIVE, "length": _POSITIVE}, {})
    shapes = {"box": numbers(3), "sphere": _POSITIVE, "cylinder": round_shape, "capsule": round_shape}
    entry: dict[str, Any] = placed(shapes | {"half_space": flag, "mesh": path, "name": text, "frame": text})(
        name, value
    )
    if sum(bool(entry.get(key)) for key in SHAPE_KEYS) != 1:
        raise InputError(f"the setting {name} needs exactly one shape", f"Give one of: {', '.join(SHAPE_KEYS)}.")
    sizes = [*entry.get("position", ()), *entry.get("box", ()), entry.get("sphere", 0)]
    sizes += [*entry.get("cylinder", {}).values(), *entry.get("capsule", {}).values()]
    if (largest := max(map(abs, sizes))) > _FARTHEST:
        raise InputError(f"the setting {name} has a length of {largest:g} m", "Give metres, not millimetres.")
    return entry


def _file_or_false(name: str, value: Any) -> Any:
    return value if value is False else path(name, value)


def _waivers(name: str, value: Any) -> list[str]:
    return array(choice(*WAIVERS))(name, [value] if isinstance(value, str) else value)


def _pair(name: str, value: Any) -> list[str]:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise refuse(name, value, 'two names, as in may_touch = [["gripper", "table"]]')
    return array(text)(name, value)


def _corner(infinity: float) -> Check:
    def check(name: str, value: Any) -> list[float]:
        if not isinstance(corner := each_joint(infinity)(name, value), list) or len(corner) != 3:
            raise refuse(name, value, "x, y and z")
        return corner

    return check


def _feedback(name: str, value: Any) -> bool | dict[str, Any]:
    options = dict.fromkeys(("bandwidth", "rate", "tolerance", "longest"), _POSITIVE)
    options |= {"controller": choice(*CONTROLLERS), "payload_error": number(), "friction_error": number()}
    return sparse_record({}, options)(name, value) if isinstance(value, Mapping) else flag(name, value)


# Each with its default; None is not given.
_SETTINGS: dict[str, tuple[Check, Any]] = {
    "start": (_start, None),
    "linear": (flag, False),
    "blend": (_length(1.0), 0.0),
    "stop": (flag, False),
    "match": (choice(*MATCHES), None),
    "axis": (choice("x", "y", "z"), "z"),
    "tolerance": (_length(0.05, 1e-6), None),
    "seed": (whole(0, 2**32), 0),
    "times": (choice("keep", "stretch", "ignore"), "keep"),
    "max_acceleration": (_joint_limit, None),
    "max_jerk": (_joint_limit, None),
    "max_tool_speed": (_POSITIVE, None),
    "max_bus_power": (_POSITIVE, None),
    "max_condition": (number(1), None),
    "workspace": (sparse_record({}, {"lower": _corner(-math.inf), "upper": _corner(math.inf)}), None),
    "collisions": (flag, None),
    "clearance": (_length(1.0), 0.0),
    "srdf": (path, None),
    "joint_limits": (_file_or_false, None),
    "waive": (_waivers, []),
    "skip_links": (array(text), []),
    "may_touch": (array(_pair), []),
    "obstacles": (array(_obstacle), []),
    "feedback": (_feedback, True),
    "rate": (_POSITIVE, 1000.0),
}


def gather_plan_settings(
    config: PathLike | Mapping[str, Any] | None, overrides: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any], Path | None]:
    """The robot's settings, all of the plan's, and the file that was read. Paths are made absolute."""
    if isinstance(config, str | os.PathLike) and Path(config).suffix.lower() in (".yaml", ".yml"):
        config, overrides = None, {**overrides, "joint_limits": overrides.get("joint_limits") or config}
    robot, given, file = gather(config, overrides, {name: check for name, (check, _) in _SETTINGS.items()})
    own = {name: given.get(name, default) for name, (_, default) in _SETTINGS.items()}

    def located(key: str, name: str) -> str:
        return str((Path(name) if overrides.get(key) is not None or not file else file.parent / name).absolute())

    own |= {key: located(key, own[key]) for key in ("srdf", "joint_limits") if own[key]}
    own["obstacles"] = [
        {"name": f"obstacle {n}"} | entry | {key: located("obstacles", entry[key]) for key in entry.keys() & {"mesh"}}
        for n, entry in enumerate(own["obstacles"], 1)
    ]
    if own["feedback"] is not False:
        own["feedback"] = (check_feedback.__kwdefaults__ or {}) | ({} if own["feedback"] is True else own["feedback"])
    return robot, own, file
