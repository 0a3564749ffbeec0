"""A reduced motion, in the form that the muscle analyses and the forward check take."""

from collections.abc import Iterable

import numpy as np

from ...base.errors import InputError
from ...base.trial import ExternalForce, ExternalLoads
from ..lab.load_checks import check_load
from ..lab.validity import Validity, all_valid, mark
from ..moments.measured_loads import loads_again
from ..moments.net import DEFAULT_CUTOFF, DEFAULT_THRESHOLD, JointMoments, as_forces
from ..moments.residuals import large_residuals
from .result import Reduction


def reduced_moments(
    reduction: Reduction,
    forces: ExternalLoads | Iterable[ExternalForce],
    *,
    cutoff: float = DEFAULT_CUTOFF,
    force_threshold: float = DEFAULT_THRESHOLD,
) -> JointMoments:
    """The adjusted motion under the unfiltered forces, for `reduction.model`. Frames not reduced are not valid.

    The other arguments are those that `reduce_residuals` was given.
    """
    if not isinstance(reduction, Reduction):
        raise InputError(f"the reduction is a {type(reduction).__name__}", "Pass what `reduce_residuals` returns.")
    model, time, given = reduction.model, reduction.time, as_forces(forces)
    if not given:
        raise InputError("there are no forces", "Pass those that `reduce_residuals` was given.")
    for force in given:
        check_load(model, force, time[0], time[-1])
    validity = all_valid(len(time))
    mark(validity, ~reduction.reduced, Validity.FORCE_GAP)
    for large in large_residuals(model, reduction.tau).values():
        mark(validity, large, Validity.LARGE_RESIDUAL)
    loads = tuple(loads_again(model, given, time, reduction.q, np.inf, force_threshold))
    motion = (reduction.q, reduction.v, reduction.a, reduction.tau)
    return JointMoments(
        time,
        model.velocity_names,
        model.total_mass,
        *motion,
        validity,
        loads,
        (),
        cutoff,
        force_threshold=force_threshold,
    )
