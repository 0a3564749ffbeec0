"""Static optimisation over a trial: each frame's moments, shared among the muscles and the other actuators.

Limbs that no muscle joins are solved apart, so one whose moments are unknown does not spoil the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...base.arrays import Flags, Floats, Indices
from ...kinematics.closures import closure_jacobian
from ...kinematics.path_lengths import lengths_and_arms
from ...model.model import Model
from .actuators import Actuators
from .hill import Geometry, Muscles
from .sharing import INFEASIBLE, NOT_CONVERGED, PARTIAL, SKIPPED, SOLVED, feasible_ranges, least_effort, rank_of

_PIECE = 500  # Frames whose moment arms are held at once.
RESERVE_SHARE = 0.01  # An added reserve has at most this much of the strength of its joint's muscles.
EMG_TRUST = 10.0  # An activation departs from its EMG by about a third as much as it does from rest.
_TENDON_ROUNDS, _TENDON_TOLERANCE = 200, 1e-9
_JUMP, _BEND = 0.005, 0.02  # m; and m more for each rad of a step, within which an arm may change


class Solution(NamedTuple):
    """The muscles come first, then the other actuators. NaN marks a limb that is not solved."""

    controls: Floats  # (n_frames, all)
    forces: Floats  # (n_frames, all), N or N m
    codes: Indices  # (n_frames,), into sharing.STATUSES
    by_others: Floats  # (n_frames, nv): the generalised force of all that is not muscle
    unmet: Floats  # (n_frames, nv): the demand that nothing gives
    is_slack: Flags  # (n_frames, muscles): too short or too fast to give active force
    jumps: Flags  # (n_frames, muscles): the arms do not explain the path's change of length since the frame before


class _Piece(NamedTuple):
    frames: slice
    geometry: Geometry
    arms: Floats  # (frames, all, nv)
    effective: Floats  # (frames, all, columns): without what closed loops carry
    demand: Floats  # (frames, columns), likewise
    limbs: list[tuple[Indices, Indices]]  # Each as its actuators, and its places in `columns`.


@dataclass(frozen=True, eq=False)
class LoadProblem:
    muscles: Muscles
    actuators: Actuators
    columns: list[int]  # The velocities whose demand must be met.
    q: Floats
    v: Floats
    demand: Floats  # (n_frames, nv)
    physiology: bool = True
    passive: bool = False
    elastic: bool = False
    measured: Floats | None = None  # (n_frames, muscles): the activations that EMG suggests; NaN where it is silent.
    trust: float = EMG_TRUST  # The weight of a squared departure from those, against that of a squared activation.
    geometry: Geometry | None = None  # If it is known already.

    def at(self, rows: Indices) -> "LoadProblem":
        """Some frames, to be solved again and again."""
        q, v, measured = self.q[rows], self.v[rows], None if self.measured is None else self.measured[rows]
        return replace(
            self, q=q, v=v, demand=self.demand[rows], measured=measured, geometry=self.muscles.geometry(q, v)
        )

    def spread_rows(self, most: int) -> Indices:
        """Up to so many frames, evenly among those in which some muscles' moments are known."""
        known = np.flatnonzero(np.isfinite(self.demand[:, self.capacity > 0]).any(axis=1))
        return known[np.linspace(0, len(known) - 1, min(len(known), most)).round().astype(int)]

    def solve(self, exponent: float) -> Solution:
        parts = [self._solve(piece, exponent) for piece in self._pieces()]
        return Solution(*map(np.concatenate, zip(*parts, strict=True)))

    def efforts(self, solution: Solution) -> tuple[Floats, Floats]:
        """For the exponent 2: each actuator's cost, and the whole cost's slope by the demand, (n_frames, nv)."""
        count, reserves = len(self.muscles.names), self.actuators.reserves
        controls = solution.controls / np.r_[np.ones(count), self._weights]
        costs, prices = controls**2, np.zeros(self.demand.shape)
        if self.measured is not None:
            costs[:, :count] += self.trust * np.nan_to_num(controls[:, :count] - self.measured) ** 2
        last, columns = slice(-len(reserves), None), [*map(self.muscles.model.velocity_names.index, reserves)]
        prices[:, columns] = 2 * np.nan_to_num(controls[:, last]) / (self.actuators.strength * self._weights)[last]
        return costs, prices

    def force_range(self, forces: Floats) -> tuple[Floats, Floats]:
        """Of each muscle, among all muscle forces within the bounds that give the same moments as `forces`."""
        low, high = np.full((2, *forces.shape), np.nan)
        for piece in self._pieces():
            piece_forces = forces[piece.frames]
            ends = [self.tension(piece.geometry, bound)[0] for bound in (self.muscles.lower, self._finite_upper)]
            lower, upper = np.minimum(ends[0], piece_forces), np.maximum(ends[1], piece_forces)
            upper = np.where(np.isinf(self.muscles.upper) & (upper > lower), np.inf, upper)
            least, greatest = lower.copy(), upper.copy()
            for members, rows in piece.limbs:
                members = members[members < forces.shape[1]]
                arms = piece.effective[:, members[:, None], rows]
                bounded = (x[:, members] for x in (piece_forces, lower, upper))
                least[:, members], greatest[:, members] = feasible_ranges(arms, *bounded)
            low[piece.frames], high[piece.frames] = least, greatest
        return low, high

    def rank(self) -> Indices:
        """Of the muscles' moment arms in each frame; -1 where the pose is incomplete."""
        ranks, count = np.zeros(len(self.q), dtype=np.intp), len(self.muscles.names)
        for piece in self._pieces():
            for members, rows in piece.limbs:
                ranks[piece.frames] += rank_of(piece.effective[:, members[members < count, None], rows])
            ranks[piece.frames][np.isnan(piece.effective[:, :count]).any(axis=(1, 2))] = -1
        return ranks

    def muscle_arms(self, frame: int) -> Floats:
        """(muscles, columns)."""
        return self._piece(slice(frame, frame + 1)).effective[0, : len(self.muscles.names)]

    def tension(self, geometry: Geometry, activation: Floats) -> tuple[Floats, Floats]:
        """Each muscle's force, and its slope by the activation."""
        if not self.physiology:
            strength = np.broadcast_to(self.muscles.max_force, geometry.lengths.shape)
            return strength * activation, strength
        lengths, speeds, _ = geometry
        return self.muscles.tension(lengths, speeds, activation, passive=self.passive, elastic=self.elastic)[:2]

    @cached_property
    def capacity(self) -> Floats:
        """(nv,): the sum of the muscles' strengths times arms at rest. It is zero where no muscle crosses."""
        model = self.muscles.model
        poses = np.stack([model.default_q, model.default_q + 0.1])  # An arm may happen to vanish in one pose.
        return (self.muscles.stated_force @ np.abs(lengths_and_arms(model, self.muscles.paths, poses)[1])).max(axis=0)

    @cached_property
    def _finite_upper(self) -> Floats:
        return np.where(np.isinf(self.muscles.upper), self.muscles.lower + 1, self.muscles.upper)

    @cached_property
    def _weights(self) -> Floats:
        """The share of its strength that each actuator is given: a reserve must be weak beside a finger's muscles."""
        weights, names = np.ones(len(self.actuators.names)), self.muscles.model.velocity_names
        for n, name in enumerate(self.actuators.reserves, len(weights) - len(self.actuators.reserves)):
            weights[n] = min(RESERVE_SHARE * self.capacity[names.index(name)] / self.actuators.strength[n], 1) or 1
        return weights

    def _pieces(self) -> Iterator[_Piece]:
        return (self._piece(slice(start, start + _PIECE)) for start in range(0, len(self.q), _PIECE))

    def _piece(self, frames: slice) -> _Piece:
        model, q = self.muscles.model, self.q[frames]
        if self.geometry is None:
            geometry = self.muscles.geometry(q, self.v[frames])
        else:
            geometry = Geometry(*(part[frames] for part in self.geometry))
        arms = np.concatenate([geometry.arms, self.actuators.arms(q)], axis=1)
        effective, demand = arms[..., self.columns], self.demand[frames][:, self.columns]
        if model.structure.description.closures:
            effective, demand = _beyond_loops(model, q, self.columns, effective, demand)
        acts = np.asarray((np.abs(effective) > 0).any(axis=0))
        at_rest = lengths_and_arms(model, self.muscles.paths, model.default_q)[1]  # For a pose that is never known.
        acts[: len(at_rest)] |= at_rest[:, self.columns] != 0
        return _Piece(frames, geometry, arms, effective, demand, _limbs(acts))

    def _solve(self, piece: _Piece, exponent: float) -> Solution:
        """With elastic tendons the forces are linearised about the last activations, until those stay."""
        count, frames = len(self.muscles.names), len(piece.demand)
        others = np.tile(self.actuators.strength * self._weights, (frames, 1))
        about = np.tile(self.muscles.lower, (frames, 1))
        pace, last = np.ones_like(about), np.zeros_like(about)
        for attempt in range(_TENDON_ROUNDS):
            force, slope = self.tension(piece.geometry, about)
            idle = np.hstack([force - slope * about, np.zeros_like(others)])
            strengths = np.hstack([slope, others])
            controls, codes = self._share(piece, idle, strengths, exponent)
            step = np.nan_to_num(controls[:, :count] - about)
            is_moving = np.asarray((np.abs(step) > _TENDON_TOLERANCE).any(axis=1)) & self.elastic
            if not is_moving.any():
                break
            pace = np.where(step * last < 0, pace / 2, np.minimum(1.2 * pace, 1)) if attempt > 3 else pace
            about, last = about + pace * step, step
        controls[is_moving], codes[is_moving] = np.nan, NOT_CONVERGED
        forces = idle + strengths * controls
        controls[:, count:] *= self._weights
        by_others = _moments(forces[:, count:], piece.arms[:, count:])
        unmet = self.demand[piece.frames] - by_others - _moments(forces[:, :count], piece.arms[:, :count])
        pulls, jumps = self.muscles.max_force > 0, _jumps(self.q[piece.frames], piece.geometry)
        return Solution(controls, forces, codes, by_others, unmet, (slope <= 0) & pulls, jumps & pulls)

    def _share(self, piece: _Piece, idle: Floats, strengths: Floats, exponent: float) -> tuple[Floats, Indices]:
        lower, upper = (np.r_[getattr(self.muscles, end), getattr(self.actuators, end)] for end in ("lower", "upper"))
        controls = np.where(np.isnan(strengths), np.nan, np.clip(0.0, lower, upper))
        outcomes = np.zeros((len(controls), SKIPPED + 1), dtype=bool)
        centres, units = self._leanings(piece.frames, controls.shape, exponent)
        idle, lower, upper = idle + strengths * centres, (lower - centres) / units, (upper - centres) / units
        for members, rows in piece.limbs:
            arms = piece.effective[:, members[:, None], rows]
            target = piece.demand[:, rows] - (idle[:, None, members] @ arms)[:, 0]
            effects = arms * (strengths * units)[:, members, None]
            steps, codes = least_effort(effects, target, lower[:, members], upper[:, members], exponent)
            controls[:, members] = centres[:, members] + units[:, members] * steps
            has_muscles = members[0] < len(self.muscles.names)
            outcomes[np.arange(len(codes)), codes] |= has_muscles | np.isin(codes, (INFEASIBLE, NOT_CONVERGED))
        solved, not_converged, infeasible, skipped = outcomes.T
        cases = [infeasible, not_converged, skipped & solved, skipped]
        controls[skipped & ~solved, : len(self.muscles.names)] = np.nan
        return controls, np.select(cases, [INFEASIBLE, NOT_CONVERGED, PARTIAL, SKIPPED], SOLVED)

    def _leanings(self, frames: slice, shape: tuple[int, ...], exponent: float) -> tuple[Floats, Floats]:
        """a² + w (a - m)² is (1 + w) (a - c)² and a constant: each control's c, and the step from it that costs 1."""
        centres, units = np.zeros(shape), np.ones(shape)
        if self.measured is not None:
            measured = self.measured[frames]
            weights, muscles = self.trust * np.isfinite(measured), slice(measured.shape[1])
            centres[:, muscles] = np.nan_to_num(measured) * weights / (1 + weights)
            units[:, muscles] = (1 + weights) ** (-1 / exponent)
        return centres, units


def free_columns(model: Model) -> list[int]:
    """The velocities that are neither locked nor prescribed."""
    held = {c.name for c in model.structure.layout.positions if c.locked or c.prescribed is not None}
    return [n for n, name in enumerate(model.velocity_names) if name not in held]


def _moments(forces: Floats, arms: Floats) -> Floats:
    """An unknown force spoils only the joints that it crosses."""
    unknown = np.isnan(forces)
    moments: Floats = (np.where(unknown, 0.0, forces)[:, None] @ np.nan_to_num(arms))[:, 0]
    if unknown.any():
        moments[(unknown[:, None] @ (np.abs(arms) > 0))[:, 0]] = np.nan
    return moments


def _jumps(q: Floats, geometry: Geometry) -> Flags:
    """A path that slips round a surface changes its length at once, or has an arm of metres on the way."""
    steps, (lengths, _, arms) = np.nan_to_num(np.diff(q, axis=0))[..., None], geometry
    unexplained = np.diff(lengths, axis=0) + (arms[:-1] @ steps + arms[1:] @ steps)[..., 0] / 2
    return np.pad(np.abs(unexplained) > _JUMP + _BEND * np.abs(steps).max(axis=1), ((1, 0), (0, 0)))


def _limbs(acts: Flags) -> list[tuple[Indices, Indices]]:
    """The groups of actuators and coordinates that hang together; `acts` is (actuators, coordinates)."""
    from scipy.sparse.csgraph import connected_components

    count, labels = connected_components(acts.T @ acts, directed=False)
    groups = [np.flatnonzero(labels == label) for label in range(count)]
    return [(members, rows) for rows in groups if len(members := np.flatnonzero(acts[:, rows].any(axis=1)))]


def _beyond_loops(model: Model, q: Floats, columns: list[int], arms: Floats, demand: Floats) -> tuple[Floats, Floats]:
    """Both, projected on the motions that keep the loops closed: the loops themselves carry the rest, at no cost."""
    pushes = np.nan_to_num(closure_jacobian(model, q)[..., columns])
    inside = np.flatnonzero((pushes != 0).any(axis=(0, 1)))
    pushes = pushes[..., inside]
    # Filtering opens a loop by a hair, which must not pass for one more direction that it can push in.
    allowed = np.eye(len(inside)) - np.linalg.pinv(pushes, 1e-4) @ pushes
    allowed[np.abs(allowed) < 1e-12] = 0.0
    arms[..., inside], demand[:, inside] = arms[..., inside] @ allowed, (demand[:, None, inside] @ allowed)[:, 0]
    return arms, demand
