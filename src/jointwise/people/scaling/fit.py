"""Fits scale factors, marker offsets and poses together.

The unknown shape x holds three factors a body and three offsets a marker. The cost is

    sum over frames of count * (sum over markers of weight * |error|^2 / noise^2 + static pose prior)
    + proportion priors + offset prior + hip prior

For each shape the marker fit gives the poses, so limits, locks, couplings and loops hold. The Gauss-Newton step
in x then eliminates each frame's pose by a Schur complement.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.errors import InputError, listing
from ...base.trial import MarkerData
from ...ik.markers.fit import solve_markers
from ...ik.markers.result import CoordinateTask, FitStatus, MarkerFit
from ...kinematics.closures import closure_jacobian
from ...model.model import Model
from ..lab.feet import find_feet
from ..lab.marker_placement import misplacement
from ..landmarks.recognition import recognise
from ..landmarks.sites import LOWER, SEGMENT_OF, Site
from .errors import ScalingErrors
from .frames import Sample
from .hips import hip_prior
from .jacobians import marker_jacobians
from .priors import prior_rows

# The model with these factors by body, and these offsets by marker, in its body's axes.
Reshape = Callable[[Mapping[str, Floats], Mapping[str, Floats]], Model]

# m, along each axis: of landmarks, of markers that only track a segment, and of others. The prior has heavy tails.
FIXED_OFFSET, CLUSTER_OFFSET, OFFSET = 0.0075, 0.04, 0.015
# A joint in the static pose, from its default. In the legs the prior has Cauchy's tails, so that a crouch or
# toe-standing is kept. The trunk's markers say too little of its posture for that.
STATIC_ANGLE = np.radians(5)
_PELVIC_TILT = np.radians(10)  # At the hips the tails begin here: pelvic landmarks tilt so much between people.
# Skin moves with the pose, so errors do not average out over frames: all motion counts as one frame. With more,
# joint centres start to follow the skin: on a real walk the pelvis grew by 40%.
MOTION_COUNT, STATIC_COUNT = 1.0, 0.5
_TAILS = 20.0  # Degrees of freedom of the offsets' Student distribution.
_NOISE = (0.001, 0.02)  # m, along each axis: the range of its estimate.
_STRAY = 0.04  # m; a sample is dropped beyond this,
_STRAY_RATIO = 5.0  # if also beyond so many times the median error, of all markers and of its own.
_FEW, _STILL_NOISE = 5, 0.005  # With so few frames the noise cannot be estimated, and is taken as this (m).
_LOST = 0.25  # m; a marker that would have to move this far is taken to be mislabelled.
_OPEN_ROUNDS = 10  # After these, the noise is held and dropped samples stay dropped, so that the search settles.
_ROUNDS, _SETTLED = 30, 1e-4  # It ends when no marker's modelled position changes by more (m).


@dataclass(frozen=True, eq=False)
class ShapeFit:
    factors: dict[str, Floats]  # By body.
    offsets: dict[str, Floats]  # By marker; m, in its body's axes.
    errors: Floats  # (frames, markers) of the sample, m; NaN if unseen or dropped.
    dropped: Flags  # (frames, markers): the stray samples.
    q: Floats  # (frames, nq)
    converged: bool
    spread: ScalingErrors


def fit_shape(model: Model, reshape: Reshape, sample: Sample, fixed: Collection[str] = ()) -> ShapeFit:
    """`fixed` markers get a tighter prior. One without weight, or rejected throughout, is placed afterwards."""
    problem = _Problem(model, reshape, sample, fixed)
    shape = problem.start()
    for round_ in range(_ROUNDS):
        state = problem.pose(shape)
        if (changed := problem.review(state, round_)) or round_ < _OPEN_ROUNDS:
            state = problem.pose(shape)
        step, movement, precision = problem.step(state)
        shape = shape + step
        if converged := movement < _SETTLED and not changed:
            break
    state = problem.pose(shape)
    factors, offsets = problem.split(shape)
    strengths, ways = np.linalg.eigh(precision)
    spread = ScalingErrors(np.array([*factors.values()]), dict(offsets), ways / np.sqrt(np.maximum(strengths, 1.0)))
    errors = np.full(sample.positions.shape[:2], np.nan)
    dropped = np.zeros(errors.shape, dtype=bool)
    dropped[:, sample.weights > 0] = problem.dropped
    for column, name in enumerate(sample.names):
        gaps = misplacement(state.model, state.fit.q, name, sample.positions[:, column])
        gaps[~state.usable] = np.nan
        seen = ~np.isnan(gaps[:, 0])
        if seen.any() and (name not in offsets or dropped[seen, column].all()):
            offsets[name] = offsets.get(name, 0) + (move := np.nanmedian(gaps, axis=0))
            gaps -= move
        errors[:, column] = np.linalg.norm(gaps, axis=1)
    return ShapeFit(factors, offsets, np.where(dropped, np.nan, errors), dropped, state.fit.q, converged, spread)


@dataclass(frozen=True, eq=False)
class _State:
    shape: Floats
    model: Model
    fit: MarkerFit
    errors: Floats  # (frames, markers, 3), model less measured; NaN if unseen.
    usable: Flags  # (frames,)


def _spread(site: Site | None, is_fixed: bool) -> float:
    """A trunk, a head and shoulders change shape, so that their markers are all alike."""
    if is_fixed or not site or SEGMENT_OF[site.name] not in LOWER:
        return FIXED_OFFSET if is_fixed else OFFSET
    return FIXED_OFFSET if site.is_anatomical else CLUSTER_OFFSET if site.only_tracks else OFFSET


class _Problem:
    def __init__(self, model: Model, reshape: Reshape, sample: Sample, fixed: Collection[str]) -> None:
        self._generic, self._reshape = model, reshape
        used = sample.weights > 0
        self._names = [name for name, flag in zip(sample.names, used, strict=True) if flag]
        self._indices = [model.marker_names.index(name) for name in self._names]
        self._weights, self._measured = sample.weights[used], sample.positions[:, used]
        frames = len(self._measured)
        self._counts = np.full(frames, MOTION_COUNT / max(frames - sample.has_static, 1))
        self._counts[: int(sample.has_static)] = STATIC_COUNT
        known = recognise(model.marker_names)
        self._spreads = np.array([_spread(known.sites.get(name), name in fixed) for name in self._names])
        self._hips = hip_prior(model, known, self._names, self._measured)
        self._proportions = prior_rows(model, {model.structure.description.markers[n].body for n in self._indices})
        self._factor_count = 3 * len(model.body_names)
        free = model.structure.angles.turning - model.structure.angles.root - set(model.locked_names)
        self._posed = [n for n, name in enumerate(model.coordinate_names) if name in free and sample.has_static]
        legs = {name for foot in find_feet(model, np.zeros(1), model.default_q[None]) for name in foot.leg}
        on_pelvis = (joint for joint in model.structure.joints if joint.parent in model.structure.root_bodies)
        hips = {name for joint in on_pelvis for name in joint.velocity_names}
        posed = [model.coordinate_names[n] for n in self._posed]
        self._tails_from = np.array([_PELVIC_TILT * (name in hips) if name in legs else np.inf for name in posed])
        self._angle_spreads = np.full(len(self._posed), STATIC_ANGLE)
        self._noise = _STILL_NOISE
        self.dropped = np.zeros(self._measured.shape[:2], dtype=bool)

    def split(self, shape: Floats) -> tuple[dict[str, Floats], dict[str, Floats]]:
        factors, offsets = (part.reshape(-1, 3) for part in np.split(shape, [self._factor_count]))
        return dict(zip(self._generic.body_names, factors, strict=True)), dict(zip(self._names, offsets, strict=True))

    def start(self) -> Floats:
        """One factor for all: the median ratio of the distances between markers."""
        modelled = self._generic.structure.tree.marker_positions(self._generic.default_q)[self._indices]
        a, b = np.triu_indices(len(modelled), 1)
        lengths = np.linalg.norm(modelled[a] - modelled[b], axis=1)
        ratios = np.linalg.norm(self._measured[:, a] - self._measured[:, b], axis=2) / np.where(
            lengths > 0, lengths, np.nan
        )
        size = np.nanmedian(ratios) if (ratios > 0).any() else 1.0
        return np.concatenate([np.full(self._factor_count, size), np.zeros(3 * len(modelled))])

    def pose(self, shape: Floats) -> _State:
        model = self._reshape(*self.split(shape))
        positions = np.where(self.dropped[..., None], np.nan, self._measured)
        # The marker fit divides its weights by their sum.
        total = self._weights @ ~np.isnan(positions[0, :, 0])
        pulls = (self._noise / self._angle_spreads) ** 2 / STATIC_COUNT / max(total, 1e-9)
        first = np.where(np.arange(len(positions)) == 0, 0.0, np.nan)
        tasks = [
            CoordinateTask(model.coordinate_names[n], first + model.default_q[n], pull)
            for n, pull in zip(self._posed, pulls.tolist(), strict=True)
        ]
        weights = dict(zip(self._names, self._weights.tolist(), strict=True))
        trial = MarkerData(np.arange(len(positions)), self._names, positions)
        fit = solve_markers(model, trial, weights, tasks, free_heading=True, blank_gaps=False)
        errors = model.structure.tree.marker_positions(fit.q)[:, self._indices] - self._measured
        root = [n for n, name in enumerate(model.coordinate_names) if name in model.structure.angles.root]
        held = np.array([model.coordinate_names[n] in model.locked_names for n in root], bool)
        usable = (fit.determined[:, root] | held).all(axis=1) & (fit.status != FitStatus.LOOP_OPEN)
        if not usable.any():
            raise InputError(
                f"no frame shows enough markers to place the model; the trials have {listing(self._names)}"
            )
        return _State(shape, model, fit, errors, usable)

    def review(self, state: _State, round_: int) -> bool:
        """Estimate the noise, and drop stray samples. Says whether that changed which are dropped."""
        offsets, distances = self.split(state.shape)[1], np.full(self.dropped.shape, np.nan)
        for column, name in enumerate(self._names):
            gaps = misplacement(state.model, state.fit.q, name, self._measured[:, column])[state.usable]
            if not np.isnan(gaps).all():  # What a marker's errors have in common is misplacement, if it is in reach.
                common = np.nanmedian(gaps, axis=0)
                is_lost = np.linalg.norm(offsets[name] + common) > _LOST
                distances[state.usable, column] = np.linalg.norm(
                    gaps + offsets[name] if is_lost else gaps - common, axis=1
                )
        median = float(np.nanmedian(distances))
        if round_ < _OPEN_ROUNDS:
            self._noise = float(np.clip(median / 1.3, *_NOISE)) if len(distances) > _FEW else _STILL_NOISE
            away = (state.fit.q[0] - self._generic.default_q)[self._posed]
            self._angle_spreads = np.sqrt(STATIC_ANGLE**2 + np.maximum(away**2 - self._tails_from**2, 0))
        usual = [np.median(near) if len(near := column[column < _LOST]) > _FEW else 0.0 for column in distances.T]
        limit = np.maximum(_STRAY, _STRAY_RATIO * np.maximum(usual, median))
        # A stray marker drags its neighbours along, so each round drops only the worst of a frame.
        pulls = np.where(self.dropped | ~(distances > limit), 0.0, np.nan_to_num(distances))
        worst = (pulls > 0) & (pulls >= 0.7 * pulls.max(axis=1, keepdims=True))
        dropped = worst | (self.dropped & ~(distances < limit * (round_ < _OPEN_ROUNDS)))
        changed, self.dropped = bool((dropped != self.dropped).any()), dropped
        return changed

    def step(self, state: _State) -> tuple[Floats, float, Floats]:
        """The Gauss-Newton step in the shape; the most that it changes a marker's error; and the shape's precision."""
        model, q, count = state.model, state.fit.q, self._factor_count
        factors, offsets = (part.reshape(-1, 3) for part in np.split(state.shape, [count]))
        markers = [model.structure.description.markers[n] for n in self._indices]
        by_pose, by_shape = marker_jacobians(model, q, markers, factors, offsets)
        kept = ~np.isnan(state.errors[..., 0]) & ~self.dropped & state.usable[:, None]
        roots = np.repeat(np.sqrt(self._counts[:, None] * self._weights * kept), 3, axis=1)[..., None] / self._noise
        a = by_pose.reshape(len(q), -1, model.nv) * roots
        b = np.concatenate([by_shape, np.nan_to_num(state.errors)[..., None]], axis=3).reshape(*a.shape[:2], -1) * roots

        # The last column of b is the residual, so one Schur complement gives both matrix and gradient.
        pose_matrix, coupling = a.swapaxes(1, 2) @ a, a.swapaxes(1, 2) @ b
        pose_matrix[0, self._posed, self._posed] += self._angle_spreads**-2
        coupling[0, self._posed, -1] += (q[0] - model.default_q)[self._posed] / self._angle_spreads**2
        if model.structure.description.closures:
            loops = closure_jacobian(model, q) / (0.01 * self._noise)
            pose_matrix += loops.swapaxes(1, 2) @ loops
        held = state.fit.at_limit | [c.locked or c.prescribed is not None for c in model.structure.layout.positions]
        pose_matrix += np.eye(model.nv) * np.where(held, 1e18, 1e-3)[:, None]
        flat = b.reshape(-1, b.shape[2])
        pose_steps = np.linalg.solve(pose_matrix, coupling)
        reduced = flat.T @ flat - coupling.reshape(-1, b.shape[2]).T @ pose_steps.reshape(-1, b.shape[2])
        matrix, gradient = reduced[:-1, :-1], reduced[:-1, -1]

        proportions = self._proportions.T @ self._proportions / factors.mean() ** 2
        matrix[:count, :count] += proportions
        gradient[:count] += proportions @ (factors.ravel() - 1)
        stiffness = np.diag(np.repeat((_TAILS + 3) / (_TAILS * self._spreads**2 + np.sum(offsets**2, axis=1)), 3))
        if self._hips:
            self._hips.loosen(stiffness)
            miss, slopes = self._hips.rows(factors, offsets)
            matrix, gradient = matrix + slopes.T @ slopes, gradient + slopes.T @ miss
        matrix[count:, count:] += stiffness
        gradient[count:] += stiffness @ offsets.ravel()
        step = -np.linalg.solve(matrix, gradient)
        step *= min(1.0, 0.3 / max(np.abs(step[:count] / factors.ravel()).max(), 1e-9))  # Factors stay positive.
        return step, float(np.abs(by_shape @ step).max()), matrix
