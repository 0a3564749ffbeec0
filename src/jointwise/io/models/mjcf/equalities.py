"""MJCF's equality constraints, which MuJoCo holds softly and jointwise exactly."""

import mujoco
import numpy as np
from mujoco import mjtDisableBit, mjtEq

from ....base.findings import Finding, warn
from ....model.description import Closure
from ....model.expressions import Expression, Polynomial, Variable, variables
from ....model.frames import Frame
from ....numerics.transforms import translation
from .joints import pose_of, reference_of
from .names import Names, label


class Equalities:
    """Those that are active at the start of a simulation."""

    def __init__(self, model: mujoco.MjModel, names: Names, sites: list[Frame], findings: list[Finding]) -> None:
        self._model, self._names, self._sites, self._findings = model, names, sites, findings
        self.couplings: dict[str, Expression] = {}
        self.locks: dict[str, float] = {}
        self.closures: list[Closure] = []
        self.unsupported: list[str] = []
        if model.opt.disableflags & (int(mjtDisableBit.mjDSBL_EQUALITY) | int(mjtDisableBit.mjDSBL_CONSTRAINT)):
            return
        for n in np.flatnonzero(model.eq_active0).tolist():
            kind = mjtEq(model.eq_type[n])
            phrase = label(f"{kind.name.removeprefix('mjEQ_').lower()} equality", model.equality(n))
            if kind in (mjtEq.mjEQ_CONNECT, mjtEq.mjEQ_WELD):
                self._close(n, kind == mjtEq.mjEQ_WELD, phrase)
            elif kind != mjtEq.mjEQ_JOINT:
                self.unsupported.append(phrase)
            elif not self._couple(n):
                self.unsupported.append(f"{phrase}, whose joints other equalities already determine")

    def _couple(self, n: int) -> bool:
        """y - y0 = a0 + a1 (x - x0) + ... + a4 (x - x0)^4, where y is the first joint and x the second."""
        model = self._model
        first, second = model.eq_obj1id[n], model.eq_obj2id[n]
        y, (constant, *powers) = self._names.joints[first], model.eq_data[n, :5].tolist()
        constant += reference_of(model, first)
        if second < 0 or not any(powers):
            if self._is_free(y):
                self.locks[y] = constant
                return True
            return False
        x, x0 = self._names.joints[second], reference_of(model, second)
        coefficients = np.trim_zeros(np.array([*powers[::-1], constant]), "f")
        if self._is_free(y) and not self._follows(x, y):
            self.couplings[y] = Polynomial(Variable(x), coefficients[None], origins=(x0,))
        elif len(coefficients) == 2 and self._is_free(x) and not self._follows(y, x):  # A line can be turned round.
            self.couplings[x] = Polynomial(Variable(y), np.array([[1 / powers[0], x0]]), origins=(constant,))
        else:
            return False
        return True

    def _is_free(self, name: str) -> bool:
        return name not in self.couplings and name not in self.locks

    def _follows(self, name: str, leader: str) -> bool:
        while name != leader and name in self.couplings:
            (name,) = variables(self.couplings[name])
        return name == leader

    def _close(self, n: int, is_weld: bool, phrase: str) -> None:
        model, data = self._model, self._model.eq_data[n]
        ids = [model.eq_obj1id[n], model.eq_obj2id[n]]
        if model.eq_objtype[n] == mujoco.mjtObj.mjOBJ_SITE:
            bodies, poses = model.site_bodyid[ids].tolist(), [self._sites[site].pose for site in ids]
        elif is_weld:
            bodies, poses = ids, [pose_of(data[3:6], data[6:10]), translation(data[:3])]
        else:
            bodies, poses = ids, [translation(data[:3]), translation(data[3:6])]
        if (model.body_mocapid[model.body_rootid[bodies]] >= 0).any():
            message = f"The {phrase} ties a body to a mocap body, which is a target that moves. It is left out."
            self._findings.append(warn("mocap_constraint_ignored", message))
            return
        a, b = (Frame("", self._names.bodies[body], pose) for body, pose in zip(bodies, poses, strict=True))
        holds_axes = is_weld and bool(data[10])  # A weld with a torquescale of 0 holds only the point.
        self.closures.append(Closure(model.equality(n).name or f"equality{n}", a, b, holds_axes))
