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
        self.findings = (*approximations, *_notes(forces, self.families))

        index = {curve: n for n, curve in enumerate(dict.fromkeys(curve for law in laws for curve in law.curves))}
        numbers = np.column_stack([getattr(self, name) for name in _NUMBERS[:9]]).tolist()
        self.core = core.MuscleSet(
            [(curve.breaks.tolist(), curve.pieces.tolist()) for curve in index],
            [(row, [index[curve] for curve in law.curves]) for row, law in zip(numbers, laws, strict=True)],
        )
        freeze(self)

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
