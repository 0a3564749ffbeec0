"""Residual reduction: adjusts a motion and a model's masses until they agree with the measured forces."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from ...base.arrays import Flags, Floats, any_along
from ...base.errors import InputError, ModelError, UnsupportedError, listing
from ...base.findings import Finding, runs
from ...base.trial import ExternalForce, ExternalLoads, MarkerData, require_marker_data
from ...dynamics.inverse import inverse_dynamics
from ...dynamics.loads import Load, pack_loads
from ...ik.markers.estimator import Estimator
from ...ik.markers.fit import fit_markers
from ...kinematics.poses import center_of_mass
from ...model.model import Model, require_model
from ...numerics.signals.resampling import LONGEST_BRIDGE
from ...numerics.signals.splines import sample_times
from ..lab.feet import find_feet, floor_height, up_direction
from ..lab.validity import Reasons, Validity
from ..moments.measured_loads import smooth_load
from ..moments.net import DEFAULT_CUTOFF, DEFAULT_THRESHOLD, FEWEST_FRAMES, JointMoments, as_forces, joint_moments
from ..moments.residuals import FORCE_MARK, MOMENT_MARK, residual_metrics
from .fit import Guide, ReductionFit, residual_columns
from .guides import marker_guide
from .mass_changes import MassChanges
from .result import Reduction, ResidualAgreement, review_reduction

_SHORTEST = 0.1  # s, of valid frames
_FILTER_SPREAD = 0.035  # s; the part of the margin around an unmeasured step that only the filter needs
_FASTEST = 25.0  # Hz. The spline cannot follow faster forces, and would twist the motion in trying.
_UNFILTERED = 1e6  # Hz


def reduce_residuals(
    model: Model,
    markers: MarkerData,
    forces: ExternalLoads | Iterable[ExternalForce],
    weights: Mapping[str, float] | None = None,
    *,
    estimator: Estimator | None = None,
    cutoff: float = DEFAULT_CUTOFF,
    force_threshold: float = DEFAULT_THRESHOLD,
    assume_no_contact: bool = False,
) -> Reduction:
    """Fit a smooth motion to the raw markers, and adjust masses and mass centres, so that the root needs no force.

    The adjustments make the data consistent; they are not measurements. Frames in which not all forces are
    measured follow the markers alone. Check `meets_marks`, and read `findings`.

    Args:
        model: The scaled skeleton, with a free root and no closed loop.
        markers: Unfiltered.
        forces: Unfiltered, as from `read_external_loads`. They must cover the markers' times.
        weights: As in `fit_markers`.
        estimator: As in `fit_markers`.
        cutoff: Hz. The motion has faster parts only as far as the forces call for them.
        force_threshold: As in `joint_moments`.
        assume_no_contact: As in `joint_moments`.

    Raises:
        InputError: The model has no free root, the trial is too short, or too few frames have complete forces.
        UnsupportedError: The model has closed loops or quaternion joints.
    """
    require_model(model)
    require_reducible(model)
    require_marker_data(markers)
    forces = as_forces(forces)
    fit = fit_markers(model, markers, weights, estimator=estimator)
    q = np.where(np.isnan(fit.q).any(axis=1, keepdims=True) | fit.converged[:, None], fit.q, np.nan)
    q[:, [name in fit.ambiguous_names for name in model.coordinate_names]] = np.nan
    plain = joint_moments(
        model, fit.time, q, forces, cutoff=cutoff, force_threshold=force_threshold, assume_no_contact=assume_no_contact
    )
    guide = marker_guide(model, markers, fit)
    result = solve_reduction(model, guide, plain, forces, cutoff, force_threshold)
    return replace(result, findings=(*fit.findings, *lasting_findings(plain), *result.findings))


def lasting_findings(plain: JointMoments) -> list[Finding]:
    """Those of plain inverse dynamics that are about the data, not about its filter."""
    return [finding for finding in plain.findings if finding.code not in ("filter_ends", "moment_gap")]


def require_reducible(model: Model) -> None:
    if model.nq != model.nv:
        raise UnsupportedError(
            "residual reduction does not take models with quaternion joints", path=model.structure.path
        )
    if closures := model.structure.description.closures:
        raise UnsupportedError(
            f"residual reduction does not take closed loops ({listing(closure.name for closure in closures)})",
            "Switch these constraints off, or use the plain moments.",
            path=model.structure.path,
        )
    if not len(residual_columns(model)) or not model.total_mass:
        raise ModelError(
            "the model has no free root with mass, and so no residuals to reduce", path=model.structure.path
        )


def solve_reduction(
    model: Model,
    guide: Guide,
    plain: JointMoments,
    forces: list[ExternalForce],
    cutoff: float,
    threshold: float,
    rows: slice = slice(None),
    masses: MassChanges | None = None,
) -> Reduction:
    """`plain` says which frames are valid. The result has `rows` alone; the frames around only steady its ends."""
    require_reducible(model)
    if not forces:
        raise InputError("residual reduction needs measured forces, and there are none", "Give the trial's forces.")
    if len(plain.time) < FEWEST_FRAMES:
        raise InputError(f"residual reduction needs {FEWEST_FRAMES} frames, and the trial has {len(plain.time)}")
    clock = sample_times(plain.time)
    step = float(np.median(np.diff(clock)))
    fastest = min(_FASTEST, 0.5 / step)

    def loads_at(q: Floats, highest: float = fastest) -> list[Load]:
        return [smooth_load(model, force, clock, q, highest, threshold)[0] for force in forces]

    loads, reduced = loads_at(guide.q), np.zeros(len(clock), dtype=bool)
    reduced[rows] = _complete_frames(clock, plain.validity)[rows]
    reduced &= np.isfinite(pack_loads(model, loads)[1]).all(axis=1)
    if (span := reduced.sum() * step) < _SHORTEST:
        raise InputError(
            f"residual reduction needs {_SHORTEST:g} s with a whole pose and all forces measured, and there are "
            f"{span:.2g} s",
            "Use a part of the trial in which every step is on a plate, and check the model's mass.",
        )
    masses = masses or MassChanges(model)
    solution = ReductionFit(model, clock, guide, loads, reduced, cutoff, masses).solve()
    if any(force.force_frame or force.point_frame for force in forces):  # These have moved with their bodies.
        solution = ReductionFit(model, clock, guide, loads_at(solution.q), reduced, cutoff, masses).solve()

    adjusted, q, v, a = solution.model, solution.q, solution.v, solution.a
    loads = loads_at(q, _UNFILTERED)
    tau = inverse_dynamics(adjusted, q, v, a, loads)
    tau[~reduced] = np.nan  # Beside reduced frames the motion bends back to the markers, which no force backs.
    errors = [guide.marker_errors(poses) if guide.marker_errors else np.full(len(q), np.nan) for poses in (guide.q, q)]
    whole = guide.seen.all(axis=1)
    before, after = (
        _agreement(model, torques[rows], np.where(whole, error, np.nan)[rows], reduced[rows])
        for torques, error in zip((plain.tau, tau), errors, strict=True)
    )
    peak = float(np.linalg.norm(np.sum([np.asarray(load.force) for load in loads], axis=0)[reduced], axis=1).max())
    height = mean_height(adjusted, clock, q, reduced)
    with np.errstate(invalid="ignore"):
        moves = np.sqrt(np.sum((q - guide.q)[rows] ** 2, axis=0, where=guide.seen[rows]) / guide.seen[rows].sum(axis=0))
    unknown = _long_gaps(clock, ~guide.seen)
    q[unknown] = v[unknown] = a[unknown] = np.nan
    pairs = list(zip(model.structure.description.bodies, adjusted.structure.description.bodies, strict=True))
    result = Reduction(
        model=adjusted,
        time=clock[rows].copy(),
        q=q[rows],
        v=v[rows],
        a=a[rows],
        tau=tau[rows],
        reduced=reduced[rows],
        residual_names=tuple(model.velocity_names[n] for n in residual_columns(model)),
        before=before,
        after=after,
        force_mark=FORCE_MARK * peak,
        moment_mark=MOMENT_MARK * peak * height,
        mass_changes={old.name: new.mass - old.mass for old, new in pairs},
        center_shifts={old.name: np.subtract(new.center, old.center) for old, new in pairs},
        coordinate_changes=dict(zip(model.coordinate_names, moves.tolist(), strict=True)),
        converged=solution.converged,
        findings=(),
    )
    return replace(result, findings=tuple(review_reduction(model, result, any_along(~guide.seen & ~unknown, 1)[rows])))


def _complete_frames(clock: Floats, validity: Reasons) -> Flags:
    """The valid frames, and those that only the filter of plain inverse dynamics had to give up."""
    valid = validity == Validity.VALID
    complete = valid.copy()
    for start, stop in runs(~valid):
        stretch, times = validity[start:stop], clock[start:stop]
        is_brief = start > 0 and stop < len(clock) and times[-1] - times[0] <= LONGEST_BRIDGE
        if is_brief and set(stretch) <= {Validity.POSE_GAP, Validity.LARGE_RESIDUAL}:
            complete[start:stop] = True
        for side in (start - 1, stop):
            if 0 <= side < len(clock):
                complete[start:stop] |= (stretch == Validity.OFF_PLATES) & (
                    np.abs(times - clock[side]) <= _FILTER_SPREAD
                )
    return complete


def _long_gaps(clock: Floats, gaps: Flags) -> Flags:
    long = gaps.copy()
    for column in np.flatnonzero(gaps.any(axis=0)):
        for start, stop in runs(gaps[:, column]):
            if start > 0 and stop < len(clock) and clock[stop - 1] - clock[start] <= LONGEST_BRIDGE:
                long[start:stop, column] = False
    return long


def mean_height(model: Model, clock: Floats, q: Floats, frames: Flags) -> float:
    """Of the mass centre, on average: over the lower foot, or the lowest points if there are no feet."""
    up = up_direction(model)
    soles = [(foot.ends @ up).min(axis=1) for foot in find_feet(model, clock, q)]
    floor = np.min(soles, axis=0) if soles else floor_height(model, q[frames])
    return abs(float(np.mean((center_of_mass(model, q) @ up - floor)[frames])))


def _agreement(model: Model, tau: Floats, marker_errors: Floats, reduced: Flags) -> ResidualAgreement:
    columns = residual_columns(model)
    counted = np.zeros((int(reduced.sum()), model.nv))
    counted[:, columns] = tau[reduced][:, columns]
    sizes, seen = residual_metrics(model, counted), marker_errors[~np.isnan(marker_errors)]
    return ResidualAgreement(
        tau[:, columns],
        marker_errors,
        float(seen.mean()) if len(seen) else np.nan,
        *(sizes.get(f"residual_{kind}_{size}", np.nan) for kind in ("force", "moment") for size in ("rms", "peak")),
    )
