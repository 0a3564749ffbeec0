"""Finds a model's parts, and what they are attached to, in either layout.

Up to version 30000 parts name their bodies. From 40000 on they name frames, by a path through the model.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ....base.arrays import Floats
from ....base.errors import suggestion
from ....model.description import WORLD
from ....model.frames import Frame
from ....numerics.transforms import ORIGIN, X, Y, Z, rotation, translation
from ...text.xml import Element
from .document import members

_LISTS = ("components", "frames", "Joint")  # Their children belong to the component that holds the list.
_SETS = ("BodySet", "JointSet", "ConstraintSet", "ForceSet", "MarkerSet", "ControllerSet", "ComponentSet")


class NotImplementedHere(Exception):
    """The element is valid, but jointwise lacks it. The argument is a phrase that names it."""


def xyz_pose(numbers: Sequence[float]) -> Floats:
    """From a location and body-fixed X-Y-Z angles."""
    pose = translation(numbers[:3])
    for axis, angle in zip((X, Y, Z), numbers[3:], strict=True):
        pose = pose @ rotation(axis, angle) if angle else pose
    return pose


class Components:
    def __init__(self, model: Element) -> None:
        self.path: dict[Element, str] = {}  # In the file's order.
        self.owner: dict[Element, Element] = {}
        self.rounding = 0.0  # The most that `rounded` has changed a number.
        self._at: dict[str, Element] = {}
        self._frames: dict[str, list[Element]] = defaultdict(list)
        self._placed: dict[Element, Frame] = {}
        self._collect(model, "/")
        self._ground_names = {"ground"} | {element.name for element in self.path if is_ground(element)}

    def _collect(self, owner: Element, base: str) -> None:
        for child in owner.children:
            if child.tag in _SETS:
                parts, folder = members(child), posixpath.join(base, child.tag.lower())
            elif child.tag == "ground":
                parts, folder = child.children, base
            else:
                parts, folder = (child.children if child.tag in _LISTS else [child] * (child.tag == "Ground"), base)
            for part in parts:
                path = self.path[part] = posixpath.join(folder, part.name)
                self.owner[part], self._at[path] = owner, part
                if part.tag in ("Body", "Ground") or part.tag.endswith("Frame"):
                    self._frames[part.name].append(part)
                self._collect(part, path)

    def with_suffix(self, suffix: str) -> Iterator[Element]:
        return (element for element in self.path if element.tag.endswith(suffix))

    def in_set(self, name: str) -> Iterator[Element]:
        return (element for element, path in self.path.items() if posixpath.dirname(path) == f"/{name.lower()}")

    def named_frames(self) -> Iterator[Frame]:
        """The offset frames that have a name to themselves, and the ground."""
        yield from (
            Frame(name, WORLD)
            for name in sorted(self._ground_names)
            if name not in self._frames or is_ground(self._frames[name][0])
        )
        for name, (element, *others) in self._frames.items():
            if name and not others and element.tag == "PhysicalOffsetFrame" and name not in self._ground_names:
                try:
                    frame = self._place(element, 0)
                except NotImplementedHere:
                    continue
                yield Frame(name, frame.body, frame.pose)

    def attachment(self, element: Element, socket: str, old_name: str, depth: int = 0) -> Frame:
        """The frame that a socket connects to, or the body that the property `old_name` names."""
        link = connection(element, socket, old_name)
        if link is None or not link.content:
            raise element.error(f"{element} is attached to nothing", f"Give it a <socket_{socket}> or <{old_name}>.")
        name = posixpath.basename(link.content)
        path = posixpath.normpath(posixpath.join(self.path[element], link.content))
        attached = element.find("frames")  # These come first: two joints of one name have the same paths.
        target = next(
            (f for f in (attached.children if attached else ()) if self.path.get(f) == path), self._at.get(path)
        )
        if target is None:
            candidates = self._frames.get(name, [])
            if not candidates and name in self._ground_names:
                return Frame("", WORLD)
            if len(candidates) != 1:
                raise link.error(
                    f"{element} is attached to {link.content!r}, which is no body or frame of the model",
                    suggestion(name, self._frames) if not candidates else "Give the whole path.",
                )
            target = candidates[0]
        return self._place(target, depth)

    def old_offset(self, owner: Element, location: str, orientation: str) -> Floats:
        """A pose in the old layout."""
        return xyz_pose(self.rounded(owner.numbers(location, 3, ORIGIN) + owner.numbers(orientation, 3, ORIGIN)))

    def rounded(self, stated: Sequence[float]) -> list[float]:
        """OpenSim keeps six digits of the numbers that it converts from the old layout."""
        kept = [float(f"{number:.6g}") for number in stated]
        self.rounding = max(self.rounding, *(abs(a - b) for a, b in zip(stated, kept, strict=True)))
        return kept

    def _place(self, element: Element, depth: int) -> Frame:
        if element.tag in ("Body", "Ground"):
            return Frame("", WORLD if is_ground(element) else element.name)
        if element.tag != "PhysicalOffsetFrame":
            raise NotImplementedHere(str(element))
        if depth > 100:
            raise element.error(
                f"{element} is offset from itself, in a cycle, or through more than 100 frames", "Attach it to a body."
            )
        if element not in self._placed:
            base = self.attachment(element, "parent", "parent", depth + 1)
            pose = xyz_pose(element.numbers("translation", 3, ORIGIN) + element.numbers("orientation", 3, ORIGIN))
            self._placed[element] = Frame("", base.body, base.pose @ pose)
        return self._placed[element]


def is_ground(element: Element) -> bool:
    return element.tag == "Ground" or (element.tag == "Body" and element.name == "ground")


def is_muscle(element: Element) -> bool:
    """Probes and other components have the word in their tags too, but not at the end."""
    return element.tag.removesuffix("_Deprecated").endswith("Muscle")


def connection(element: Element, socket: str, old_name: str) -> Element | None:
    """The element whose text says what a socket connects to, in the spelling of any version."""
    tags = f"socket_{socket}", f"socket_{socket}_connectee_name", f"connector_{socket}_connectee_name", old_name
    listed = (c for group in element.find_all("connectors") for c in group.children if c.name in (socket, old_name))
    return element.find(*tags) or next((c.find("connectee_name", "connected_to_name") for c in listed), None)
