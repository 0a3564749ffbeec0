"""Reads a model of any format."""

from ..base.errors import InputError
from ..base.findings import announce
from ..model.model import Model
from .files import PathLike, as_path
from .opensim_document import as_document
from .osim.reader import read_osim
from .xml import read_xml


def read_model(path: PathLike, floating: bool = False) -> Model:
    """The format is told by the file's top element, not by its name."""
    top = read_xml(as_path(path))
    if top.tag == "robot":
        from .urdf import read_urdf

        return Model(read_urdf(top, bool(floating)))
    if top.tag not in ("OpenSimDocument", "Model"):
        raise top.error(f"a file that starts with <{top.tag}> is not a supported model", "Give an .osim or .urdf file.")
    if floating:
        raise InputError("floating=True is for URDF", "An OpenSim model states its own root joint.", path=top.path)
    return Model(read_osim(as_document(top)))


def load_model(path: PathLike, floating: bool = False) -> Model:
    """Read an OpenSim model (.osim, from version 10901) or a URDF.

    Args:
        path: The file.
        floating: Give a URDF's root link a free joint, in place of fixing it to the world.

    Raises:
        FileFormatError: The file is malformed.
        ModelError: It describes no mechanism, as when its joints form a cycle.
    """
    model = read_model(path, floating)
    announce(model.findings)
    return model
