"""A stretch of a trial, made ready to be simulated and to be compared with its markers."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.errors import InputError
from ...base.findings import runs
from ...base.trial import ExternalForce
from ...dynamics.loads import pack_loads
from ...kinematics.poses import marker_positions
from ...model.model import Model
from ...numerics.signals.resampling import holes, interpolate
from ...simulation.integration import count_steps
from ...simulation.tracking import Course, Run, shortfall, track
from ..control.result import mean_of_known
from ..lab.subject_mass import body_weight
from ..moments.measured_loads import loads_again
from ..moments.net import JointMoments, relieve_by_loops
from ..moments.residuals import FORCE_MARK, MOMENT_MARK
from ..muscles.actuators import RESERVE_STRENGTH
from ..muscles.passive import PassiveForces
from ..muscles.problem import RESERVE_SHARE, free_columns
from ..muscles.review import RESERVE_PEAK, UNLOADED
from ..reduction.solve import mean_height
from .muscle_drive import Estimate, MuscleDrive

EXCESS = 0.005  # m, by which the RMS marker error may exceed the inverse fit's
APART = 0.02  # m, RMS over the markers: this far from the inverse motion, a run has diverged.
_INTERVAL = 0.005  # s, between the controller's decisions
_SHORTEST = 0.1  # s
_LEAST_RESERVE = 0.15  # Of the largest joint moment: a minor joint's own peak is small, and poorly measured.


class Markers(NamedTuple):
    indices: list[int]  # In the model.
    measured: Floats  # (frames, markers, 3)
    fit_errors: Floats  # (frames,), m, RMS


class Outcome(NamedTuple):
    """A run, as the markers see it. The arrays have a row for each frame."""

    run: Run
    drive: MuscleDrive | None
    q: Floats
    markers: Floats
    errors: Floats  # RMS, from the measured markers
    distance: Floats  # RMS, from those of the inverse motion
    excess: float  # Of the mean of `errors`, over the inverse fit's in the same frames.
    diverged_at: float | None

    @property
    def follows(self) -> bool:
        return self.diverged_at is None and not self.excess > EXCESS


def moving_columns(model: Model, moments: JointMoments) -> list[int]:
    """The coordinates that forces move. A root whose residuals are never known is taken to be held."""
    root = [name in model.structure.angles.root for name in model.velocity_names]
    is_held = not moments.loads and np.isnan(moments.tau[:, root]).all()
    return [n for n in free_columns(model) if not (is_held and root[n])]


def longest_stretch(clock: Floats, known: Flags, longest: float) -> slice:
    known = known & np.r_[True, ~holes(clock)]
    start, stop = max(runs(known), key=lambda run: clock[run[1] - 1] - clock[run[0]], default=(0, 1))
    if (span := clock[stop - 1] - clock[start]) < _SHORTEST - 1e-9:
        raise InputError(
            f"the forward check needs {_SHORTEST:g} s in a row in which all moments are known, and there are "
            f"{span:.2g} s",
            "Use a part of the trial in which the pose is whole and every step is on a plate.",
        )
    end = clock[start] + max(longest, _SHORTEST) + 1e-9
    return slice(start, min(stop, max(int(np.searchsorted(clock, end)), start + 2)))


def rms_distance(a: Floats, b: Floats) -> Floats:
    """(frames,), over the markers that both have."""
    squares = np.sum((a - b) ** 2, axis=-1)
    seen = ~np.isnan(squares)
    with np.errstate(invalid="ignore"):
        return np.sqrt(np.sum(squares, axis=-1, where=seen) / seen.sum(axis=-1))


@dataclass(frozen=True, eq=False)
class Trial:
    model: Model
    moments: JointMoments
    rows: slice
    time: Floats  # Of `rows`, as are `markers` and `estimate`.
    markers: Markers
    forces: list[ExternalForce] | None  # Unfiltered; or else the moments' own loads act.
    estimate: Estimate | None
    step: float

    @cached_property
    def _capacity(self) -> Floats:
        return self.estimate.capacity if self.estimate else np.zeros(self.model.nv)

    @cached_property
    def _moving(self) -> Flags:
        return np.isin(np.arange(self.model.nv), moving_columns(self.model, self.moments))

    @cached_property
    def root(self) -> Flags:
        """(nv,), as are the next five."""
        return self._moving & np.isin(self.model.velocity_names, list(self.model.structure.angles.root))

    @cached_property
    def muscled(self) -> Flags:
        return self._moving & ~self.root & (self._capacity > 1e-9)

    @cached_property
    def driven(self) -> Flags:
        """By ideal motors."""
        return self._moving & ~self.root & ~self.muscled

    @cached_property
    def turning(self) -> Flags:
        return np.isin(self.model.velocity_names, list(self.model.structure.angles.turning))

    @cached_property
    def scales(self) -> Floats:
        """What a correction is measured by: a joint's peak moment, or the recommended limit for a residual."""
        model, q = self.model, self.moments.q[self.rows]
        scales = np.maximum(np.abs(self.moments.tau[self.rows]).max(axis=0), UNLOADED * self._capacity)
        joints = self.muscled & self.turning
        scales[joints] = np.maximum(scales[joints], UNLOADED * scales[joints].max(initial=0))
        if self.root.any():
            forces = self.course.loads.reshape(len(self.course.time), -1, 9)[..., :3].sum(axis=1)
            peak = max(np.linalg.norm(forces, axis=1).max(), body_weight(model))
            height = mean_height(model, self.time, q, np.ones(len(q), dtype=bool))
            scales[self.root] = np.where(self.turning, MOMENT_MARK * peak * height, FORCE_MARK * peak)[self.root]
        return np.fmax(scales, 1e-9)

    @cached_property
    def limits(self) -> Floats:
        """Of the ideal forces with which the controller may help."""
        largest = self.scales[self.muscled & self.turning].max(initial=0)
        reserves = np.maximum(RESERVE_PEAK * self.scales, _LEAST_RESERVE * largest * self.turning)
        return np.select([self.root, self.muscled], [self.scales, reserves], np.inf)

    @cached_property
    def springs(self) -> PassiveForces:
        return PassiveForces(self.model)

    @cached_property
    def course(self) -> Course:
        from scipy.interpolate import make_interp_spline

        model, moments, frames = self.model, self.moments, self.time
        count_steps(frames[-1] - frames[0], self.step)
        knots = count_steps(frames[-1] - frames[0], max(_INTERVAL, self.step))
        hold = count_steps((frames[-1] - frames[0]) / knots, self.step)
        time = np.linspace(frames[0], frames[-1], knots * hold + 1)
        q, v, a = (x[self.rows] for x in (moments.q, moments.v, moments.a))
        spline = make_interp_spline(frames, q, 5, bc_type=tuple([(1, v[end]), (2, a[end])] for end in (0, -1)))
        q, v, a = (spline(time, order) for order in range(3))
        sites, sampled = pack_loads(model, moments.loads)
        loads = interpolate(frames, np.broadcast_to(sampled, (len(moments.time), 9 * len(sites)))[self.rows], time)
        if self.forces:
            raw = pack_loads(model, loads_again(model, self.forces, time, q, np.inf, moments.force_threshold))[1]
            loads = np.where(np.isnan(raw).any(axis=1, keepdims=True), loads, raw)
        tau = relieve_by_loops(model, q, model.structure.tree.inverse_dynamics_loaded(q, v, a, sites, loads, True))
        guided = np.flatnonzero(~self._moving).tolist()
        return Course(model, time, q, v, a, tau, sites, loads, hold, guided, self.driven)

    @cached_property
    def inverse_markers(self) -> Floats:
        return self._placed(self.moments.q[self.rows])

    @cached_property
    def shortfall(self) -> Floats:
        """(knots, nv): the reserves and residuals that the inverse motion itself needs."""
        return shortfall(self.course, self._drive())

    def simulate(self, limits: Floats, *, feedback: bool = True, first: int = 0) -> Outcome:
        course, drive = self.course, self._drive()
        run = track(course, drive, limits, feedback=feedback, first=first)
        start, begun = first * course.hold, self.time >= course.knots[first]
        q = self.moments.q[self.rows] + interpolate(course.time[start:], (run.q - course.q)[start:], self.time)
        q[~begun] = np.nan
        placed = self._placed(q)
        errors, distance = rms_distance(placed, self.markers.measured), rms_distance(placed, self.inverse_markers)
        apart = begun & ~(distance <= APART)
        diverged_at = float(self.time[apart.argmax()]) if apart.any() else None
        return Outcome(
            run, drive, q, placed, errors, distance, mean_of_known(errors - self.markers.fit_errors), diverged_at
        )

    def shares(self, forces: Floats) -> Floats:
        """(nv,): the RMS of (knots, nv), as far as it is known, over `scales`."""
        return np.sqrt(np.mean(forces[~np.isnan(forces).any(axis=1)] ** 2, axis=0)) / self.scales

    def _drive(self) -> MuscleDrive | None:
        if not self.estimate:
            return None
        # As weak as in static optimisation, so that they act only where muscles cannot. A minor joint's is weaker
        # still, or it would take over the shortfall of a neighbour with which it shares muscles.
        minor = np.sqrt(self.scales / self.scales[self.muscled].max(initial=1e-9))
        reserves = np.where(self.muscled, np.minimum(RESERVE_SHARE * self._capacity, RESERVE_STRENGTH * minor), 1.0)
        return MuscleDrive(self.estimate, self.springs, self.course, reserves)

    def _placed(self, q: Floats) -> Floats:
        return marker_positions(self.model, q)[:, self.markers.indices]
