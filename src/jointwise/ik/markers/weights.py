"""Puts markers, orientations and priors on one scale.

The core's costs are in m^2, with marker weights that add up to 1. A term with a standard deviation sigma therefore
has the weight `unit` / sigma^2, where `unit` is one over the sum of the markers' inverse variances.
"""

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats, as_floats
from ...base.errors import InputError, listing, suggestion
from ...model.model import Model
from .estimator import Estimator
from .matching import Matching


@dataclass(frozen=True, eq=False)
class Weighting:
    unit: float  # m^2
    weights: list[float]  # For each marker in use.
    clusters: list[tuple[list[int], list[float]]]  # Markers, and their covariance over `unit`.


def weigh_markers(model: Model, matching: Matching, estimator: Estimator) -> Weighting:
    if not matching.names:
        return Weighting(estimator.orientation_sigma**2, [], [])
    mean = sum(matching.weights) / len(matching.weights)
    precisions = [weight / mean / estimator.marker_sigma**2 for weight in matching.weights]
    index, taken = {name: n for n, name in enumerate(matching.names)}, set()
    clusters = []
    for key, value in estimator.covariance.items():
        names = key if isinstance(key, tuple) else (key,)
        for name in names:
            if name not in model.marker_names:
                raise InputError(
                    f"a covariance names {name!r}, which is no marker of the model",
                    suggestion(name, model.marker_names),
                )
            if name in taken:
                raise InputError(f"marker {name!r} has two covariances", "Put it in one cluster only.")
            taken.add(name)
        rows = np.repeat([name in index for name in names], 3)
        matrix, members = (
            _as_covariance(as_floats(value, "a covariance"), names)[np.ix_(rows, rows)],
            [index[n] for n in names if n in index],
        )
        for member, variances in zip(members, np.diag(matrix).reshape(-1, 3), strict=True):
            precisions[member] = float(1 / variances.mean())
        if not np.array_equal(matrix, np.diag(np.repeat(np.diag(matrix)[::3], 3))):  # Or else weights say the same.
            clusters.append((members, matrix))
    unit = 1 / sum(precisions)
    return Weighting(
        unit, [p * unit for p in precisions], [(m, (matrix / unit).ravel().tolist()) for m, matrix in clusters]
    )


def _as_covariance(value: Floats, names: tuple[str, ...]) -> Floats:
    size = 3 * len(names)
    matrix = np.diag(np.full(size, value)) if value.ndim == 0 else value
    if matrix.shape != (size, size) or not size:
        raise InputError(f"the covariance of {listing(names)} has shape {value.shape}, where {(size, size)} is needed")
    if np.isfinite(matrix).all() and np.allclose(matrix, matrix.T, rtol=1e-9, atol=0):
        smallest, *_, largest = np.linalg.eigvalsh(matrix)
        if smallest > max(1e-10 * largest, 1e-24) and largest < 1e12:
            return matrix
    raise InputError(f"the covariance of {listing(names)} is not symmetric and positive definite", "Give it in m^2.")
