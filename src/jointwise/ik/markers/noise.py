"""The noise of measured markers: estimated from their paths, or as it is stated."""

import numbers
from collections.abc import Mapping

import numpy as np

from ...base.arrays import Floats
from ...base.errors import InputError, suggestion
from ...base.trial import MarkerData
from ...numerics.signals.splines import sample_times
from .gain import LinearFit

Noise = float | Mapping[str, float] | None
LEAST_NOISE = 0.0003  # m; that of good cameras. A filter before export hides the noise, and leaves what matters of it.
_ORDER = 6  # Sixth differences keep next to nothing of a motion.
_MEDIAN = 0.6745  # Of the size of a standard normal number.
_FEWEST, _MOST = 12, 5000  # Differences of one marker.


def as_sigma(value: object, name: str, largest: float, unit: str = "in metres") -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) <= largest:
        raise InputError(f"{name} is {value!r}", f"Give a number from 0 to {largest:g}, {unit}.")
    return float(value)


def noise_covariance(linear: LinearFit, markers: MarkerData, noise: Noise) -> Floats:
    """S, (3 markers, 3 markers), m^2. `noise` goes first, then the estimator's covariances, then the estimate."""
    names, weighting = linear.fit.marker_names, linear.problem.weighting
    if noise is not None and not isinstance(noise, Mapping):
        return np.eye(3 * len(names)) * as_sigma(noise, "the marker noise", 0.1) ** 2
    given = dict(noise or {})
    for name in given:
        if name not in linear.model.marker_names:
            raise InputError(f"a noise is given for {name!r}, which is no marker of the model", suggestion(name, names))
    variances = np.maximum(_estimate(linear, markers), LEAST_NOISE) ** 2
    stated = {name for key in linear.fit.estimator.covariance for name in (key if isinstance(key, tuple) else [key])}
    for n, name in enumerate(names):
        if name in given:
            variances[n] = as_sigma(given[name], f"the noise of {name!r}", 0.1) ** 2
        elif name in stated:
            variances[n] = weighting.unit / weighting.weights[n]
    covariance = np.diag(np.repeat(variances, 3))
    for members, matrix in weighting.clusters:
        if not any(names[n] in given for n in members):
            rows = (3 * np.array(members)[:, None] + np.arange(3)).ravel()
            covariance[np.ix_(rows, rows)] = weighting.unit * np.reshape(matrix, (len(rows), -1))
    return covariance


def _estimate(linear: LinearFit, markers: MarkerData) -> Floats:
    """Each marker's white noise, from the median size of its sixth differences, which spikes do not change.

    A marker that is seen too briefly gets the others' median. If all are, the fit's own errors have to serve.
    """
    fit, sigmas = linear.fit, np.full(len(linear.markers), np.nan)
    # Divided differences, so that a dropped frame is no jolt; scaled to pass white noise unchanged.
    starts = np.arange(max(len(markers.time) - _ORDER, 0))
    windows = starts[:: len(starts) // _MOST + 1, None] + np.arange(_ORDER + 1)
    clock = sample_times(markers.time)[windows]
    weights = 1 / np.prod(clock[:, :, None] - clock[:, None] + np.eye(_ORDER + 1), axis=2)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    for n, column in enumerate(linear.problem.matching.columns):
        rough = np.einsum("wk,wkx->wx", weights, markers.positions[windows, column])
        if len(rough := rough[~np.isnan(rough[:, 0])]) >= _FEWEST:
            sigmas[n] = np.median(np.abs(rough)) / _MEDIAN
    if not np.isnan(sigmas).all():
        return np.nan_to_num(sigmas, nan=np.nanmedian(sigmas))
    spare = 3 * np.sum(~np.isnan(fit.distance)) - np.sum(fit.determined)
    pooled = np.sqrt(np.nansum(fit.distance**2) / spare) if spare > 0 else fit.estimator.marker_sigma
    return np.full_like(sigmas, pooled)
