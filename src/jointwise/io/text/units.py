"""The units that files may state, in lower case, each with its size in SI units."""

import math

LENGTH = {"m": 1.0, "cm": 0.01, "mm": 0.001}
ANGLE = {"rad": 1.0, "radians": 1.0} | dict.fromkeys(["deg", "degree", "degrees", "\N{DEGREE SIGN}"], math.pi / 180)
TIME = (
    dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0)
    | dict.fromkeys(["ms", "msec", "millisecond", "milliseconds"], 0.001)
    | {"us": 1e-6, "\N{MICRO SIGN}s": 1e-6, "ns": 1e-9}
)
# Or a force, for a joint that slides.
TORQUE = dict.fromkeys(("nm", "n m", "n.m", "n*m", "n-m", "n\N{MIDDLE DOT}m", "n"), 1.0) | {"nmm": 0.001}
CURRENT = {"a": 1.0, "ma": 0.001}
