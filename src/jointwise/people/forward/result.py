"""What the forward check returns, and what it has to say of it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from ...base.arrays import Floats, freeze
from ...base.errors import listing
from ...base.findings import Finding, info, warn
from ..control.result import mean_of_known
from ..muscles.review import RESERVE_RMS
from .causes import Cause, outcome_in_words
from .trial import APART, Outcome, Trial

_BLAME = {
    "solver": ("the solver", "Shorten the step."),
    "initial_state": ("the initial state", "Start later, away from the ends of the data."),
    "model_too_weak": ("a model that is too weak", "Check the muscles' strengths, and the moments of those joints."),
    "inconsistent_data": ("inconsistent data", "Check the forces and the mass, and reduce the residuals."),
}


class ForwardStatus(StrEnum):
    """How a forward check came out.

    Attributes:
        NEEDS_RESERVES: It follows the markers, but a reserve gives over 5% of a joint's peak moment.
    """

    PASSED = "passed"
    NEEDS_RESERVES = "needs_reserves"
    FAILED = "failed"


@dataclass(frozen=True, eq=False)
class ForwardCheck:
    """A simulation of a stretch of a trial. Rows are NaN once the motion is lost. The arrays are read-only.

    Attributes:
        time: (n_frames,), s: the frames that were simulated.
        q: (n_frames, nq).
        marker_names: In the order of the columns.
        markers: (n_frames, markers, 3), m, on the simulated motion.
        marker_errors: (n_frames,), m: their RMS distance from the measured ones.
        fit_errors: The same of the inverse fit.
        distance: (n_frames,), m: their RMS distance from those of the inverse motion.
        open_loop_distance: The same without feedback and without residuals.
        open_loop_time: s, for which that stays under 2 cm.
        follows: The distance stays under 2 cm, and the marker error within 5 mm of the fit's.
        diverged_at: s.
        control_time: (n_knots,), s: when the controller acts.
        coordinate_names: In the order of the columns.
        feedback: (n_knots, nv), N m or N: what the errors added to the demand.
        assistance: (n_knots, nv): the ideal forces that helped; reserves, residuals, and motors' corrections.
        reserve_share: For each coordinate that muscles cross: RMS assistance over peak moment.
        correction_share: The same for those with ideal motors.
        residual_share: For the root's: RMS assistance over its limit.
        muscle_names: Empty if torques drive.
        excitations: (n_knots, muscles), each held until the next knot.
        activations: (n_knots, muscles).
        activation_correction: Those less the estimate's.
        causes: Where the run does not follow: the evidence for each.
        findings: What was guessed, repaired or doubted.
    """

    time: Floats
    q: Floats
    marker_names: tuple[str, ...]
    markers: Floats
    marker_errors: Floats
    fit_errors: Floats
    distance: Floats
    open_loop_distance: Floats
    open_loop_time: float
    follows: bool
    diverged_at: float | None
    control_time: Floats
    coordinate_names: tuple[str, ...]
    feedback: Floats
    assistance: Floats
    reserve_share: dict[str, float]
    correction_share: dict[str, float]
    residual_share: dict[str, float]
    muscle_names: tuple[str, ...]
    excitations: Floats
    activations: Floats
    activation_correction: Floats
    causes: tuple[Cause, ...]
    findings: tuple[Finding, ...]

    def __post_init__(self) -> None:
        freeze(self)

    @property
    def status(self) -> ForwardStatus:
        if not self.follows:
            return ForwardStatus.FAILED
        is_weak = any(share > RESERVE_RMS for share in self.reserve_share.values())
        return ForwardStatus.NEEDS_RESERVES if is_weak else ForwardStatus.PASSED

    def metrics(self) -> dict[str, Any]:
        """The figures without the curves, as plain numbers for JSON."""
        return {
            "driven_by": "muscles" if self.muscle_names else "torques",
            "start": float(self.time[0]),
            "end": float(self.time[-1]),
            "status": self.status.value,
            "diverged_at": self.diverged_at,
            "marker_rms": mean_of_known(self.marker_errors) if self.diverged_at is None else None,
            "fit_marker_rms": mean_of_known(self.fit_errors),
            "open_loop_time": self.open_loop_time,
            "activation_correction_rms": mean_of_known(self.activation_correction.ravel() ** 2) ** 0.5,
            "reserve_share": dict(self.reserve_share),
            "correction_share": dict(self.correction_share),
            "residual_share": dict(self.residual_share),
            "causes": [asdict(cause) for cause in self.causes],
        }

    @property
    def success(self) -> bool:
        """The status is passed."""
        return self.status is ForwardStatus.PASSED


def review_check(trial: Trial, tracked: Outcome, result: ForwardCheck) -> Iterator[Finding]:
    span, driver = f"{result.time[0]:.4g}-{result.time[-1]:.4g} s", "muscles" if result.muscle_names else "torques"
    figures, opening = result.metrics(), f"Driven by {driver} over {span}, the simulation"
    if result.follows:
        message = (
            f"{opening} follows the raw markers at {1000 * figures['marker_rms']:.1f} mm RMS, against "
            f"{1000 * figures['fit_marker_rms']:.1f} mm for the inverse fit."
        )
        yield info("forward_follows", message, tracked.excess, "m")
    else:
        blames = [_BLAME[cause.name] for cause in result.causes if cause.blamed]
        why = f"The evidence points to {' and to '.join(words for words, _ in blames)}." * bool(blames)
        message = f"The forward check fails. {opening} {outcome_in_words(tracked)}. "
        yield warn("forward_diverged", message + (why or "No single cause explains it."), result.diverged_at, "s")
        for cause in result.causes:
            if cause.blamed:
                yield warn(f"forward_{cause.name}", f"{cause.evidence} {_BLAME[cause.name][1]}")
    weak = sorted(((share, name) for name, share in result.reserve_share.items() if share > RESERVE_RMS), reverse=True)
    if weak and result.follows:
        message = (
            f"The model is too weak at {listing(f'{n!r} ({s:.1%})' for s, n in weak)}: the simulation follows only "
            f"because reserves give that much of the peak moment (RMS). The limit is {RESERVE_RMS:.0%}."
        )
        yield warn("forward_large_reserve", message, 100 * weak[0][0], "%")
    if result.follows:
        yield info("forward_correction", _correction(trial, result, figures["activation_correction_rms"]))
    whole = "all " * bool(result.open_loop_time == result.time[-1] - result.time[0])
    message = (
        f"Without feedback or residuals it stays within {1000 * APART:g} mm for {whole}{result.open_loop_time:.2f} s."
    )
    yield info("forward_open_loop", message, result.open_loop_time, "s")


def _correction(trial: Trial, result: ForwardCheck, activation: float) -> str:
    def largest(shares: dict[str, float]) -> str:
        name = max(shares, key=shares.__getitem__)
        return f"{shares[name]:.1%} ({name!r})"

    parts = []
    if result.muscle_names:
        parts.append(f"changes the estimated activations by {activation:.3f}")
    if result.reserve_share:
        parts.append(f"adds reserves of up to {largest(result.reserve_share)} of a peak moment")
    if result.correction_share:
        which = " of joints without muscles" * bool(result.muscle_names)
        parts.append(f"changes the torques{which} by up to {largest(result.correction_share)} of their peak")
    for kind, unit, of_kind in (("force", "N", ~trial.turning), ("moment", "N m", trial.turning)):
        if (columns := trial.root & of_kind).any():
            size = mean_of_known(np.sum(result.assistance[:, columns] ** 2, axis=1)) ** 0.5
            parts.append(f"adds a residual {kind} of {size:.1f} {unit}")
    return f"In RMS, the tracking controller {'; '.join(parts)}."
