"""How sure a scaling is."""

from dataclasses import dataclass

from ...base.arrays import Floats


@dataclass(frozen=True, eq=False)
class ScalingErrors:
    """What the scaling fit knows of its own result."""

    factors: Floats  # (bodies, 3)
    offsets: dict[str, Floats]  # By marker that it fitted.
    root: Floats  # (3 bodies + 3 markers, k): times its transpose, their covariance
