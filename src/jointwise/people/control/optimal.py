"""Whole-trial optimal control of muscle excitations: its inputs, and the windows that keep a long trial bounded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from ...base.arrays import Flags, Floats, Indices, thinned
from ...base.errors import InputError, ModelError, UnsupportedError, listing
from ...base.findings import Finding, describe_frames, info, runs
from ...base.trial import MarkerData, Table, require_marker_data
from ...ik.markers.estimator import Estimator
from ...ik.markers.fit import fit_markers
from ...model.model import Model, require_model
from ...numerics.signals.resampling import holes
from ...numerics.signals.splines import sample_times
from ..moments.net import JointMoments, require_moments
from ..moments.sensitivity import soundest
from ..muscles.emg import Envelopes, muscle_envelopes
from ..muscles.hill import Muscles, muscles_of
from ..reduction.fit import Guide
from ..reduction.guides import marker_guide
from .activation import advance, emg_activations, excitation_between, respond
from .balance import Balance
from .free_motion import FreeMotion, free_columns
from .objective import ControlObjective
from .result import MuscleControl, Trajectory, gather_result
from .window import Window

_NODE_SPACING = 0.01  # s; rounded to a whole number of frames
_SHORTEST = 0.1  # s, of a run of valid frames
_GUESS = 0.1  # The activation to start from.
_KEPT, _AHEAD = 120, 40  # Nodes of a window: those whose result stands, and those that it only looks ahead to.


def optimal_control(
    model: Model,
    moments: JointMoments,
    markers: MarkerData | None = None,
    weights: Mapping[str, float] | None = None,
    *,
    objective: ControlObjective | None = None,
    emg: Table | None = None,
    emg_channels: Mapping[str, str | Sequence[str]] | None = None,
    emg_normalized: bool = False,
    estimator: Estimator | None = None,
    passive: bool = False,
    strength: float = 1.0,
) -> MuscleControl:
    """Find the excitations that best produce a trial through activation dynamics. Check `converged` and `findings`.

    Args:
        model: With muscles, and without closed loops. Tendons are taken as rigid.
        moments: From `joint_moments`. Frames that are not valid are left out.
        markers: Unfiltered. With them the motion is free, and tracks them; without them it is prescribed.
        weights: As in `fit_markers`.
        objective: By default effort alone.
        emg: Raw signals or envelopes on the trial's clock, as from `read_emg`. `objective.emg` weighs them.
        emg_channels: The muscles of each channel that is not named after its muscle.
        emg_normalized: The envelopes are shares of full excitation. Otherwise only their shape is used.
        estimator: As in `fit_markers`.
        passive: Count the passive force of the fibres.
        strength: Multiplies every maximum isometric force.

    Raises:
        InputError: The inputs do not belong together, or no 0.1 s of frames is valid.
        ModelError: The model has no muscle that crosses a joint.
        UnsupportedError: It has closed loops.
    """
    objective = ControlObjective() if objective is None else objective
    if not isinstance(objective, ControlObjective):
        raise InputError(f"the objective is a {type(objective).__name__}", "Pass a jointwise.ControlObjective.")
    if not isinstance(strength, Real) or not 0 < strength < 1e6:
        raise InputError(f"the strength is {strength!r}", "Give a positive factor.")
    usable, skipped = usable_frames(model, moments)
    envelopes = None if emg is None else muscle_envelopes(model, emg, moments.time, emg_channels, emg_normalized)
    guide = None
    if markers is not None:
        markers = _at_frames(markers, moments.time)
        guide = marker_guide(model, markers, fit_markers(model, markers, weights, estimator=estimator))
    result = solve_control(model, moments, usable, objective, envelopes, guide, 0, bool(passive), float(strength))
    return replace(result, findings=(*result.findings, *skipped))


def usable_frames(model: Model, moments: JointMoments, longest: float = np.inf) -> tuple[Flags, list[Finding]]:
    """The valid frames, in runs that are long enough, within `longest` seconds. Refuses what cannot be solved."""
    require_model(model)
    muscles = muscles_of(model)
    require_moments(model, moments)
    if closures := model.structure.description.closures:
        names = listing(closure.name for closure in closures)
        raise UnsupportedError(f"optimal control does not take closed loops ({names})", path=model.structure.path)
    inner = [name not in model.structure.angles.root for name in model.velocity_names]
    known = moments.valid & np.isfinite(np.hstack([moments.q, moments.v, moments.a, moments.tau[:, inner]])).all(axis=1)
    time, findings = moments.time, []
    usable = _in_long_runs(time, known)
    if not usable.all():
        message = (
            f"There are no excitations in {describe_frames(time, ~usable)}: they need valid moments at every joint"
        )
        findings.append(info("control_frames_skipped", f"{message}, for {_SHORTEST:g} s in a row."))
    if usable.any() and np.ptp(time[usable]) > longest + 1e-3:
        kept = soundest(usable, range(len(time)), int(longest / np.median(np.diff(time))) + 2)
        usable = _in_long_runs(time, usable & np.isin(np.arange(len(time)), kept))
        message = f"Of this long trial, optimal control covers {time[kept[0]]:g} to {time[kept[-1]]:g} s."
        findings.append(info("control_window", f"{message} Raise its setting longest for more.", longest, "s"))
    if not usable.any():
        raise InputError(
            f"optimal control needs {_SHORTEST:g} s of valid moments in a row, and the trial has none",
            "Use a part of the trial in which every step is on a plate, and reduce its residuals.",
        )
    some = np.flatnonzero(usable)[thinned(int(usable.sum()))]
    moving = [
        is_inner and name not in model.locked_names for is_inner, name in zip(inner, model.velocity_names, strict=True)
    ]
    if not (np.abs(muscles.geometry(moments.q[some], moments.v[some]).arms[..., moving]) > 1e-9).any():
        raise ModelError("no muscle crosses a joint that can move", "Unlock the joints.", path=model.structure.path)
    return usable, findings


def solve_control(
    model: Model,
    moments: JointMoments,
    usable: Flags,
    objective: ControlObjective,
    envelopes: Envelopes | None,
    guide: Guide | None,
    offset: int,
    passive: bool,
    strength: float,
) -> MuscleControl:
    """The motion is free if there is a guide, whose frame `offset` is the first of `moments`."""
    if objective.emg and envelopes is None:
        raise InputError("the objective weighs EMG, and there is none", "Give the signals, or a weight of 0.")
    if objective.emg and envelopes and not envelopes.channels:
        objective = replace(objective, emg=0.0)  # The findings of the envelopes say why.
    balance = Balance(model, moments, np.flatnonzero(usable), objective, passive, strength)
    clock = sample_times(moments.time)
    targets = np.full((len(clock), len(model.muscle_names)), np.nan)
    is_scaled = envelopes is not None and envelopes.is_normalised
    if envelopes and is_scaled:
        targets = emg_activations(balance.muscles, clock, envelopes, None)
    found = _sweep(balance, clock, usable, targets, None, 0, None)
    if envelopes and not is_scaled:
        targets = emg_activations(balance.muscles, clock, envelopes, found.activations)
        if objective.emg:
            found = _sweep(balance, clock, usable, targets, None, 0, found)
    if guide:
        found = _sweep(balance.freed(), clock, usable, targets, guide, offset, found)
    return gather_result(balance, clock, usable, found, envelopes, targets, guide, offset, strength)


def _sweep(
    balance: Balance,
    clock: Floats,
    usable: Flags,
    targets: Floats,
    guide: Guide | None,
    offset: int,
    start: Trajectory | None,
) -> Trajectory:
    muscles, count = balance.muscles, len(balance.muscles.names)
    found = Trajectory.unknown(len(clock), count, len(balance.actuators.names), balance.model.nv)
    stride = max(round(_NODE_SPACING / float(np.median(np.diff(clock))) - 1e-6), 1)
    for frames in _runs(clock, usable):
        nodes = frames[np.linspace(0, len(frames) - 1, (len(frames) - 1) // stride + 1).round().astype(int)]
        time, beyond = clock[nodes], np.arange(1, 4) * np.diff(clock[nodes]).mean()
        knots = np.concatenate([time[0] - beyond[::-1], time, time[-1] + beyond])
        controls = np.tile(
            np.clip(_GUESS * (np.arange(len(balance.lower)) < count), balance.lower, balance.upper), (len(nodes), 1)
        )
        if start:
            controls = np.hstack([start.activations, start.drives])[nodes]
        points = np.zeros((len(nodes) + 2, len(free_columns(balance, guide)) if guide else 0))
        found.state[:, frames] = balance.reference(frames)
        for first, last in _windows(len(nodes)):
            inner, wider = slice(first, last), slice(first, last + 2)
            motion = FreeMotion(balance, guide, offset, clock, nodes[inner], knots[first : last + 6]) if guide else None
            window = Window(balance, time[inner], nodes[inner], targets[nodes[inner]], motion, first > 0)
            best, converged = window.solve(_reachable(muscles, time[inner], controls[inner]), points[wider])
            controls[inner], points[wider] = best.controls, best.points
            found.converged[nodes[first] : nodes[last - 1] + 1] = converged
            if motion:
                found.state[:, motion.frames] = motion.state(best.points)

        held = excitation_between(muscles, controls[:-1, :count], controls[1:, :count], np.diff(time)[:, None])
        found.excitations[frames[:-1]] = held.repeat(np.diff(nodes), axis=0)
        found.activations[frames] = respond(muscles, clock[frames], controls[0, :count], found.excitations[frames])
        found.excitations[frames[-1]] = found.activations[frames[-1]]
        for n, drive in enumerate(controls[:, count:].T):
            found.drives[frames, n] = np.interp(clock[frames], time, drive)
    return found


def _reachable(muscles: Muscles, time: Floats, controls: Floats) -> Floats:
    """The controls with each activation moved to where the one before can reach."""
    controls, count = controls.copy(), len(muscles.names)
    bounds = np.array([muscles.lower, muscles.upper])
    for k, span in enumerate(np.diff(time)):
        controls[k + 1, :count] = np.clip(
            controls[k + 1, :count], *advance(muscles, controls[k, :count], bounds, span)[0]
        )
    return controls


def _windows(count: int) -> Iterator[tuple[int, int]]:
    for first in range(0, max(count - _AHEAD, 1), _KEPT):
        yield first, min(first + _KEPT + _AHEAD, count)


def _in_long_runs(time: Floats, flags: Flags) -> Flags:
    long = np.zeros_like(flags)
    for frames in _runs(time, flags):
        long[frames] = np.ptp(time[frames]) >= _SHORTEST - 1e-9
    return long


def _runs(time: Floats, flags: Flags) -> Iterator[Indices]:
    for start, stop in runs(flags):
        yield from np.split(np.arange(start, stop), np.flatnonzero(holes(time)[start : stop - 1]) + 1)


def _at_frames(markers: MarkerData, time: Floats) -> MarkerData:
    require_marker_data(markers)
    rows = np.interp(time, markers.time, np.arange(len(markers.time))).round().astype(int)
    if np.abs(markers.time[rows] - time).max() > np.diff(time).min() / 4:
        raise InputError("the markers lack frames at the moments' times", "Pass the trial that the moments came from.")
    return MarkerData(markers.time[rows], markers.names, markers.positions[rows])
