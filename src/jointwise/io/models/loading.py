"""Reads a model of any format."""

from collections.abc import Mapping
from dataclasses import replace

from ...base.errors import InputError, JointwiseError, listing, require_extra
from ...base.findings import announce, warn
from ...model.description import Description, Source
from ...model.model import Model
from ..text.files import PathLike, as_path
from ..text.xml import Element, parse_xml, read_document
from .osim.document import as_document
from .osim.reader import read_osim
from .packages import Packages, as_folders
from .urdf.xacro import Expansion, is_expanded_already, is_xacro


def read_model(
    path: PathLike, floating: bool = False, *, arguments: Mapping[str, object] | None = None, packages: Packages = None
) -> Model:
    """The format is told by the file's top element, not by its name."""
    file, folders = as_path(path), as_folders(packages)
    if not isinstance(arguments, Mapping | None):
        raise InputError(f"arguments is a {type(arguments).__name__}", "Pass {name: value}.")
    text = read_document(file)
    top = parse_xml(text, file)
    source, findings = Source(text, file.absolute(), tuple(folders), is_expanded=False), []
    if top.tag in ("robot", "mujoco") and is_xacro(top):
        try:
            expansion = Expansion(top, text, arguments or {}, folders)
        except JointwiseError as error:
            if arguments or not is_expanded_already(top):
                raise
            tags = dict.fromkeys(f"<{element.tag}>" for element in top.walk() if element.tag.startswith("xacro:"))
            message = (
                f"{file.name} cannot be expanded ({error.cause}), and is read as plain URDF, as urdfdom reads it. "
                f"Any link or joint that {listing(tags)} would add is missing."
            )
            findings.append(warn("xacro_tags_ignored", message))
        else:
            with expansion.explaining():
                source = replace(source, text=expansion.text, is_expanded=True)
                plain = _describe(parse_xml(expansion.text, file), source, bool(floating))
                paths = tuple(dict.fromkeys((*expansion.paths, *plain.paths)))
                return Model(replace(plain, findings=(*expansion.findings, *plain.findings), paths=paths))
    if arguments:
        raise InputError("arguments are for xacro, and this file has none of its tags", "Leave them out.", path=file)
    plain = _describe(top, source, bool(floating))
    return Model(replace(plain, findings=(*findings, *plain.findings)))


def _describe(top: Element, source: Source, floating: bool) -> Description:
    if top.tag == "robot":
        from .urdf.reader import read_urdf

        return replace(read_urdf(top, floating), source=source)
    if top.tag == "mujoco":
        require_extra("reading MJCF", "mjcf", "mujoco", top.path)
        from .mjcf.reader import read_mjcf

        return replace(read_mjcf(top, source.text, floating), source=source)
    if top.tag not in ("OpenSimDocument", "Model"):
        remedy = "Give an OpenSim, URDF, xacro or MJCF file."
        raise top.error(f"a file that starts with <{top.tag}> is not a supported model", remedy)
    if floating:
        raise InputError("floating=True is for robots", "An OpenSim model states its own root joint.", path=top.path)
    return read_osim(as_document(top))


def load_model(
    path: PathLike, floating: bool = False, *, arguments: Mapping[str, object] | None = None, packages: Packages = None
) -> Model:
    """Read an OpenSim model (.osim, from version 10901), or a robot in URDF, xacro or MJCF.

    A xacro file's expressions are Python, and are evaluated: load only such files as you trust.

    Args:
        path: The file.
        floating: Give a robot's root link a free joint, in place of fixing it to the world.
        arguments: The values of a xacro file's arguments, by name.
        packages: Folders in which to look for ``$(find package)``, before those above and beside the file.

    Raises:
        FileFormatError: The file is malformed.
        ModelError: It describes no mechanism, as when its joints form a cycle.
        InputError: An argument is unknown or has no value, or a package is not found.
        UnsupportedError: The file is MJCF, and the extra `mjcf` is not installed.
    """
    model = read_model(path, floating, arguments=arguments, packages=packages)
    announce(model.findings)
    return model
