"""Force plates of a C3D file, types 1 to 4, as wrenches about the laboratory's origin.

P is a plate's frame: at the centre of its top surface, with z into the plate and corner 1 at +x +y.
"""

import re

import numpy as np

from ...base.arrays import Floats, freeze
from ...base.findings import info
from ...base.recording import ForcePlate
from ...base.trial import Table
from ...io.text.units import LENGTH
from .c3d_file import C3dFile

_CHANNELS = {1: 6, 2: 6, 3: 8, 4: 6}  # By type.
_LOADED = 100.0  # N. Under less, a baseline can put the centre of pressure anywhere.
_RIM = 0.03  # m beyond the edge, for the error of a centre of pressure.


class _UnusableError(Exception):
    """One plate cannot be read; the rest of the file can."""


def plate_count(file: C3dFile) -> int:
    used = file.number("FORCE_PLATFORM:USED", len(file.numbers("FORCE_PLATFORM:TYPE")))
    return int(min(used, 255)) if used > 0 else 0


def read_plates(file: C3dFile, analog: Table, units: tuple[str, ...], metres: float) -> tuple[ForcePlate, ...]:
    """Every plate that can be read, named by its number; `metres` is the file's unit of length."""
    plates = []
    for at in range(plate_count(file)):
        try:
            (kind,) = _parameter(file, "TYPE", at, 1)
            if kind in _CHANNELS:
                plates.append(_plate(file, at, int(kind), analog, units, metres))
            else:
                sentence = f"plate {at + 1} has type {kind:g}, and is left out: only types 1 to 4 are known."
                file.warn("unknown_plate_type", sentence, float(kind))
        except _UnusableError as error:
            file.warn("unusable_plate", f"plate {at + 1} is left out: {error}.")
    return tuple(plates)


def _parameter(file: C3dFile, name: str, at: int, count: int, stride: int = 0) -> Floats:
    values = file.numbers(f"FORCE_PLATFORM:{name}")[at * (stride or count) :][:count]
    if len(values) < count or not np.isfinite(values).all():
        raise _UnusableError(f"FORCE_PLATFORM:{name} has no valid entry for it")
    return values


def _plate(file: C3dFile, at: int, kind: int, analog: Table, units: tuple[str, ...], metres: float) -> ForcePlate:
    rows = file.shape("FORCE_PLATFORM:CHANNEL")
    channels = _parameter(file, "CHANNEL", at, _CHANNELS[kind], rows[0] if len(rows) > 1 else 0)
    if not ((channels >= 1) & (channels <= len(analog.names))).all():
        raise _UnusableError("it names analog channels that the file lacks")
    columns = channels.astype(int) - 1
    signals = analog.values[:, columns]
    corners = _parameter(file, "CORNERS", at, 12).reshape(4, 3) * metres
    R_WP, centre = _axes(corners), corners.mean(axis=0)
    origin = _parameter(file, "ORIGIN", at, 3) * metres
    if kind != 1 and origin[2] > 0:
        origin = origin * [1, 1, -1] if kind == 3 else -origin
        message = f"In {file.path.name}, the origin of plate {at + 1} is reversed, to put its sensor below the surface."
        file.findings.append(info("plate_origin_reversed", message))
    if kind == 4:
        signals = signals @ _calibration(file, at).T
    half = np.abs((corners - centre) @ R_WP).max(axis=0)[:2]
    if kind == 3:
        force, moment = _four_sensors(signals, origin)
        moment = _corrected(file, at, force, moment, half)
        readings = [moment] if origin[:2].all() else []
    else:
        force, rest = signals[:, :3], signals[:, 3:] * metres
        if kind != 4:  # The units of type 4 are those before calibration.
            rest *= _unit_factors(file, at, [units[column] for column in columns[3:]], metres)
        if kind == 1:  # The centre of pressure and the free moment. The former may be NaN without a load.
            point = np.where((force == 0).all(axis=1, keepdims=True), 0, rest * [1, 1, 0])
            rest = np.cross(point, force) + np.outer(rest[:, 2], [0, 0, 1])
        # ORIGIN leads from the sensor to the centre of the surface. Some writers reverse it, or have applied it.
        offsets = [origin * [sign, sign, kind != 1] for sign in ((0, 1, -1) if kind == 1 else (1, -1, 0))]
        readings = [rest - np.cross(offset, force) for offset in offsets[: 3 if origin[:2].any() else 1]]
    moment = _on_the_plate(file, at, force, readings, half)
    force = force @ R_WP.T
    moment = moment @ R_WP.T + np.cross(centre, force)
    plate = ForcePlate(str(at + 1), analog.time, force, moment, centre, corners)
    freeze(plate)
    return plate


def _centre_of_pressure(force: Floats, moment: Floats) -> Floats:
    """(n, 2), in P."""
    return np.column_stack([-moment[:, 1], moment[:, 0]]) / force[:, 2:]


def _on_the_plate(file: C3dFile, at: int, force: Floats, readings: list[Floats], half: Floats) -> Floats:
    """Of the moments that the file may mean, the format's own first, the one that puts the load on the plate."""
    if not readings:
        sentence = f"ORIGIN does not say where the sensors of plate {at + 1} are, so it gives a force but no moment."
        file.warn("plate_moment_unknown", sentence)
        return np.full_like(force, np.nan)
    load = np.nan_to_num(np.abs(force[:, 2]))
    rows = (load > max(_LOADED, 0.3 * load.max(initial=0))) & np.isfinite(readings[0]).all(axis=1)
    if not rows.any():
        return readings[0]
    on_plate = [(np.abs(_centre_of_pressure(force[rows], m[rows])) <= half + _RIM).all(axis=1).mean() for m in readings]
    fitting = [n for n, share in enumerate(on_plate) if share > 0.5 and share > max(on_plate) - 0.1]
    if 0 in fitting:
        return readings[0]
    if len(fitting) == 1:
        message = (
            f"In {file.path.name}, ORIGIN as the format defines it puts the load off plate {at + 1}. It is read in the "
            "one way that puts the load on the plate."
        )
        file.findings.append(info("plate_origin_reversed", message))
        return readings[fitting[0]]
    sentence = (
        f"the centre of pressure of plate {at + 1} lies off the plate, so it gives a force but no moment. Check its "
        "ORIGIN, CORNERS and calibration, and the unit of its moments."
    )
    file.warn("plate_moment_unknown", sentence)
    return np.full_like(force, np.nan)


def _corrected(file: C3dFile, at: int, force: Floats, moment: Floats, half: Floats) -> Floats:
    """With Kistler's correction of the centre of pressure, for the bending of the top plate.

    In mm, x is too large by (p1 y^4 + p2 y^2 + p3) x^3 + (p4 y^4 + p5 y^2 + p6) x, and y likewise.
    """
    factors = file.numbers("FORCE_PLATFORM:FPCOPPOLY")[12 * at :][:12]
    if len(factors) < 12 or not factors.any() or not np.isfinite(factors).all():
        return moment
    point = 1000 * np.clip(np.nan_to_num(_centre_of_pressure(force, moment)), -half, half)  # It holds on the plate.
    errors = [
        np.polyval(cubic, across**2) * along**3 + np.polyval(linear, across**2) * along
        for (cubic, linear), along, across in zip(factors.reshape(2, 2, 3), point.T, point.T[::-1], strict=True)
    ]
    message = f"The centre-of-pressure correction that {file.path.name} has for plate {at + 1} is applied."
    file.findings.append(info("plate_corrected", message))
    return moment - np.column_stack([errors[1], -errors[0], np.zeros(len(force))]) * force[:, 2:] / 1000


def _axes(corners: Floats) -> Floats:
    x = corners[0] - corners[1]
    z = np.cross(x, corners[0] - corners[3])
    if not np.linalg.norm(z) > 1e-10:
        raise _UnusableError("its corners enclose no area")
    axes = np.column_stack([x, np.cross(z, x), z])
    return axes / np.linalg.norm(axes, axis=0)


def _calibration(file: C3dFile, at: int) -> Floats:
    """(6, 6), from channels to force and moment. Plates of other types may make the stored matrices larger."""
    rows, columns = (*file.shape("FORCE_PLATFORM:CAL_MATRIX"), 0, 0)[:2]
    if min(rows, columns) < 6:
        raise _UnusableError("it has no 6 by 6 calibration matrix")
    matrix = _parameter(file, "CAL_MATRIX", at, rows * columns).reshape(columns, rows)[:6, :6]
    if not matrix.any():
        raise _UnusableError("its calibration matrix is zero")
    return matrix if file.strings("FORCE_PLATFORM:MATRIX_STORE", 1)[0].upper() == "BYROW" else matrix.T


def _unit_factors(file: C3dFile, at: int, labels: list[str], metres: float) -> Floats:
    """Corrections for channels labelled with another length than the points', such as N m beside mm."""
    lengths = [re.sub(r"^nt?[ .*-]?", "", label.lower()) for label in labels]
    factors = np.array([LENGTH.get(length, metres) / metres for length in lengths])
    if not np.allclose(factors, 1):
        sentence = f"plate {at + 1} has channels in {', '.join(labels)}, unlike the points; their labels are trusted."
        file.warn("plate_units", sentence)
    return factors


def _four_sensors(signals: Floats, origin: Floats) -> tuple[Floats, Floats]:
    """Type 3: sensors 1 to 4 lie at (a, b), (-a, b), (-a, -b) and (a, -b), and the surface at `top` from them."""
    x12, x34, y14, y23, z1, z2, z3, z4 = signals.T
    a, b, top = origin
    force = np.column_stack([x12 + x34, y14 + y23, z1 + z2 + z3 + z4])
    moment = np.column_stack([b * (z1 + z2 - z3 - z4), a * (z2 + z3 - z1 - z4), b * (x34 - x12) + a * (y14 - y23)])
    return force, moment - np.cross([0, 0, top], force)
