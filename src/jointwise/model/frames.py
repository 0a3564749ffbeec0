"""A frame that is fixed in a body."""

from dataclasses import dataclass, field

from ..base.arrays import Floats
from ..numerics.transforms import translation


@dataclass(frozen=True, eq=False)
class Frame:
    name: str
    body: str
    pose: Floats = field(default_factory=translation)
