"""What a force plate shows without a model: its baseline, its centre of pressure, and a subject's mass."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...base.arrays import Flags, Floats, any_along
from ...base.findings import Finding, info, runs, warn
from ...base.recording import ForcePlate
from ...base.trial import MarkerData
from .feet import widened

_SAFE_BASELINE = 60.0  # N; a larger steady force may be a real one.


def remove_baseline(plate: ForcePlate, up: Floats, threshold: float) -> tuple[ForcePlate, list[Finding]]:
    """Subtract what the plate reads while nothing is on it, drift included; unless it is never free."""
    normal = plate.force @ up
    if np.isnan(normal).all():
        return plate, []
    level = float(np.nanpercentile(normal, 2))
    quiet = [
        widened(plate.time, a, b, -0.04)
        for a, b in runs(normal < level + threshold)
        if plate.time[b - 1] - plate.time[a] > 0.15
    ]
    wrench = np.hstack([plate.force, plate.moment])
    quiet = [rows for rows in quiet if len(wrench[rows]) and np.isfinite(wrench[rows]).all()]
    if not quiet or (level > _SAFE_BASELINE and np.nanmax(normal) < 3 * level):
        return plate, []
    if level > _SAFE_BASELINE:
        message = (
            f"Plate {plate.name} never reads under {level:.0f} N. That is too much to take for a baseline, and is "
            "left in."
        )
        return plate, [warn("plate_baseline", message, level, "N")]
    if level < -_SAFE_BASELINE:
        message = (
            f"Plate {plate.name} pulls with {-level:.0f} N. It may have been zeroed under load, or have the wrong "
            "sign; it is not corrected."
        )
        return plate, [warn("plate_pulls", message, level, "N")]
    times, offsets = (
        [plate.time[rows].mean() for rows in quiet],
        np.array([np.median(wrench[rows], axis=0) for rows in quiet]),
    )
    wrench -= np.column_stack([np.interp(plate.time, times, column) for column in offsets.T])
    size = float(np.linalg.norm(offsets[:, :3], axis=1).max())
    findings = [
        info("baseline_removed", f"A baseline of up to {size:.1f} N is removed from plate {plate.name}.", size, "N")
    ]
    return replace(plate, force=wrench[:, :3], moment=wrench[:, 3:]), findings * (size >= 0.05)


def weigh(plates: Sequence[ForcePlate], standing: MarkerData, up: Floats, gravity: float) -> float | None:
    """The mass of a subject who stands still with both feet on the plates; None if the trial does not show that."""
    points = standing.positions[len(standing.time) // 2]
    points = points[~np.isnan(points[:, 0])]
    if not plates or not len(points) or not gravity:
        return None
    low = points[points @ up < np.min(points @ up) + 0.1]
    over = [is_over(plate, low, up, 0.08) for plate in plates]
    if len(low) < 2 or not np.any(over, axis=0).all():
        return None
    total = np.sum([plate.force @ up for plate, under in zip(plates, over, strict=True) if under.any()], axis=0)
    return float(total.mean() / gravity) if total.mean() > 50 and total.std() < 0.03 * total.mean() else None


def surface_points(plate: ForcePlate) -> Floats:
    """(n, 3): a point on the surface that is stood on, at each time."""
    return np.broadcast_to(plate.surface, plate.force.shape) if plate.points is None else plate.points


def centre_of_pressure(plate: ForcePlate, up: Floats, threshold: float) -> Floats:
    """On the plate's surface; NaN below the threshold."""
    normal, surface = plate.force @ up, surface_points(plate)
    about_surface = plate.moment - np.cross(surface, plate.force)
    return surface + np.cross(up, about_surface) / np.where(normal > threshold, normal, np.nan)[:, None]


def is_over(plate: ForcePlate, points: Floats, up: Floats, margin: float) -> Flags:
    """Whether points, (..., 3), are over the plate when it is made larger by `margin`."""
    if plate.corners is None:
        return np.zeros(points.shape[:-1], dtype=bool)
    inward = np.cross(up, np.roll(plate.corners, -1, axis=0) - plate.corners)
    inward *= np.sign(inward[0] @ (plate.corners[2] - plate.corners[0])) / np.maximum(
        np.linalg.norm(inward, axis=1, keepdims=True), 1e-12
    )
    return ~any_along(~(points @ inward.T - np.sum(inward * plate.corners, axis=1) > -margin), -1)
