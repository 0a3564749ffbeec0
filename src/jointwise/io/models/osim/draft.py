"""An .osim file that is being edited. The Model is always read from it, so that the two cannot disagree."""

import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ....base.arrays import Floats
from ....base.errors import suggestion
from ....base.findings import Finding, info
from ....model.model import Model
from ....numerics.transforms import ORIGIN
from ...text.xml import Element
from ...text.xml_draft import Node, append, as_node, draft_text, ensure, new_document, read_draft, set_numbers, set_text
from .components import Components, connection, is_ground
from .document import Document, is_inherited, is_unassigned, members, read_document, unwrap
from .parts import FRAME_TAGS
from .reader import read_osim, rename_repeats

_SOCKETS, _SHORT_SOCKETS = 30505, 30516  # The document versions that changed how a marker names its frame.


@dataclass(frozen=True, eq=False)
class Draft:
    """Edits return a new draft: a Model keeps its document, to read muscle paths from when they are needed."""

    top: Node
    paths: tuple[Path, ...]  # Every file that went into it.
    findings: tuple[Finding, ...]  # What the edits have to say.

    @property
    def root(self) -> Element:
        return unwrap(self.top)[0]

    def copy(self, without: tuple[str, ...] = ()) -> "Draft":
        return replace(self, top=self.top.copy(without))

    def skeleton(self) -> "Draft":
        """Less what kinematics does not need: quicker to edit and read again and again."""
        return self.copy(("ForceSet", "WrapObjectSet", "VisibleObject", "attached_geometry", "FrameGeometry"))

    def model(self) -> Model:
        return Model(read_osim(Document(*unwrap(self.top), list(self.paths), [])))

    def text(self) -> str:
        return draft_text(self.top)

    def fixed_markers(self) -> set[str]:
        return {marker.name for marker in _markers(Components(self.root)) if marker.flag("fixed", False)}

    def renamed(self, name: str) -> "Draft":
        draft = self.copy()
        draft.root.attributes["name"] = name
        return draft

    def with_markers_moved(self, moves: Mapping[str, Floats]) -> "Draft":
        """`moves` are displacements in the axes of each marker's body."""
        draft = self.copy()
        components = Components(draft.root)
        for marker in _markers(components):
            if marker.name in moves:
                move = moves[marker.name] @ components.attachment(marker, "parent_frame", "body").pose[:3, :3]
                set_numbers(marker, "location", marker.numbers("location", 3, ORIGIN) + move)
        return draft

    def without_markers(self, names: Iterable[str]) -> "Draft":
        draft, names = self.copy(), set(names)
        for element in draft.root.walk():
            element.children = [c for c in element.children if c.tag != "Marker" or c.name not in names]
        return draft

    def with_marker_set(self, path: Path) -> "Draft":
        """Add the markers of a marker-set file of any version, in place of those with the same names."""
        document = read_document(path)
        stated = members(document.root.find("MarkerSet") or document.root)
        if not stated or any(marker.tag != "Marker" for marker in stated):
            raise document.root.error("the file is not a set of markers", "Give an OpenSim <MarkerSet> file.")
        names = [marker.name for marker in stated]
        for n, marker in enumerate(stated):
            if not marker.name or marker.name in names[:n]:
                raise marker.error(f"{marker} has no name of its own", "Give each marker one.")
        draft = self.without_markers(names)
        components, version = Components(draft.root), unwrap(self.top)[1] or 0
        objects = ensure(ensure(draft.root, "MarkerSet"), "objects")
        for marker in stated:
            _add_marker(objects, marker, *_socket(version, _frame_path(marker, components)))
        replaced = sum(marker.name in names for marker in _markers(Components(self.root)))
        message = f"{path.name} gives {len(names)} markers, of which {replaced} replace the model's own."
        findings = (*self.findings, *document.findings, info("marker_set", message, replaced, "markers"))
        return Draft(draft.top, (*self.paths, *document.paths), findings)

    def with_markers(self, markers: Mapping[str, tuple[str, Floats]]) -> "Draft":
        """By name, each with its body and its place in that."""
        draft, version = self.without_markers(markers), unwrap(self.top)[1] or 0
        objects = ensure(ensure(draft.root, "MarkerSet"), "objects")
        paths = {element.name: path for element, path in Components(draft.root).path.items() if element.tag == "Body"}
        for name, (body, location) in markers.items():
            marker = append(objects, "Marker", name)
            set_text(marker, *_socket(version, paths[body]))
            set_numbers(marker, "location", location)
        return draft

    def with_frames(self, frames: Mapping[str, tuple[str, Floats, Floats]]) -> "Draft":
        """By name, each with its body, translation and XYZ angles. They replace offset frames of those names."""
        draft = self.copy()
        if (unwrap(self.top)[1] or 0) < _SHORT_SOCKETS:
            raise draft.root.error("a model of before OpenSim 4.0 has no frames", "Open it in OpenSim 4, and save it.")
        for element in draft.root.walk():
            element.children = [c for c in element.children if c.tag != "PhysicalOffsetFrame" or c.name not in frames]
        bodies = {element.name: element for element in Components(draft.root).path if element.tag == "Body"}
        for name, (body, translation, angles) in frames.items():
            frame = append(ensure(bodies[body], "components"), "PhysicalOffsetFrame", name)
            set_text(frame, "socket_parent", "..")
            set_numbers(frame, "translation", translation)
            set_numbers(frame, "orientation", angles)
        return draft

    def marker_set_text(self) -> str:
        """Its markers as a marker-set file."""
        components = Components(self.root)
        top, marker_set = new_document("MarkerSet", "markerset", 40000)
        objects = append(marker_set, "objects")
        for marker in _markers(components):
            _add_marker(objects, marker, "socket_parent_frame", _frame_path(marker, components))
        return draft_text(top)


def read_osim_draft(path: Path) -> Draft:
    """Included files are written into the draft, since the result will be stored elsewhere."""
    document = read_document(path)
    if document.root.tag != "Model":
        raise document.root.error(f"the file describes a <{document.root.tag}>, not an OpenSim model", "Give an .osim.")
    top = read_draft(path)
    included = iter(document.paths[1:])  # In the order of the same walk.
    for node in map(as_node, unwrap(top)[0].walk()):
        while not is_unassigned(node.attributes.get("file", "").strip()):
            content = as_node(unwrap(read_draft(next(included)))[0])
            node.children, node.inner, node.path, node.line = (
                content.children,
                content.inner,
                content.path,
                content.line,
            )
            del node.attributes["file"]
            node.attributes.update(content.attributes | node.attributes)
    _inherit_defaults(top)
    renamed = rename_repeats(Components(unwrap(top)[0]))
    return Draft(top, tuple(document.paths), (*document.findings, *renamed))


def _inherit_defaults(top: Node) -> None:
    """Keep each <defaults> block as raw text, and give objects their own copy of each value that they take from it."""
    defaults: dict[str, Element] = {}
    for node in map(as_node, top.walk()):
        for block in map(as_node, node.find_all("defaults")):
            defaults.update({example.tag: example for example in block.children})
            index, text = node.children.index(block), "".join(block.pieces())
            del node.children[index]
            if index < len(node.children):
                following = as_node(node.children[index])
                following.lead = text + following.lead
            else:
                node.inner = text + node.inner
    for element in [element for element in top.walk() if element.tag in defaults]:
        for value in defaults[element.tag].children:
            if is_inherited(value) and not element.find(value.tag):
                element.children.append(copy := as_node(value).copy())
                copy.inherited = True


def _markers(components: Components) -> list[Element]:
    return [element for element in components.path if element.tag == "Marker"]


def _frame_path(marker: Element, components: Components) -> str:
    """The path in the model of the frame that a marker names, by path or by name."""
    link = connection(marker, "parent_frame", "body")
    stated = link.content if link else ""
    frames = {path: e for e, path in components.path.items() if e.tag in FRAME_TAGS}
    name = posixpath.basename(stated)
    found = [stated] if stated in frames else [path for path, frame in frames.items() if frame.name == name]
    if name == "ground" and all(is_ground(frames[path]) for path in found):
        return "/ground"
    if len(found) != 1:
        remedy = "Give the whole path." if found else suggestion(name, (frame.name for frame in frames.values()))
        raise marker.error(f"{marker} is attached to {stated!r}, which is no body or frame of the model", remedy)
    return found[0]


def _socket(version: int, frame: str) -> tuple[str, str]:
    """The property by which a marker names its frame in a document of that version, and its value."""
    if version < _SOCKETS:
        return "body", posixpath.basename(frame)
    return "socket_parent_frame" + "_connectee_name" * (version < _SHORT_SOCKETS), frame


def _add_marker(objects: Element, source: Element, socket: str, frame: str) -> None:
    marker = append(objects, "Marker", source.name)
    set_text(marker, socket, frame)
    set_numbers(marker, "location", source.numbers("location", 3, ORIGIN))
    set_text(marker, "fixed", str(source.flag("fixed", False)).lower())
