"""What optimal control returns, and what it has to say of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ...base.arrays import Flags, Floats, freeze
from ...base.errors import listing
from ...base.findings import Finding, describe_frames, info, warn
from ...model.model import Model
from ..muscles.emg import Envelopes
from ..muscles.review import RESERVE_RMS
from ..reduction.fit import Guide
from .balance import Balance
from .objective import WEIGHTS, ControlObjective

_SMALL_MOMENT = 0.5  # N m or N: a reserve below it is not worth a warning
_MARKER_LOSS = 0.005  # m
_BATCH = 500  # Frames


@dataclass(frozen=True, eq=False)
class Trajectory:
    """The solver's result, with a row for each frame."""

    excitations: Floats
    activations: Floats
    drives: Floats  # The controls of the model's own actuators.
    state: Floats
    converged: Flags

    @classmethod
    def unknown(cls, frames: int, muscles: int, actuators: int, nv: int) -> "Trajectory":
        shapes = ((frames, muscles), (frames, muscles), (frames, actuators), (3, frames, nv))
        excitations, activations, drives, state = (np.full(shape, np.nan) for shape in shapes)
        return cls(excitations, activations, drives, state, np.ones(frames, dtype=bool))


@dataclass(frozen=True, eq=False)
class MuscleControl:
    """Excitations, and what they produce. Read `findings` first. Arrays are read-only, and NaN unless `solved`.

    Attributes:
        model: The model that it belongs to.
        motion: Either "prescribed" or "free".
        weights: Of the objective's terms.
        passive: The fibres' passive force is included.
        strength: The factor on every maximum isometric force.
        time: (n_frames,), s: the clock behind the stamps, without their rounding.
        solved: (n_frames,).
        converged: The solver reached its tolerance.
        names: Of the muscles.
        excitations: (n_frames, muscles); each row holds until the next frame.
        activations: (n_frames, muscles).
        forces: (n_frames, muscles), N.
        q: (n_frames, nq).
        v: (n_frames, nv).
        a: (n_frames, nv).
        tau: (n_frames, nv): the inverse dynamics of that motion.
        other: (n_frames, nv): the part of tau that neither muscles nor springs give.
        coordinate_names: Those that muscles cross, less the locked ones.
        residual_names: The root's.
        metabolic_power: (n_frames,), W, of all muscles, without the resting rate.
        joint_forces: By joint: (n_frames, 3), N, parent on child, in the world.
        emg_activations: By measured muscle: (n_frames,), what its envelope would cause.
        marker_errors: (n_frames,), m RMS; None if the motion is prescribed.
        marker_errors_before: Of the motion that it started from.
        findings: What was guessed, repaired or doubted.
    """

    model: Model
    motion: Literal["prescribed", "free"]
    weights: ControlObjective
    passive: bool
    strength: float
    time: Floats
    solved: Flags
    converged: bool
    names: tuple[str, ...]
    excitations: Floats
    activations: Floats
    forces: Floats
    q: Floats
    v: Floats
    a: Floats
    tau: Floats
    other: Floats
    coordinate_names: tuple[str, ...]
    residual_names: tuple[str, ...]
    metabolic_power: Floats
    joint_forces: dict[str, Floats]
    emg_activations: dict[str, Floats]
    marker_errors: Floats | None
    marker_errors_before: Floats | None
    findings: tuple[Finding, ...]

    def __post_init__(self) -> None:
        freeze(self)

    @property
    def objective(self) -> str:
        return self.weights.describe(self.motion == "free")

    @property
    def reserves(self) -> Floats:
        """(n_frames, coordinate_names), N m or N, from all actuators that are not muscles."""
        return self._columns(self.other, self.coordinate_names)

    @property
    def residuals(self) -> Floats:
        """(n_frames, residual_names), N m or N."""
        return self._columns(self.other, self.residual_names)

    @property
    def reserve_share(self) -> dict[str, float]:
        """By coordinate: the RMS of its reserve over its peak moment."""
        peaks = np.abs(self._columns(self.tau, self.coordinate_names)[self.solved]).max(axis=0)
        shares = self._rms(self.reserves) / np.maximum(peaks, 1e-9)
        return dict(zip(self.coordinate_names, shares.tolist(), strict=True))

    def metrics(self) -> dict[str, Any]:
        """The figures without the curves, as plain numbers for JSON."""
        solved = self.solved
        differences = {
            name: activation - self.activations[:, self.names.index(name)]
            for name, activation in self.emg_activations.items()
        }
        errors = {"marker_rms": self.marker_errors, "marker_rms_before": self.marker_errors_before}
        return {
            "motion": self.motion,
            "objective": self.objective,
            "weights": {name: getattr(self.weights, name) for name in WEIGHTS},
            "converged": self.converged,
            "frames_solved": int(solved.sum()),
            "squared_activation": float(np.sum(self.activations[solved] ** 2, axis=1).mean()),
            "metabolic_power": float(self.metabolic_power[solved].mean()),
            "peak_joint_force": {
                name: float(np.linalg.norm(force[solved], axis=1).max()) for name, force in self.joint_forces.items()
            },
            "emg_rms": {name: mean_of_known(difference**2) ** 0.5 for name, difference in differences.items()},
            "reserve_share": self.reserve_share,
            "residual_rms": dict(zip(self.residual_names, self._rms(self.residuals).tolist(), strict=True)),
            **{key: mean_of_known(error) for key, error in errors.items() if error is not None},
        }

    def _columns(self, values: Floats, names: tuple[str, ...]) -> Floats:
        return values[:, [self.model.velocity_names.index(name) for name in names]]

    def _rms(self, values: Floats) -> Floats:
        return np.sqrt(np.mean(values[self.solved] ** 2, axis=0))

    @property
    def success(self) -> bool:
        """The same as `converged`."""
        return self.converged

    @property
    def status(self) -> str:
        """Either "solved" or "not_converged"."""
        return "solved" if self.converged else "not_converged"


def gather_result(
    balance: Balance,
    clock: Floats,
    solved: Flags,
    found: Trajectory,
    envelopes: Envelopes | None,
    targets: Floats,
    guide: Guide | None,
    offset: int,
    strength: float,
) -> MuscleControl:
    model, joints, count = balance.model, balance.objective.joints, len(clock)
    forces, power = np.full_like(found.activations, np.nan), np.full(count, np.nan)
    tau, applied = np.full((2, count, model.nv), np.nan)
    reactions = np.full((count, len(joints), 3), np.nan)
    for rows in np.array_split(np.flatnonzero(solved), solved.sum() // _BATCH + 1):
        state = found.state[:, rows]
        forces[rows], applied[rows], power[rows] = balance.muscle_effects(state, found.activations[rows])
        tau[rows] = balance.needed(rows, state)
        reactions[rows] = balance.joint_forces(rows, state, forces[rows], found.drives[rows])

    def marker_errors(q: Floats) -> Floats | None:
        if not guide or not guide.marker_errors:
            return None
        whole = guide.q.copy()
        whole[offset : offset + count][solved] = q[solved]
        return np.where(solved, guide.marker_errors(whole)[offset : offset + count], np.nan)

    def named(flags: Flags) -> tuple[str, ...]:
        return tuple(name for name, flag in zip(model.velocity_names, flags, strict=True) if flag)

    measured = envelopes.channels if envelopes else {}
    result = MuscleControl(
        model=model,
        motion="free" if guide else "prescribed",
        weights=balance.objective,
        passive=balance.passive,
        strength=strength,
        time=clock.copy(),
        solved=solved,
        converged=bool(found.converged.all()),
        names=model.muscle_names,
        excitations=found.excitations,
        activations=found.activations,
        forces=forces,
        q=found.state[0],
        v=found.state[1],
        a=found.state[2],
        tau=tau,
        other=tau - applied,
        coordinate_names=named(balance.crossed),
        residual_names=named(balance.root & balance.unlocked & balance.known),
        metabolic_power=power,
        joint_forces={name: reactions[:, n] for n, name in enumerate(joints)},
        emg_activations={name: targets[:, n] for n, name in enumerate(model.muscle_names) if name in measured},
        marker_errors=marker_errors(found.state[0]),
        marker_errors_before=marker_errors(balance.moments.q),
        findings=(),
    )
    findings = (*_review(result, balance, found.converged), *balance.muscles.findings)
    return replace(result, findings=(*findings, *(envelopes.findings if envelopes else ())))


def mean_of_known(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def _review(result: MuscleControl, balance: Balance, converged: Flags) -> Iterator[Finding]:
    fibres = "counts" if result.passive else "is left out"
    yield info("control_objective", f"{result.objective} Tendons are rigid, and the fibres' passive force {fibres}.")
    if not result.converged:
        yield warn(
            "control_not_converged",
            f"Optimal control did not converge in {describe_frames(result.time, ~converged)}. The excitations there "
            "obey the activation dynamics and the reserves are true, but they are not the optimum.",
        )
    if result.emg_activations and not result.weights.emg:
        yield info("emg_not_weighed", "The weight of EMG is 0, so it is only compared with the result.")
    if lacking := [force.name for force in balance.springs.lacking]:
        yield warn("control_forces_left_out", f"Optimal control cannot compute, and leaves out, {listing(lacking)}.")
    sizes = dict(zip(result.coordinate_names, result._rms(result.reserves), strict=True))
    shares = result.reserve_share
    if weak := [name for name, share in shares.items() if share > RESERVE_RMS and sizes[name] > _SMALL_MOMENT]:
        weak.sort(key=shares.__getitem__, reverse=True)
        yield warn(
            "control_large_reserve",
            f"The muscles are too weak or too slow at {listing(f'{name} ({shares[name]:.0%})' for name in weak)}. "
            "That is the RMS of what other actuators give, over the peak moment.",
            shares[weak[0]],
        )
    if result.marker_errors is not None and result.marker_errors_before is not None:
        after, before = mean_of_known(result.marker_errors), mean_of_known(result.marker_errors_before)
        if after - before > _MARKER_LOSS:
            yield warn(
                "control_leaves_markers",
                f"The free motion is {1000 * after:.1f} mm RMS from the markers, and the inverse result "
                f"{1000 * before:.1f} mm.",
                after - before,
                "m",
            )
