"""Components, down to the small ones that loading a model skips: path points, wrap surfaces, contact geometry."""

import posixpath

from ....base.arrays import Floats
from ....model.frames import Frame
from ....numerics.transforms import ORIGIN
from ...text.xml import Element
from .components import Components, xyz_pose

FRAME_TAGS = ("Body", "Ground", "PhysicalOffsetFrame")


class Parts(Components):
    def __init__(self, model: Element) -> None:
        super().__init__(model)
        pending = [(model, model, "/")]
        while pending:
            element, owner, base = pending.pop()
            if element is not model and element not in self.path and _is_component(element):
                self.path[element], self.owner[element] = posixpath.join(base, element.name or element.tag), owner
            if element in self.path:
                owner, base = element, self.path[element]
            pending += [(child, owner, base) for child in reversed(element.children) if child.children or child.name]

    def frame(self, element: Element) -> Frame:
        """Where one of FRAME_TAGS is, on its body."""
        return self._place(element, 0)

    def carrier(self, element: Element) -> Element | None:
        """The nearest frame that holds the element."""
        while element in self.owner:
            element = self.owner[element]
            if element.tag in FRAME_TAGS:
                return element
        return None


def _is_component(element: Element) -> bool:
    return element.tag[0].isupper() and not element.tag.endswith("Set") and element.tag != "Joint"


def surface_pose(surface: Element) -> Floats:
    """A wrap surface's pose in the frame that holds it."""
    return xyz_pose(surface.numbers("translation", 3, ORIGIN) + surface.numbers("xyz_body_rotation", 3, ORIGIN))
