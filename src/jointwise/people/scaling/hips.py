"""A prior on where the hip centres lie among the pelvis's landmarks."""

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats
from ...model.model import Model
from ..landmarks.pelvis import axes_from, hip_centres
from ..landmarks.recognition import MarkerSet

_SPREAD = 0.01  # m, along each axis: the regression's own error.
_FREE = 0.03  # m
_SAME = 0.004  # m; landmarks whose distances differ less from the model's, apart from size, are those of its pelvis.
_HUMAN = 0.25  # Of the pelvis's width. A model whose hips are farther from the regression's is of something else.


@dataclass(frozen=True, eq=False)
class HipPrior:
    """The hips are where the regression has them; or, if the subject's pelvis is the model's, where the model does."""

    body: int
    markers: list[int]  # Among those in use: the right and left anterior spines, and then the posterior ones.
    places: Floats  # (markers, 3), in the generic body
    hips: Floats  # (2, 3), likewise
    kept: float  # The share of the model's own departure from the regression that stays.

    def _miss(self, factors: Floats, offsets: Floats) -> Floats:
        points = self.places * factors + offsets
        own = (self.hips - _regression(self.places)) * factors
        return (self.hips * factors - _regression(points) - self.kept * own).ravel() / _SPREAD

    def loosen(self, stiffness: Floats) -> None:
        """In the precision of the markers' offsets, free those moves of the landmarks that turn no axis.

        Together forwards and upwards, and apart: these move the hips among them.
        """
        axes = axes_from(self.places[0] - self.places[1], self.places[0] - self.places[2:].mean(axis=0))
        apart = (self.places - self.places.mean(axis=0)) @ axes[:, 2] / np.linalg.norm(self.places[0] - self.places[1])
        together = np.ones(len(self.places))
        moves = np.array(
            [np.outer(share, axis).ravel() for share, axis in zip((together, together, 2 * apart), axes.T, strict=True)]
        )
        at = np.ix_(*[(3 * np.array(self.markers)[:, None] + np.arange(3)).ravel()] * 2)
        stiffness[at] = np.linalg.inv(np.linalg.inv(stiffness[at]) + (1 - self.kept) * _FREE**2 * moves.T @ moves)

    def rows(self, factors: Floats, offsets: Floats) -> tuple[Floats, Floats]:
        """The residual, (6,), and its slopes by the whole shape: all factors, (bodies, 3), then all offsets."""
        values = np.concatenate([factors[[self.body]], offsets[self.markers]])
        starts = [3 * self.body, *(factors.size + 3 * n for n in self.markers)]
        miss, slopes = self._miss(values[0], values[1:]), np.zeros((6, factors.size + offsets.size))
        for row, axis in np.ndindex(values.shape):
            moved = values.copy()
            moved[row, axis] += 1e-6
            slopes[:, starts[row] + axis] = (self._miss(moved[0], moved[1:]) - miss) / 1e-6
        return miss, slopes


def _regression(points: Floats) -> Floats:
    return hip_centres(points[0], points[1], points[2:].mean(axis=0))


def hip_prior(model: Model, known: MarkerSet, names: list[str], measured: Floats) -> HipPrior | None:
    """None unless the markers in use, `names`, show a human pelvis. `measured` is (frames, names, 3)."""
    front, back = ([known.label(site, side) for side in "rl"] for site in ("asis", "psis"))
    labels = [label for label in (*front, *(back if all(back) else [known.label("sacrum")])) if label in names]
    if len(labels) < 3 or labels[:2] != front:
        return None
    markers = [model.structure.description.markers[model.marker_names.index(label)] for label in labels if label]
    centres = [joint.in_parent[:3, 3] for joint in model.structure.joints if joint.parent == markers[0].body]
    if len(centres) < 2 or len({marker.body for marker in markers}) > 1:
        return None
    places, columns = (
        np.array([marker.location for marker in markers]),
        [names.index(marker.name) for marker in markers],
    )
    with np.errstate(all="ignore"):
        gaps = np.linalg.norm(_regression(places)[:, None] - centres, axis=2)
    whole = measured[:, columns][np.isfinite(measured[:, columns]).all(axis=(1, 2))]
    if not len(whole) or not gaps.min(axis=1).max() < _HUMAN * np.linalg.norm(places[0] - places[1]):
        return None
    a, b = np.triu_indices(len(places), 1)
    given, seen = (
        np.linalg.norm(places[a] - places[b], axis=1),
        np.median(np.linalg.norm(whole[:, a] - whole[:, b], axis=2), axis=0),
    )
    misfit = np.sqrt(np.mean((seen - given * (seen @ given) / (given @ given)) ** 2))
    kept = float(np.exp(-0.5 * (misfit / _SAME) ** 2))
    return HipPrior(
        model.body_names.index(markers[0].body), columns, places, np.array(centres)[gaps.argmin(axis=1)], kept
    )
