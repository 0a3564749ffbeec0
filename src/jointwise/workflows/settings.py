"""The settings of `analyze`: what they are, and what values they take."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ..base.errors import InputError, suggestion
from ..biomech.moments import DEFAULT_CUTOFF, DEFAULT_THRESHOLD
from ..io.config import read_config
from ..io.files import PathLike, as_path
from .context import blaming

Check = Callable[[str, Any], Any]  # Takes a setting's name and value, and returns the value to keep.


def _refuse(name: str, value: object, wanted: str) -> InputError:
    return InputError(f"the setting {name} is {str(value)[:60]!r}", f"Give {wanted}.")


def _number(lowest: float = -math.inf, *, above: bool = False) -> Check:
    def check(name: str, value: Any) -> float:
        is_number = isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300
        if not is_number or value < lowest or (above and value == lowest):
            raise _refuse(
                name,
                value,
                ("an unquoted number" if isinstance(value, str) else "a number")
                + (f" {'above' if above else 'from'} {lowest:g}" if lowest > -math.inf else ""),
            )
        return float(value)

    return check


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise _refuse(name, value, "true or false, without quotes")
    return value


def _choice(*choices: str) -> Check:
    def check(name: str, value: Any) -> str:
        for choice in choices:
            if isinstance(value, str) and value.replace(" ", "").casefold() == choice.casefold():
                return choice
        raise _refuse(name, value, " or ".join(map(repr, choices)))

    return check


def _path(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise _refuse(name, value, "a file's path")
    return str(as_path(value))


def _table(entry: Check) -> Check:
    def check(name: str, value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise _refuse(name, value, 'a table of names, with any name that holds a dot in quotes: "R.ASIS" = 10')
        return {key: entry(f"{name}.{key}", item) for key, item in value.items()}

    return check


def _weight(name: str, value: Any) -> float:
    if isinstance(value, Mapping):  # TOML reads R.ASIS = 10 as a table R.
        raise _refuse(name, value, 'a number, and put a name that holds a dot in quotes: "R.ASIS" = 10')
    return _number(0)(name, value)


def _task(name: str, value: Any) -> dict[str, float | None]:
    if not isinstance(value, Mapping) or "weight" not in value or not value.keys() <= {"weight", "target"}:
        raise _refuse(
            name, value, "a weight and, if not the default, a target in rad or m: {weight = 10, target = 0.1}"
        )
    target = value.get("target")
    return {
        "weight": _number(0)(f"{name}.weight", value["weight"]),
        "target": None if target is None else _number()(f"{name}.target", target),
    }


def _setting(default: Any, check: Check) -> Any:
    return field(default=default, metadata={"check": check})


@dataclass(frozen=True)
class Settings:
    """None leaves a choice to the data."""

    forces: str | None = _setting(None, _path)
    start: float | None = _setting(None, _number())
    end: float | None = _setting(None, _number())
    weights: dict[str, float] | None = _setting(None, _table(_weight))
    coordinate_tasks: dict[str, dict[str, Any]] | None = _setting(None, _table(_task))
    free_heading: bool = _setting(True, _flag)
    cutoff: float = _setting(DEFAULT_CUTOFF, _number(0, above=True))
    force_threshold: float = _setting(DEFAULT_THRESHOLD, _number(0))
    point_unit: str = _setting("m", _choice("m", "mm"))
    torque_unit: str = _setting("Nm", _choice("Nm", "Nmm"))
    assume_no_contact: bool = _setting(False, _flag)


def _checked(values: Mapping[str, Any]) -> dict[str, Any]:
    checks = {setting.name: setting.metadata["check"] for setting in fields(Settings)}
    for key in values:
        if key not in checks:
            raise InputError(f"there is no setting {key!r}", suggestion(key, checks))
    return {key: checks[key](key, value) for key, value in values.items() if value is not None}


def gather_settings(
    config: PathLike | Mapping[str, Any] | None, overrides: Mapping[str, Any]
) -> tuple[Settings, list[Path]]:
    """The config's settings, with `overrides` on top; and the file that was read, if any."""
    if config is None or isinstance(config, Mapping):
        return Settings(**_checked(config or {}) | _checked(overrides)), []
    path = as_path(config)
    with blaming(path):
        stored = _checked(read_config(path))
    if "forces" in stored:
        stored["forces"] = str(path.parent / stored["forces"])
    return Settings(**stored | _checked(overrides)), [path]
