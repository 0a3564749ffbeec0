"""A finished fit to first order: how its coordinates answer to errors of the markers.

With H = J^T W J plus what sensors, priors and loops add, an error e of the markers moves the fit by K e, where
K = H^-1 J^T W. Limits are taken to be out of the way, and a robust loss keeps the weights that it ended with.
"""

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Flags, Floats, Indices
from ...base.errors import InputError
from ...base.trial import MarkerData
from ...kinematics.closures import closure_jacobian
from ...kinematics.poses import forward_kinematics, jacobian
from ...model.description import WORLD, Marker
from ...model.model import Model, require_model
from .orientations import rotations_at
from .problem import MarkerProblem, at_rows
from .result import MarkerFit

_LOOP_STIFFNESS = 100.0  # Against marker weights that add up to 1.
_NOTHING = 1e-10  # m^2; keeps H regular where no evidence fixes a coordinate.


def marker_jacobian(model: Model, q: Floats, markers: list[Marker]) -> Floats:
    """(frames, markers, 3, nv)."""
    result = np.zeros((len(q), len(markers), 3, model.nv))
    for body in {marker.body for marker in markers} - {WORLD}:
        axes, twist = forward_kinematics(model, q, body)[:, :3, :3], jacobian(model, q, body)
        own = [n for n, marker in enumerate(markers) if marker.body == body]
        x, y, z = (axes @ np.transpose([markers[n].location for n in own])).swapaxes(0, 1)
        skew = np.stack([0 * x, z, -y, -z, 0 * x, x, y, -x, 0 * x], axis=2).reshape(len(q), 3 * len(own), 3)
        result[:, own] = (skew @ twist[:, 3:]).reshape(len(q), len(own), 3, model.nv) + twist[:, None, :3]
    return result


@dataclass(frozen=True, eq=False)
class Response:
    gain: Floats  # (frames, nv, 3 markers): K
    sensor_covariance: Floats  # (frames, nv, nv): what the errors of orientation sensors leave in the coordinates
    prior_covariance: Floats  # And those of priors and tasks, if each is as good as its weight says.
    prior_share: Floats  # (frames, nv): how far a coordinate follows the priors' means, from 0 to 1
    is_open: Flags  # (frames, nv): true where none of the evidence fixes it

    def covariance(self, marker_covariance: Floats) -> Floats:
        """From the data's errors alone: K S K^T, and the sensors' part."""
        return self.gain @ marker_covariance @ self.gain.swapaxes(1, 2) + self.sensor_covariance


class LinearFit:
    def __init__(self, model: Model, markers: MarkerData, fit: MarkerFit) -> None:
        require_model(model)
        if not isinstance(markers, MarkerData) or not isinstance(fit, MarkerFit):
            raise InputError("the markers or their fit are of another type", "Pass what `fit_markers` took and gave.")
        asked = self._asked = fit.statement
        self._offset = int(np.searchsorted(asked.time, fit.time[0]))
        matching = asked.matching
        in_model = [model.marker_names[n] for n in matching.indices if n < len(model.marker_names)]
        in_trial = [markers.names[n].casefold() for n in matching.columns if n < len(markers.names)]
        if (fit.coordinate_names, [*matching.names]) != (model.coordinate_names, in_model) or in_trial != [
            name.casefold() for name in matching.names
        ]:
            raise InputError("the fit was not made from this model and these markers")
        if model.nq != model.nv:
            raise InputError("uncertainty is not computed for models with quaternion joints")
        self.model, self.fit, self._columns = model, fit, len(markers.names)
        self.problem = MarkerProblem(
            model,
            asked.time,
            self._columns,
            matching,
            asked.tasks,
            asked.free_heading,
            fit.estimator,
            asked.orientations,
            asked.tracking,
        )
        self.markers = [model.structure.description.markers[n] for n in matching.indices]
        self.q = fit.q  # Without gaps: a Jacobian needs a whole pose.
        if np.isnan(fit.q).any():
            self.q = np.tile(model.default_q, (len(fit.q), 1))
            for filled, column in zip(self.q.T, fit.q.T, strict=True):
                if (known := np.isfinite(column)).any():
                    filled[:] = np.interp(fit.time, fit.time[known], column[known])

    def respond(self, rows: Indices, *, with_priors: bool = True) -> Response:
        model, problem, q = self.model, self.problem, self.q[rows]
        targets = at_rows(problem.terms.targets, rows + self._offset)
        free = np.tile([lower < upper for lower, upper in problem.terms.bounds.values()], (len(rows), 1))
        for (node, weight, _), target in zip(problem.terms.rows, targets.T, strict=True):
            if weight == np.inf:
                free[:, node] &= np.isnan(target)
        both = free[:, :, None] & free[:, None]
        slopes = marker_jacobian(model, q, self.markers) * free[:, None, None]
        weighted = self._weighted(slopes, rows).reshape(len(rows), -1, model.nv).swapaxes(1, 2)

        positions = np.full((len(rows), self._columns, 3), np.nan)
        if orientations := self._asked.orientations:
            axes = rotations_at(orientations, self.fit.time[rows]).swapaxes(-1, -2).reshape(len(rows), -1, 3)
            positions = np.concatenate([positions, axes], axis=1)
        sensors = self._hessian(positions, np.full_like(targets, np.nan), q) * both
        priors = self._hessian(positions * np.nan, targets, q) * both * with_priors
        hessian = weighted @ slopes.reshape(len(rows), -1, model.nv) + sensors + priors
        if model.structure.description.closures:
            loops = closure_jacobian(model, q) * free[:, None]
            hessian += _LOOP_STIFFNESS * loops.swapaxes(1, 2) @ loops
        inverse = np.linalg.inv(hessian + np.eye(model.nv) * np.where(free, _NOTHING, 1.0)[:, None])
        followed = inverse @ priors
        return Response(
            inverse @ weighted,
            problem.unit * inverse @ sensors @ inverse,
            problem.unit * followed @ inverse,
            np.diagonal(followed, 0, 1, 2).clip(0, 1),
            np.linalg.norm(inverse * _NOTHING, axis=2) > 3e-3,  # That product is the projection on the null space.
        )

    def body_axes(self, rows: Indices) -> Floats:
        """(frames, markers, 3, 3): those of each marker's body."""
        axes = np.tile(np.eye(3), (len(rows), len(self.markers), 1, 1))
        for body in {marker.body for marker in self.markers} - {WORLD}:
            own = [marker.body == body for marker in self.markers]
            axes[:, own] = forward_kinematics(self.model, self.q[rows], body)[:, None, :3, :3]
        return axes

    def _weighted(self, slopes: Floats, rows: Indices) -> Floats:
        """W J, with W as the core has it."""
        weighting, seen = self.problem.weighting, ~np.isnan(self.fit.distance[rows])
        weights = seen * weighting.weights
        if self.problem.normalizes:
            weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        result = slopes * weights[..., None, None]
        for members, covariance in weighting.clusters:
            shown = np.repeat(seen[:, members], 3, axis=1)
            size = shown.shape[1]
            matrix = np.where(shown[:, :, None] & shown[:, None], np.reshape(covariance, (size, size)), np.eye(size))
            weighted = slopes[:, members].reshape(len(rows), size, -1) * shown[..., None]
            result[:, members] = np.linalg.solve(matrix, weighted).reshape(len(rows), len(members), 3, -1)
        return result * np.nan_to_num(self.fit.kept_weight[rows])[..., None, None]

    def _hessian(self, positions: Floats, targets: Floats, q: Floats) -> Floats:
        no_force = np.zeros((len(q), self.problem.closure_count, 3))
        lower = self.problem.solver.expand(positions, targets, q, no_force, 0.0, False)[3]
        return lower + np.tril(lower, -1).swapaxes(1, 2)
