"""What a user should know about an automatic scaling, and when its static trial will not do."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from ...base.errors import InputError, listing
from ...base.findings import Finding, info, warn
from ...base.trial import MarkerData
from ...ik.markers.checks import LARGE_RMS
from ...ik.markers.fit import solve_markers
from ...model.model import Model
from .fit import ShapeFit
from .frames import Sample

_SAME_MARKERS = 0.03  # Skin alone changes the typical distance by 1 or 2%.
LARGE_MOVE = 0.06  # m
UNUSUAL_PROPORTION = 1.35  # Between a factor and the median of all.


def check_static(model: Model, sample: Sample) -> None:
    """The static trial has to place the model, and to show half of the markers that the fit uses."""
    seen, used = ~np.isnan(sample.positions[0, :, 0]), sample.weights > 0
    shown = [name for name, flag in zip(sample.names, seen & used, strict=True) if flag]
    is_enough = len(shown) >= 3 and 2 * len(shown) >= used.sum()
    if is_enough:
        pose = MarkerData([0.0], sample.names, sample.positions[:1])
        fit = solve_markers(model, pose, dict.fromkeys(shown, 1.0), (), free_heading=True)
        root = model.structure.angles.root - set(model.locked_names)
        is_enough = all(fit.determined[0, model.coordinate_names.index(name)] for name in root)
    if not is_enough:
        present = {name for name, flag in zip(sample.names, seen, strict=True) if flag}
        raise InputError(
            f"the static trial has too few markers to scale the model: of those in use it shows {listing(shown)}, "
            f"and it lacks {listing((name for name in model.marker_names if name not in present), 40)}",
            "Check its labels and gaps, or scale without it.",
        )


def compare_trials(model: Model, sample: Sample) -> Iterator[Finding]:
    """Markers on one body keep their distances, whether the subject stands or moves."""
    bodies = {marker.name: marker.body for marker in model.structure.description.markers}
    ratios = []
    for a, b in combinations(range(len(sample.names)), 2):
        if bodies[sample.names[a]] == bodies[sample.names[b]]:
            standing, *moving = np.linalg.norm(sample.positions[:, a] - sample.positions[:, b], axis=1).tolist()
            if standing > 0.04 and (seen := [distance for distance in moving if distance > 0]):
                ratios.append(standing / np.median(seen))
    if len(ratios) >= 3 and (change := float(np.median(np.abs(np.log(ratios))))) > _SAME_MARKERS:
        message = (
            f"Distances between markers on one body differ by {change:.0%} between the static trial and the motion."
        )
        yield warn("static_mismatch", message, change)


def review_shape(model: Model, sample: Sample, fit: ShapeFit) -> Iterator[Finding]:
    names, used = np.array(sample.names), sample.weights > 0
    rms = float(np.sqrt(np.nanmean(fit.errors[:, used] ** 2)))
    message = f"The scaled model fits {used.sum()} markers in {len(fit.q)} frames to {rms * 1000:.1f} mm RMS."
    if rms > LARGE_RMS / 2:
        yield warn("scaling_error", message, rms, "m")
    else:
        yield info("scaling_error", message, rms, "m")
    if not fit.converged:
        yield warn("scaling_not_converged", "The scaling did not settle.")
    if len(fit.q) == sample.has_static:
        yield info("static_only", "Without motion, joint centres rest on where the markers were put on the subject.")
    if not sample.has_static:
        yield info("no_static_trial", "Without a static trial, the zero of each angle rests on the model's markers.")
    if fit.dropped.any():
        counts = (f"{n} ({count})" for n, count in zip(names, fit.dropped.sum(axis=0), strict=True) if count)
        message = (
            f"Samples far from the model are left out of the scaling, of its {len(fit.q)} frames: {listing(counts)}."
        )
        yield warn("scaling_strays", message, int(fit.dropped.sum()), "samples")
    moves = {name: float(np.linalg.norm(offset)) for name, offset in fit.offsets.items()}
    if far := [f"{name} ({move * 1000:.0f} mm)" for name, move in moves.items() if move > LARGE_MOVE]:
        message = f"These markers were moved a long way: {listing(far)}. That is usual for clusters, not for landmarks."
        yield warn("large_marker_move", message, max(moves.values()), "m")
    size = np.median(list(fit.factors.values()))
    if odd := [n for n, f in fit.factors.items() if np.abs(np.log(f / size)).max() > np.log(UNUSUAL_PROPORTION)]:
        message = f"The factors of {listing(odd)} differ by over a third from the others."
        yield warn("unusual_proportions", message)
    marked = {marker.body for marker in model.structure.description.markers if marker.name in names[used]}
    if bare := [name for name in model.body_names if name not in marked]:
        message = f"No marker in use is on {listing(bare, 40)}; the size of each comes from its neighbours."
        yield info("bodies_without_markers", message)
