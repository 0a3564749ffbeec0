"""The choices of a marker fit beyond ordinary weighted least squares."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from numpy.typing import ArrayLike

from ...base.errors import InputError, listing, suggestion

LOSSES = ("squared", "huber", "cauchy")


def require_positive(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 1e-12 <= float(value) <= 1e12:
        raise InputError(f"{name} is {value!r}", "Give a positive, finite number.")
    return float(value)


@dataclass(frozen=True, eq=False)
class Estimator:
    """How `fit_markers` weighs its evidence. Each sigma is a standard deviation, in m or rad.

    Attributes:
        loss: "huber" and "cauchy" lower the weight of a marker that is farther than `loss_scale` from the model.
            Cauchy's all but ignores a marker that is far off, so prefer it for swaps and spikes.
        loss_scale: m. About the largest error of a sound marker.
        marker_sigma: On each axis, of a marker of average weight. The other sigmas are weighed against it.
        covariance: m^2, in world axes, in place of a marker's weight: a variance or a 3x3 matrix by marker name, or
            a 3k x 3k matrix by a tuple of k names, for a cluster whose errors are correlated.
        limit_sigma: If given, limits are soft: going this far past one costs as much as one sigma of error.
        priors: (mean, sigma) by coordinate name. A mean of None is the default value.
        orientation_sigma: Of a measured orientation, about each axis.
        acceleration_sigma: If given, the whole trial is fitted at once, with this prior on each coordinate's
            acceleration at each frame, in rad/s^2 or m/s^2. It smooths, and it bridges gaps.
        longest_gap: s. The whole-trial fit leaves longer gaps open.
    """

    loss: Literal["squared", "huber", "cauchy"] = "squared"
    loss_scale: float = 0.03
    marker_sigma: float = 0.01
    covariance: Mapping[str | tuple[str, ...], ArrayLike] = field(default_factory=dict)
    limit_sigma: float | None = None
    priors: Mapping[str, tuple[float | None, float]] = field(default_factory=dict)
    orientation_sigma: float = math.radians(2)
    acceleration_sigma: float | None = None
    longest_gap: float = 0.5

    def __post_init__(self) -> None:
        if not isinstance(self.loss, str) or self.loss not in LOSSES:
            raise InputError(f"there is no loss {self.loss!r}", suggestion(self.loss, LOSSES))
        for name in (
            "loss_scale",
            "marker_sigma",
            "orientation_sigma",
            "longest_gap",
            "limit_sigma",
            "acceleration_sigma",
        ):
            if getattr(self, name) is not None or name not in ("limit_sigma", "acceleration_sigma"):
                require_positive(getattr(self, name), name)
        if not isinstance(self.covariance, Mapping) or not isinstance(self.priors, Mapping):
            raise InputError("covariance and priors must be mappings", "Give them by name.")
        for name, prior in self.priors.items():
            if not isinstance(prior, Sequence) or len(prior) != 2:
                raise InputError(f"the prior on {name!r} is {prior!r}", "Give (mean, sigma).")
            require_positive(prior[1], f"the sigma of the prior on {name!r}")

    @classmethod
    def robust(cls) -> "Estimator":
        """For trials with swapped or spiked markers: Cauchy's loss, and a mild prior on accelerations.

        A frame alone often cannot tell which marker is wrong; the frames around it can.
        """
        return cls("cauchy", acceleration_sigma=150.0)

    def phrases(self) -> list[str]:
        """Each departure from ordinary least squares, in words."""
        clusters = (key if isinstance(key, str) else "+".join(key) for key in self.covariance)
        stated = {
            f"{self.loss.title()}'s loss at {self.loss_scale * 1000:g} mm": self.loss != "squared",
            f"covariances for {listing(clusters)}": self.covariance,
            f"soft limits with a sigma of {self.limit_sigma or 0:g}": self.limit_sigma,
            f"priors on {listing(self.priors)}": self.priors,
            f"a whole-trial acceleration sigma of {self.acceleration_sigma or 0:g}": self.acceleration_sigma,
        }
        return [phrase for phrase, applies in stated.items() if applies]
