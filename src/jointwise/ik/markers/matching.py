"""Pairs a trial's markers with a model's, and checks that the two can belong together."""

import math
import numbers
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats, any_along
from ...base.errors import InputError, listing, suggestion
from ...base.findings import Finding, info, warn
from ...base.trial import MarkerData
from ...model.model import Model


@dataclass(frozen=True, eq=False)
class Matching:
    """The markers in use: each is in the model, has a positive weight, and is seen at least once."""

    names: tuple[str, ...]
    indices: list[int]  # In the model.
    columns: list[int]  # In the trial.
    weights: list[float]
    findings: list[Finding]


def match_markers(model: Model, markers: MarkerData, weights: Mapping[str, float] | None) -> Matching:
    columns, findings = marker_columns(model, markers)
    if not columns:
        raise InputError(
            f"the model and the trial have no marker in common: the model has {listing(model.marker_names, 8)}; "
            f"the trial has {listing(markers.names, 8)}",
            "Rename the markers of one to match the other, or use the model that belongs to this trial.",
        )
    wanted = dict.fromkeys(model.marker_names, 1.0) if weights is None else _checked(model, markers, weights)
    seen = any_along(~np.isnan(markers.positions[..., 0]), 0)
    names = tuple(n for n in model.marker_names if n in columns and wanted.get(n, 0) > 0 and seen[columns[n]])
    if not names:
        raise InputError(
            f"none of the markers in common ({listing(columns)}) both has a positive weight and is ever seen",
            "Check the weights and the trial's gaps.",
        )
    if absent := [name for name, weight in wanted.items() if weight > 0 and name not in names]:
        message = (
            f"These markers are not used, as the model lacks them or the trial never shows them: {listing(absent, 60)}."
        )
        findings.append((info if weights is None else warn)("markers_not_in_trial", message))
    matched = set(columns.values())
    if extra := [name for column, name in enumerate(markers.names) if column not in matched]:
        findings.append(
            info("markers_not_in_model", f"These markers of the trial are not in the model: {listing(extra, 60)}.")
        )
    index = {name: n for n, name in enumerate(model.marker_names)}
    largest = max(wanted[name] for name in names)
    matching = Matching(
        names, [index[n] for n in names], [columns[n] for n in names], [wanted[n] / largest for n in names], findings
    )
    model.structure.require_markers(matching.indices)
    return matching


def marker_columns(model: Model, markers: MarkerData) -> tuple[dict[str, int], list[Finding]]:
    """Each model marker's column: by exact name, or else without regard to case where that leaves no doubt."""
    exact = {name: column for column, name in enumerate(markers.names)}
    columns = {name: exact[name] for name in model.marker_names if name in exact}
    spare = [name for name in markers.names if name not in columns]
    open_names = [name for name in model.marker_names if name not in columns]
    if not spare or not open_names:
        return columns, []
    counts = Counter(name.casefold() for name in spare), Counter(name.casefold() for name in open_names)
    folded = {name.casefold(): exact[name] for name in spare}
    loose = {name: folded[key] for name in open_names if counts[0][key := name.casefold()] == counts[1][key] == 1}
    message = f"These markers are matched without regard to letter case: {listing(loose, 60)}."
    return columns | loose, [info("marker_case", message)] if loose else []


def _checked(model: Model, markers: MarkerData, weights: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(weights, Mapping):
        raise InputError("the weights are not a mapping", "Pass {marker name: weight}.")
    known = {*model.marker_names, *markers.names}
    for name, weight in weights.items():
        if name not in known:
            raise InputError(
                f"{name!r} has a weight, but is a marker of neither model nor trial",
                suggestion(name, model.marker_names),
            )
        if not isinstance(weight, float | numbers.Real) or not 0 <= float(weight) < math.inf:
            raise InputError(f"the weight of marker {name!r} is {weight!r}", "Give a finite number from 0.")
    return {name: float(weight) for name, weight in weights.items()}


def check_size(model: Model, markers: MarkerData, matching: Matching) -> bool:
    """No pose makes a body several times larger or smaller; a wrong unit does. False if too little is seen to tell."""
    seen = ~np.isnan(markers.positions[:, :, 0])[:, matching.columns]
    counts = seen.sum(axis=1)
    fullest = np.flatnonzero(counts == counts.max())
    frame = fullest[len(fullest) // 2]
    if counts[frame] < 2:
        return False
    expected = _size(model.structure.tree.marker_positions(model.default_q)[matching.indices][seen[frame]])
    measured = _size(markers.positions[frame, matching.columns][seen[frame]])
    slack = 8 if counts[frame] > 2 else 30
    if not expected > 1e-3 or not measured or 1 / slack < measured / expected < slack:
        return True
    ratio = measured / expected
    units = {"millimetres": 1000, "centimetres": 100, "inches": 39.37, "decimetres": 10}
    likely = sorted(
        (name for name in units if 0.5 < ratio / units[name] < 2), key=lambda name: abs(math.log(ratio / units[name]))
    )
    remedy = "Check the unit of the positions, and that the model belongs to this trial."
    if likely:
        remedy = f"The positions are probably in {likely[0]}; they must be in metres, or their file must say so."
    elif 0.5e-3 < ratio < 2e-3:
        remedy = "The positions were probably in metres already, and were read as millimetres."
    raise InputError(f"the measured markers are {ratio:.3g} times as far apart as the model's", remedy)


def _size(points: Floats) -> float:
    """The median distance from the middle, which a few stray points do not change."""
    middle = np.sort(points, axis=0)[len(points) // 2].tolist()
    return sorted(math.dist(point, middle) for point in points.tolist())[len(points) // 2]
