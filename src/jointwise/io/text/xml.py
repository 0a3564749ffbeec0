"""XML with line numbers, so that an error can point at its place."""

import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol
from xml.parsers import expat

from ...base.errors import FileFormatError
from ...base.limits import limit_file
from .encodings import decode
from .files import MAX_DOCUMENT_BYTES, open_bytes

MAX_DEPTH = 100
MAX_TAGS = 500_000  # Start and end tags, and comments. Also the limit on attributes.
MAX_MAGNITUDE = 1e30  # Beyond any physical quantity, and products of ten such numbers do not overflow.
_LENIENT = re.compile(r"<!--.*?(?:-->|\Z)|(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!#?\w+;)", re.DOTALL)
_ENDS_EARLY = (
    expat.errors.XML_ERROR_NO_ELEMENTS,
    expat.errors.XML_ERROR_UNCLOSED_TOKEN,
    expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
)


class Element:
    """An element, and where it stands. Getters take a child's tag and a default for an absent or empty one."""

    __slots__ = ("attributes", "children", "content", "line", "path", "tag")

    def __init__(self, tag: str, attributes: dict[str, str], path: Path, line: int) -> None:
        self.tag = tag
        self.attributes = attributes
        self.path = path
        self.line = line
        self.content = ""  # The text of an element without children, stripped.
        self.children: list[Element] = []

    @property
    def name(self) -> str:
        return self.attributes.get("name", "").strip()

    def __str__(self) -> str:
        return f"{self.tag} {self.name!r}" if self.name else f"<{self.tag}>"

    def error(self, cause: str, remedy: str = "") -> FileFormatError:
        return FileFormatError(cause, remedy, path=self.path, line=self.line)

    def find(self, *tags: str) -> "Element | None":
        """The first child that has one of these tags."""
        for child in self.children:
            if child.tag in tags:
                return child
        return None

    def find_all(self, tag: str) -> "list[Element]":
        return [child for child in self.children if child.tag == tag]

    def require(self, *tags: str) -> "Element":
        child = self.find(*tags)
        if child is None:
            raise self.error(f"{self} has no <{tags[0]}>", "Add one.")
        return child

    def walk(self) -> "Iterator[Element]":
        """This element and all below it, in document order."""
        pending = [self]
        while pending:
            element = pending.pop()
            yield element
            if element.children:
                pending += element.children[::-1]

    def text(self, tag: str, default: str = "") -> str:
        child = self.find(tag)
        return child.content if child is not None and child.content else default

    def flag(self, tag: str, default: bool) -> bool:
        text = self.text(tag).lower()
        if text not in ("", "true", "false", "1", "0"):
            raise self.require(tag).error(f"<{tag}> of {self} is {text!r}", "Write true or false.")
        return text in ("true", "1") if text else default

    def numbers(
        self, tag: str, count: int | None = None, default: tuple[float, ...] | None = None, *, finite: bool = True
    ) -> tuple[float, ...]:
        """The numbers in a child. Without a default they must be there; infinity needs `finite=False`."""
        if default is not None and not self.text(tag):
            return default
        child = self.require(tag)
        return child.parse_numbers(child.content, f"<{tag}> of {self}", count, finite=finite)

    def number(self, tag: str, default: float | None = None, *, finite: bool = True) -> float:
        return self.numbers(tag, 1, None if default is None else (default,), finite=finite)[0]

    def parse_numbers(self, text: str, what: str, count: int | None, *, finite: bool = True) -> tuple[float, ...]:
        """Read `text`, which belongs to this element and is called `what` in an error."""
        words = text.strip("~()[] ").replace("_", "?").split()  # Python would read 1_0 as ten.
        try:
            values = tuple(float(word.removesuffix(",")) for word in words)
        except ValueError:
            raise self.error(
                f"{what} is {text[:60]!r}, which does not read as numbers",
                "Write numbers with a decimal point, separated by spaces.",
            ) from None
        if count is not None and len(values) != count:
            raise self.error(f"{what} has {len(values)} numbers, where {count} are needed")
        if any(math.isnan(value) or (finite and math.isinf(value)) for value in values):
            raise self.error(f"{what} holds NaN or infinity ({text[:60]!r})", "Give it a finite value.")
        if finite and max(map(abs, values), default=0) > MAX_MAGNITUDE:
            raise self.error(f"{what} is too large ({text[:60]!r})", f"Keep numbers within {MAX_MAGNITUDE:g}.")
        return values


def read_xml(path: Path) -> Element:
    return parse_xml(read_document(path), path)


def read_document(path: Path) -> str:
    with open_bytes(path, MAX_DOCUMENT_BYTES) as stream:
        return decode(stream.read()).replace("\r\n", "\n").replace("\r", "\n")


def well_formed(text: str, stand_in: Callable[[str], str] = lambda comment: "\n" * comment.count("\n")) -> str:
    """Blank the comments, and escape each lone ``&``. urdfdom, OpenSim and MuJoCo allow in both what XML forbids."""

    def mended(match: re.Match[str]) -> str:
        return "&amp;" if match[0] == "&" else match[0] if match[1] else stand_in(match[0])

    return _LENIENT.sub(mended, text)


def limit_depth(element: Element, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise element.error(f"elements nest more than {MAX_DEPTH} deep", "Check that it is the right file.")


class Listener(Protocol):
    """Hears of all that a document holds, in its one parse."""

    def stand_in(self, comment: str) -> str:
        """What the parser gets in its place, over as many lines."""

    def start(self, element: Element) -> None: ...
    def end(self, element: Element) -> None: ...
    def text(self, text: str) -> None: ...
    def instruction(self, target: str, data: str) -> None: ...


def parse_xml(text: str, path: Path, listener: Listener | None = None) -> Element:
    """Parse without namespaces, since OpenSim's tags contain ``::``. Entities are refused."""
    limit_file(path, "tags", text.count("<"), MAX_TAGS)
    limit_file(path, "attributes", text.count("="), MAX_TAGS)
    text = well_formed(text, listener.stand_in) if listener else well_formed(text)
    body = text.lstrip()
    skipped = text.count("\n", 0, len(text) - len(body))
    parser = expat.ParserCreate()
    open_elements = [Element("", {}, path, 0)]
    pieces: list[str] = []

    def refuse(cause: str, remedy: str) -> FileFormatError:
        return FileFormatError(cause, remedy, path=path, line=parser.CurrentLineNumber + skipped)

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag, attributes, path, parser.CurrentLineNumber + skipped)
        limit_depth(element, len(open_elements))
        open_elements[-1].children.append(element)
        open_elements.append(element)
        pieces.clear()
        if listener:
            listener.start(element)

    def end(_: str) -> None:
        element = open_elements.pop()
        if not element.children:
            element.content = "".join(pieces).strip()
        if listener:
            listener.end(element)

    def entity(*_: object) -> None:
        raise refuse("the file declares an XML entity", "Write its text out in place.")

    def attribute(_: str, name: str, kind: str, default: str | None, required: int) -> None:
        if default is not None:
            raise refuse(f"the file declares a default for the attribute {name!r}", "Write it out in each element.")

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = pieces.append
    if listener:
        parser.CharacterDataHandler = lambda data: pieces.append(data) or listener.text(data)  # type: ignore[func-returns-value]
        parser.ProcessingInstructionHandler = listener.instruction
    parser.EntityDeclHandler = entity
    parser.AttlistDeclHandler = attribute
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        if not body:
            raise FileFormatError("the file is empty", "Save or copy it again.", path=path) from None
        if not body.startswith("<") and "\0" not in body:
            cause = f"this is not an XML file: it starts with {body.partition(chr(10))[0][:30]!r}"
            remedy = "Check that it is the right file, and the order of the arguments."
        elif len(open_elements) > 1 and expat.ErrorString(error.code) in _ENDS_EARLY:
            cause, remedy = (f"the file is truncated: it ends inside {open_elements[-1]}", "Save or copy it again.")
        else:
            cause = f"this is not well-formed XML ({expat.ErrorString(error.code)})"
            remedy = "Mend the line."
        raise FileFormatError(cause, remedy, path=path, line=error.lineno + skipped) from None
    return open_elements[0].children[0]
