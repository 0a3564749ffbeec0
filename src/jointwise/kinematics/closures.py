"""The loop closures of a model, as equations in its velocities."""

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats
from ..model.model import Model


def closure_jacobian(model: Model, q: ArrayLike, v: ArrayLike | None = None) -> Floats:
    """A, (..., rows, nv), such that A v = 0 keeps every loop closed; or, given v, the time derivative of A.

    A point closure has three rows and a weld six, in world axes.
    """

    def of_frame(index: int) -> Floats:
        return (
            model.structure.tree.jacobian(q, index, 0)
            if v is None
            else model.structure.tree.jacobian_derivative(q, v, index, 0)
        )

    blocks = []
    for n, closure in enumerate(model.structure.description.closures):
        first = len(model.frame_names) + 2 * n
        blocks.append((of_frame(first) - of_frame(first + 1))[..., : 6 if closure.is_weld else 3, :])
    return np.concatenate(blocks, axis=-2)
