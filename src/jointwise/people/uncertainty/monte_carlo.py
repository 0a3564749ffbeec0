"""The Monte Carlo behind the bands.

Each draw goes through the chain as the data did: it is refitted, by one Newton step from the fit,
then smoothed, differentiated, and given to inverse dynamics. The sources are drawn one at a time, which gives their
shares; they are independent, so their variances add.
"""

import numpy as np

from ...base.arrays import Floats
from ...base.trial import ExternalForce
from ...dynamics.inverse import inertial_regressor, inverse_dynamics, mass_matrix
from ...ik.markers.gain import LinearFit
from ...numerics.signals.splines import sample_times
from ..moments.measured_loads import loads_again
from ..moments.net import FEWEST_FRAMES, JointMoments, net_moments, relieve_by_loops, smooth_motion
from .error_sources import ErrorSources, draw_inertias, draw_plates, load_at

_DRAWS_AT_ONCE = 50


class Sampler:
    """The errors that last a whole trial are drawn once, so that all its stretches share them."""

    def __init__(
        self,
        linear: LinearFit,
        moments: JointMoments,
        forces: list[ExternalForce],
        sources: ErrorSources,
        errors: Floats,
        draws: int,
        seed: int,
    ) -> None:
        self._linear, self._moments, self._errors, self._draws = linear, moments, errors, draws
        self._forces, self._placement, self._rng = forces, sources.marker_placement, np.random.default_rng(seed)
        self._offsets = self._rng.standard_normal((3 * len(linear.markers), draws))
        self._inertias = draw_inertias(linear.model, sources.segment_inertia, draws, self._rng)
        self._gains, self._shifts = draw_plates(linear.model, sources, len(moments.loads), draws, self._rng)

    def variances(self, span: slice) -> tuple[dict[str, Floats], dict[str, Floats], Floats]:
        """Of the angles, in closed form, and of the moments, each by source; and the angles' whole covariance."""
        linear, rows = self._linear, np.arange(span.start, span.stop)
        response, nv = linear.respond(rows), linear.model.nv
        noise = response.covariance(self._errors)
        by_marker = response.gain.reshape(len(rows), nv, -1, 3).swapaxes(1, 2)
        placement = self._placement * (by_marker @ linear.body_axes(rows)).swapaxes(1, 2).reshape(len(rows), nv, -1)
        angles = {
            "marker_noise": np.diagonal(noise, 0, 1, 2),
            "marker_placement": np.sum(placement**2, axis=2),
            "priors": np.diagonal(response.prior_covariance, 0, 1, 2),
        }
        covariance = noise + placement @ placement.swapaxes(1, 2) + response.prior_covariance
        if len(rows) < FEWEST_FRAMES or np.isnan(self._moments.tau[span]).all():
            return angles, {}, covariance
        values, axes = np.linalg.eigh(noise)
        root = axes * np.sqrt(values.clip(0))[:, None] @ axes.swapaxes(1, 2)
        known = linear.fit.determined[span, :, None]
        totals = {"smoothing": self._smoothing_loss(span) ** 2}
        for start in range(0, self._draws, _DRAWS_AT_ONCE):
            for source, change in self._changes(
                span, slice(start, start + _DRAWS_AT_ONCE), root * known, placement * known
            ).items():
                totals[source] = totals.get(source, 0) + np.sum(change**2, axis=1) / self._draws
        return angles, totals, covariance

    def _changes(self, span: slice, draws: slice, noise: Floats, placement: Floats) -> dict[str, Floats]:
        """By source: what each draw does to the moments, (frames, draws, nv)."""
        model, moments, rows = self._linear.model, self._moments, (span, None)
        motion = moments.q[rows], moments.v[rows], moments.a[rows]
        loads = [load_at(load, rows) for load in moments.loads]
        base, offsets = net_moments(model, *motion, loads), self._offsets[:, draws]

        def refitted(steps: Floats) -> Floats:
            steps = steps.swapaxes(1, 2)  # The filter is linear, so it can take the steps alone.
            parts = smooth_motion(moments.time[span], steps.reshape(len(steps), -1), moments.cutoff, moments.smoothing)
            q, v, a = (signal + part.reshape(steps.shape) for signal, part in zip(motion, parts, strict=True))
            return net_moments(model, q, v, a, loads) - base

        inertia = (inertial_regressor(model, *(x[:, 0] for x in motion)) @ self._inertias[:, draws]).swapaxes(1, 2)
        plates = [
            load_at(load, rows, gain[draws], shift[draws])
            for load, gain, shift in zip(moments.loads, self._gains, self._shifts, strict=True)
        ]
        return {
            "marker_noise": refitted(noise @ self._rng.standard_normal((len(noise), model.nv, offsets.shape[1]))),
            "marker_placement": refitted(placement @ offsets),
            "segment_inertia": relieve_by_loops(model, motion[0], inertia),
            "plates": net_moments(model, *motion, plates) - base,
        }

    def _smoothing_loss(self, span: slice) -> Floats:
        """What filtering takes from the loads, as moments; a bias, whose size serves as a standard deviation.

        The motion has lost as much. That part is not measured, and is taken as the whole body's rigid response.
        """
        model, moments, q = self._linear.model, self._moments, self._linear.q[span]
        raw = loads_again(model, self._forces, sample_times(moments.time[span]), q, np.inf, moments.force_threshold)
        smooth, still = [load_at(load, span) for load in moments.loads], np.zeros(model.nv)
        loss = inverse_dynamics(model, q, still, still, raw) - inverse_dynamics(model, q, still, still, smooth)
        root = [n for n, name in enumerate(model.velocity_names) if name in model.structure.angles.root]
        if root:
            inertia = mass_matrix(model, q)[..., root]
            loss -= (inertia @ np.linalg.pinv(inertia[:, root]) @ np.nan_to_num(loss[:, root, None]))[..., 0]
        return relieve_by_loops(model, q, loss)
