"""Names for all that MJCF may leave unnamed, or may name twice."""

from collections.abc import Callable
from typing import Any

import mujoco

from ....base.errors import listing
from ....base.findings import Finding, info
from ....model.description import WORLD


class Names:
    """Each list is indexed by MuJoCo's id."""

    def __init__(self, model: mujoco.MjModel, findings: list[Finding]) -> None:
        bodies, sites = _stated(model.body, model.nbody), _stated(model.site, model.nsite)
        joints = _stated(model.joint, model.njnt)
        self._taken = {*bodies, *sites, *joints}
        self.bodies = [WORLD] + [name or self.fresh(f"body{n}") for n, name in enumerate(bodies) if n]
        free = model.jnt_type == mujoco.mjtJoint.mjJNT_FREE
        self.joints = [name or self._joint(n, free[n], joints) for n, name in enumerate(joints)]
        renamed = {n: self.fresh(f"{name}_site") for n, name in enumerate(sites) if name and name in bodies}
        self.sites = [renamed.get(n) or name or self.fresh(f"site{n}") for n, name in enumerate(sites)]
        if renamed:
            message = f"Sites that have the name of a body are the frames {listing(renamed.values())}."
            findings.append(info("site_renamed", message))

    def _joint(self, index: int, is_free: bool, joints: list[str]) -> str:
        """The first unnamed free joint is "root", as in a floating URDF."""
        joints[index] = "root" if is_free and "root" not in joints else self.fresh(f"joint{index}")
        return joints[index]

    def fresh(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def _stated(element: Callable[[int], Any], count: int) -> list[str]:
    return [element(n).name for n in range(count)]


def label(kind: str, element: Any) -> str:
    """For a message: ``tendon 'wrist'``, or ``tendon 2`` if it has no name."""
    return f"{kind} {element.name or element.id!r}"
