"""Tables of a robot's sampled motion: time, its coordinates, and which feet touch."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.errors import listing, suggestion
from ...base.findings import info
from ...base.limits import limit_file
from ...io.text.columns import Columns, read_columns
from ...io.text.files import PathLike
from ...io.text.spreadsheets import write_csv
from ...io.text.units import ANGLE, LENGTH
from ...model.description import Kind
from ...model.model import Model
from ...numerics.rounding import rounding_of
from ...numerics.signals.splines import sample_times
from ..motions.samples import FEWEST_SAMPLES, Samples
from .tables import coordinate_columns

MAX_SAMPLES = 2_000_000
_BASE = re.compile(
    r"(?:q_)?(?:(?:root|base|pelvis|floating_base)_)?(?:(?:pos|position)_?([xyz])|(?:q|quat_?|rot_)([xyzw])|([xyz]))"
)
_PARTS = ("x", "y", "z", "qx", "qy", "qz", "qw")
_CONTACT = "contact_"


def has_free_base(path: PathLike) -> bool:
    """Whether the table has a base's quaternion. That of a tool has no such name before it."""
    labels = read_columns(path, lambda label: label in ("time", "t") or label.startswith("q"), "time,q_NAME").labels
    return any(re.search(r"(root|base|pelvis)_(q|quat_?|rot_)w$", label.casefold()) for label in labels)


def read_motion(path: PathLike, model: Model) -> tuple[Samples, dict[str, Flags], Columns]:
    """Also the contacts, by frame, if it has any."""
    names, positions = model.coordinate_names, model.structure.layout.positions
    known = {spelling.casefold() for name in names for spelling in (name, f"q_{name}")}
    base = next((joint for joint in model.structure.joints if joint.quaternion_speeds == 6), None)

    def is_read(label: str) -> bool:
        return label in known or bool(re.fullmatch(r"q_?\d+|time|t", label) or (base and _BASE.fullmatch(label)))

    table = read_columns(path, is_read, "time,q_NAME")
    limit_file(table.path, "rows", len(table.lines), MAX_SAMPLES, "Split the motion.")
    if (time := table.time()) is None:
        raise table.error("there is no column 'time'", "Add one, in seconds.")
    if len(time) < FEWEST_SAMPLES:
        raise table.error(f"there are only {len(time)} rows", f"Give at least {FEWEST_SAMPLES}.")
    of_base = [coordinate.name for coordinate in base.positions] if base else []
    columns = coordinate_columns(table, [name for name in names if name not in of_base])
    if base:
        columns |= _base_columns(table, of_base)
    if strangers := [
        label for label in table.labels if label.casefold().startswith("q_") and not is_read(label.casefold())
        and label[2:].casefold() not in map(str.casefold, model.all_coordinate_names)
    ]:  # fmt: skip
        raise table.error(f"the robot has no joint for {listing(strangers)}", suggestion(strangers[0][2:], names))
    if len(columns) == len(of_base) < model.nq:
        raise table.error(f"no column names a joint, such as {names[-1]}", "Label each q_NAME, or q1, q2 and so on.")

    q, rounding = np.tile(np.clip(model.default_q, model.lower, model.upper), (len(time), 1)), []
    turns = np.array(
        [c.kind is Kind.ROTATIONAL and c.name in columns and not table.units[columns[c.name]] for c in positions]
    )
    for at, coordinate in enumerate(positions):
        if (column := columns.get(coordinate.name)) is not None:
            units = {Kind.ROTATIONAL: ANGLE, Kind.TRANSLATIONAL: LENGTH}.get(coordinate.kind)
            q[:, at] = table.numbers(column, units)
        scale = 0.0 if column is None else (units or {}).get(table.units[column], 1.0)
        rounding.append(scale * rounding_of(table.values[:, column or 0]) * bool(np.ptp(q[:, at])))
    scales = np.where(turns & _is_in_degrees(table, model, q, turns), ANGLE["deg"], 1.0)
    q *= scales
    _tidy(table, model, q, of_base)
    contacts = _contacts(table, model) if base else {}
    used = {*columns.values(), table.find("time", "t"), *(table.find(_CONTACT + frame) for frame in contacts)}
    table.report_unused(used)
    error = max(float(np.max(rounding * scales)) * (2 if base else 1), 1e-9 * max(1.0, np.abs(q).max()))
    return Samples(model, sample_times(time), q, error), contacts, table


def missing_joints(table: Columns, model: Model) -> list[str]:
    """Those that have no column."""
    joints = [name for name in model.coordinate_names if name in model.velocity_names]
    return [name for name in joints if name not in coordinate_columns(table, joints)]


def _base_columns(table: Columns, names: list[str]) -> dict[str, int]:
    loose = {}
    for at, label in enumerate(table.labels):
        if match := _BASE.fullmatch(label.casefold()):
            loose[match[1] or match[3] or f"q{match[2]}"] = at
    exact = {name: table.find(f"q_{name}", name) for name in names}
    found = {
        name: loose.get(part) if exact[name] is None else exact[name] for name, part in zip(names, _PARTS, strict=True)
    }
    if missing := [f"q_{name}" for name, at in found.items() if at is None]:
        raise table.error(f"the free base has no column {listing(missing)}", "Give its position and its quaternion.")
    return {name: at for name, at in found.items() if at is not None}


def _is_in_degrees(table: Columns, model: Model, q: Floats, turns: Flags) -> bool:
    """If radians are over a turn beyond the joints' ranges, and degrees are within them."""

    def excess(values: Floats) -> float:
        return float(np.maximum(values - model.upper, model.lower - values)[:, turns].max(initial=0))

    if is_degrees := excess(q) > 2 * np.pi and excess(np.radians(q)) < 0.5:
        message = f"The angles of {table.path.name} fit the joints' ranges only as degrees, and are read so."
        table.findings.append(info("unit_converted", message))
    return is_degrees


def _tidy(table: Columns, model: Model, q: Floats, of_base: list[str]) -> None:
    """Normalises the base's quaternion, and unwraps the joints that have no limits."""
    if of_base:
        first = model.coordinate_names.index(of_base[3])
        lengths = np.linalg.norm(q[:, first : first + 4], axis=1)
        if (wrong := np.abs(lengths - 1) > 0.05).any():
            cause = f"the base's quaternion has the length {lengths[wrong.argmax()]:.3g}"
            raise table.error(cause, "Give a unit quaternion.", wrong.argmax())
        q[:, first : first + 4] /= lengths[:, None]
    is_endless = np.isin(model.coordinate_names, list(model.structure.angles.periodic)) & np.isinf(model.upper)
    if (wraps := is_endless & (np.abs(np.diff(q, axis=0)) > 1.5 * np.pi).any(axis=0)).any():
        q[:, wraps] = np.unwrap(q[:, wraps], axis=0)
        message = f"{listing(np.array(model.coordinate_names)[wraps])} jumps by whole turns, which are taken out."
        table.findings.append(info("turns_unwrapped", message))


def _contacts(table: Columns, model: Model) -> dict[str, Flags]:
    frames, found = {frame.casefold(): frame for frame in model.frame_names}, {}
    meanings = {
        "0": False,
        "0.0": False,
        "0,0": False,
        "false": False,
        "1": True,
        "1.0": True,
        "1,0": True,
        "true": True,
    }
    for at, label in enumerate(table.labels):
        if not label.casefold().startswith(_CONTACT):
            continue
        if (name := label[len(_CONTACT) :]).casefold() not in frames:
            raise table.error(f"{label!r} names no frame of the robot", suggestion(name, model.frame_names))
        cells = [meanings.get(re.sub(r"(?<=[.,]0)0+$", "", cell.casefold())) for cell in table.texts[at]]
        if None in cells:
            raise table.error(f"{label!r} is {table.texts[at][cells.index(None)]!r}", "Give 0 or 1.", cells.index(None))
        found[frames[name.casefold()]] = np.array(cells, bool)
    return found


def write_motion(path: Path, samples: Samples, feet: Sequence[str], contacts: Flags) -> None:
    joints = zip((f"q_{name}" for name in samples.model.coordinate_names), samples.q.T, strict=True)
    touching = zip((_CONTACT + frame for frame in feet), contacts.T.astype(int), strict=True)
    write_csv(path, [("time", samples.time), *joints, *touching])
