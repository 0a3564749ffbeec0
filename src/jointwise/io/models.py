"""Reads a model of any format."""

from ..base.errors import InputError
from ..model.model import Model
from .files import PathLike, as_path
from .opensim_document import as_document
from .osim.reader import read_osim
from .urdf import read_urdf
from .xml import read_xml


def read_model(path: PathLike, floating: bool = False) -> Model:
    """The format is told by the file's top element, not by its name."""
    top = read_xml(as_path(path))
    if top.tag == "robot":
        return Model(read_urdf(top, bool(floating)))
    if top.tag not in ("OpenSimDocument", "Model"):
        raise top.error(f"a file that starts with <{top.tag}> is not a supported model", "Give an .osim or .urdf file.")
    if floating:
        raise InputError("floating=True is for URDF", "An OpenSim model states its own root joint.", path=top.path)
    return Model(read_osim(as_document(top)))
