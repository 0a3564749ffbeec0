"""The core's path timing; core/robot/ describes each part."""

from collections.abc import Sequence

from .arrays import Floats

__all__ = ["PaceProblem", "cut_motion", "extremes", "follow", "passing_times"]

def follow(s: Floats, path: Floats, knots: Floats, law: Floats, time: Floats, /) -> tuple[Floats, Floats]: ...
def passing_times(knots: Floats, law: Floats, s: Floats, /) -> Floats: ...
def cut_motion(
    s: Floats,
    path: Floats,
    knots: Floats,
    law: Floats,
    parts: int,
    tolerance: float,
    every_break: bool,
    limits: Floats,
    /,
) -> Floats: ...
def extremes(values: Floats, rough: Floats, /) -> Floats: ...

class PaceProblem:
    def __init__(self, spans: int, step: float, most: float, /) -> None: ...
    def add(self, time: Floats, caps: Floats, limits: Sequence[tuple[Floats, Floats, Floats, Floats]], /) -> None: ...
    def add_jerk(self, time: Floats, rates: Floats, /) -> None: ...
    def solve(self) -> Floats: ...
