"""The Monte Carlo behind the bands.

Each draw goes through the chain as the data did, to first order: it is refitted, smoothed, differentiated, and given to
inverse dynamics. The sources are drawn one at a time, which gives their shares; they are independent, so their
variances add.
"""

from typing import NamedTuple

import numpy as np

from ...base.arrays import Floats, in_pieces, times
from ...base.trial import ExternalForce
from ...dynamics.inverse import inertial_regressor, inverse_dynamics, mass_matrix
from ...ik.markers.gain import LinearFit
from ...kinematics.poses import jacobian
from ...numerics.signals.splines import sample_times
from ..moments.joint_wrenches import joint_wrenches
from ..moments.measured_loads import load_at, loads_again
from ..moments.net import FEWEST_FRAMES, JointMoments, net_moments, relieve_by_loops, smooth_motion
from .error_sources import ErrorSources, draw_inertias, draw_plates
from .shape import centre_effects, scaling_effects
from .skin import Skin

_DRAWS_AT_ONCE, KEPT_DRAWS, _BLOCK = 50, 40, 16
OF_A_STRIDE = ("marker_noise", "skin_wobble")  # The other sources are the same in every stride of a session.


def _single(values: Floats) -> Floats:
    """Draws need few digits."""
    return np.asarray(values.astype(np.float32))


class Variances(NamedTuple):
    angles: dict[str, Floats]  # By source, (frames, nq): in closed form.
    moments: dict[str, Floats]
    covariances: Floats  # (frames, 2, nq, nq), of the angles: what a session shares, and what differs between strides
    draws: Floats  # (frames, some, nv): errors of the moments, from all sources that are drawn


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
        self._forces, self._sources, self._rng = forces, sources, np.random.default_rng(seed)
        self._offsets = self._rng.standard_normal((3 * len(linear.markers), draws))
        self._inertias = draw_inertias(linear.model, sources.segment_inertia, draws, self._rng)
        self._gains, self._shifts = draw_plates(linear.model, sources, len(moments.loads), draws, self._rng)
        self._chain = slice(0), np.empty(0), np.empty(0)
        self._skin = Skin(linear, sources.skin, draws, self._rng)
        shapes = len(sources.scaling.root) if sources.scaling else 3 * len(linear.model.structure.joints)
        self._shapes = self._rng.standard_normal((shapes, draws))

    def variances(self, span: slice) -> Variances:
        linear, sources, rows = self._linear, self._sources, np.arange(span.start, span.stop)
        response, nv, q = linear.respond(rows), linear.model.nv, linear.q[span]
        by_marker = response.gain.reshape(len(rows), nv, -1, 3).swapaxes(1, 2)
        in_bodies = (by_marker @ linear.body_axes(rows)).swapaxes(1, 2).reshape(len(rows), nv, -1)
        skin, (repeating, wobble) = self._skin.effects(in_bodies), self._skin.spreads(q)
        moves, centres = (
            scaling_effects(linear, q, sources.scaling)
            if sources.scaling
            else centre_effects(linear, q, sources.joint_centres)
        )
        roots = {
            "marker_placement": sources.marker_placement * in_bodies,
            "scaling": response.gain @ moves.reshape(len(rows), response.gain.shape[2], -1),
            "skin": (skin * repeating[:, None, :, None]).reshape(len(rows), nv, -1),
        }
        skin = skin.reshape(len(rows), nv, -1)
        noise = times(response.gain, self._errors) @ response.gain.swapaxes(1, 2)
        covariances = {source: root @ root.swapaxes(1, 2) for source, root in roots.items()}
        covariances |= {"marker_noise": noise, "skin_wobble": wobble**2 * skin @ skin.swapaxes(1, 2)}
        covariances |= {"sensors": response.sensor_covariance, "priors": response.prior_covariance}
        angles = {source: np.diagonal(covariance, 0, 1, 2) for source, covariance in covariances.items()}
        parts = [
            sum(c for source, c in covariances.items() if (source in OF_A_STRIDE) == flag) for flag in (False, True)
        ]
        found = Variances(angles, {}, np.stack(parts, axis=1), np.empty((len(rows), 0, nv)))
        if len(rows) < FEWEST_FRAMES or np.isnan(self._moments.tau[span]).all():
            return found
        values, axes = np.linalg.eigh(noise + response.sensor_covariance)
        roots["marker_noise"] = axes * np.sqrt(values.clip(0))[:, None] @ axes.swapaxes(1, 2)
        known = linear.fit.determined[span, :, None]
        roots = {
            source: np.nan_to_num(_single(root) * known, copy=False)
            for source, root in (roots | {"skin": skin}).items()
        }
        found.moments["smoothing"], levers, totals = (
            self._smoothing_loss(span) ** 2,
            self._by_centres(span, centres),
            [],
        )
        for start in range(0, self._draws, _DRAWS_AT_ONCE):
            changes = self._changes(span, slice(start, start + _DRAWS_AT_ONCE), roots, levers)
            for source, change in changes.items():
                found.moments[source] = found.moments.get(source, 0) + np.sum(change**2, axis=1) / self._draws
            totals.append(np.sum([change[:, : KEPT_DRAWS * (not start)] for change in changes.values()], axis=0))
        return found._replace(draws=totals[0])

    def _changes(self, span: slice, draws: slice, roots: dict[str, Floats], levers: Floats) -> dict[str, Floats]:
        """By source: what each draw does to the moments, (frames, draws, nv)."""
        model, moments, q, time = self._linear.model, self._moments, self._linear.q[span], self._moments.time[span]
        motion = moments.q[span], moments.v[span], moments.a[span]
        offsets, shapes = self._offsets[:, draws], self._shapes[: levers.shape[2], draws]
        noise = self._rng.standard_normal((len(q), model.nv, offsets.shape[1]))
        steps = {
            "marker_noise": roots["marker_noise"] @ _single(noise),
            "marker_placement": times(roots["marker_placement"], _single(offsets)),
            "scaling": times(roots["scaling"], _single(shapes)),
            "skin": roots["skin"] @ self._skin.repeating(q, draws),
            "skin_wobble": roots["skin"] @ self._skin.wobble(time, offsets.shape[1]),
        }
        changes = {source: self._refitted(span, step).swapaxes(1, 2) for source, step in steps.items()}
        changes["scaling"] = changes["scaling"] + times(levers, shapes).swapaxes(1, 2)

        def by_inertia(rows: slice) -> Floats:
            return times(inertial_regressor(model, *(part[rows] for part in motion)), self._inertias[:, draws])

        inertia = in_pieces(by_inertia, len(q), _BLOCK).swapaxes(1, 2)
        plates = np.zeros(inertia.shape)
        for load, gain, shift in zip(moments.loads, self._gains, self._shifts, strict=True):
            force, torque = (np.asarray(part)[span, None] for part in (load.force, load.torque))
            wrench = np.concatenate(
                [(gain[draws] - 1) * force, (gain[draws] - 1) * torque + np.cross(shift[draws], force)], axis=2
            )
            plates -= np.nan_to_num(wrench) @ jacobian(model, motion[0], load.frame, "spatial")
        return changes | {
            source: relieve_by_loops(model, motion[0][:, None], change)
            for source, change in (("segment_inertia", inertia), ("plates", plates))
        }

    def _refitted(self, span: slice, steps: Floats) -> Floats:
        """The moments' change, to first order, with steps of the fit, (frames, nv, draws). The filter is linear too."""
        if not steps.any():
            return steps
        if self._chain[0] != span:
            self._chain = span, self._filters(span), self._moment_slopes(span)
        _, filters, slopes = self._chain
        flat, changes = steps.reshape(len(steps), -1), np.empty_like(steps)
        for start in range(0, len(steps), _BLOCK):  # A frame hears only of its neighbours.
            rows, weights = slice(start, start + _BLOCK), filters[3 * start : 3 * (start + _BLOCK)]
            heard = np.flatnonzero(weights.any(axis=0))
            near = slice(heard[0], heard[-1] + 1) if len(heard) else slice(0)
            changes[rows] = slopes[rows] @ (weights[:, near] @ flat[near]).reshape(
                -1, 3 * steps.shape[1], steps.shape[2]
            )
        return changes

    def _filters(self, span: slice) -> Floats:
        """(3 frames, frames): from a coordinate to its smoothed value, speed and acceleration in each frame."""
        moments, pulses = self._moments, np.eye(span.stop - span.start)
        pulses[np.isnan(self._linear.q[span]).all(axis=1)] = np.nan
        parts = np.stack(smooth_motion(moments.time[span], pulses, moments.cutoff, moments.smoothing), axis=1)
        least = 1e-7 * np.fmax.reduce(np.abs(parts), axis=2, keepdims=True)  # What single precision loses anyway.
        return _single(np.where(np.abs(parts) > least, parts, 0)).reshape(-1, len(pulses))

    def _moment_slopes(self, span: slice) -> Floats:
        """(frames, nv, 3 nv): by q, v and a, by differences. Where a moment is unknown, they are zero."""
        model, moments, step = self._linear.model, self._moments, 1e-6
        state = np.hstack([self._known(part[span], n) for n, part in enumerate((moments.q, moments.v, moments.a))])
        loads = [load_at(load, span) for load in moments.loads]

        def slopes(rows: slice) -> Floats:
            q, v, a = np.split(state[rows, None] + step * np.eye(3 * model.nv + 1, 3 * model.nv), 3, axis=2)
            tau = net_moments(model, q, v, a, [load_at(load, (rows, None)) for load in loads])
            return _single(np.nan_to_num(tau[:, :-1] - tau[:, -1:]).swapaxes(1, 2) / step)

        return in_pieces(slopes, len(state), _BLOCK)

    def _known(self, values: Floats, order: int) -> Floats:
        return np.where(np.isnan(values), 0 if order else self._linear.model.default_q, values)

    def _by_centres(self, span: slice, centres: Floats) -> Floats:
        """(frames, nv, k): a joint whose centre lies elsewhere has another moment of the force that it passes on."""
        model, moments, q = self._linear.model, self._moments, self._linear.q[span]
        loads = [load_at(load, span) for load in moments.loads]
        wrenches = joint_wrenches(model, q, self._known(moments.v[span], 1), self._known(moments.a[span], 2), loads)
        levers = np.zeros((len(q), model.nv, centres.shape[3]))
        for n, joint in enumerate(model.structure.joints):
            if columns := [at for at, name in enumerate(model.velocity_names) if name in joint.velocity_names]:
                axes = jacobian(model, q, joint.child)[:, 3:, columns]
                levers[:, columns] = (
                    np.cross(wrenches[joint.name][:, :3, None], axes, axis=1).swapaxes(1, 2) @ centres[:, n]
                )
        return np.nan_to_num(levers)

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
