"""Muscle forces from net joint moments, by static optimisation."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...base.arrays import Flags, Floats, Indices, freeze, read_only
from ...base.errors import InputError
from ...base.findings import Finding
from ...base.trial import Table
from ...model.model import Model, require_model
from ..moments.net import JointMoments, require_moments
from ..uncertainty.bands import ErrorBands
from .actuators import Actuators
from .bands import ForceBands, force_bands
from .channels import Channels
from .compartments import medial_shares
from .guidance import guided, read_guidance
from .hill import muscles_of
from .passive import PassiveForces
from .problem import LoadProblem, free_columns
from .reactions import joint_reactions
from .review import assumptions, criterion_of, reserve_shares, review_solution
from .sharing import STATUSES, SharingStatus, as_exponent, null_space_of

_ACTIVE = 0.05  # Of activation.


@dataclass(frozen=True, eq=False)
class MuscleForces:
    """One way for the muscles to give the moments. NaN marks a limb that is not solved. The arrays are read-only.

    Attributes:
        time: (n_frames,), s.
        names: Of the muscles.
        activations: (n_frames, muscles).
        forces: (n_frames, muscles), N, along the tendons.
        status: (n_frames,), SharingStatus.
        coordinate_names: Those that are free, without the root's.
        reserves: (n_frames, coordinates), N m or N: what all other actuators add.
        reserve_share: For each coordinate that muscles cross: RMS reserve over peak moment.
        residual_names: The root's coordinates.
        residuals: (n_frames, residuals), N or N m: what no muscle can give.
        actuator_names: The model's other actuators, then the reserves that were added.
        actuator_forces: (n_frames, actuators), N or N m.
        actuator_controls: The same over each one's optimal force.
        exponent: The power of the activations whose sum was minimised.
        emg_channels: By muscle, the channel that guides it.
        findings: What was guessed, repaired or doubted.
    """

    time: Floats
    names: tuple[str, ...]
    activations: Floats
    forces: Floats
    status: NDArray[np.object_]
    coordinate_names: tuple[str, ...]
    reserves: Floats
    reserve_share: dict[str, float]
    residual_names: tuple[str, ...]
    residuals: Floats
    actuator_names: tuple[str, ...]
    actuator_forces: Floats
    actuator_controls: Floats
    exponent: float
    emg_channels: dict[str, str]
    findings: tuple[Finding, ...]
    _problem: LoadProblem = field(repr=False)
    _moments: JointMoments = field(repr=False)
    _assumptions: tuple[Finding, ...] = field(repr=False)

    def __post_init__(self) -> None:
        freeze(self)

    @property
    def criterion(self) -> str:
        """What was minimised, in words."""
        return criterion_of(self.exponent, bool(self.emg_channels))

    @property
    def emg_activations(self) -> dict[str, Floats]:
        """By guided muscle, (n_frames,): its envelope, delayed and times its gain."""
        if (measured := self._problem.measured) is None:
            return {}
        return {name: measured[:, self.names.index(name)].copy() for name in self.emg_channels}

    def bands(self, errors: ErrorBands | None = None, *, seed: int = 0) -> ForceBands:
        """95% bands, over the muscles' parameters, the criterion and, if `errors` are given, the moments' errors."""
        if errors is not None and (not isinstance(errors, ErrorBands) or not np.array_equal(errors.time, self.time)):
            raise InputError("the error bands do not belong to these moments", "Pass those of the same frames.")
        return force_bands(self._problem, self._moments, self.forces, self.actuator_forces, errors, seed)

    @cached_property
    def rank(self) -> Indices:
        """(n_frames,), of the moment arms: how many combinations of the forces the moments fix. -1 in a pose gap."""
        rank = self._problem.rank()
        read_only(rank)
        return rank

    @property
    def nullity(self) -> Indices:
        """(n_frames,): how many combinations they leave open. -1 in a pose gap."""
        return np.where(self.rank < 0, -1, len(self.names) - self.rank)

    def null_space(self, frame: int) -> Floats:
        """(muscles, nullity): orthonormal changes of the forces that change no moment in this frame."""
        if not isinstance(frame, Integral) or not -len(self.time) <= frame < len(self.time):
            raise InputError(f"there is no frame {frame!r}", f"Give an index below {len(self.time)}.")
        return null_space_of(self._problem.muscle_arms(frame % len(self.time)))

    @cached_property
    def force_range(self) -> tuple[Floats, Floats]:
        """The least and the greatest force of each muscle, (n_frames, muscles), N, whatever the criterion.

        The other muscles make up for it within their own bounds, and the reserves stay as they are.
        """
        ends = self._problem.force_range(self.forces)
        for end in ends:
            read_only(end)
        return ends

    def with_exponent(self, exponent: float) -> "MuscleForces":
        """The same problem under another criterion."""
        return _solve(self._problem, self._moments, as_exponent(exponent), self._assumptions, self.emg_channels)

    @cached_property
    def alternatives(self) -> "tuple[MuscleForces, ...]":
        """The results for those of the exponents 1, 2 and 3 that are not this one's."""
        return tuple(self.with_exponent(p) for p in (1.0, 2.0, 3.0) if p != self.exponent)

    def joint_reactions(self) -> dict[str, Floats]:
        """By joint, (n_frames, 6): the force, N, and the moment, N m, of the parent on the child, muscles pulling.

        They act at the joint's centre on the child, and are given in the child's axes.
        """
        return joint_reactions(self._problem, self._moments, self.forces, self.actuator_forces)

    def medial_shares(self) -> dict[str, Floats]:
        """By knee, (n_frames,): the share of its load on the medial side; the lateral has the rest. NaN if unloaded."""
        return medial_shares(self._problem.muscles.model, self.joint_reactions())

    def metrics(self) -> dict[str, Any]:
        """The figures without the curves, as plain numbers for JSON."""

        def peaks(values: Floats) -> dict[str, float]:
            return dict(zip(self.names, np.fmax.reduce(values).tolist(), strict=True))

        known = self.rank[self.rank >= 0]
        rank = int(known.max()) if len(known) else None
        return {
            "criterion": self.criterion,
            "exponent": self.exponent,
            "emg_channels": dict(self.emg_channels),
            "frames": {status.value: int(np.sum(self.status == status)) for status in SharingStatus},
            "rank": rank,
            "nullity": None if rank is None else len(self.names) - rank,
            "reserve_share": dict(self.reserve_share),
            "peak_activation": peaks(self.activations),
            "peak_force": peaks(self.forces),
            "peak_least_force": peaks(self.force_range[0]),
            "criteria": [
                self._compared(result) for result in sorted((self, *self.alternatives), key=lambda r: r.exponent)
            ],
        }

    def _compared(self, other: "MuscleForces") -> dict[str, float]:
        """Means are over the frames in which both are solved."""
        frames = (self.status == SharingStatus.SOLVED) & (other.status == SharingStatus.SOLVED)
        count, activations, forces = int(frames.sum()) or math.nan, other.activations[frames], other.forces[frames]
        return {
            "exponent": other.exponent,
            "active": float(np.sum(activations > _ACTIVE) / count),
            "peak_activation": float(np.fmax.reduce(other.activations, axis=None)),
            "total_force": float(forces.sum() / count),
            "force_change": math.sqrt(np.sum((forces - self.forces[frames]) ** 2) / count / len(self.names)),
        }

    @property
    def success(self) -> Flags:
        """(n_frames,): every limb is solved."""
        return self.status == SharingStatus.SOLVED


def muscle_forces(
    model: Model,
    moments: JointMoments,
    *,
    exponent: float = 2.0,
    physiology: bool = True,
    passive: bool = False,
    elastic_tendon: bool = False,
    reserves: bool = True,
    strength: float = 1.0,
    emg: Table | None = None,
    emg_channels: Channels | None = None,
    emg_side: str | None = None,
) -> MuscleForces:
    """In each frame, find the activations within their bounds that give the moments with the least sum of a^exponent.

    The model's limit forces, springs and ligaments act first; its other actuators share the load with the muscles.

    Args:
        model: A model with muscles.
        moments: From `joint_moments`. Where a limb's are NaN, so are its muscles.
        exponent: From 1. The higher it is, the more evenly the load is spread.
        physiology: Whether a muscle's strength depends on its length and speed.
        passive: Whether stretched fibres pull without activation.
        elastic_tendon: Whether tendons stretch, which shortens the fibres.
        reserves: Whether a weak actuator on each joint gives what the muscles cannot. Without, such a frame is
            `infeasible`.
        strength: Multiplies every muscle's maximum isometric force.
        emg: From `read_emg`, on the moments' clock. Measured muscles then follow the shape of their envelopes.
        emg_channels: By channel, its muscles. Other channels are matched by their names.
        emg_side: Of channels whose names have none: "left" or "right". By default, the side that they follow.

    Raises:
        ModelError: The model has no muscles.
        UnsupportedError: It has a kind of muscle, actuator, path point or surface that jointwise does not implement.
    """
    exponent, problem = (
        as_exponent(exponent),
        load_problem(model, moments, physiology, passive, elastic_tendon, reserves, strength),
    )
    assumed = assumptions(problem, PassiveForces(model), moments, float(strength))
    shapes, channels, findings = read_guidance(problem, moments.time, emg, emg_channels, emg_side)
    return _solve(guided(problem, shapes), moments, exponent, (*findings, *assumed), channels)


def load_problem(
    model: Model,
    moments: JointMoments,
    physiology: bool,
    passive: bool,
    elastic_tendon: bool,
    reserves: bool,
    strength: float,
) -> LoadProblem:
    require_model(model)
    require_moments(model, moments)
    if not isinstance(strength, Real) or not 0 < float(strength) < math.inf:
        raise InputError(f"strength is {strength!r}", "Give a positive factor; 1 leaves the model as it is.")
    if (passive or elastic_tendon) and not physiology:
        raise InputError("passive forces and elastic tendons need the muscles' physiology", "Leave it switched on.")
    muscles, springs = muscles_of(model, float(strength)), PassiveForces(model)
    columns = [n for n in free_columns(model) if model.velocity_names[n] not in model.structure.angles.root]
    actuators = Actuators(model, tuple(model.velocity_names[n] for n in columns) if reserves else ())
    demand = moments.tau - springs.generalised(moments.q, moments.v)
    options = bool(physiology), bool(passive), bool(elastic_tendon)
    return LoadProblem(muscles, actuators, columns, moments.q, moments.v, demand, *options)


def _solve(
    problem: LoadProblem, moments: JointMoments, exponent: float, assumed: tuple[Finding, ...], channels: dict[str, str]
) -> MuscleForces:
    solution, count = problem.solve(exponent), len(problem.muscles.names)
    root = [n for n, name in enumerate(moments.names) if name in problem.muscles.model.structure.angles.root]
    return MuscleForces(
        time=moments.time,
        names=problem.muscles.names,
        activations=solution.controls[:, :count],
        forces=solution.forces[:, :count],
        status=STATUSES[solution.codes],
        coordinate_names=tuple(moments.names[n] for n in problem.columns),
        reserves=np.where(np.isnan(solution.unmet), np.nan, solution.by_others)[:, problem.columns],
        reserve_share={share.name: share.rms for share in reserve_shares(problem, solution)},
        residual_names=tuple(moments.names[n] for n in root),
        residuals=solution.unmet[:, root],
        actuator_names=problem.actuators.names,
        actuator_forces=solution.forces[:, count:],
        actuator_controls=solution.controls[:, count:],
        exponent=exponent,
        emg_channels=channels,
        findings=(*review_solution(problem, solution, moments.time, exponent), *assumed),
        _problem=problem,
        _moments=moments,
        _assumptions=assumed,
    )
