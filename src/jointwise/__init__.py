"""Inverse kinematics and inverse dynamics of robots and of people.

SI units, radians, float64. A pose is a 4x4 array. Six-vectors are linear first, quaternions are x y z w, and
leading axes are batch axes. The names in `__all__` are the public interface; the modules behind them
are not.
"""

import ast as _ast
from importlib import import_module as _import_module
from pathlib import Path as _Path

# The stub beside this file lists the interface. Each part is imported at first use, so a script pays only for its own.
_MODULES = {
    name.name: node.module
    for node in _ast.parse(_Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(node, _ast.ImportFrom)
    for name in node.names
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(_import_module(f".{_MODULES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return __all__
