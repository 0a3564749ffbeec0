"""`jointwise fk` and `jointwise ik`: from typed numbers or a CSV file to a table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...base.arrays import Floats
from ...base.errors import InputError, listing
from ...base.findings import Finding, Severity, info, warn
from ...ik.pose.branches import solve_ik_all
from ...ik.pose.solve import solve_ik
from ...ik.pose.solver import IKSolver
from ...io.text.columns import Columns
from ...kinematics.chains import Chain, Match, chain_of
from ...kinematics.poses import forward_kinematics
from ...model.description import Kind
from ...model.model import Model
from ...numerics.quaternions import make_pose, split_pose
from ...numerics.rounding import limit_slack, pose_rounding
from ..formats.tables import read_configurations, read_targets

if TYPE_CHECKING:
    from ...collision.scene import CollisionScene

_POSE_LABELS = ("x", "y", "z", "qx", "qy", "qz", "qw")


@dataclass(frozen=True, eq=False)
class PoseTable:
    columns: list[tuple[str, Any]]
    findings: list[Finding]
    failures: int = 0


def forward_table(model: Model, frame: str, source: Path | Sequence[float], degrees: bool) -> PoseTable:
    """The frame's pose for each row of joint values."""
    chain, table = chain_of(model, frame, "pose", "z"), None
    if isinstance(source, Path):
        needed = [model.coordinate_names[at] for at in chain.positions if at is not None]
        q, table = read_configurations(source, model, needed, degrees)
    else:
        q = _typed_q(chain, source, degrees, "--q")[None]
    findings = [*(table.findings if table else ()), *_check_angles(model, q, table)]
    numbers = np.hstack(split_pose(forward_kinematics(model, q, frame)))
    return PoseTable([*_time_column(table), *zip(_POSE_LABELS, numbers.T, strict=True)], findings)


def inverse_table(
    model: Model,
    frame: str,
    source: Path | Sequence[float],
    *,
    start: Sequence[float] | None,
    match: Match | None,
    axis: str,
    every_branch: bool,
    degrees: bool,
    scene: "CollisionScene | None",
) -> PoseTable:
    """A row for each target, or for each of its branches. Joint values are blank where there is no solution."""
    poses, has_rotations, table, rounding = _targets(source)
    findings = list(table.findings) if table else []
    if not has_rotations and match not in (None, "position"):
        raise InputError(
            f"matching the {match} needs a rotation",
            "Add qx qy qz qw, or use --match position.",
            path=table.path if table else None,
        )
    if not has_rotations and not match:
        findings.append(info("position_only", "There is no rotation, so only the position is matched."))
    match = match or ("pose" if has_rotations else "position")
    chain = chain_of(model, frame, match, axis)
    if chain.tasks[0].has_position:
        refuse_millimetres(chain, poses, table)
    seed = model.default_q if start is None else _typed_q(chain, start, degrees, "--start")
    findings += _check_angles(model, seed[None], None)

    result = solve_ik(model, frame, poses, seed, match=match, axis=axis, scene=scene)
    if rounding > IKSolver.position_tolerance and not result.success.all():
        # Rounding takes a pose off what a short arm can reach, or beyond a limit. The best fit comes first.
        solver = IKSolver(position_tolerance=rounding, orientation_tolerance=rounding)
        nearest = np.where(np.isnan(result.q), seed, result.q)
        again = solve_ik(model, frame, poses, nearest, match=match, axis=axis, scene=scene, solver=solver)
        if gained := int((again.success & ~result.success).sum()):
            message = (
                f"{gained} of the targets can be met only to within {rounding:.1g} m and rad, as they are rounded."
            )
            findings.append(info("targets_rounded", message, rounding))
            result = again
    target, q, solved, extra = np.arange(len(poses)), result.q, result.success, []
    if every_branch:
        found = solve_ik_all(model, frame, poses, seed, match=match, axis=axis, scene=scene)
        padded = np.concatenate([found.q, result.q[:, None]], axis=1)
        target, rank = np.nonzero(np.arange(padded.shape[1]) < np.maximum(found.count, 1)[:, None])
        q = padded[target, np.where(found.count[target] > 0, rank, -1)]
        solved = result.success | (found.count > 0)
        extra = [("branch", rank + 1), ("set", np.where(found.complete, "complete", "sampled")[target])]
    failed = np.flatnonzero(~solved)
    for n, reason in zip(failed[:5], result.reason[failed[:5]] if failed.size else (), strict=True):
        place = f"{table.path.name}:{table.lines[n]}: " if table else ""
        findings.append(Finding(str(result.status[n]), Severity.FAIL, f"{place}{reason}"))

    shown = np.where(solved[target, None], q, np.nan) / _scales(model, degrees)
    unit = [" (deg)" if scale != 1 else "" for scale in _scales(model, degrees)]
    columns = [("target", target + 1)] * (len(poses) > 1) + [(name, time[target]) for name, time in _time_column(table)]
    columns += [*extra, ("status", np.where(solved, "solved", result.status.astype(str))[target])]
    columns += [(f"q_{name}{unit[at]}", shown[:, at]) for at, name in enumerate(model.coordinate_names)]
    if not every_branch:
        columns += [("position_error", result.position_error), ("orientation_error", result.orientation_error)]
    return PoseTable(columns, findings, len(failed))


def refuse_millimetres(chain: Chain, poses: Floats, table: Columns | None) -> None:
    """If all targets are far beyond the arm, and would not be in metres."""
    seen = forward_kinematics(chain.model, chain.probes, chain.model.frame_names[chain.tasks[0].frame])[:, :3, 3]
    reach = np.linalg.norm(seen, axis=-1).max() + chain.length
    distances = np.linalg.norm(poses[:, :3, 3], axis=-1)
    if np.median(distances) > 30 * reach and distances.max() < 1000 * reach and not chain.model.structure.angles.root:
        raise InputError(
            f"the targets are about {np.median(distances):.0f} m away, far beyond the arm: they seem to be in "
            "millimetres",
            "Give metres" + (', or label the columns like "x (mm)".' if table else "."),
            path=table.path if table else None,
        )


def _targets(source: Path | Sequence[float]) -> tuple[Floats, bool, Columns | None, float]:
    if isinstance(source, Path):
        targets = read_targets(source)
        return targets.poses, targets.has_rotations, targets.table, targets.rounding
    if len(source) not in (3, 7):
        raise InputError(f"--pose has {len(source)} numbers", "Give x y z qx qy qz qw, or x y z alone.")
    if (length := math.hypot(*source[3:])) and abs(length - 1) > 0.1:
        raise InputError(f"the quaternion has the length {length:.3g}", "Give x y z, and then a unit qx qy qz qw.")
    return (
        make_pose(source[:3], source[3:] or None)[None],
        len(source) == 7,
        None,
        pose_rounding(source[:3], source[3:]),
    )


def _scales(model: Model, degrees: bool) -> Floats:
    return np.array(
        [math.pi / 180 if degrees and c.kind is Kind.ROTATIONAL else 1.0 for c in model.structure.layout.positions]
    )


def _typed_q(chain: Chain, values: Sequence[float], degrees: bool, option: str) -> Floats:
    """From a number for each coordinate, or for each of those that move the frame."""
    model, q = chain.model, chain.model.default_q.copy()
    of_chain = [at for at in chain.positions if at is not None]
    gives_all = len(values) == model.nq or not of_chain or len(of_chain) < len(chain.moving)
    at = list(range(model.nq)) if gives_all else sorted(of_chain)
    if len(values) != len(at):
        names = listing((model.coordinate_names[i] for i in at), most=50)
        raise InputError(f"{option} has {len(values)} numbers, where {len(at)} are needed", f"Give {names}.")
    q[at] = np.multiply(values, _scales(model, degrees)[at])
    return q


def _check_angles(model: Model, q: Floats, table: Columns | None) -> list[Finding]:
    turns = _scales(model, True) != 1
    excess = np.maximum(model.lower - q, q - model.upper)
    row, at = np.unravel_index(np.where(turns, excess, -np.inf).argmax(), q.shape)
    if turns[at] and excess[row, at] > math.tau:
        cause = (
            f"{model.coordinate_names[at]!r} is {q[row, at]:g} rad, turns beyond its limits: the angles seem to be "
            "in degrees"
        )
        remedy = "Give radians, or --degrees."
        raise table.error(cause, remedy, row) if table else InputError(cause, remedy)
    outside = [
        name for name, worst in zip(model.coordinate_names, excess.max(axis=0), strict=True) if worst > limit_slack(q)
    ]
    findings = [warn("outside_limits", f"Joint values are outside the limits: {listing(outside)}.")] if outside else []
    if (largest := np.abs(q[:, turns]).max(initial=0)) > 2 * math.tau:
        findings.append(warn("large_angle", f"An angle is {largest:g} rad."))
    return findings


def _time_column(table: Columns | None) -> list[tuple[str, Any]]:
    time = table.time() if table else None
    return [] if time is None else [("time", time)]
