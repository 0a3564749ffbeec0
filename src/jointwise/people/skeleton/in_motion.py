"""What the motion adds to a calibration: the knees' axes, the shoulders' places, and a check of the head's labels."""

from dataclasses import replace

import numpy as np

from ...base.arrays import Floats, thinned
from ...base.errors import listing
from ...base.findings import Finding, info
from ...base.trial import MarkerData
from ...ik.markers.fit import solve_markers
from ...kinematics.poses import forward_kinematics
from ...model.model import Model
from ..landmarks.sites import LOWER, SEGMENT_OF
from .anatomy import SIGNS, UP
from .standing import Standing

_MOVED = 0.025  # m; markers on a head move less.
_MOST_DROP = 0.08  # m
_BEND = 0.2  # The least spread of the shank's direction, which is that of a knee that bends by about 35 degrees.
MOST_TURN = np.radians(20)  # A wand is put no farther from its plane.


def _paths(motion: MarkerData, labels: list[str]) -> Floats:
    """(some frames, labels, 3)."""
    columns = {name.casefold(): n for n, name in enumerate(motion.names)}
    return motion.positions[thinned(len(motion.time))][:, [columns[label.casefold()] for label in labels]]


def with_shoulders_as_moving(standing: Standing, motion: MarkerData) -> Standing:
    """Raised arms lift the shoulders and draw them in. So they get the width and the height that the motion has."""
    known = standing.known
    labels = [known.label(site, side) or "" for site in ("acromion", "asis") for side in "rl"]
    if not standing.tracked.issuperset(labels):
        return standing
    still, moving = np.array([standing.points[label] for label in labels])[None], _paths(motion, labels)
    if not len(moving := moving[np.isfinite(moving).all(axis=(1, 2))]):
        return standing
    width, height = (
        [np.linalg.norm(way, axis=1) for way in ways]
        for ways in zip(
            *((p[:, 0] - p[:, 1], (p[:, 0] + p[:, 1] - p[:, 2] - p[:, 3]) / 2) for p in (still, moving)), strict=True
        )
    )
    apart = (still[0, 0] - still[0, 1]) * (np.median(width[1]) / width[0] - 1) / 2
    drop = UP * np.clip(np.percentile(height[1], 90) - height[0], -_MOST_DROP, 0)
    moves = {
        label: drop + SIGNS[site.side] * apart
        for label, site in known.sites.items()
        if site.name == "acromion" or SEGMENT_OF[site.name] in ("upper_arm", "forearm")
    }
    return replace(standing, points={label: point + moves.get(label, 0) for label, point in standing.points.items()})


def with_head_checked(standing: Standing, motion: MarkerData, findings: list[Finding]) -> Standing:
    """A head is not tracked if its markers, turned as the pelvis is, are not where they stood: their labels differ."""
    head, pelvis = (
        [name for name in sorted(standing.tracked) if standing.known.sites[name].segment == part]
        for part in ("head", "pelvis")
    )
    if len(head) < 3 or len(pelvis) < 3 or standing.known.kind != "markers":
        return standing
    turns, errors = zip(*(_rigid_fit(standing, motion, labels) for labels in (head, pelvis)), strict=True)
    alike = np.einsum("fij,fij->f", *turns)  # 1 + 2 cos(angle)
    if not np.isfinite(alike).any() or (np.nanmedian(errors[0]) < _MOVED and np.nanmedian(alike) > 1):
        return standing
    findings.append(
        info("markers_left_out", f"{listing(head)} are not placed as in the static trial, and are left out.")
    )
    return replace(standing, tracked=standing.tracked - {*head})


def _rigid_fit(standing: Standing, motion: MarkerData, labels: list[str]) -> tuple[Floats, Floats]:
    """In some frames: the turn of these markers from standing, and the RMS error that it leaves; NaN in gaps."""
    still, moving = np.array([standing.points[label] for label in labels]), _paths(motion, labels)
    still, moving = still - still.mean(axis=0), moving - moving.mean(axis=1, keepdims=True)
    left, _, right = np.linalg.svd(np.nan_to_num(moving).swapaxes(1, 2) @ still)
    left[..., 2] *= np.linalg.det(left @ right)[:, None]
    errors = np.sqrt(np.mean(np.sum((still @ (left @ right).swapaxes(1, 2) - moving) ** 2, axis=2), axis=1))
    return left @ right + 0 * errors[:, None, None], errors


def knee_turns(model: Model, standing: Standing, motion: MarkerData) -> dict[str, float]:
    """rad, by side, of the knees that have no medial landmark: the turn about the thigh that leaves least varus.

    An axis that is turned makes flexion look like varus (Baker et al., Hum Mov Sci 18, 1999).
    `model` is the built-in one.
    """
    sides = [
        side
        for side in "rl"
        if standing.at("knee_medial", side) is None and f"knee_adduction_{side}" not in model.locked_names
    ]
    if not sides:
        return {}
    rows = thinned(len(motion.time))
    legs = {label: 1.0 for label in standing.tracked if SEGMENT_OF[standing.known.sites[label].name] in LOWER}
    fit, turns = (
        solve_markers(
            model, MarkerData(motion.time[rows], motion.names, motion.positions[rows]), legs, (), free_heading=True
        ),
        {},
    )
    for side in sides:
        thigh, shank = (
            forward_kinematics(model, fit.q[fit.converged], f"{bone}_{side}") for bone in ("femur", "tibia")
        )
        across = np.einsum("fij,fi->fj", thigh[:, :3, ::2][..., :2], shank[:, :3, 1])
        if len(across := across[np.isfinite(across).all(axis=1)]) > 10:
            spreads, ways = np.linalg.eigh(np.cov(across.T))
            if spreads[1] > _BEND**2:
                turns[side] = float(np.arctan(-ways[1, 1] / ways[0, 1]))
    return turns
