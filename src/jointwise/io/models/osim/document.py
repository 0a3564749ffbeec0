"""What all of OpenSim's XML files share: versions, defaults, includes, sets and file references."""

import re
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from ....base.findings import Finding, warn
from ....base.limits import limit_file
from ...text.files import is_file
from ...text.includes import Includes, nested
from ...text.xml import MAX_TAGS, Element, limit_depth, parse_xml, read_xml


@dataclass(frozen=True, eq=False)
class Document:
    """An OpenSim XML file, with its includes pulled in and its defaults applied."""

    root: Element  # The object that the file describes, such as <Model>.
    version: int | None
    paths: list[Path]  # This file and those that it includes.
    findings: list[Finding]

    def file(self, owner: Element, tag: str) -> Path | None:
        """The existing input file that a child of `owner` names, or None if it names none."""
        name = owner.text(tag)
        return None if is_unassigned(name) else self.locate(owner.require(tag), name)

    def require_file(self, owner: Element, tag: str) -> Path:
        path = self.file(owner, tag)
        if path is None:
            raise owner.error(
                f"{owner} names no <{tag}>",
                "Give the file's path, relative to this file" + ", or pass --model" * (tag == "model_file") + ".",
            )
        return path

    def locate(self, element: Element, name: str) -> Path:
        """Resolve a name against the file that holds it, also when it was written on another computer."""
        folder = element.path.parent
        stated = resolve(element, name)
        if is_file(stated):
            return stated
        parts = PureWindowsPath(name).parts
        if PureWindowsPath(name).root:  # Absolute: look for its tail, longest first, beside this file.
            for moved in (folder.joinpath(*parts[start:]) for start in range(1, len(parts))):
                if is_file(moved):
                    message = (
                        f"{element.path.name} names {moved.name} in a folder that is not here. The one near it is used."
                    )
                    self.findings.append(warn("file_relocated", message))
                    return moved
        raise element.error(
            f"<{element.tag}> names {name!r}, and there is no file {stated}",
            "Correct the path; it is relative to this file.",
        )

    def _include(self, top: Element) -> None:
        includes = Includes(top.path)
        pending: list[tuple[Element, tuple[Path, ...], int]] = [(top, (top.path,), 1)]
        while pending:
            element, chain, depth = pending.pop()
            limit_depth(element, depth)
            name = element.attributes.get("file", "")
            while name and not is_unassigned(name := name.strip()):
                self.paths.append(file := self.locate(element, name))
                chain = nested(chain, file, element)
                included, _ = unwrap(parse_xml(includes.read(file), file))
                element.children, element.path, element.line = included.children, included.path, included.line
                name = included.attributes.get("file", "")
            pending += [(c, chain, depth + 1) for c in reversed(element.children) if c.children or c.attributes]


def is_unassigned(name: str) -> bool:
    return name.lower() in ("", "unassigned")


def coordinate_name(path: str) -> str:
    """From a name or a path, also that of a state, ``/jointset/hip/flexion/value``, or an output, ``...|value``."""
    return re.sub(r"[/|]value(\(.*\))?$", "", path).rpartition("/")[2]


def resolve(element: Element, name: str) -> Path:
    """A path relative to the file that holds `element`, with either kind of slash."""
    return element.path.parent / name.replace("\\", "/")


def unwrap(top: Element) -> tuple[Element, int | None]:
    if top.tag != "OpenSimDocument":
        return top, None
    objects = [child for child in top.children if child.tag != "defaults"]
    if not objects:
        raise top.error("the document is empty")
    version = top.attributes.get("Version", "").strip()
    return objects[0], int(version) if version.isdecimal() and len(version) < 10 else None


def _apply_defaults(top: Element) -> None:
    """Drop the <defaults> blocks, and give each object the properties of its class's default that it lacks."""
    defaults: dict[str, Element] = {}
    for element in (top, *top.children, *(grandchild for child in top.children for grandchild in child.children)):
        for block in element.find_all("defaults"):
            defaults.update({example.tag: example for example in block.children})
            element.children.remove(block)
    takers = [element for element in top.walk() if element.tag in defaults] if defaults else []
    limit_file(top.path, "properties from its defaults", sum(len(defaults[e.tag].children) for e in takers), MAX_TAGS)
    for element in takers:
        tags = {child.tag for child in element.children}
        element.children += [c for c in defaults[element.tag].children if c.tag not in tags and is_inherited(c)]


def is_inherited(value: Element) -> bool:
    """Plain values and curves pass from a default to its objects. Its other nested objects are placeholders."""
    return not value.children or value.tag.lower().endswith(("curve", "function"))


def read_document(path: Path) -> Document:
    return as_document(read_xml(path))


def as_document(top: Element) -> Document:
    root, version = unwrap(top)
    document = Document(root, version, [top.path], [])
    document._include(root)
    _apply_defaults(top)
    return document


def members(collection: Element | None) -> list[Element]:
    """The objects of a set, such as <BodySet>."""
    objects = None if collection is None else collection.find("objects")
    return [] if objects is None else objects.children


def is_enabled(element: Element) -> bool:
    """Whether a force or constraint acts, under any of the names that the flag has had."""
    return (
        element.flag("appliesForce", True)
        and element.flag("isEnforced", True)
        and not element.flag("isDisabled", False)
    )
