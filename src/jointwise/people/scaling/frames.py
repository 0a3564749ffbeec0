"""Picks the few frames that scaling is fitted to, so that its cost does not grow with the trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats, any_along
from ...base.errors import InputError, listing
from ...base.findings import Finding, info, warn
from ...base.trial import MarkerData
from ...ik.markers.matching import match_markers
from ...model.model import Model

MOTION_FRAMES = 48
_CANDIDATES = 2000  # Evenly spaced frames, over all trials, that the choice is made from.
_STILL = 0.03  # m; a static trial's markers stay this near their medians.


@dataclass(frozen=True, eq=False)
class Sample:
    names: tuple[str, ...]  # The model's markers that some frame shows.
    weights: Floats  # (markers,); 0 for a marker that is only placed.
    positions: Floats  # (frames, markers, 3); the static pose, if any, comes first.
    has_static: bool
    findings: tuple[Finding, ...]


def sample_frames(
    model: Model, static: MarkerData | None, motions: Sequence[MarkerData], weights: Mapping[str, float] | None
) -> Sample:
    findings: list[Finding] = []
    blocks = []
    if static is not None:
        try:
            blocks.append(static_pose(_by_model(model, static, _CANDIDATES), findings)[None])
        except InputError as error:
            raise InputError(f"the static trial cannot be used: {error.cause}", error.remedy) from None
    if motions:
        blocks.append(_spread([_by_model(model, trial, max(_CANDIDATES // len(motions), 1)) for trial in motions]))
    positions = np.concatenate(blocks)
    seen = any_along(~np.isnan(positions[..., 0]), 0)
    if not seen.all():
        names = listing(np.array(model.marker_names)[~seen], 60)
        findings.append(info("markers_not_placed", f"No trial shows these markers, so they are only scaled: {names}."))
    # Weights may also name a marker that only a trial has.
    extra = sorted({name for trial in (static, *motions) if trial for name in trial.names} - set(model.marker_names))
    padded = np.pad(positions, ((0, 0), (0, len(extra)), (0, 0)), constant_values=np.nan)
    matching = match_markers(model, MarkerData(np.arange(len(padded)), [*model.marker_names, *extra], padded), weights)
    by_marker = np.zeros(len(seen))
    # Tracking weights span orders of magnitude; in full, they would let the priors overrule the lighter markers.
    by_marker[matching.indices] = np.sqrt(matching.weights)
    by_marker /= by_marker[matching.indices].mean()
    if static is not None and motions:  # Landmarks that come off after the static trial have no tracking weight.
        landmarks = seen & ~any_along(~np.isnan(positions[1:, :, 0]), 0)
        by_marker[landmarks & [name not in (weights or ()) for name in model.marker_names]] = 1.0
    shown = tuple(name for name, flag in zip(model.marker_names, seen, strict=True) if flag)
    return Sample(shown, by_marker[seen], positions[:, seen], static is not None, tuple(findings))


def _by_model(model: Model, trial: MarkerData, most: int) -> Floats:
    """At most so many evenly spaced frames, with a column for each of the model's markers."""
    matching = match_markers(model, trial, None)
    rows = np.linspace(0, len(trial.time) - 1, min(most, len(trial.time))).round().astype(int)
    positions = np.full((len(rows), len(model.marker_names), 3), np.nan)
    positions[:, matching.indices] = trial.positions[rows][:, matching.columns]
    return positions


def static_pose(positions: Floats, findings: list[Finding]) -> Floats:
    """Each marker's median; or, if the subject moves, the most typical of the fullest frames."""
    seen = ~np.isnan(positions[..., 0])
    pose = np.full(positions.shape[1:], np.nan)
    pose[seen.any(axis=0)] = np.nanmedian(positions[:, seen.any(axis=0)], axis=0)
    distances = np.linalg.norm(positions - pose, axis=2)
    sway = float(np.nanquantile(distances, 0.8))
    if sway <= _STILL:
        return pose
    message = f"The markers of the static trial move by {sway * 1000:.0f} mm, so a single frame of it is used."
    findings.append(warn("static_movement", message, sway, "m"))
    fullest = np.flatnonzero(seen.sum(axis=1) == seen.sum(axis=1).max())
    return positions[fullest[np.argmin(np.nansum(distances[fullest], axis=1))]]


def _spread(trials: Sequence[Floats]) -> Floats:
    """Each trial gets an equal share of stretches, and gives the fullest frame nearest the middle of each."""
    share = -(-MOTION_FRAMES // len(trials))
    frames = []
    for positions in trials[:: -(-len(trials) // MOTION_FRAMES)]:
        counts = np.sum(~np.isnan(positions[..., 0]), axis=1)
        usable = np.flatnonzero(2 * counts >= counts.max())
        for rows in np.array_split(usable, min(share, len(usable))):
            frames.append(positions[rows[np.argmax(counts[rows] - np.abs(np.linspace(-0.4, 0.4, len(rows))))]])
    return np.array(frames)
