"""What a static optimisation assumed, and where it fell short."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...base.arrays import Flags, Floats, any_along
from ...base.errors import listing
from ...base.findings import Finding, describe_frames, info, warn
from ...model.model import Model
from ..lab.validity import Validity
from ..moments.net import JointMoments
from .actuators import RESERVE_STRENGTH, Actuators
from .hill import Muscles
from .passive import PassiveForces
from .problem import LoadProblem, Solution
from .sharing import INFEASIBLE, NOT_CONVERGED, PARTIAL, SKIPPED

RESERVE_RMS, RESERVE_PEAK = 0.05, 0.25  # Of the joint's peak moment.
UNLOADED = 0.01  # Of the strength of a joint's muscles: a smaller moment shows no weakness.


class ReserveShare(NamedTuple):
    name: str  # Of the coordinate.
    rms: float  # Of the peak moment, as is the next.
    peak: float
    frame: int  # Of the peak.
    size: float  # N m or N, there.


def criterion_of(exponent: float, is_guided: bool = False) -> str:
    words = {1.0: "the activations", 2.0: "the squared activations", 3.0: "the cubed activations"}
    return (
        f"the least sum of {words.get(exponent, f'the activations to the power {exponent:g}')}"
        + " and departures from the EMG" * is_guided
    )


def reserve_shares(problem: LoadProblem, solution: Solution) -> list[ReserveShare]:
    """For each coordinate that muscles cross, over the frames in which it is solved."""
    shares = []
    for n in problem.columns:
        frames = np.flatnonzero(np.isfinite(solution.unmet[:, n]))
        if problem.capacity[n] > 0 and len(frames):
            reserve, name = np.abs(solution.by_others[frames, n]), problem.muscles.model.velocity_names[n]
            scale = float(max(np.abs(problem.demand[frames, n]).max(), UNLOADED * problem.capacity[n]))
            rms, size = float(np.sqrt(np.mean(reserve**2))), float(reserve.max())
            shares.append(ReserveShare(name, rms / scale, size / scale, int(frames[reserve.argmax()]), size))
    return shares


def review_solution(problem: LoadProblem, solution: Solution, time: Floats, exponent: float) -> Iterator[Finding]:
    model, codes = problem.muscles.model, solution.codes
    criterion = criterion_of(exponent, problem.measured is not None)
    message = f"Net moments do not determine muscle forces. These are the ones with {criterion}, frame by frame"
    bracing = "any bracing" if problem.measured is None else "most bracing"
    yield info("muscle_criterion", f"{message}; they leave out {bracing} by opposing muscles.")
    for share in sorted(reserve_shares(problem, solution), key=lambda share: -share.size):
        trifle = min(UNLOADED * problem.capacity[model.velocity_names.index(share.name)], RESERVE_STRENGTH)
        if share.size > trifle and (share.rms > RESERVE_RMS or share.peak > RESERVE_PEAK):
            message = (
                f"The muscles are too weak at {share.name!r}, or its moment is wrong: reserves and other actuators "
                f"give {share.rms:.1%} of its peak moment (RMS), and up to {share.size:.3g} "
                f"{_unit(model, share.name)} at {time[share.frame]:.4g} s. That is not counted as muscle force."
            )
            yield warn("large_reserve", message, 100 * share.rms, "%")
    if (flags := codes == INFEASIBLE).any():
        message = f"No activations within their bounds give the moments in {describe_frames(time, flags)}"
        message += f"; that limb's muscles are NaN there. {_shortfall(problem, flags)} Add reserves, or strength."
        yield warn("muscles_infeasible", message, int(flags.sum()), "frames")
    if (flags := codes == NOT_CONVERGED).any():
        message = f"Static optimisation did not converge in {describe_frames(time, flags)}; the muscles are NaN there."
        yield warn("muscles_not_converged", message, int(flags.sum()), "frames")
    if (flags := np.isin(codes, (SKIPPED, PARTIAL))).any():
        message = f"A limb's moments are unknown in {describe_frames(time, flags)}, and so are its muscles' forces."
        yield warn("frames_skipped", message, int(flags.sum()), "frames")
    yield from _review_muscles(problem.muscles, solution, time)


def _review_muscles(muscles: Muscles, solution: Solution, time: Floats) -> Iterator[Finding]:
    def where(flags: Flags) -> str:
        names = [name for name, frames in zip(muscles.names, flags.T, strict=True) if frames.any()]
        return f"in {describe_frames(time, any_along(flags, 1))}: {listing(names)}"

    if solution.is_slack.any():
        yield info("muscles_slack", f"Too short, too long or too fast to give active force {where(solution.is_slack)}.")
    is_full = solution.controls[:, : len(muscles.names)] > muscles.upper - 1e-6
    if (is_full := is_full & (muscles.lower < muscles.upper)).any():
        message = (
            f"Muscles are fully active {where(is_full)}. Reserves come last, so even muscles with a poor arm then pull "
            "hard, and forces and joint reactions may be far too high."
        )
        yield warn("muscles_saturated", message, int(any_along(is_full, 1).sum()), "frames")
    if solution.jumps.any():
        message = (
            f"Paths jump {where(solution.jumps)}. Their lengths and arms there are not to be trusted, nor is that "
            "limb's sharing of the load."
        )
        yield warn("muscle_path_jumps", message, int(any_along(solution.jumps, 1).sum()), "frames")


def _unit(model: Model, coordinate: str) -> str:
    return "N m" if coordinate in model.structure.angles.turning else "N"


def _shortfall(problem: LoadProblem, frames: Flags) -> str:
    """The joint at which added reserves would have most to give."""
    model = problem.muscles.model
    names = tuple(model.velocity_names[n] for n in problem.columns)
    q, v, demand = problem.q[frames], problem.v[frames], problem.demand[frames]
    helped = replace(problem, actuators=Actuators(model, names), q=q, v=v, demand=demand).solve(2.0)
    is_driven = (problem.capacity > 0) | (np.abs(problem.actuators.arms(q[0])) > 0).any(axis=0)
    sizes = np.nan_to_num(np.abs(helped.forces[:, -len(names) :])).max(axis=0) * is_driven[problem.columns]
    name = names[int(sizes.argmax())]
    return f"Most is lacking at {name!r}: {sizes.max():.3g} {_unit(model, name)}."


def assumptions(
    problem: LoadProblem, springs: PassiveForces, moments: JointMoments, strength: float
) -> Iterator[Finding]:
    parts = (
        "strength that depends on length and speed" if problem.physiology else "a constant strength",
        "elastic tendons" if problem.elastic else "rigid tendons",
        "passive fibre force" if problem.passive else "no passive fibre force",
    )
    scaled = "" if strength == 1 else f" Their strength is {strength:g} times the model's."
    yield info("muscle_assumptions", f"The muscles have {', '.join(parts)} and no activation dynamics.{scaled}")
    if problem.actuators.reserves:
        yield info("reserves_added", "Each joint has a weak reserve actuator, which gives what its muscles cannot.")
    if names := [moments.names[n] for n in problem.columns if problem.capacity[n] == 0]:
        yield info("joints_without_muscles", f"No muscle crosses {listing(names)}; actuators alone move these.")
    if (flags := moments.validity == Validity.LARGE_RESIDUAL).any():
        message = f"The forces do not explain the motion in {describe_frames(moments.time, flags)}"
        yield warn("muscles_doubtful", f"{message}, so the muscle forces there are as doubtful as the moments.")
    yield from passive_findings(springs)
    yield from problem.muscles.findings


def passive_findings(springs: PassiveForces) -> Iterator[Finding]:
    if springs.names:
        message = "The model's passive forces act as it defines them, and the muscles give the rest: "
        yield info("passive_forces_applied", f"{message}{listing(springs.names)}.")
    if springs.lacking:
        names = listing(f"{force.type} {force.name!r}" for force in springs.lacking)
        yield warn("passive_forces_left_out", f"These forces are not supported, and muscles bear their load: {names}.")
