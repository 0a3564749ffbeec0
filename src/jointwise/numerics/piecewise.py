"""Piecewise polynomials through knots, with a piece beyond each end.

Each function returns (coefficients, breaks, origins): piece i holds between breaks i - 1 and i, in powers of
x - origins[i], highest first.
"""

import math
from collections.abc import Callable

import numpy as np

from ..base.arrays import Floats

Pieces = tuple[Floats, tuple[float, ...], tuple[float, ...]]


def fitted_pieces(function: Callable[[Floats], Floats], edges: Floats, degree: int = 12) -> Pieces:
    """A smooth function, interpolated at Chebyshev's points between each two edges. The outer pieces run on."""
    middles, halves = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    nodes = np.polynomial.chebyshev.chebpts1(degree + 1)
    values = function(middles + np.outer(nodes, halves))
    coefficients = np.linalg.solve(np.vander(nodes), values).T / halves[:, None] ** np.arange(degree, -1, -1)
    return coefficients, tuple(edges[1:-1].tolist()), tuple(middles.tolist())


def _extended(x: Floats, inner: Floats, kept: int) -> Pieces:
    """Continue past both ends with the value and the first `kept` - 1 derivatives there."""
    before, after = np.zeros((2, inner.shape[1]))
    before[-kept:] = inner[0, -kept:]
    for n in range(kept):
        after[-1 - n] = sum(
            c * math.comb(k, n) * (x[-1] - x[-2]) ** (k - n) for k, c in enumerate(inner[-1, ::-1]) if k >= n
        )
    knots = tuple(x.tolist())
    return np.vstack([before, inner, after]), knots, (knots[0], *knots)


def linear_pieces(x: Floats, y: Floats) -> Pieces:
    return _extended(x, np.column_stack([np.diff(y) / np.diff(x), y[:-1]]), 2)


def cubic_pieces(x: Floats, y: Floats) -> Pieces:
    """The cubic spline of Forsythe, Malcolm and Moler, continued in straight lines.

    At each end its third derivative is that of the cubic through the four end points. It is solved here, and not
    by SciPy, because importing that would take longer than loading a model.
    """
    h = np.diff(x)
    slopes = np.diff(y) / h
    half_curvature = np.zeros(len(x))
    if len(x) > 2:
        third = np.diff(np.diff(slopes) / (x[2:] - x[:-2])) / (x[3:] - x[:-3]) if len(x) > 3 else np.zeros(1)
        diagonal = np.concatenate([-h[:1], 2 * (h[:-1] + h[1:]), -h[-1:]])
        right = 3 * np.concatenate([third[:1] * h[0] ** 2, np.diff(slopes), -third[-1:] * h[-1] ** 2])
        for i in range(1, len(x)):  # A symmetric tridiagonal system, with h beside the diagonal.
            ratio = h[i - 1] / diagonal[i - 1]
            diagonal[i] -= ratio * h[i - 1]
            right[i] -= ratio * right[i - 1]
        half_curvature[-1] = right[-1] / diagonal[-1]
        for i in reversed(range(len(h))):
            half_curvature[i] = (right[i] - h[i] * half_curvature[i + 1]) / diagonal[i]
    c, c_next = half_curvature[:-1], half_curvature[1:]
    return _extended(x, np.column_stack([(c_next - c) / (3 * h), c, slopes - h * (2 * c + c_next) / 3, y[:-1]]), 2)


def natural_pieces(x: Floats, y: Floats, half_order: int) -> Pieces:
    """The natural interpolating spline of degree 2 * half_order - 1."""
    if half_order == 1:
        return _extended(x, linear_pieces(x, y)[0][1:-1], 1)
    from scipy.interpolate import make_interp_spline

    free_end = [(n, 0.0) for n in range(half_order, 2 * half_order - 1)]
    spline = make_interp_spline(x, y, k=2 * half_order - 1, bc_type=(free_end, free_end))
    taylor = [spline(x[:-1], n) / math.factorial(n) for n in reversed(range(2 * half_order))]
    return _extended(x, np.column_stack(taylor), half_order)


def smooth_step(start: float, end: float) -> Pieces:
    """From 0 to 1 by the quintic that starts and ends with no slope and no curvature."""
    rise = np.array([6.0, -15.0, 10.0, 0.0, 0.0, 0.0]) / (end - start) ** np.arange(5.0, -1.0, -1.0)
    return np.array([np.zeros(6), rise, np.eye(6)[-1]]), (start, end), (start, start, end)
