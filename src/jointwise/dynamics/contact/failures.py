"""Which condition stands in the way when no contact forces exist. It is found by lifting the others."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from ...base.arrays import Flags, Floats, InArrays
from ...base.errors import listing
from ...model.model import Model
from .distribution import Distribution, NotConvergedError


class ContactStatus(StrEnum, metaclass=InArrays):
    """Where several conditions cannot be met, the first in this order.

    Attributes:
        UNBALANCED: A coordinate without a drive needs a force that no contact or loop acts along.
        PULLING: The surfaces would have to pull.
        FRICTION: A contact would slip or spin.
        TIPPING: The centre of pressure would leave the support polygon.
        TORQUE: A joint would exceed its effort limit.
        NOT_CONVERGED: The solver could not tell.
    """

    SOLVED = "solved"
    UNBALANCED = "unbalanced"
    PULLING = "pulling"
    FRICTION = "friction"
    TIPPING = "tipping"
    TORQUE = "torque"
    NOT_CONVERGED = "not_converged"


@dataclass(frozen=True, eq=False)
class Failure:
    status: ContactStatus
    reason: str
    overloaded: Flags | bool = False  # (nv,)


# With endless friction, soles that are not quite parallel could hold anything by squeezing. That does not count beyond
_SQUEEZE = 3.0  # times the forces at play.
_ABSURD = 1e3  # Nor do joints without limits count, if they need this many times those forces.
_TIPS = "tipping: the centre of pressure would have to leave the support polygon"


def explain(model: Model, problem: Distribution, couples: Floats, frames: list[str]) -> Failure:
    """`couples`, (nv, 3 * contacts), is the effect of a torque at each of the contacts, which are on `frames`."""
    names, on = np.array(model.velocity_names), listing(dict.fromkeys(frames))
    plain = replace(problem, force_weight=np.ones_like(problem.force_weight), torque_weight=0 * problem.need)
    strong = replace(plain, limit=np.where(problem.limit > 0, np.inf, 0.0))
    if strong.solve(_ABSURD) is not None:
        return _overload(model, plain)

    braced = strong.with_free(couples)  # This cannot tip.
    root = replace(strong, limit=np.where(np.isin(names, list(model.structure.angles.root)), strong.limit, np.inf))
    rest = (braced if root.balance()[2].any() else strong).balance()[2]
    if rest.any():
        cause = f"nothing drives {listing(names[rest != 0])}, and no contact or loop can supply the force needed there"
        return Failure(ContactStatus.UNBALANCED, f"unbalanced: {cause}", rest != 0)
    rough = np.full_like(problem.friction, np.inf)
    if replace(braced, friction=rough).solve(_SQUEEZE) is None:
        return Failure(ContactStatus.PULLING, f"pulling: the surface would have to pull on {on}")
    tips = replace(strong, friction=rough).solve(_SQUEEZE) is None
    if tips and braced.solve(_ABSURD) is not None:
        return Failure(ContactStatus.TIPPING, f"{_TIPS} of {on}")
    reason = f"friction: there is too little of it to hold {on}"
    return Failure(ContactStatus.FRICTION, f"{reason}; and {_TIPS}" if tips else reason)


def _overload(model: Model, problem: Distribution) -> Failure:
    """Give each limited joint a reserve, and use as little of them as can be, in shares of the limits."""
    limited = np.flatnonzero((problem.limit > 0) & (problem.limit < np.inf))
    limits, count = problem.limit[limited], len(problem.force_weight)
    if problem.solve() is not None:
        raise NotConvergedError
    cheap = replace(problem, force_weight=1e-3 * problem.force_weight)
    x = cheap.with_free(np.eye(model.nv)[:, limited], np.median(limits) / limits).solve()
    if x is None:
        raise NotConvergedError
    excess = np.abs(x[count:])
    short = excess / limits >= 0.01 * (excess / limits).max()
    needs = (
        f"{model.velocity_names[joint]} needs {limit + more:.4g} and has {limit:.4g}"
        for joint, limit, more in zip(limited[short], limits[short], excess[short], strict=True)
    )
    return Failure(ContactStatus.TORQUE, f"torque: {listing(needs)}", np.isin(np.arange(model.nv), limited[short]))
