"""The settings that describe a robot, which `plan` and `compare` share. docs/drives.md describes each."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...base.context import blaming
from ...base.errors import InputError
from ...io.text.config import read_config
from ...io.text.files import PathLike, as_path
from ...io.text.setting_checks import Check, array, choice, given_values, number, path, record, refuse, table, text
from ...numerics.transforms import LARGEST_TURN
from ..setup.drives import DEFAULTS


def numbers(*counts: int) -> Check:
    def check(name: str, value: Any) -> list[float]:
        if len(values := array(number())(name, value)) not in counts:
            raise refuse(name, value, f"{' or '.join(map(str, counts))} numbers")
        return values

    return check


def each_joint(infinity: float | None = None) -> Check:
    """One number for all joints, a list in their order, or a table by name. summary.json has null for `infinity`."""

    def one(name: str, value: Any) -> float:
        return infinity if infinity and (value is None or value == infinity) else number()(name, value)

    def check(name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return table(one)(name, value)
        if isinstance(value, list | tuple):
            return array(one)(name, value)
        return one(name, value)

    return check


def sparse_record(required: Mapping[str, Check], optional: Mapping[str, Check]) -> Check:
    """A table that keeps only the keys that were given."""

    def check(name: str, value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise refuse(name, value, f"a table, such as [{name}] with {next(iter({**required, **optional}))} = ...")
        return {key: item for key, item in record(required, optional)(name, value).items() if item is not None}

    return check


def placed(optional: Mapping[str, Check]) -> Check:
    def check(name: str, value: Any) -> dict[str, Any]:
        pose = sparse_record({}, {"position": numbers(3), "rpy": numbers(3), "quaternion": numbers(4), **optional})
        entry: dict[str, Any] = pose(name, value)
        if "rpy" in entry and "quaternion" in entry:
            raise InputError(f"the setting {name} has both rpy and a quaternion", "Give one.")
        if max(map(abs, entry.get("rpy", [0]))) > LARGEST_TURN:
            raise refuse(f"{name}.rpy", entry["rpy"], "radians: these look like degrees")
        if abs(math.hypot(*entry.get("quaternion", [1])) - 1) > 0.01:
            raise refuse(f"{name}.quaternion", entry["quaternion"], "x, y, z and w, of length 1")
        return entry

    return check


def _payload(name: str, value: Any) -> dict[str, Any]:
    given = value if isinstance(value, Mapping) else {"mass": value}
    return sparse_record({"mass": number(0)}, {**_MASS_PARTS, "frame": text})(name, given)


def _locked(name: str, value: Any) -> dict[str, float] | list[str]:
    return table(number())(name, value) if isinstance(value, Mapping) else array(text)(name, value)


def _packages(name: str, value: Any) -> list[str]:
    return array(path)(name, value if isinstance(value, list | tuple) else [value])


def _argument(name: str, value: Any) -> Any:
    if not isinstance(value, str | int | float):
        raise refuse(name, value, "a word, a number, true or false")
    return value


_MASS_PARTS = {"center": numbers(3), "inertia": numbers(3, 6)}
_LIMITS = {"lower": each_joint(-math.inf)} | dict.fromkeys(
    ("upper", "velocity", "acceleration", "effort"), each_joint(math.inf)
)
_DRIVES = {key: each_joint(math.inf if default == math.inf else None) for key, default in DEFAULTS.items()}
_LOAD = dict.fromkeys(("force", "torque", "point"), numbers(3)) | {"frame": text, "axes": choice("world", "body")}

ROBOT_CHECKS: dict[str, Check] = {
    "arguments": table(_argument),
    "packages": _packages,
    "mount": placed({}),
    "tool": placed({"parent": text, "name": text}),
    "frame": text,
    "locked": _locked,
    "limits": sparse_record({}, _LIMITS),
    "payload": _payload,
    "wrench": sparse_record({}, _LOAD),
    "drives": sparse_record({}, _DRIVES | {"rotor_inertia": each_joint(), "coupling": table(table(number()))}),
    "joint_offsets": each_joint(),
    "bodies": table(sparse_record({"mass": number(0)}, _MASS_PARTS)),
}


def checked(values: Mapping[str, Any], checks: Mapping[str, Check], folder: Path = Path()) -> dict[str, Any]:
    """The values that are given, with package folders made absolute."""
    kept = given_values(values, checks)
    if "packages" in kept:
        kept["packages"] = [str((folder / package).absolute()) for package in kept["packages"]]
    return kept


def gather(
    config: PathLike | Mapping[str, Any] | None, overrides: Mapping[str, Any], own: Mapping[str, Check]
) -> tuple[dict[str, Any], dict[str, Any], Path | None]:
    """A config with `overrides` on top: the robot's settings, the command's `own`, and the file that was read.

    An override of None is not given. A payload given as a bare mass keeps the config's centre, inertia and frame.
    """
    checks, file = {**ROBOT_CHECKS, **own}, None
    if config is None or isinstance(config, Mapping):
        stored = checked(config or {}, checks)
    else:
        file = as_path(config)
        with blaming(file):
            stored = checked(read_config(file), checks, file.parent)
    values = stored | checked(overrides, checks)
    if not isinstance(overrides.get("payload"), Mapping | None):
        values["payload"] = stored.get("payload", {}) | values["payload"]
    robot = {key: values.pop(key) for key in ROBOT_CHECKS if key in values}
    return robot, values, file
