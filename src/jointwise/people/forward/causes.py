"""Why a simulation left its markers. Each suspect is removed in turn, and the run repeated."""

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Flags
from ...base.errors import listing
from ...simulation.integration import STEP
from ..control.result import mean_of_known
from ..muscles.review import RESERVE_RMS
from .trial import EXCESS, Outcome, Trial, rms_distance

_LATER = 0.1  # s: the reach of a filter's end


@dataclass(frozen=True)
class Cause:
    name: str  # solver, initial_state, model_too_weak or inconsistent_data
    blamed: bool
    evidence: str  # Whole sentences.


def outcome_in_words(outcome: Outcome) -> str:
    if outcome.diverged_at is not None:
        return f"diverges at {outcome.diverged_at:.4g} s"
    verb = "follows" if outcome.follows else "misses"
    return f"{verb} the markers ({1000 * outcome.excess:+.1f} mm RMS)"


def find_causes(trial: Trial, failed: Outcome) -> tuple[Cause, ...]:
    def freed(columns: Flags) -> Outcome:
        return trial.simulate(np.where(columns, np.inf, trial.limits)) if columns.any() else failed

    solver = _solver(trial, failed)
    initial, first = _initial_state(trial, failed, solver.blamed)
    helped, held = freed(trial.muscled), freed(trial.root)
    weak = trial.muscled & (trial.shares(trial.shortfall) > RESERVE_RMS)
    unbalanced = trial.root & (trial.shares(trial.shortfall[first:]) > 1)
    both = ""
    if helped.follows != held.follows:
        model, data = helped.follows, held.follows
    elif not held.follows and trial.muscled.any() and trial.root.any() and freed(trial.muscled | trial.root).follows:
        model, data, both = True, True, " With both reserves and residuals unlimited it follows."
    else:  # The runs do not tell the two apart.
        model, data = bool(weak.any()), bool(unbalanced.any())
    model = model and not solver.blamed and (bool(weak.any()) or not initial.blamed)
    data = data and not solver.blamed and (bool(unbalanced.any()) or not initial.blamed)

    excess = mean_of_known(rms_distance(trial.inverse_markers, trial.markers.measured) - trial.markers.fit_errors)
    own_error = f"The inverse motion's own marker error differs from the fit's by {1000 * excess:+.1f} mm."
    return (
        solver,
        initial,
        Cause("model_too_weak", model, _strength(trial, weak, helped) + both),
        Cause("inconsistent_data", data or excess > EXCESS, f"{_balance(trial, held)}{both} {own_error}"),
    )


def _solver(trial: Trial, failed: Outcome) -> Cause:
    finer = replace(trial, step=min(trial.step, STEP) / 2)
    refined = finer.simulate(finer.limits)
    before = trial.time < (np.inf if failed.diverged_at is None else failed.diverged_at)
    change = np.nan_to_num(rms_distance(refined.markers, failed.markers)[before]).max(initial=0)
    evidence = (
        f"With steps of {1000 * finer.step:g} ms in place of {1000 * trial.step:g} ms the run "
        f"{outcome_in_words(refined)}. While the first run holds, the two differ by up to {1000 * change:.2g} mm."
    )
    return Cause("solver", refined.follows, evidence)


def _initial_state(trial: Trial, failed: Outcome, is_explained: bool) -> tuple[Cause, int]:
    """Also gives the knot of the later start."""
    knots = trial.course.knots
    first = min(int(np.searchsorted(knots, knots[0] + _LATER - 1e-9)), len(knots) // 2)
    later = trial.simulate(trial.limits, first=first)
    evidence = (
        f"The run starts on the inverse motion, {1000 * failed.errors[0]:.1f} mm RMS from the markers, where the "
        f"inverse fit averages {1000 * mean_of_known(trial.markers.fit_errors):.1f} mm. Started at "
        f"{knots[first]:.4g} s it {outcome_in_words(later)}."
    )
    return Cause("initial_state", later.follows and not is_explained, evidence), first


def _strength(trial: Trial, weak: Flags, helped: Outcome) -> str:
    if not trial.muscled.any():
        return "The joints are driven by ideal torques, which are never too weak."
    shares, names = trial.shares(trial.shortfall), trial.model.velocity_names
    order = [n for n in np.argsort(-shares) if trial.muscled[n]]
    worst = listing((f"{names[n]!r} {shares[n]:.1%}" for n in [n for n in order if weak[n]] or order[:1]), most=6)
    return (
        f"On the inverse motion itself, the muscles lack this much of the peak moment (RMS): {worst}; the limit is "
        f"{RESERVE_RMS:.0%}. With unlimited reserves the run {outcome_in_words(helped)}."
    )


def _balance(trial: Trial, held: Outcome) -> str:
    if not trial.root.any():
        return "The model has no free root, whose residuals could show a conflict."
    n = int(np.argmax(trial.shares(trial.shortfall) * trial.root))
    needs, unit = np.abs(trial.shortfall[:, n]), "N m" if trial.turning[n] else "N"
    return (
        f"Under the measured loads the inverse motion needs a residual of {np.sqrt(np.mean(needs**2)):.3g} {unit} "
        f"RMS, and up to {needs.max():.3g}, at {trial.model.velocity_names[n]!r}, where {trial.limits[n]:.3g} is "
        f"allowed. With unlimited residuals the run {outcome_in_words(held)}."
    )
