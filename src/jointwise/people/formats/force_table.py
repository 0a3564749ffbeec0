"""Force plates from a MOT or STO file alone: its labels say which columns belong together."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from ...base.arrays import Floats
from ...base.errors import FileFormatError, InputError, listing
from ...base.findings import Finding, describe_frames, info, warn
from ...base.recording import ForcePlate
from ...base.trial import MarkerData
from ...io.text.files import PathLike, as_path
from ...io.text.units import LENGTH, TORQUE
from ..lab.force_readings import about_fixed_point, units_under_markers
from .storage import read_table

_LOADED = 20.0  # N. Under less, a centre of pressure is mostly noise.
_WILD = 0.3  # m, beyond the box around a plate's loaded points.
_LARGEST = 1e15  # Anything larger is a filler, or a division by no force.
_UNITS = {"point": {"m": 1.0, "mm": 1 / LENGTH["mm"]}, "torque": {"Nm": 1.0, "Nmm": 1 / TORQUE["nmm"]}}
# Sizes up to the first are clearly SI, and those over the second clearly not. See `_sizes`.
_CLEAR = {"point": (10.0, 100.0), "torque": (0.8, 0.8)}
_WORDS = re.compile(r"(.*)(force|torque|moment)(|.*?[^a-z]|.*?[^a-z][a-z](?=[vpm]))([vpm]?)[_.]?([xyz])")
_LETTERS = re.compile(r"([fpm])(\d+)[_.]([123xyz])")
_PARTS = {"f": "force", "p": "point", "m": "torque"}
_USE_XML = "Give an external-loads XML file that names the columns of each force."


def read_force_table(
    path: PathLike, point_unit: str | None = None, torque_unit: str | None = None, markers: MarkerData | None = None
) -> tuple[list[ForcePlate], list[Finding]]:
    """Read a MOT or STO file of forces, points and torques, all in the laboratory's axes.

    Args:
        path: The file, with labels such as `ground_force_vx`, `ground_force_px` and `ground_torque_x`,
            or `f1_1`, `p1_1` and `m1_1`.
        point_unit: "m" or "mm". By default it is inferred, and reported.
        torque_unit: "Nm" or "Nmm". Likewise.
        markers: Of the same trial. Units that the sizes suggest must then put the load under a marker.

    Returns:
        The plates, in the order of their columns, and all that was guessed or repaired.

    Raises:
        FileFormatError: The file is malformed, its labels cannot be grouped, or the unit of its points is unclear.
    """
    path, given = as_path(path), {"point": point_unit, "torque": torque_unit}
    for part, unit in given.items():
        if unit is not None and not (isinstance(unit, str) and unit in _UNITS[part]):
            raise InputError(f"{part}_unit is {unit!r}", f"Give {' or '.join(map(repr, _UNITS[part]))}.")
    table = read_table(path)
    findings = list(table.findings)
    groups = _group(table.names, path, findings)
    absurd = np.abs(table.values) > _LARGEST
    if (frames := np.asarray(absurd.any(axis=1))).any():
        message = f"{path.name} has infinite or absurd values in {describe_frames(table.time, frames)}."
        findings.append(warn("load_infinite", f"{message} They count as missing."))
    values = np.where(absurd, np.nan, table.values)
    force, point, torque = (  # Each (n_plates, n, 3).
        np.array([values[:, parts[part]] if part in parts else np.zeros((len(values), 3)) for parts in groups.values()])
        for part in _PARTS.values()
    )
    sizes = _sizes(force, point, torque)
    usual = _likely("point", sizes.get("point")), _likely("torque", sizes.get("torque"))
    choices = [_UNITS[part] if unit is None else {unit: _UNITS[part][unit]} for part, unit in given.items()]
    settled = units_under_markers(table.time, (force, point, torque), choices, usual, markers)
    if settled:
        message = f"In {path.name}, only points in {settled[0]} and torques in {settled[1]} put the load under a foot."
        findings.append(info("force_units_found", message))
        point, torque = point / _UNITS["point"][settled[0]], torque / _UNITS["torque"][settled[1]]
    else:
        point /= _divisor("point", point_unit, sizes.get("point"), path, findings)
        torque /= _divisor("torque", torque_unit, sizes.get("torque"), path, findings)
    for at, name in enumerate(groups):
        if (centre := about_fixed_point(force[at], point[at], torque[at])) is not None:
            torque[at] -= np.cross(point[at] - centre, force[at])
            message = (
                f"In {path.name}, the torques of plate {name!r} are not free moments at the centre of pressure, but "
                "moments about one fixed point. They are read so."
            )
            findings.append(info("torque_reference_found", message))
    plates = [_plate(name, table.time, force[at], point[at], torque[at], findings) for at, name in enumerate(groups)]
    return plates, findings


def _meaning(label: str) -> tuple[str, str, int] | None:
    """The plate, the part and the axis that a label stands for."""
    label = label.lower()
    if match := _LETTERS.fullmatch(label):
        return match[2], _PARTS[match[1]], "xyz123".index(match[3]) % 3
    if match := _WORDS.fullmatch(label):
        before, word, after, letter, axis = match.groups()
        words = re.findall(r"[^\W\d_]+|\d+", f"{before} {after}")
        plate = "_".join(word for word in words if word not in ("ground", "reaction", "free")) or "ground"
        return plate, _PARTS.get(letter, "force" if word == "force" else "torque"), "xyz".index(axis)
    return None


def _group(labels: tuple[str, ...], path: Path, findings: list[Finding]) -> dict[str, dict[str, list[int]]]:
    """The x, y and z columns of each part of each plate. Repeats of a label go to further plates, in order."""
    found: dict[tuple[str, int], dict[str, list[int]]] = {}
    seen, unused = Counter[tuple[str, str, int]](), []
    for at, label in enumerate(labels):
        if meaning := _meaning(label):
            plate, part, axis = meaning
            found.setdefault((plate, seen[meaning]), {}).setdefault(part, [-1] * 3)[axis] = at
            seen[meaning] += 1
        else:
            unused.append(label)
    if not found:
        raise FileFormatError(f"no label names a force (they are {listing(labels, most=6)})", _USE_XML, path=path)
    groups: dict[str, dict[str, list[int]]] = {}
    for (plate, repeat), parts in found.items():
        # A torque may be absent, unless it is unclear which of the plates with these labels has one.
        needed = ["force", "point", *(["torque"] if any(seen[plate, "torque", axis] for axis in range(3)) else [])]
        if lacking := [part for part in needed if -1 in parts.get(part, [-1])]:
            label = labels[max(next(iter(parts.values())))]
            cause = f"the labels cannot be grouped: {label!r} has no complete {' or '.join(lacking)} to go with it"
            raise FileFormatError(cause, _USE_XML, path=path)
        name = f"{plate}_{repeat + 1}" if repeat else plate
        while name in groups or (repeat and (name, 0) in found):
            name += "_"
        groups[name] = parts
        if repeat:
            message = f"Labels repeat in {path.name}. They are matched in order, and a repeat is called {name!r}."
            findings.append(info("repeated_labels", message))
        if "torque" not in parts:
            findings.append(warn("no_torque", f"{path.name} has no torque for plate {name!r}; it is taken as zero."))
    if unused:
        message = f"Columns of {path.name} that name no force, point or torque are left out: {listing(unused)}."
        findings.append(warn("unused_columns", message, len(unused)))
    return groups


def _sizes(force: Floats, point: Floats, torque: Floats) -> dict[str, float]:
    """Under load, in the file's numbers: how far the points reach or spread, and torque over force.

    Quantiles keep out the spikes at the ends of a contact. A part that is never more than zero has no size.
    """
    load = np.linalg.norm(force, axis=-1)
    loaded, sizes = load > _LOADED, {}
    points = point[loaded & np.isfinite(point).all(axis=-1)]
    if points.any():
        low, high = np.quantile(points, [0.05, 0.95], axis=0)
        sizes["point"] = float(np.max([-low, high, high - low]))
    levers = np.linalg.norm(torque[loaded], axis=-1) / load[loaded]
    if (levers > 0).any():
        sizes["torque"] = float(np.quantile(levers[levers > 0], 0.75))
    return sizes


def _likely(part: str, size: float | None) -> str | None:
    """The unit that the size suggests; None if it leaves both open."""
    (si, small), (low, high) = _UNITS[part], _CLEAR[part]
    return si if size is None or size <= low else small if size > high else None


def _divisor(part: str, unit: str | None, size: float | None, path: Path, findings: list[Finding]) -> float:
    """The file's units of a point or a torque in one SI unit."""
    (si, small), likely = _UNITS[part], _likely(part, size)
    if size is None:
        return _UNITS[part][unit or si]
    evidence = f"points reach {size:.3g}" if part == "point" else f"torques are about {size:.3g} times the force"
    if unit is None:
        if likely is None:
            cause = f"the loaded {evidence}, which may be {si} or {small}"
            raise FileFormatError(cause, f"Set {part}_unit to {si!r} or {small!r}.", path=path)
        unit, report = likely, info if likely == si else warn
        findings.append(
            report(f"{part}_unit_inferred", f"In {path.name}, {evidence}, so {unit} is assumed.", size, unit)
        )
    elif likely not in (None, unit):
        message = f"In {path.name}, {evidence}, which suggests {likely}. They are read in {unit}, as given."
        findings.append(warn(f"{part}_unit_doubtful", message, size, unit))
    return _UNITS[part][unit]


def _plate(
    name: str, time: Floats, force: Floats, point: Floats, torque: Floats, findings: list[Finding]
) -> ForcePlate:
    load = np.linalg.norm(force, axis=1)
    light = load <= _LOADED  # False where the force is unknown.
    points = point[(load > _LOADED) & np.isfinite(point).all(axis=1)]
    moment = torque + np.cross(point, force)
    unknown = np.isnan(moment).any(axis=1)
    moment[unknown] = np.nan
    if points.size:
        surface = np.median(points, axis=0)
        far = ((point < points.min(axis=0) - _WILD) | (point > points.max(axis=0) + _WILD)).any(axis=1)
    else:
        surface, far = np.full(3, np.nan), np.ones(len(time), bool)
        findings.append(info("plate_unloaded", f"Plate {name!r} never has a point under more than {_LOADED:g} N."))
    blank, wild, lost = light & unknown, light & ~unknown & far & (load > 0), unknown & ~light
    for code, flags, fault in ("swing_nan", blank, "no point or torque"), ("swing_point", wild, "a wild point"):
        if flags.any():
            force[flags] = moment[flags] = 0
            message = f"Plate {name!r} has {fault} under at most {_LOADED:g} N in {describe_frames(time, flags)}."
            findings.append(info(code, f"{message} It counts as unloaded there.", int(flags.sum())))
    if lost.any():
        message = f"The load on plate {name!r} is not known in {describe_frames(time, lost)}, where values are missing."
        findings.append(warn("load_missing", message, int(lost.sum())))
    return ForcePlate(name, time, force, moment, surface, points=np.where((light | unknown)[:, None], surface, point))
