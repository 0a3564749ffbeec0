"""The lengths, speeds and moment arms of muscles, ligaments and springs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import Floats, as_floats
from ..base.engine import core
from ..base.errors import InputError, listing
from ..base.findings import Finding, announce, info, warn
from ..model.forces.path_compiler import compile_paths
from ..model.forces.paths import ForcePath, Shape, Wrap
from ..model.model import Model, require_model


def muscle_lengths(model: Model, q: ArrayLike) -> Floats:
    """The length of each of `model.muscle_names` from origin to insertion, (..., muscles), m.

    Warns of paths that may differ from OpenSim's. A pose with NaN gives NaN for the muscles that it affects.

    Raises:
        UnsupportedError: A path needs a kind of point or surface that jointwise does not implement.
    """
    paths, findings = muscle_paths(model)
    announce(findings)
    return paths.lengths(q)


def moment_arms(model: Model, q: ArrayLike) -> Floats:
    """Minus the exact derivative of `muscle_lengths` by each velocity's coordinate, (..., muscles, nv), m or m/m.

    Coupled coordinates and moving points follow along. An arm about a joint that the muscle does not cross is zero.
    Muscle forces f give the generalised forces `f @ arms`.
    """
    paths, findings = muscle_paths(model)
    announce(findings)
    return lengths_and_arms(model, paths, q)[1]


def muscle_speeds(model: Model, q: ArrayLike, v: ArrayLike) -> Floats:
    """How fast each muscle's path lengthens, (..., muscles), m/s, at the velocity v, (..., nv)."""
    paths, findings = muscle_paths(model)
    announce(findings)
    arms, v = lengths_and_arms(model, paths, q)[1], as_floats(v, "v", (model.nv,))
    try:
        return path_speeds(arms, v)
    except ValueError:
        raise InputError(f"the batch axes of q, {arms.shape[:-2]}, and of v, {v.shape[:-1]}, do not match") from None


def muscle_paths(model: Model) -> tuple[core.PathSet, list[Finding]]:
    """The muscles' paths for the core, and their `approximations`."""

    def build() -> tuple[core.PathSet, list[Finding]]:
        return complete_paths(model, model.muscle_names, model.structure.muscle_paths), approximations(
            model.structure.muscle_paths
        )

    require_model(model)
    return model.structure.remember("muscle paths", build)


def complete_paths(model: Model, names: Sequence[str], paths: Sequence[ForcePath]) -> core.PathSet:
    """Refuses a path that lacks anything."""
    for name, path in zip(names, paths, strict=True):
        for element in path.lacking:
            raise model.structure.refusal(f"the length of {name!r}", element)
    return compile_paths(model, paths)


def lengths_and_arms(model: Model, paths: core.PathSet, q: ArrayLike) -> tuple[Floats, Floats]:
    """(..., paths) and (..., paths, nv), in one pass."""
    both = paths.measure(q)
    count = both.shape[-1] // (1 + model.nv)
    return both[..., :count], both[..., count:].reshape(*both.shape[:-1], count, model.nv)


def path_speeds(arms: Floats, v: Floats) -> Floats:
    """An unknown velocity spoils only the paths that cross its joint."""
    unknown = np.isnan(v)
    speeds: Floats = -(arms @ np.where(unknown, 0.0, v)[..., None])[..., 0]
    if unknown.any():
        speeds[(np.abs(arms) @ unknown[..., None])[..., 0] > 0] = np.nan
    return speeds


def approximations(paths: Sequence[ForcePath]) -> list[Finding]:
    """Where these lengths are known to part from OpenSim's in some poses."""
    findings, wraps = [], [wrap for path in paths for wrap in path.wraps]
    if names := dict.fromkeys(wrap.surface.name for wrap in wraps if _is_ambiguous(wrap)):
        message = (
            f"Paths over {listing(names)} may in some poses go round another side than in OpenSim. That holds for a "
            "torus, a sphere with a quadrant, and an ellipsoid by the axial method."
        )
        findings.append(warn("wrap_approximate", message))
    if names := dict.fromkeys(w.surface.name for w in wraps if w.surface.shape is Shape.ELLIPSOID and w.surface.side):
        message = f"A path that meets the closed half of {listing(names)} may, rarely, go round it unlike OpenSim's."
        findings.append(info("wrap_approximate", message))
    if names := dict.fromkeys(wrap.surface.name for path in paths if len(path.wraps) > 1 for wrap in path.wraps):
        message = (
            f"Where a path touches two surfaces at once ({listing(names)}), OpenSim 4.6 reports a length that is some "
            "millimetres from that of its own path. Here it is the length of the path."
        )
        findings.append(info("several_wraps", message))
    return findings


def _is_ambiguous(wrap: Wrap) -> bool:
    if wrap.surface.shape is Shape.ELLIPSOID:
        return wrap.method == "axial"
    return wrap.surface.shape is Shape.TORUS or (wrap.surface.shape is Shape.SPHERE and wrap.surface.side is not None)


def path_lengths(model: Model, paths: Sequence[ForcePath], q: ArrayLike) -> Floats:
    """(..., len(paths)), m. What a path lacks is left out of it."""
    return compile_paths(model, paths).lengths(q)
