"""The forward check of a trial."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...base.arrays import Flags, Floats, Indices
from ...base.errors import InputError, ModelError
from ...base.findings import info
from ...base.trial import ExternalForce, ExternalLoads, MarkerData, require_marker_data
from ...dynamics.forward import forward_dynamics
from ...ik.markers.fit import fit_markers
from ...ik.markers.matching import match_markers
from ...ik.markers.result import MarkerFit
from ...model.arguments import as_finite
from ...model.model import Model, require_model
from ...numerics.signals.splines import sample_times
from ...simulation.integration import STEP
from ..control.result import MuscleControl
from ..moments.net import JointMoments, forces_behind, require_moments
from ..muscles.actuators import Actuators
from ..muscles.forces import MuscleForces
from ..muscles.hill import muscles_of
from ..muscles.problem import LoadProblem
from .causes import find_causes
from .muscle_drive import Estimate
from .result import ForwardCheck, review_check
from .trial import Markers, Trial, longest_stretch, moving_columns

LONGEST = 3.0  # s


def check_forward(
    model: Model,
    moments: JointMoments,
    markers: MarkerData,
    muscles: MuscleForces | MuscleControl | None = None,
    *,
    forces: ExternalLoads | Iterable[ExternalForce] | None = None,
    fit: MarkerFit | None = None,
    longest: float = LONGEST,
    step: float = STEP,
) -> ForwardCheck:
    """Integrate the equations of motion under the measured loads, and compare the markers with the raw ones.

    A controller corrects the run. It may change the excitations freely, but its reserves and residuals are bounded.

    Args:
        model: That of `moments`.
        moments: The motion to follow, best after residual reduction.
        markers: Unfiltered. They must hold the frames of `moments`.
        muscles: From `muscle_forces` or `optimal_control`: these activations are tested, under their assumptions, and
            on their own motion if that was free. Without them, torques drive.
        forces: To apply unfiltered, in place of `moments.loads`.
        fit: The inverse fit of `markers`, which says which are in use; by default, that with equal weights.
        longest: s. The longest stretch with all moments known is simulated, up to this much of it.
        step: s, of the integration.

    Raises:
        InputError: The arguments do not belong together, or no 0.1 s has all moments known.
    """
    require_model(model)
    require_moments(model, moments)
    require_marker_data(markers)
    if as_finite(longest, "longest") <= 0:
        raise InputError(f"longest is {longest:g}", "Give a time above 0, in seconds.")
    raw = None if forces is None else forces_behind(model, moments, forces)
    estimate, clock = _estimate(model, moments, muscles), sample_times(moments.time)
    if isinstance(muscles, MuscleControl):
        moments = replace(moments, q=muscles.q, v=muscles.v, a=muscles.a, tau=muscles.tau)
    rows = longest_stretch(clock, _known(model, moments, estimate), longest)
    if estimate:
        estimate = estimate._replace(time=clock[rows], activations=estimate.activations[rows])
    names, compared = _markers(model, markers, fit, moments.time[rows])
    trial = Trial(model, moments, rows, clock[rows], compared, raw, estimate, step)
    _require_inertia(trial)

    tracked = trial.simulate(trial.limits)
    opened = trial.simulate(np.where(trial.root, 0.0, trial.limits), feedback=False)
    shares, drive = trial.shares(tracked.run.assistance), tracked.drive
    none = np.empty((len(trial.course.knots), 0))

    def by_name(columns: Flags) -> dict[str, float]:
        return {model.velocity_names[n]: float(shares[n]) for n in np.flatnonzero(columns)}

    result = ForwardCheck(
        time=trial.time,
        q=tracked.q,
        marker_names=names,
        markers=tracked.markers,
        marker_errors=tracked.errors,
        fit_errors=compared.fit_errors,
        distance=tracked.distance,
        open_loop_distance=opened.distance,
        open_loop_time=float((trial.time[-1] if opened.diverged_at is None else opened.diverged_at) - trial.time[0]),
        follows=tracked.follows,
        diverged_at=tracked.diverged_at,
        control_time=trial.course.knots,
        coordinate_names=model.velocity_names,
        feedback=tracked.run.feedback,
        assistance=tracked.run.assistance,
        reserve_share=by_name(trial.muscled),
        correction_share=by_name(trial.driven),
        residual_share=by_name(trial.root),
        muscle_names=model.muscle_names if drive else (),
        excitations=drive.excitations if drive else none,
        activations=drive.activations if drive else none,
        activation_correction=drive.activations - drive.intended if drive else none,
        causes=() if tracked.follows else find_causes(trial, tracked),
        findings=(),
    )
    findings = list(review_check(trial, tracked, result))
    if len(trial.time) < len(clock):
        message = (
            f"The forward check covers {trial.time[0]:.4g}-{trial.time[-1]:.4g} s of {clock[0]:.4g}-{clock[-1]:.4g} s: "
            f"the longest stretch with all moments known, up to {longest:g} s of it."
        )
        findings.append(info("forward_window", message))
    return replace(result, findings=tuple(findings))


def _estimate(model: Model, moments: JointMoments, muscles: MuscleForces | MuscleControl | None) -> Estimate | None:
    if muscles is None:
        return None
    if not isinstance(muscles, MuscleForces | MuscleControl):
        remedy = "Pass what jointwise.muscle_forces or jointwise.optimal_control returns."
        raise InputError(f"the muscles are a {type(muscles).__name__}", remedy)
    if muscles.names != model.muscle_names or muscles.time.shape != moments.time.shape:
        raise InputError("the muscle forces are not those of these moments", "Pass the ones that were found for them.")
    if isinstance(muscles, MuscleForces):
        problem = muscles._problem
    else:
        hill = muscles_of(model, muscles.strength)
        problem = LoadProblem(hill, Actuators(model), [], muscles.q, muscles.v, muscles.tau, passive=muscles.passive)
    return Estimate(
        problem.muscles, muscles.time, muscles.activations, problem.passive, problem.elastic, problem.capacity
    )


def _known(model: Model, moments: JointMoments, estimate: Estimate | None) -> Flags:
    if not (columns := moving_columns(model, moments)):
        raise ModelError("the model has no coordinate that forces can move", path=model.structure.path)
    parts = [moments.q, moments.v, moments.a, moments.tau[:, columns], *([estimate.activations] if estimate else [])]
    return np.isfinite(np.hstack(parts)).all(axis=1)


def _markers(model: Model, markers: MarkerData, fit: MarkerFit | None, time: Floats) -> tuple[tuple[str, ...], Markers]:
    if fit is None:
        fit = fit_markers(model, markers)
    if not isinstance(fit, MarkerFit):
        raise InputError(f"the fit is a {type(fit).__name__}", "Pass what `fit_markers` gave for the markers.")
    matching = match_markers(model, markers, dict.fromkeys(fit.marker_names, 1.0))
    measured = markers.positions[_frames(markers.time, time, "markers")][:, matching.columns]
    return matching.names, Markers(matching.indices, measured, fit.rms[_frames(fit.time, time, "fit")])


def _frames(stamps: Floats, time: Floats, name: str) -> Indices:
    frames = np.rint(np.interp(time, stamps, np.arange(len(stamps)))).astype(np.intp)
    if np.abs(stamps[frames] - time).max() > np.diff(time).min() / 4:
        cause = f"frames of the moments are missing from the {name}, of {stamps[0]:g}-{stamps[-1]:g} s"
        raise InputError(cause, "Pass what the motion came from.")
    return frames


def _require_inertia(trial: Trial) -> None:
    model, course = trial.model, trial.course
    held = model.with_locked({model.velocity_names[n]: course.q[0, n] for n in course.guided})
    forward_dynamics(held, course.q[0], course.v[0], np.zeros(model.nv))
