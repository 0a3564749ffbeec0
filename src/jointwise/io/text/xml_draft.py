"""XML that can be edited and written back with its comments, spacing and unknown elements as they were."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from .xml import Element, parse_xml, read_document

_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_DECLARATION = re.compile(r"<\?xml\s.*?\?>")
_STAND_IN = "jointwise-comment"
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"})


class Node(Element):
    """An element with the text around it. All its children are nodes."""

    __slots__ = ("inherited", "inner", "lead", "trail")

    def __init__(self, tag: str, attributes: dict[str, str], path: Path, line: int) -> None:
        super().__init__(tag, attributes, path, line)
        self.lead = ""  # Raw text before the start tag,
        self.inner = ""  # before the end tag,
        self.trail = ""  # and, for the top element, after it.
        self.inherited = False  # Taken from a default, and not written unless it is changed.

    def copy(self, without: tuple[str, ...] = ()) -> "Node":
        """A deep copy, less the elements with these tags."""
        twin = Node(self.tag, dict(self.attributes), self.path, self.line)
        twin.content, twin.inherited = self.content, self.inherited
        twin.lead, twin.inner, twin.trail = self.lead, self.inner, self.trail
        twin.children = [as_node(child).copy(without) for child in self.children if child.tag not in without]
        return twin

    def pieces(self) -> Iterator[str]:
        attributes = "".join(f' {key}="{value.translate(_ESCAPES)}"' for key, value in self.attributes.items())
        if not self.children and not self.inner:
            yield f"{self.lead}<{self.tag}{attributes} />{self.trail}"
            return
        yield f"{self.lead}<{self.tag}{attributes}>"
        for child in map(as_node, self.children):
            if not child.inherited:
                yield from child.pieces()
        yield f"{self.inner}</{self.tag}>{self.trail}"


def as_node(element: Element) -> Node:
    assert isinstance(element, Node)
    return element


class _Builder:
    """Makes the nodes. A comment may hold what XML forbids, so it passes the parser as a processing instruction."""

    def __init__(self, path: Path) -> None:
        self.open = [Node("", {}, path, 0)]
        self._comments: list[str] = []
        self._pending: list[str] = []

    def stand_in(self, comment: str) -> str:
        self._comments.append(comment)
        return f"<?{_STAND_IN} {len(self._comments) - 1}" + "\n" * comment.count("\n") + "?>"

    def start(self, element: Element) -> None:
        node = Node(element.tag, element.attributes, element.path, element.line)
        node.lead = self.flush()
        self.open[-1].children.append(node)
        self.open.append(node)

    def end(self, element: Element) -> None:
        node = self.open.pop()
        node.content, node.inner = element.content, self.flush()

    def text(self, text: str) -> None:
        self._pending.append(text.replace("&", "&amp;").replace("<", "&lt;").replace("]]>", "]]&gt;"))

    def instruction(self, target: str, data: str) -> None:
        raw = self._comments[int(data)] if target == _STAND_IN else f"<?{target} {data}?>"
        self._pending.append(raw if self.open[1:] else f"\n{raw}" if self.open[0].children else f"{raw}\n")

    def flush(self) -> str:
        text, self._pending = "".join(self._pending), []
        return text


def read_draft(path: Path) -> Node:
    return parse_draft(read_document(path), path)


def parse_draft(text: str, path: Path) -> Node:
    parse_xml(_DECLARATION.sub("", text, count=1), path, builder := _Builder(path))
    top = as_node(builder.open[0].children[0])
    top.trail = builder.flush()
    return top


def draft_text(top: Node) -> str:
    return "".join(['<?xml version="1.0" encoding="UTF-8" ?>\n', *top.pieces()]).rstrip() + "\n"


def new_document(tag: str, name: str, version: int) -> tuple[Node, Node]:
    """The top element of a new OpenSim file, and the object in it."""
    top = Node("OpenSimDocument", {"Version": str(version)}, Path(), 0)
    return top, append(top, tag, name)


def append(parent: Element, tag: str, name: str = "") -> Node:
    """Add an empty last child, on a line of its own."""
    parent = as_node(parent)
    indent = "\n" + re.split(r"[^ \t]", parent.lead)[-1]
    child = Node(tag, {"name": name} if name else {}, parent.path, parent.line)
    child.lead = indent + "\t"
    parent.children.append(child)
    parent.inner, parent.inherited = parent.inner or indent, False
    return child


def ensure(parent: Element, tag: str) -> Node:
    return as_node(parent.find(tag) or append(parent, tag))


def set_text(parent: Element, tag: str, text: str) -> None:
    child = ensure(parent, tag)
    child.content, child.inherited = text, False
    child.inner = text.translate(_ESCAPES) + "".join(_COMMENT.findall(child.inner))


def set_numbers(parent: Element, tag: str, numbers: Iterable[float]) -> None:
    """Write them so that they read back exactly."""
    set_text(parent, tag, " ".join(repr(float(number) + 0.0).removesuffix(".0") for number in numbers))
