"""How far apart differential IK keeps each pair of a scene.

The links of a wrist, or a shoulder and its table, may be closer than the clearance wherever the joints are. Asking it
of them would leave the robot recovering for ever.
"""

import warnings

import numpy as np

from ...base.arrays import Floats
from ...base.errors import listing
from ...base.findings import JointwiseWarning
from ...collision.exclusions import sample_poses
from ...collision.scene import CollisionScene
from ...model.description import WORLD

_SPARE = 2e-3  # m; a pair needs this much beyond its clearance to steer in.
_TOUCHING = 2e-4  # m; the core proves no motion free of a pair that is much closer.


def attainable(scene: CollisionScene, clearance: float) -> tuple[Floats, dict[int, float]]:
    """One clearance for each of `scene.pairs`, in m; and the greatest distance of each pair that keeps less."""
    clearances, widest = np.full(len(scene._pairs), clearance), _always_within(scene, clearance + _SPARE)
    clearances[list(widest)] = [min(max(gap / 2, 0.0), clearance) for gap in widest.values()]
    return clearances, widest


def pair_clearances(scene: CollisionScene, clearance: float) -> list[float]:
    """The same, with warnings."""
    clearances, widest = attainable(scene, clearance)
    if not len(clearances):
        _warn("The scene checks no pair of shapes, so nothing is avoided. See load_collision_scene and `with_shape`.")
    names = {pair: " and ".join(scene.pairs[pair]) for pair in widest}
    if narrow := [f"{names[pair]} ({clearances[pair]:.2g} m)" for pair in widest if 0 < clearances[pair] < clearance]:
        _warn(f"The joints cannot hold these shapes {clearance:g} m apart, so they keep less: {listing(narrow)}.")
    if touching := [names[pair] for pair, gap in widest.items() if gap <= _TOUCHING]:
        _warn(
            f"These shapes touch wherever the joints are, and may hold the robot back: {listing(touching)}. "
            "If that contact is harmless, use `with_ignored`."
        )
    return clearances.tolist()


def _always_within(scene: CollisionScene, cutoff: float) -> dict[int, float]:
    """The pairs that no sampled pose takes beyond the cutoff, each with its greatest distance."""
    model, parts = scene.model, scene._contents.parts
    widest = _within(scene, model.default_q, cutoff)
    loose = {WORLD: WORLD}  # Each link's last free joint. The samples do not move those.
    for joint in model.structure.joints if widest else ():
        loose[joint.child] = joint.child if joint.quaternion_speeds == 6 else loose[joint.parent]
    widest = {pair: gap for pair, gap in widest.items() if len({loose[parts[n].body] for n in scene._pairs[pair]}) == 1}
    for q in sample_poses(model) if widest else ():
        widest = {pair: max(gap, widest[pair]) for pair, gap in _within(scene, q, cutoff).items() if pair in widest}
        if not widest:
            break
    return widest


def _within(scene: CollisionScene, q: Floats, cutoff: float) -> dict[int, float]:
    return {int(pair): gap for pair, gap in scene._core.closer_than(q, cutoff)[:, :2].tolist()}


def _warn(message: str) -> None:
    warnings.warn(message, JointwiseWarning, stacklevel=4)
