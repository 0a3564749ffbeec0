"""A subject's weight, and checks of a stated mass against the model and the plates."""

import math
import numbers
from collections.abc import Mapping

import numpy as np

from ...base.arrays import Floats
from ...base.errors import InputError
from ...base.findings import Finding, warn
from ...model.model import Model

# As multiples of the mass at the model's own density.
_POSSIBLE, _USUAL = (1 / 8, 4.0), (0.55, 1.8)
_UNITS = {"grams": 1000.0, "newtons": 9.81, "pounds": 2.205}


def body_weight(model: Model) -> float:
    """N."""
    return model.total_mass * float(np.linalg.norm(model.gravity))


def mass_at_same_density(model: Model, factors: Mapping[str, Floats]) -> float:
    return sum(
        b.mass * (float(factors[b.name].prod()) if b.name in factors else 1) for b in model.structure.description.bodies
    )


def check_mass(mass: float, expected: float) -> list[Finding]:
    """Refuse a mass that a body of this size cannot have, and warn of an unusual one. Both are in kg."""
    if isinstance(mass, bool) or not isinstance(mass, numbers.Real) or not 0 < float(mass) < math.inf:
        raise InputError(f"the subject's mass is {mass!r}", "Give a positive number of kilograms.")
    ratio = mass / expected if expected else 1.0
    if _USUAL[0] <= ratio <= _USUAL[1]:
        return []
    cause = f"the mass of {mass:g} kg is {ratio:.3g} times the {expected:.3g} kg that suits a model of this size"
    likely = [unit for unit, size in _UNITS.items() if 0.6 < ratio / size < 1.6]
    remedy = f"If it is in {likely[0]}, convert it to kilograms." if likely else "Check that it is in kilograms."
    remedy += " For a model of part of the body, give the mass of that part."
    if not _POSSIBLE[0] <= ratio <= _POSSIBLE[1]:
        raise InputError(cause, remedy)
    return [warn("unusual_mass", f"T{cause[1:]}. {remedy}", mass, "kg")]


def check_weighed_mass(model: Model, weighed: float | None) -> list[Finding]:
    """`weighed` is what the plates of a static trial give, in kg."""
    if not weighed or abs(excess := model.total_mass - weighed) <= 0.05 * weighed:
        return []
    message = f"The model has {model.total_mass:.1f} kg, but the static trial's plates give {weighed:.1f} kg."
    return [warn("mass_mismatch", f"{message} Check --mass.", excess, "kg")]
