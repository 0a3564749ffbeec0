"""A model's muscles side by side: their parameters as arrays, their geometry and their forces."""

from collections import defaultdict
from dataclasses import fields
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import Flags, Floats, freeze
from ...base.engine import core
from ...base.errors import ModelError, listing
from ...base.findings import Finding, info, warn
from ...kinematics.path_lengths import lengths_and_arms, muscle_paths, path_speeds
from ...model.description import Force, Role
from ...model.forces.laws import MuscleLaw
from ...model.model import Model, require_model

_NUMBERS = [field.name for field in fields(MuscleLaw)[2:]]  # The core takes the first nine.
# Which of the factors on strength, fibres and tendon each number follows.
FOLLOWERS = {"max_force": 0, "optimal_length": 1, "height": 1, "shortest": 1, "max_speed": 1, "slack_length": 2}


class Geometry(NamedTuple):
    lengths: Floats  # (..., muscles), m
    speeds: Floats  # (..., muscles), m/s, of lengthening
    arms: Floats  # (..., muscles, nv)


class Tension(NamedTuple):
    """The force along each tendon, (..., muscles), N, and its derivatives."""

    force: Floats
    by_activation: Floats
    by_length: Floats
    by_speed: Floats


class Muscles:
    """In the order of `model.muscle_names`. Each array is (muscles,); see MuscleLaw. Get one from `muscles_of`."""

    max_force: Floats  # Zero for a muscle that is switched off.
    optimal_length: Floats
    slack_length: Floats
    height: Floats
    shortest: Floats
    max_speed: Floats
    damping: Floats
    activation_time: Floats
    deactivation_time: Floats
    lower: Floats
    upper: Floats
    rigid_tendon: Flags

    def __init__(self, model: Model, strength: float) -> None:
        forces = [force for force in model.structure.description.forces if force.role is Role.MUSCLE]
        if not forces:
            raise ModelError(
                f"the model {model.name!r} has no muscles", "Use a musculoskeletal model.", path=model.structure.path
            )
        laws = [_law(model, force) for force in forces]
        self.model, self.names, self.families = model, model.muscle_names, tuple(law.family for law in laws)
        self._strength, self.curves = strength, [law.curves for law in laws]
        self.paths, approximations = muscle_paths(model)
        for name in _NUMBERS:
            setattr(self, name, np.array([getattr(law, name) for law in laws]))
        enabled = np.array([force.enabled for force in forces])
        self.max_force, self.lower = self.max_force * enabled * strength, self.lower * enabled
        self.stated_force = self.max_force  # Which `varied` leaves as it is.
        self.findings = (*approximations, *_notes(forces, self.families))
        self._build()

    def _build(self) -> None:
        index = {curve: n for n, curve in enumerate(dict.fromkeys(curve for own in self.curves for curve in own))}
        numbers = np.column_stack([getattr(self, name) for name in _NUMBERS[:9]]).tolist()
        self.core = core.MuscleSet(
            [(curve.breaks.tolist(), curve.pieces.tolist()) for curve in index],
            [(row, [index[curve] for curve in own]) for row, own in zip(numbers, self.curves, strict=True)],
        )
        freeze(self)

    @property
    def spreads(self) -> Floats:
        """(3, muscles): how far a person's strengths, fibres and tendons are from a scaled model's, as SDs of logs.

        A tendon's error is stated against its fibres, whose length it shifts, since the joints' ranges bound that.
        """
        tendon = np.minimum(0.1 * self.optimal_length / self.slack_length, 0.1)
        return np.stack(np.broadcast_arrays(0.3, 0.1, tendon))

    def varied(self, factors: Floats) -> "Muscles":
        """With the strengths, the fibres' optimal lengths and the tendons' slack lengths times these, (3, muscles)."""
        other = Muscles.__new__(Muscles)
        vars(other).update(vars(self))
        vars(other).update({name: getattr(self, name) * factors[n] for name, n in FOLLOWERS.items()})
        other._build()
        return other

    def __reduce__(self) -> tuple[object, tuple[Model, float]]:
        return muscles_of, (self.model, self._strength)

    def geometry(self, q: ArrayLike, v: Floats) -> Geometry:
        lengths, arms = lengths_and_arms(self.model, self.paths, q)
        return Geometry(lengths, path_speeds(arms, v), arms)

    def tension(
        self, lengths: ArrayLike, speeds: ArrayLike, activation: ArrayLike, *, passive: bool, elastic: bool = False
    ) -> Tension:
        """With rigid tendons the force is linear in the activation.

        An elastic tendon stretches until it balances the fibres, which take up all of the path's speed.
        """
        flags = (elastic & ~self.rigid_tendon).tolist()
        return Tension(*np.moveaxis(self.core.tension(lengths, speeds, activation, passive, flags), -2, 0))


def muscles_of(model: Model, strength: float = 1.0) -> Muscles:
    """`strength` multiplies every maximum isometric force."""
    require_model(model)
    return model.structure.remember(("muscles", strength), lambda: Muscles(model, strength))


def _law(model: Model, force: Force) -> MuscleLaw:
    law = force.law() if callable(force.law) else None
    if not isinstance(law, MuscleLaw):
        raise model.structure.refusal(f"the force of {force.name!r}", f"the muscle type {force.type}")
    return law


def _notes(forces: list[Force], families: tuple[str, ...]) -> list[Finding]:
    replaced, findings = defaultdict(list), []
    for force, family in zip(forces, families, strict=True):
        if force.type != family:
            replaced[force.type, family].append(force.name)
    for (kind, family), names in replaced.items():
        message = f"{kind} is computed as the nearest type, {family}, and with that type's curves: {listing(names)}."
        findings.append(warn("muscle_type_replaced", message))
    if names := [force.name for force in forces if not force.enabled]:
        findings.append(info("muscles_disabled", f"The model switches off {listing(names)}, whose force is zero."))
    return findings
