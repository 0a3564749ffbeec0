"""From a fitted motion and measured loads to net joint moments."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Flags, Floats, any_along, as_floats, as_time, freeze
from ...base.errors import InputError, listing, suggestion
from ...base.export import data_frame
from ...base.findings import Finding, describe_frames, info, warn
from ...base.trial import ExternalForce, ExternalLoads
from ...dynamics.inverse import inverse_dynamics
from ...dynamics.loads import Load
from ...kinematics.closures import closure_jacobian
from ...model.model import Model, require_model
from ...numerics.signals.filters import SHORTEST
from ...numerics.signals.resampling import LONGEST_BRIDGE, bridge_gaps, mark_holes
from ...numerics.signals.smoothing import SMOOTHERS
from ...numerics.signals.splines import differentiate, sample_times
from ..lab.feet import Foot, find_feet, up_direction, widened
from ..lab.load_checks import check_load
from ..lab.validity import Reasons, Validity, all_valid, foot_findings, judge_foot, loaded_frames, mark, with_spoilt
from ..lab.wrong_body import find_misplaced, spoilt_by, wrong_body_findings
from .measured_loads import smooth_load
from .residuals import force_balance, large_residuals, lasting_residuals, review_residuals

DEFAULT_CUTOFF = 6.0  # Hz
DEFAULT_THRESHOLD = 20.0  # N
FEWEST_FRAMES = SHORTEST


@dataclass(frozen=True, eq=False)
class JointMoments:
    """Net generalised forces over a trial. NaN marks what cannot be known. The arrays are read-only.

    Attributes:
        time: (n_frames,), s: the stamps that were given.
        names: Of the coordinates.
        mass: kg, of the model.
        q: (n_frames, nq): filtered.
        v: (n_frames, nv).
        a: (n_frames, nv).
        tau: (n_frames, nv), N m or N. At a free root these are residuals, and should be zero.
        validity: (n_frames,), Validity: why not all of a frame's moments are to be used.
        loads: As applied: filtered, in the world, with torques about its origin.
        findings: What was guessed, repaired or doubted.
        cutoff: Hz.
        smoothing: Either "butterworth" or "spline".
        force_threshold: N.
    """

    time: Floats
    names: tuple[str, ...]
    mass: float
    q: Floats
    v: Floats
    a: Floats
    tau: Floats
    validity: Reasons
    loads: tuple[Load, ...]
    findings: tuple[Finding, ...]
    cutoff: float = DEFAULT_CUTOFF
    smoothing: str = "butterworth"
    force_threshold: float = DEFAULT_THRESHOLD

    def __post_init__(self) -> None:
        freeze(self)

    @property
    def valid(self) -> Flags:
        """(n_frames,). In other frames a limb that is not NaN is still sound, unless the residual is large."""
        return self.validity == Validity.VALID

    @property
    def tau_per_mass(self) -> Floats:
        """(n_frames, nv), N m/kg or N/kg."""
        return self.tau / (self.mass or np.nan)

    @property
    def power(self) -> Floats:
        """(n_frames, nv), W: positive where the joint does work on the body."""
        return self.tau * self.v

    def to_pandas(self) -> Any:
        """A DataFrame over time, with a column for each (quantity, coordinate), in SI units and radians."""
        quantities = ("q", "v", "a", "tau", "tau_per_mass", "power")
        columns = {
            (kind, name): column
            for kind in quantities
            for name, column in zip(self.names, getattr(self, kind).T, strict=True)
        }
        return data_frame("time", self.time, {**columns, ("validity", ""): self.validity.astype(str)})


def joint_moments(
    model: Model,
    time: ArrayLike,
    q: ArrayLike,
    forces: ExternalLoads | Iterable[ExternalForce] = (),
    *,
    cutoff: float = DEFAULT_CUTOFF,
    smoothing: Literal["butterworth", "spline"] = "butterworth",
    force_threshold: float = DEFAULT_THRESHOLD,
    assume_no_contact: bool = False,
) -> JointMoments:
    """Filter and differentiate a motion, and find the net joint moments that it needs under measured loads.

    Motion and loads pass through the same zero-phase filter. Loads on coupled coordinates go to their leaders.
    Closed loops carry whatever makes the sum of the squared joint moments least.

    Args:
        model: A model without quaternion joints.
        time: (n_frames,), s.
        q: (n_frames, nq), as from `fit_markers`; NaN marks a gap.
        forces: As from `read_external_loads`. They must cover `time`.
        cutoff: Hz; `choose_cutoff` finds one from the markers.
        smoothing: `lowpass` or `smoothing_spline`.
        force_threshold: N. Below it, a sample with a NaN or far-off point counts as unloaded.
        assume_no_contact: A leg's moments are NaN while its foot seems to be on the ground without a measured
            force. This says that nothing but `forces` touches the subject.
    """
    require_model(model)
    time = as_time(time)
    if not isinstance(smoothing, str) or smoothing not in SMOOTHERS:
        raise InputError(f"there is no smoothing {smoothing!r}", suggestion(smoothing, SMOOTHERS))
    if not isinstance(force_threshold, int | float) or not force_threshold >= 0:
        raise InputError(f"force_threshold is {force_threshold!r}", "Give a number from 0.")
    given = as_forces(forces)
    for force in given:
        check_load(model, force, time[0], time[-1])
    q = as_floats(q, "q", (model.nq,))
    if assume_no_contact or not given or q.shape != (len(time), model.nv):
        return solve_moments(
            model, time, q, given or None, cutoff, force_threshold, assume_no_contact, smoothing=smoothing
        )
    clock = sample_times(time)
    feet = find_feet(model, clock, q)
    misplaced, counts = find_misplaced(model, clock, q.__getitem__, given, force_threshold)
    doubts = with_spoilt({}, feet, clock, spoilt_by(model, given, misplaced))
    moments = solve_moments(model, time, q, given, cutoff, force_threshold, False, feet, doubts, smoothing)
    causes = list(wrong_body_findings(given, misplaced, counts))
    others = (finding for finding in moments.findings if finding.code not in {cause.code for cause in causes})
    return replace(moments, findings=(*causes, *others))


def as_forces(forces: ExternalLoads | Iterable[ExternalForce]) -> list[ExternalForce]:
    forces = forces.forces if isinstance(forces, ExternalLoads) else forces
    return list(forces) if isinstance(forces, Iterable) else [forces]


def require_moments(model: Model, moments: JointMoments) -> None:
    if not isinstance(moments, JointMoments) or moments.names != model.velocity_names:
        raise InputError("the moments do not belong to the model", "Pass what `joint_moments` gave for it.")


def forces_behind(
    model: Model, moments: JointMoments, forces: ExternalLoads | Iterable[ExternalForce]
) -> list[ExternalForce]:
    """For functions that take moments together with what they were made from."""
    require_model(model)
    require_moments(model, moments)
    forces = as_forces(forces)
    bodies = [getattr(force, "body", None) for force in forces]
    if len(moments.time) >= FEWEST_FRAMES and bodies != [load.frame for load in moments.loads]:
        raise InputError("the forces are not those of the moments", "Pass the ones that `joint_moments` was given.")
    return forces


def solve_moments(
    model: Model,
    time: Floats,
    q: Floats,
    forces: list[ExternalForce] | None,
    cutoff: float,
    threshold: float,
    no_contact: bool,
    feet: list[Foot] | None = None,
    doubts: Mapping[str, Reasons] | None = None,
    smoothing: str = "butterworth",
    rows: slice = slice(None),
    withheld: Flags | None = None,
) -> JointMoments:
    """`joint_moments`, for forces that `check_load` has passed; None if the trial has none. `doubts` are by foot.

    The findings are about `rows`; the frames around them only give the filter both its sides. So do the entries of q
    that are `withheld`, which come out as gaps.
    """
    if model.nq != model.nv or q.shape != (len(time), model.nq):
        raise InputError(
            f"q has shape {q.shape}, where {(len(time), model.nv)} of a model without quaternions is needed"
        )
    if len(time) < FEWEST_FRAMES:
        unknown = np.full(q.shape, np.nan)
        message = f"The trial has {len(time)} frames, and the filter needs {FEWEST_FRAMES}; there are no moments."
        return JointMoments(
            time.copy(),
            model.velocity_names,
            model.total_mass,
            unknown,
            unknown,
            unknown,
            unknown,
            np.array([Validity.POSE_GAP] * len(time), dtype=object),
            (),
            (warn("too_short", message),),
            cutoff,
            smoothing,
            threshold,
        )
    model.structure.require_constraints("resolving loop forces")
    clock, gaps = sample_times(time), np.isnan(q) if withheld is None else np.isnan(q) | withheld
    smooth, v, a = smooth_motion(time, q, cutoff, smoothing)
    findings = _edge_findings(model.velocity_names, time, gaps, np.isnan(smooth), cutoff, smoothing, rows)
    marked, _, given = mark_holes(time, time)
    if not given.all():
        spans = (f"{start:g}-{end:g} s" for start, end in marked[~given].round(4).reshape(-1, 2))
        findings.append(
            warn(
                "time_gap",
                f"The trial has no rows in {listing(spans, 4)}. The parts are filtered apart, each with its own ends.",
            )
        )
    loads = []
    for force in forces or ():
        load, remarks = smooth_load(model, force, clock, smooth, cutoff, threshold, smoothing, rows=rows)
        loads.append(load)
        findings += remarks
    smooth[gaps] = v[gaps] = a[gaps] = np.nan  # The bridges only keep the filter's ends away from good frames.

    tau = net_moments(model, smooth, v, a, loads)
    if model.structure.description.closures:
        names = listing(closure.name for closure in model.structure.description.closures)
        message = f"The motion does not fix the forces in the closed loops ({names})"
        findings.append(
            info("loop_forces", f"{message}; they are chosen to make the sum of the squared joint moments least.")
        )

    incomplete, unknown = any_along(np.isnan(a), 1), any_along(np.isnan(tau), 1)
    feet = [] if no_contact else find_feet(model, clock, q) if feet is None else feet
    if model.structure.angles.root and forces is None and not feet and not no_contact:
        tau[:, [name in model.structure.angles.root for name in model.velocity_names]] = np.nan
        findings.append(
            info("root_supported", "With no forces and no feet, the root is taken to be held, and has no residuals.")
        )
    if len(feet) == 1:
        tau[:, [name in model.structure.angles.root for name in model.velocity_names]] = np.nan
        message = "The model has one leg, so the rest of the body is taken to hold its root, which has no residuals."
        findings.append(info("root_supported", message))
    reasons, remarks = _judge_frames(
        model, time, tau, feet, forces, threshold, doubts or {}, rows, near_ends(time, cutoff)
    )
    mark(reasons, incomplete, Validity.POSE_GAP)
    mark(reasons, unknown, Validity.FORCE_GAP)
    inner = ~near_ends(time, cutoff)  # The ends have their own finding.
    kept = np.flatnonzero(inner) if inner.any() else np.arange(len(time))
    nearest_inner = np.clip(np.arange(len(time)), kept[0], kept[-1])
    lasting = lasting_residuals(model, time, tau, loads)
    for large in large_residuals(model, lasting).values():
        mark(reasons, large[nearest_inner], Validity.LARGE_RESIDUAL)
    shown = np.flatnonzero(inner[rows])
    inside = slice(shown[0], shown[-1] + 1) if len(shown) else slice(0)
    findings += remarks + review_residuals(model, *(part[rows][inside] for part in (time, tau, lasting)))
    return JointMoments(
        time.copy(),
        model.velocity_names,
        model.total_mass,
        smooth,
        v,
        a,
        tau,
        reasons,
        tuple(loads),
        tuple(findings),
        cutoff,
        smoothing,
        threshold,
    )


def smooth_motion(time: Floats, q: Floats, cutoff: float, smoothing: str) -> tuple[Floats, Floats, Floats]:
    """The columns of q smoothed, and their two derivatives. Short gaps come out bridged."""
    marked, values, given = mark_holes(time, q)
    smooth = SMOOTHERS[smoothing](marked, bridge_gaps(sample_times(time) if given.all() else marked, values), cutoff)
    v, a = differentiate(marked, smooth)
    return (smooth, v, a) if given.all() else (smooth[given], v[given], a[given])


def net_moments(model: Model, q: Floats, v: Floats, a: Floats, loads: list[Load]) -> Floats:
    return relieve_by_loops(model, q, inverse_dynamics(model, q, v, a, loads))


def frames_of(time: Floats, rows: slice) -> range:
    if not isinstance(rows, slice) or rows.step not in (None, 1) or not range(len(time))[rows]:
        raise InputError(
            f"rows is {rows!r}", f"Give a slice of the {len(time)} frames that is not empty, without a step."
        )
    return range(len(time))[rows]


def with_margin(time: Floats, frames: range, margin: float) -> tuple[slice, slice]:
    """The frames with `margin` seconds on each side, and with enough for the filter; and their place among those."""
    span = widened(time, frames.start, frames.stop, margin)
    start = max(min(span.start, frames.start - FEWEST_FRAMES), 0)
    stop = min(max(span.stop, frames.stop + FEWEST_FRAMES), len(time))
    return slice(start, stop), slice(frames.start - start, frames.stop - start)


def near_ends(time: Floats, cutoff: float) -> Flags:
    """The frames for which the filter lacks one side."""
    return np.minimum(time - time[0], time[-1] - time) <= 0.5 / cutoff


def _edge_findings(
    names: tuple[str, ...], time: Floats, gaps: Flags, lost: Flags, cutoff: float, smoothing: str, rows: slice
) -> list[Finding]:
    reach = 0.5 / cutoff
    effect = "come out too small" if smoothing == "butterworth" else "are noisier"
    message = f"Within {reach:.2g} s of the ends of the data, the filter lacks one side, and accelerations {effect}."
    findings = [info("filter_ends", message, reach, "s")]
    if near_ends(time, cutoff).mean() > 0.5:
        message = (
            f"The trial lasts {np.ptp(time):.2g} s, so the filter at {cutoff:g} Hz lacks one side in most of its "
            f"frames, and accelerations {effect}. Do not rely on the moments; record more."
        )
        findings.append(warn("too_short", message, float(np.ptp(time)), "s"))
    near = (time >= time[rows][0] - reach) & (time <= time[rows][-1] + reach)
    if (missing := any_along(gaps | lost, 1) & near).any():
        message = f"The pose is incomplete in {describe_frames(time, missing)}; the moments that depend on it are NaN."
        ends = f" Beside a gap of over {LONGEST_BRIDGE:g} s they are as doubtful as at the ends." if lost.any() else ""
        about = [name for name, is_missing in zip(names, (gaps | lost)[near].any(axis=0), strict=True) if is_missing]
        findings.append(warn("moment_gap", message + ends, about=about))
    return findings


def relieve_by_loops(model: Model, q: Floats, tau: Floats) -> Floats:
    """tau less A^T lambda, with the lambda that leaves the least at the coordinates that are not locked."""
    if not model.structure.description.closures:
        return tau
    free = [index for index, name in enumerate(model.velocity_names) if name not in model.locked_names]
    relieved = tau.copy()
    for start in range(0, len(q), 200):
        piece = relieved[start : start + 200]
        rows = closure_jacobian(model, q[start : start + 200]).swapaxes(-1, -2)
        in_loops, known = (rows != 0).any(axis=-1), np.isfinite(piece).all(axis=-1, keepdims=True)
        rows = np.nan_to_num(rows)
        # Filtering opens a loop by a hair, which must not pass for one more direction that it can push in.
        forces = np.linalg.pinv(rows[..., free, :], 1e-4) @ np.where(known, piece, 0)[..., free, None]
        piece -= np.where(in_loops & ~known, np.nan, (rows @ forces)[..., 0])
    return relieved


def _judge_frames(
    model: Model,
    time: Floats,
    tau: Floats,
    feet: list[Foot],
    forces: list[ExternalForce] | None,
    threshold: float,
    doubts: Mapping[str, Reasons],
    rows: slice,
    at_ends: Flags,
) -> tuple[Reasons, list[Finding]]:
    """Blank the moments of each leg, and the residuals, wherever not all that acts on its foot is measured."""
    reasons, findings = all_valid(len(time)), []
    unsupported = large_residuals(model, tau).get("force", np.zeros(len(time), dtype=bool))
    loaded = [None if forces is None else loaded_frames(model, foot, forces, time, threshold) for foot in feet]
    balanced, falling = force_balance(model, tau)
    if forces:  # At the ends the filter takes accelerations to zero, so that flight looks like a missing support.
        falling &= ~at_ends
    adrift = falling & ~np.any(
        [np.zeros(len(time), dtype=bool), *(flags for flags in loaded if flags is not None)], axis=0
    )
    heights = [(foot.ends @ up_direction(model)).mean(axis=1) for foot in feet]
    for foot, is_loaded, height in zip(feet, loaded, heights, strict=True):
        foot_reasons = doubts.get(foot.body, all_valid(len(time))).copy()
        judge_foot(
            foot, time, is_loaded, unsupported, balanced, adrift & (height <= np.fmin.reduce(heights)), foot_reasons
        )
        void = foot_reasons != Validity.VALID
        tau[np.ix_(void, [name in foot.leg | model.structure.angles.root for name in model.velocity_names])] = np.nan
        reasons = np.where(reasons == Validity.VALID, foot_reasons, reasons)
        findings += foot_findings(foot, time[rows], foot_reasons[rows])
    return reasons, findings
