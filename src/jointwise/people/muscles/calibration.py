"""A person's strengths, fibres and tendons: those, near the model's, that make the moments and the EMG likeliest.

The cost is static optimisation's own. At its optimum, its slope by a parameter is that of the force, at the same
activation, times the price of the moments that the muscle gives; and a reserve's activation tells its joint's price.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...base.arrays import Floats
from .guidance import guided
from .hill import Muscles
from .problem import LoadProblem

_FRAMES = 150  # Of all trials together, and at least a third of that from each.
_SAMPLES = 10  # Independent ones in a movement. Strides repeat, so more of them count no more.
_ACTIVATION = 0.3  # SD, before anything is known
_STEP, _ROUNDS, _MOST = 1e-5, 40, 3.0  # The last in SDs of the prior.


class Evidence(NamedTuple):
    problem: LoadProblem
    shapes: Floats | None  # Of the EMG.


def fit_parameters(trials: Sequence[Evidence]) -> Floats:
    """(3, muscles): the factors for `Muscles.varied`. All trials have the same muscles, with reserves."""
    from scipy.optimize import minimize

    muscles, parts = trials[0].problem.muscles, []
    for problem, shapes in trials:
        rows = problem.spread_rows(max(_FRAMES // len(trials), _FRAMES // 3))
        parts.append(Evidence(problem.at(rows), None if shapes is None else shapes[rows]))
    frames, spreads = sum(len(part.problem.q) for part in parts), muscles.spreads
    weight = _SAMPLES / frames / (2 * _ACTIVATION**2)

    def cost(x: Floats) -> tuple[float, Floats]:
        factors = np.exp(spreads * x.reshape(spreads.shape))
        versions = [muscles.varied(factors * (1 + _STEP * step[:, None])) for step in np.eye(4, 3, -1)]
        totals, slopes = zip(*(_cost(part.problem, versions) for part in parts), strict=True)
        return float(weight * sum(totals) + x @ x / 2), weight * (sum(slopes) * spreads).ravel() + x

    x = np.zeros(spreads.size)
    for _ in range(2):  # The gains follow the muscles.
        current = muscles.varied(np.exp(spreads * x.reshape(spreads.shape)))
        parts = [Evidence(guided(replace(problem, muscles=current), shapes), shapes) for problem, shapes in parts]
        options = {"maxfun": _ROUNDS, "ftol": 1e-4}
        x = minimize(cost, x, jac=True, method="L-BFGS-B", bounds=[(-_MOST, _MOST)] * len(x), options=options).x
    return np.asarray(np.exp(spreads * x.reshape(spreads.shape)))


def _cost(problem: LoadProblem, versions: list[Muscles]) -> tuple[float, Floats]:
    """With the first version's muscles; and its slopes, (3, muscles), towards each of the others."""
    count, problem = len(problem.muscles.names), replace(problem, muscles=versions[0])
    solution = problem.solve(2.0)
    activations, geometry = solution.controls[:, :count], problem.geometry
    assert geometry is not None
    efforts, prices = problem.efforts(solution)
    worth = np.nan_to_num(geometry.arms @ prices[..., None])[..., 0]
    forces = [
        replace(problem, muscles=version).tension(geometry, np.nan_to_num(activations))[0] for version in versions
    ]
    return float(np.nansum(efforts)), -np.nansum(worth * (np.array(forces[1:]) - forces[0]), axis=1) / _STEP
