"""A group's normal range over the gait cycle, and the Gait Profile Score against it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...base.arrays import Floats, require_increasing
from ...base.errors import listing
from ...base.findings import Finding
from ...io.text.columns import read_columns
from ...io.text.spreadsheets import write_csv
from ...io.text.units import ANGLE
from .cycles import mean_and_spread
from .variables import ANGLES, SCORED, SIDES, VARIABLES

PERCENT = np.arange(101.0)


@dataclass(frozen=True, eq=False)
class Norms:
    """By variable, from 0 to 100% of the cycle."""

    mean: dict[str, Floats]
    spread: dict[str, Floats]  # One standard deviation.
    findings: tuple[Finding, ...] = ()


def group_norms(subjects: list[Mapping[str, Floats]]) -> Norms:
    """From each subject's mean curves, by variable and side. Every leg counts once."""
    legs = {
        name: [curves[key] for curves in subjects for side in SIDES if (key := f"{name}_{side}") in curves]
        for name in VARIABLES
    }
    found = {name: mean_and_spread(np.array(curves)) for name, curves in legs.items() if curves}
    return Norms({name: parts[0] for name, parts in found.items()}, {name: parts[1] for name, parts in found.items()})


def write_norms(path: Path, norms: Norms) -> None:
    parts = (("mean", norms.mean), ("sd", norms.spread))
    write_csv(
        path,
        [("percent", PERCENT), *((f"{name}_{part}", curves[name]) for name in norms.mean for part, curves in parts)],
    )


def read_norms(path: Path) -> Norms:
    """A column `percent`, and any variables' `NAME_mean` and `NAME_sd`, in the units of the clinical tables."""
    labels = {"percent", *(f"{name}_{part}" for name in VARIABLES for part in ("mean", "sd"))}
    table = read_columns(
        path, lambda label: "_".join(label.split()) in labels, "percent,knee_flexion_mean,knee_flexion_sd"
    )
    table.labels[:] = ["_".join(label.split()) for label in table.labels]
    if (column := table.find("percent")) is None:
        raise table.error("there is no column 'percent'", "Give the gait cycle from 0 to 100 in it.")
    percent = table.numbers(column)
    require_increasing(percent, lambda at, cause, remedy: table.error("'percent' does not rise", "Sort the rows.", at))
    if len(percent) < 2 or not (-1 < percent[0] <= 2 and 98 <= percent[-1] < 102):
        raise table.error(f"'percent' runs from {percent[0]:g} to {percent[-1]:g}", "Give the whole cycle, 0 to 100.")
    norms, used = Norms({}, {}), [column]
    for name, variable in VARIABLES.items():
        mean, spread = table.find(f"{name}_mean"), table.find(f"{name}_sd")
        if mean is None and spread is None:
            continue
        if mean is None or spread is None:
            raise table.error(
                f"{name} lacks its {'mean' if mean is None else 'sd'}", f"Give {name}_mean and {name}_sd."
            )
        if (negative := table.values[:, spread] < 0).any():
            raise table.error(f"{name}_sd is negative", "Give one standard deviation.", negative.argmax())
        for curves, at in (norms.mean, mean), (norms.spread, spread):
            factor = np.degrees(ANGLE[table.units[at]]) if name in ANGLES and table.units[at] in ANGLE else 1.0
            curves[name] = np.interp(PERCENT, percent, table.values[:, at]) * factor
            used.append(at)
        if np.nanmax(np.abs(norms.mean[name]), initial=0) > 20 * np.ptp(variable.span):
            raise table.error(f"{name}_mean is far too large for {variable.unit}", "Convert it.")
    if not norms.mean:
        raise table.error(
            f"no column is a variable's; there are {listing(table.labels)}", "Label them as knee_flexion_mean."
        )
    if (
        np.nanmax(norms.mean.get("knee_flexion", [np.inf]), initial=0) < 3
        and np.isfinite(norms.mean["knee_flexion"]).any()
    ):
        raise table.error("the knee's flexion stays under 3, so the angles seem to be in radians", "Give degrees.")
    table.report_unused(used)
    return Norms(norms.mean, norms.spread, tuple(table.findings))


def gait_profile(curves: Mapping[str, Floats], norms: Norms) -> dict[str, Any]:
    """In degrees: each angle's RMS difference from the norm's mean, and the RMS of those, by side and over all.

    The overall score has the left pelvis alone. A score is NaN unless all its parts are known over 90% of the cycle.
    """

    def distance(name: str, side: str) -> float:
        gap = curves.get(f"{name}_{side}", np.nan) - norms.mean.get(name, np.nan * PERCENT)
        return float(np.sqrt(np.nanmean(gap**2))) if np.isfinite(gap).mean() >= 0.9 else np.nan

    def rms(values: list[float]) -> float:
        return float(np.sqrt(np.mean(np.square(values))))

    parts = {side: {name: distance(name, side) for name in SCORED} for side in SIDES}
    overall = [*parts["l"].values(), *(value for name, value in parts["r"].items() if not name.startswith("pelvic"))]
    return {"overall": rms(overall)} | {
        word.lower(): {"score": rms([*parts[side].values()]), **parts[side]} for side, word in SIDES.items()
    }
