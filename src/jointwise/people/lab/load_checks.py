"""Whether a measured load can belong to the body and the motion that it is given with."""

from collections.abc import Iterator

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.errors import InputError, suggestion
from ...base.findings import Finding, warn
from ...base.trial import ExternalForce
from ...dynamics.loads import Load
from ...model.model import Model
from .feet import joint_centre

FAR = 1.0  # m; a load's point is rarely farther from the origin of its body.


def check_load(model: Model, load: ExternalForce, start: float, end: float, leeway: float = 0.0) -> None:
    """Refuse a load on a body that the model lacks, or one that does not cover the motion from `start` to `end`."""
    if not isinstance(load, ExternalForce):
        raise InputError(f"forces holds a {type(load).__name__}", "Pass a list of jointwise.ExternalForce.")
    for frame in filter(None, (load.body, load.force_frame, load.point_frame)):
        if frame not in model.frame_names:
            raise InputError(
                f"the force {load.name!r} names the body {frame!r}, which the model lacks",
                suggestion(frame, model.frame_names),
            )
    check_coverage(repr(load.name), load.time, start, end, leeway)


def covers(time: Floats, at: Floats) -> Flags:
    slack = 1e-3 + min(float(np.ptp(time)) / max(len(time) - 1, 1), 0.05)  # One sample, and rounded stamps.
    return (at >= time[0] - slack) & (at <= time[-1] + slack)


def check_coverage(name: str, time: Floats, start: float, end: float, leeway: float = 0.0) -> None:
    """Forces also pass if they would cover the motion once their clock is moved by up to `leeway` s."""
    shift = np.clip(max(time[0] - start, 0) + min(time[-1] - end, 0), -leeway, leeway)
    if not covers(time - shift, np.array([start, end])).all():
        raise InputError(
            f"the forces do not cover the motion: {name} runs from {time[0]:g} to {time[-1]:g} s, "
            f"and the motion from {start:g} to {end:g} s",
            "Narrow the time range, or check that both files belong to one trial and share a clock.",
        )


def check_units(load: ExternalForce, in_world: Load, origin: Floats, threshold: float) -> None:
    """Force files state no units, and plates often give mm and N mm. `origin` is that of the load's body."""
    force, torque, point = (np.asarray(part, dtype=float) for part in (in_world.force, in_world.torque, in_world.point))
    loaded = (np.linalg.norm(force, axis=1) > threshold) & np.isfinite(np.hstack([torque, point, origin])).all(axis=1)
    if not loaded.any():
        return

    def typical(vectors: Floats) -> float:
        return float(np.median(np.linalg.norm(vectors[loaded], axis=1)))

    if (reach := typical(point - origin)) > 10 * FAR:
        raise InputError(
            f"the force {load.name!r} acts {reach:.0f} m from its body {load.body!r}",
            'Its points are probably in millimetres: convert them, or for `analyze` set point_unit = "mm".'
            if typical(point / 1000 - origin) < 2 * FAR
            else "Check the unit of its points, and that forces and markers share their origin.",
        )
    # A free moment is about 0.005 m times the force, and one about a plate's origin at most 0.5 m times.
    if (lever := typical(torque) / typical(force)) > 0.8 * FAR:
        raise InputError(
            f"the torque of {load.name!r} is typically {lever:.3g} m times its force",
            'It is probably in N mm: convert it, or for `analyze` set torque_unit = "Nmm".',
        )


def review_body(model: Model, load: ExternalForce, q: Floats, point: Floats) -> Iterator[Finding]:
    """Exchanged feet leave the residuals as they are, but not the distances. q and point are of loaded samples."""
    carrier = model.structure.compiled.frames[model.structure.frame(load.body)].body
    parents = {joint.child: joint.parent for joint in model.structure.joints}

    def chain(body: str) -> list[str]:
        bodies = [body]
        while bodies[-1] in parents:
            bodies.append(parents[bodies[-1]])
        return bodies[:-1]

    limb = {body for body in parents if carrier in chain(body)} | set(chain(carrier))
    reach = {body: np.linalg.norm(joint_centre(model, q, body) - point, axis=1) for body in parents}
    if not len(q) or not limb or limb == set(parents):
        return
    nearest = np.min([reach[body] for body in limb], axis=0)
    rival = min(set(parents) - limb, key=lambda body: (np.median(reach[body]), body))
    if (share := float(np.mean(reach[rival] < nearest - 0.05))) > 0.5:
        message = (
            f"The force {load.name!r} is applied to {load.body!r}, but acts nearer to {rival!r} in {share:.0%} of "
            "its contact."
        )
        yield warn("force_on_wrong_body", f"{message} Check which body it is given to.", share)
