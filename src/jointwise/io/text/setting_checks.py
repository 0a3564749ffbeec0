"""The kinds of value that a setting can take."""

import math
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...base.errors import InputError, suggestion
from .config import BACKSLASHES
from .files import as_path

Check = Callable[[str, Any], Any]  # Takes a setting's name and value, and returns the value to keep.


def refuse(name: str, value: object, wanted: str) -> InputError:
    return InputError(f"the setting {name} is {str(value)[:60]!r}", f"Give {wanted}.")


def given_values(values: Mapping[str, Any], checks: Mapping[str, Check]) -> dict[str, Any]:
    """Those that are not None, checked."""
    for key in values:
        if key not in checks:
            raise InputError(f"there is no setting {key!r}", suggestion(key, checks))
    return {key: checks[key](key, _without_numpy(value)) for key, value in values.items() if value is not None}


def _without_numpy(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_numpy(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_numpy(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def number(lowest: float = -math.inf, *, above: bool = False) -> Check:
    def check(name: str, value: Any) -> float:
        is_number = isinstance(value, int | float) and not isinstance(value, bool) and -1e300 < value < 1e300
        if not is_number or float(value) < lowest or (above and value == lowest):
            raise refuse(
                name,
                value,
                ("an unquoted number" if isinstance(value, str) else "a number")
                + (f" {'above' if above else 'from'} {lowest:g}" if lowest > -math.inf else ""),
            )
        return float(value)

    return check


def whole(lowest: int, highest: int) -> Check:
    def check(name: str, value: Any) -> int:
        if isinstance(value, bool) or not isinstance(value, int | float) or not lowest <= value <= highest or value % 1:
            raise refuse(name, value, f"a whole number from {lowest} to {highest}")
        return int(value)

    return check


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise refuse(name, value, "true or false, without quotes")
    return value


def choice(*choices: str) -> Check:
    def check(name: str, value: Any) -> str:
        for choice in choices:
            if isinstance(value, str) and value.replace(" ", "").casefold() == choice.casefold():
                return choice
        raise refuse(name, value, " or ".join(map(repr, choices)))

    return check


def path(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise refuse(name, value, "a file's path")
    if any(character in "\b\t\n\f\r" for character in str(value)):
        raise InputError(
            f"the setting {name} is {str(value)[:60]!r}, in which a backslash began an escape", BACKSLASHES
        )
    return str(as_path(value))


def table(entry: Check) -> Check:
    def check(name: str, value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise refuse(name, value, 'a table of names, with any name that holds a dot in quotes: "R.ASIS" = 10')
        return {key: entry(f"{name}.{key}", item) for key, item in value.items()}

    return check


def weight(name: str, value: Any) -> float:
    if isinstance(value, Mapping):  # TOML reads R.ASIS = 10 as a table R.
        raise refuse(name, value, 'a number, and put a name that holds a dot in quotes: "R.ASIS" = 10')
    return number(0)(name, value)


def text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise refuse(name, value, "a name in quotes")
    return value


def array(entry: Check) -> Check:
    def check(name: str, value: Any) -> list[Any]:
        if isinstance(value, Mapping):
            raise refuse(name, value, f"a list. If its entries are tables, head each with [[{name}]], in two brackets")
        if not isinstance(value, list | tuple):
            raise refuse(name, value, "a list in square brackets")
        return [entry(f"{name}[{index}]", item) for index, item in enumerate(value)]

    return check


def record(required: Mapping[str, Check], optional: Mapping[str, Check]) -> Check:
    def check(name: str, value: Any) -> dict[str, Any]:
        checks = {**required, **optional}
        for key in value if isinstance(value, Mapping) else ():
            if key not in checks:
                raise InputError(f"the setting {name} has no key {key!r}", suggestion(key, checks))
        if not isinstance(value, Mapping) or any(value.get(key) is None for key in required):
            raise refuse(name, value, f"a table with {' and '.join(required)}")
        return {
            key: None if value.get(key) is None else own(f"{name}.{key}", value[key]) for key, own in checks.items()
        }

    return check
