"""OpenSim's external-loads files: which columns of a force file act on which body."""

from pathlib import Path, PureWindowsPath

import numpy as np

from ...base.arrays import Floats
from ...base.errors import listing, suggestion
from ...base.findings import info, warn
from ...base.trial import ExternalForce, ExternalLoads, Table
from ...io.models.osim.document import Document, is_enabled, is_unassigned, members, read_document
from ...io.text.files import PathLike, as_path
from ...io.text.xml import Element
from .storage import read_table


def read_external_loads(path: PathLike, as_opensim: bool = False) -> ExternalLoads:
    """Read an external-loads XML file and the force files that it names. NaN in them stays NaN.

    Columns that end in x, y and z are taken by those letters; or, `as_opensim`, in the order in which they stand.

    Raises:
        FileFormatError: A file is malformed or missing, or an identifier does not match three columns.
    """
    document = read_document(as_path(path))
    root, findings = document.root, document.findings
    if root.tag != "ExternalLoads":
        raise root.error(f"the file describes {root}, not <ExternalLoads>", "Give an external-loads file.")
    if not is_unassigned(kinematics := root.text("external_loads_model_kinematics_file")):
        message = f"{root.path.name} names the kinematics file {PureWindowsPath(kinematics).name}; it is ignored."
        findings.append(info("load_kinematics_ignored", message))
    tables: dict[Path, Table] = {}
    datafile: Path | None = None
    forces = []
    for element in members(root):
        if not is_enabled(element):
            findings.append(info("force_disabled", f"{element} is disabled in {root.path.name}, and left out."))
            continue
        if element.tag != "ExternalForce":
            raise element.error(f"{element} is not an <ExternalForce>", "Remove it, or rewrite it as one.")
        datafile = datafile or document.file(root, "datafile")
        source = datafile or document.file(element, "data_source_name")
        if source is None:
            raise element.error(f"no force file is named for {element}", "Give its path in <datafile>.")
        if source not in tables:
            tables[source] = read_table(source)
            findings.extend(tables[source].findings)
        forces.append(_force(document, element, tables[source], source, as_opensim))
    if not forces:
        findings.append(warn("no_external_forces", f"{root.path.name} applies no force."))
    return ExternalLoads(tuple(forces), (*document.paths, *tables), tuple(findings))


def _force(document: Document, element: Element, table: Table, source: Path, as_opensim: bool) -> ExternalForce:
    body = _frame_name(element, "applied_to_body")
    if not body:
        raise element.error(f"{element} names no body", "Give one in <applied_to_body>.")
    force, torque, point = (
        _vectors(document, element, f"{kind}_identifier", table, source, as_opensim)
        for kind in ("force", "torque", "point")
    )
    if force is None and torque is None:
        raise element.error(
            f"{element} has neither a force nor a torque", "Give a <force_identifier> or a <torque_identifier>."
        )
    force_frame = _frame_name(element, "force_expressed_in_body")
    point_frame = body if point is None else _frame_name(element, "point_expressed_in_body")
    if point is None and force is not None:
        message = (
            f"{element} has no <point_identifier>, so it acts at the origin of {body!r}, not at a centre of pressure."
        )
        document.findings.append(warn("force_without_point", message))
    zeros = np.zeros((len(table.time), 3))
    return ExternalForce(
        name=element.name or body,
        body=body,
        time=table.time,
        force=zeros if force is None else force,
        torque=zeros if torque is None else torque,
        point=zeros if point is None else point,
        force_frame=None if force_frame.lower() in ("", "ground") else force_frame,
        point_frame=None if point_frame.lower() in ("", "ground") else point_frame,
    )


def _frame_name(element: Element, tag: str) -> str:
    """The name of a body, also where it is given as a path such as /bodyset/calcn_r; "" if there is none."""
    name = element.text(tag).rpartition("/")[2]
    return "" if is_unassigned(name) else name


def _vectors(
    document: Document, element: Element, tag: str, table: Table, source: Path, as_opensim: bool
) -> Floats | None:
    """The three columns whose labels start with an identifier, (n, 3); None if there is no identifier."""
    prefix = element.text(tag)
    if is_unassigned(prefix):
        return None
    columns = [at for at, name in enumerate(table.names) if name.startswith(prefix)] or [
        at for at, name in enumerate(table.names) if name.casefold().startswith(prefix.casefold())
    ]
    labels = [table.names[at] for at in columns]
    if len(columns) != 3:
        if not columns:
            remedy = suggestion(prefix, (name[:-1] for name in table.names))
        elif len(set(labels)) < len(labels):
            remedy = "Give each force plate its own labels in that file, for example by a prefix such as 1_."
        else:
            remedy = "Use a prefix that only the x, y and z columns of this vector share."
        raise element.require(tag).error(
            f"<{tag}> {prefix!r} of {element} matches {len(columns)} columns of {source.name} "
            f"({listing(labels, most=6)}), where 3 are needed",
            remedy,
        )
    axes = "".join(label[-1] for label in labels).lower()
    if set(axes) == set("xyz") and not as_opensim:
        columns = [columns[axes.index(axis)] for axis in "xyz"]
    elif set(axes) == set("xyz") and axes != "xyz":
        message = f"{listing(labels)} of {source.name} are taken for x, y and z in that order, as OpenSim does."
        document.findings.append(warn("load_axis_order", message))
    vectors = table.values[:, columns]
    if (infinite := np.isinf(vectors)).any():  # As a centre of pressure is where it divides by no force.
        first = table.time[np.argwhere(infinite)[0, 0]]
        message = f"{prefix} in {source.name} is infinite, first at {first:g} s; it counts as missing there."
        document.findings.append(warn("load_infinite", message))
        vectors[infinite] = np.nan
    return np.ascontiguousarray(vectors)
