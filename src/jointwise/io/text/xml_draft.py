"""XML that can be edited and written back with its comments, spacing and unknown elements as they were."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from .xml import Element, parse_xml, read_document

_MARKUP = re.compile(r"""<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>|(<[^!?](?:[^>"']|"[^"]*"|'[^']*')*>)""", re.DOTALL)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_DECLARATION = re.compile(r"<\?xml\s.*?\?>\s*", re.DOTALL)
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


def read_draft(path: Path) -> Node:
    text = read_document(path)
    elements = parse_xml(text, path).walk()  # This checks the file, so that the pattern can be trusted to split it.
    open_nodes, done = [Node("", {}, path, 0)], 0
    for match in _MARKUP.finditer(text):
        if tag := match[1]:
            before, done = text[done : match.start()], match.end()
            if tag.startswith("</"):
                open_nodes.pop().inner = before
                continue
            element = next(elements)
            node = Node(element.tag, element.attributes, path, element.line)
            node.content, node.lead = element.content, before
            open_nodes[-1].children.append(node)
            if not tag.endswith("/>"):
                open_nodes.append(node)
    top = as_node(open_nodes[0].children[0])
    top.lead, top.trail = _DECLARATION.sub("", top.lead, count=1).lstrip(), text[done:]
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
