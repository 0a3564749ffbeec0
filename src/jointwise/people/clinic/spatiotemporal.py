"""Speed, cadence, and the lengths and phases of steps."""

from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...numerics.signals.resampling import interpolate
from .gait import GaitEvent
from .variables import SIDES

_SETTLED = 0.1  # s after a strike that is only seen in the motion; by then the heel surely rests.
_LONGEST_STEP = 2.5  # s
_BY_SIDE = (
    "stride_length",
    "stride_time",
    "step_length",
    "step_time",
    "step_width",
    "stance_share",
    "double_support_share",
)


def spatiotemporal(
    events: list[GaitEvent], feet: dict[str, str], time: Floats, heels: dict[str, Floats], travel: Floats, up: Floats
) -> dict[str, Any]:
    """Means over the steps, in m, s and steps a minute; NaN where the trial has none.

    `feet` are bodies by side. `heels`, by side, and the velocity of `travel` are (frames, 3), over the ground.
    Each figure uses only the steps that plates or the file time, if there are any.
    """
    strikes = [event for event in events if event.kind == "strike"]
    samples: dict[tuple[str, str], list[tuple[float, bool]]] = {(name, side): [] for name in _BY_SIDE for side in SIDES}
    side_of = {body: side for side, body in feet.items()}
    offs = {
        side: [event for event in events if (event.foot, event.kind) == (body, "off")] for side, body in feet.items()
    }
    off_times = {side: np.array([event.time for event in found]) for side, found in offs.items()}

    def is_timed(*chosen: GaitEvent) -> bool:
        return all(event.source != "motion" for event in chosen)

    def lengths(apart: int) -> Floats:
        """From each strike's heel to that of a later one: along the direction of travel, and to its right."""
        firsts, lasts = strikes[:-apart], strikes[apart:]
        lag = np.array([0 if is_timed(*pair) else _SETTLED for pair in zip(firsts, lasts, strict=True)])
        starts, ends = moments[:-apart], moments[apart:]
        gap = heel(lasts, ends + lag) - heel(firsts, starts + lag)
        ahead = interpolate(time, travel, (starts + ends) / 2)
        ahead /= np.where(size := np.linalg.norm(ahead, axis=1, keepdims=True), size, np.nan)
        return np.column_stack([np.sum(gap * ahead, axis=1), np.sum(gap * np.cross(ahead, up), axis=1)])

    def heel(chosen: list[GaitEvent], at: Floats) -> Floats:
        is_right = np.array([side_of[event.foot] == "r" for event in chosen])[:, None]
        return np.where(is_right, *(interpolate(time, heels[side], at) for side in "rl"))

    def off_after(side: str, start: float, end: float) -> GaitEvent | None:
        at = int(np.searchsorted(off_times[side], start))
        return offs[side][at] if at < len(offs[side]) and offs[side][at].time < end else None

    def is_step(first: GaitEvent, last: GaitEvent) -> bool:
        return first.foot != last.foot and last.time - first.time < _LONGEST_STEP

    moments = np.array([event.time for event in strikes])
    of_steps, of_strides = (lengths(apart) if len(strikes) > apart else np.empty((0, 2)) for apart in (1, 2))
    for n, last in enumerate(strikes):
        if n < 1 or not is_step(middle := strikes[n - 1], last):
            continue
        side, (along, across) = side_of[last.foot], of_steps[n - 1]
        step = {
            "step_length": along,
            "step_time": last.time - middle.time,
            "step_width": across * (1 if side == "r" else -1),
        }
        for name, value in step.items():
            samples[name, side].append((value, is_timed(middle, last)))
        if n < 2 or not is_step(first := strikes[n - 2], middle):
            continue
        duration = last.time - first.time
        samples["stride_length", side].append((of_strides[n - 2][0], is_timed(first, last)))
        samples["stride_time", side].append((duration, is_timed(first, last)))
        if off := off_after(side, first.time, last.time):
            samples["stance_share", side].append(((off.time - first.time) / duration, is_timed(first, off)))
            other = off_after(side_of[middle.foot], first.time, middle.time)
            both = max(off.time - middle.time, 0) + (other.time - first.time if other else 0)
            if other or off.time <= middle.time:
                samples["double_support_share", side].append(
                    (both / duration, is_timed(first, middle, off, other or off))
                )

    def mean(name: str, sides: str) -> float:
        found = [sample for side in sides for sample in samples[name, side] if np.isfinite(sample[0])]
        values = [value for value, timed in found if timed] or [value for value, _ in found]
        return float(np.mean(values)) if values else np.nan

    has_strides = any(timed for side in SIDES for _, timed in samples["stride_time", side])
    kind, steps = (
        ("stride", 2)
        if has_strides or not any(t for side in SIDES for _, t in samples["step_time", side])
        else ("step", 1)
    )
    kind, steps = (kind, steps) if np.isfinite(mean(f"{kind}_time", "rl")) else ("step", 1)
    return {
        "speed": mean(f"{kind}_length", "rl") / mean(f"{kind}_time", "rl"),
        "cadence": 60 * steps / mean(f"{kind}_time", "rl"),
        **{word.lower(): {name: mean(name, side) for name in _BY_SIDE} for side, word in SIDES.items()},
    }
