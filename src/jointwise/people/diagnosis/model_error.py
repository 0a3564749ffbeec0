"""What a scaled model gets wrong about a real body's masses, and how that shows in the whole body's balance."""

import numpy as np

from ...base.arrays import Floats
from ...kinematics.poses import forward_kinematics
from ...model.description import Body
from ...model.model import Model
from ...numerics.signals.filters import lowpass
from ...numerics.signals.resampling import mark_holes
from ..lab.feet import up_direction

# Standard deviations. Tables of segment inertias differ from each other, and from scans, by about this much.
_SHARE = 0.12  # Of a body's mass.
_PLACE = 0.1  # Of its radius of gyration about the widest axis, for its mass centre along each axis.
_BEND = 2.0  # Times that, for each radian of lean: a real trunk bends, which moves its mass centre within it.
_SWING = 0.1  # Of the mass centre's acceleration: soft tissue lags the markers, or overshoots them.
_CUTOFF = 2.5  # Hz
_SLIGHT = 0.02  # Of the total mass; lighter bodies do not matter.


def trunk_of(model: Model) -> Body:
    return max(model.structure.description.bodies, key=lambda body: body.mass)


def centre_spread(body: Body) -> float:
    """m, along each axis."""
    return _PLACE * float(np.sqrt(np.linalg.eigvalsh(body.inertia).max() / body.mass))


def mass_effects(model: Model, time: Floats, q: Floats, centre: Floats) -> tuple[Floats, Floats]:
    """The change of the needed wrench about `centre`, for a smooth motion q.

    First with the trunk's mass centre, (n, 6, 3), in its axes. Then with one standard deviation of each other body's
    mass centre, of each body's share of the mass, of the trunk's bending and of soft tissue, (n, 6, k).
    """
    trunk, centres, shares = trunk_of(model), {}, []
    bodies = [body for body in model.structure.description.bodies if body.mass >= _SLIGHT * model.total_mass]
    for body in bodies if any(body is trunk for body in bodies) else [trunk]:
        pose = forward_kinematics(model, q, body.name)[:, :3]
        second, point = np.gradient(np.gradient(pose, time, axis=0), time, axis=0), np.append(body.center, 1.0)
        push, lever = second @ point - model.gravity, pose @ point - centre
        swing = second[..., :3]
        turn = np.cross(pose[..., :3], push[..., None], axis=1) + np.cross(lever[..., None], swing, axis=1)
        centres[body.name] = body.mass * np.concatenate([swing, turn], axis=1)
        shares.append((body.mass, np.hstack([push, np.cross(lever, push)])))
    mean = np.average(
        [wrench for _, wrench in shares], axis=0, weights=[mass for mass, _ in shares]
    )  # The total stays.
    columns = [_SHARE * mass * (wrench - mean)[..., None] for mass, wrench in shares]
    columns += [centre_spread(body) * centres[body.name] for body in bodies if body is not trunk]
    up = up_direction(model)
    upright = up @ forward_kinematics(model, model.default_q, trunk.name)[:3, :3]
    lean = np.arccos(np.clip(up @ forward_kinematics(model, q, trunk.name)[:, :3, :3] @ upright, -1, 1))
    columns.append(_BEND * centre_spread(trunk) * lean[:, None, None] * centres[trunk.name])
    # The markers' noise is in these effects as it is in the balance, and the fit would bend the model to cancel it.
    effects = np.concatenate([centres[trunk.name], *columns], axis=2)
    marked, values, given = mark_holes(time, effects.reshape(len(q), -1))
    effects = lowpass(marked, values, min(_CUTOFF, 0.2 / np.median(np.diff(time))))[given].reshape(effects.shape)
    swing = np.hstack([model.total_mass * (mean[:, :3] + model.gravity), np.zeros((len(q), 3))])
    return effects[..., :3], np.concatenate([effects[..., 3:], _SWING * swing[..., None]], axis=2)
