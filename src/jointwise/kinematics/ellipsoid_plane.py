"""The plane in which a path goes over an ellipsoid. OpenSim wraps along a plane section, not along a geodesic."""

import numpy as np

from ..base.arrays import Floats

# The hybrid method blends two choices by the cosine between the line and the nearest principal axis.
_ALL_FAN, _ALL_AXIAL = 0.7073, 0.9
_FADE = 0.3  # The axial choice fades out over this share of the chord, at each end.
_FAN = np.arange(1, 299)[:, None] / 300


def point_of_plane(enters: Floats, leaves: Floats, radii: Floats, side: tuple[int, int] | None, method: str) -> Floats:
    """The surface point that fixes the plane, for a line that enters and leaves the ellipsoid at these points."""
    chord, middle = leaves - enters, (enters + leaves) / 2
    axis = int(np.argmax(np.abs(chord)))
    cosine, crossing = abs(chord[axis]) / np.linalg.norm(chord), -enters[axis] / chord[axis]
    axial_share = max(cosine - _ALL_FAN, 0.0) / (_ALL_AXIAL - _ALL_FAN)
    if method == "hybrid":
        axial_share *= np.clip(min(crossing, 1 - crossing) / _FADE, 0, 1)
    axial_share = min(axial_share, 1.0)

    if method == "midpoint":
        point = _closest(middle, radii)
    else:  # Axial: nearest to where the line crosses the principal plane that it is most square to.
        point = _closest_in_plane(enters + crossing * chord, radii, axis)
    if method == "hybrid" and axial_share < 1:  # Fan: the mean direction from the chord to the surface.
        samples = enters + _FAN * chord
        blades = _closest(samples, radii) - samples
        mean = np.sum(blades / np.maximum(np.linalg.norm(blades, axis=1, keepdims=True), 1e-300), axis=0)
        fan = _closest(middle + radii.mean() * mean / max(float(np.linalg.norm(mean)), 1e-300), radii)
        point = _closest(axial_share * point + (1 - axial_share) * fan, radii)
    if side and (point[side[0]] >= 0) != (side[1] > 0):
        point[side[0]] *= -axial_share
        point = _closest(point, radii) if axial_share else _closest_in_plane(point, radii, side[0])
    return point


def _closest_in_plane(point: Floats, radii: Floats, axis: int) -> Floats:
    return np.insert(_closest(np.delete(point, axis), np.delete(radii, axis)), axis, 0.0)


def _closest(points: Floats, radii: Floats) -> Floats:
    """The nearest points of an ellipse or ellipsoid: r^2 p / (r^2 + t), with t found by Newton's method from below."""
    pulls = np.where(np.abs(points) > 1e-12 * radii, points, 1e-12 * radii) * radii
    excess = radii**2 - radii.min() ** 2
    shift = np.max(np.abs(pulls) - excess, axis=-1, keepdims=True)  # t + min(r)^2, which avoids cancellation.
    for _ in range(100):
        squares = (pulls / (excess + shift)) ** 2
        surplus = squares.sum(axis=-1, keepdims=True) - 1
        if surplus.max() < 1e-12:
            break
        shift = shift + surplus / (2 * np.sum(squares / (excess + shift), axis=-1, keepdims=True))
    return radii * pulls / (excess + shift)
