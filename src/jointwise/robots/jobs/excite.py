"""From a robot and its cell to the motion, or the poses, that identify it best."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.context import blaming
from ...base.errors import InputError
from ...base.findings import Finding, Severity, info
from ...io.text.files import PathLike, as_path
from ...io.text.results_folder import ResultsFolder
from ...io.text.spreadsheets import write_csv
from ...kinematics.chains import chain_of
from ...report.summary import Summary, Verdict, summarize, write_summary
from ..logs.experiments import RATE, Designer, design_poses
from ..planning.detours import require_plain
from ..planning.planner import legal_start
from ..results.plan import write_trajectory
from ..timing.checks import CheckStatus, check_trajectory, has_torques
from ..timing.laws import evenly
from ..timing.limits import Bounds
from ..timing.paths import Curve, path_along
from ..timing.trajectory import Trajectory
from .plan import start_of
from .plan_limits import assume_limits, stated_limits
from .plan_program import carrying
from .plan_scene import build_plan_scene
from .plan_settings import gather_plan_settings
from .robot_setup import set_up_robot

OUTPUTS = ("summary.json", "trajectory.csv", "poses.csv")
_ROOM = 0.02  # m, beyond the clearance, since the design only samples its motion


@dataclass(frozen=True, eq=False)
class Experiment:
    """What `excite` designed.

    Attributes:
        trajectory: From rest to rest at the start, if a motion was asked for.
        poses: (n, nq), if poses were.
        standard_errors: As predicted, by OWNER.NAME, of the parameters that the experiment tells.
        summary: What summary.json holds.
    """

    trajectory: Trajectory | None
    poses: Floats | None
    standard_errors: dict[str, float]
    summary: Summary

    @property
    def success(self) -> bool:
        return self.summary.verdict is not Verdict.FAIL


def excite(
    robot: PathLike,
    *,
    duration: float = 20.0,
    poses: int | None = None,
    noise: float | None = None,
    out: PathLike | None = None,
    config: PathLike | Mapping[str, Any] | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Experiment:
    """Do what `jointwise excite` does. Check `success`.

    Args:
        robot: A URDF, xacro or MJCF file, or a robot file.
        duration: s, of the motion.
        poses: Design so many poses for a calibration, in place of a motion.
        noise: Of the torques, as a share of each effort limit (0.005); or of measured positions, in m (0.00005).
        out: The folder for the results. None writes nothing.
        config: As for `plan`: its start, limits and cell count.
        overwrite: As for `plan`.
        settings: Likewise.
    """
    for name, value, low, high in (
        ("duration", duration, 2, 600),
        ("poses", poses, 10, 1000),
        ("noise", noise, 1e-9, 0.2),
    ):
        if value is not None and not low <= value <= high:
            raise InputError(f"{name} is {value!r}", f"Give a number from {low:g} to {high:g}.")
    options, file = gather_plan_settings(config, settings)
    setup = set_up_robot(robot, options.of_robot(), file, options.max_acceleration, arm_alone=True)
    chain = chain_of(require_plain(setup.robot.model), setup.robot.frame, "pose", "z")
    with blaming(file):
        arm, limits, options, sources = stated_limits(setup.robot, setup.description, options)
        arm, limits, assumed = assume_limits(arm, limits, chain.moving)
        scene, options, notes = build_plan_scene(arm, setup.description, chain.moving, options)
        start = start_of(chain, options.start)
    arm, model, findings = carrying(arm, scene, options), arm.model, [*setup.robot.findings, *sources, *assumed, *notes]
    if start is None and not poses:
        raise InputError("the motion needs a pose to begin and end in", "Give --start, with room all round it.")
    centre = model.default_q.clip(model.lower, model.upper) if start is None else legal_start(model, start)
    inputs = [*setup.inputs, *filter(None, [file])]
    folder = None if out is None else ResultsFolder(as_path(out), OUTPUTS, inputs, overwrite)
    room = 0.0 if not scene else min(_ROOM, max(0.5 * (float(scene.clearance(centre)) - options.clearance), 0))

    def is_free(q: Floats) -> Flags:
        return ~np.asarray(scene.collides(q, options.clearance + room)) if scene else np.ones(len(q), bool)

    trajectory = chosen = None
    if poses:
        chosen, errors = design_poses(arm, chain.moving, is_free, centre, int(poses), noise or 5e-5, options.seed)
        message = f"The errors are for positions measured to {1000 * (noise or 5e-5):g} mm."
    else:
        bounds = Bounds(arm, limits)
        if not has_torques(arm) or np.isinf(efforts := bounds.stated["torque"])[chain.moving].any():
            raise InputError("a motion is designed from the links' inertias and the effort limits", "State them.")
        designer = Designer(
            bounds, chain.moving, is_free, (noise or 0.005) * np.nan_to_num(efforts, posinf=1), options.seed
        )
        shares = designer.errors(best := designer.excitation(centre, duration))
        errors = {
            label: float(x * prior)
            for label, x, prior in zip(designer.labels, shares, designer.priors, strict=True)
            if x < 0.5
        }
        q, v, a, _ = best(time := np.linspace(0, duration, 4001))
        path = path_along(
            Curve(time, np.stack([q[:-1], v[:-1], a[:-1] / 2, np.diff(a, axis=0) / (6 * time[1])], axis=1))
        )
        law = evenly(duration, duration).cut(np.array([400]))
        trajectory, box = Trajectory(arm, path, law, time), options.workspace
        checks = check_trajectory(
            trajectory,
            limits,
            scene=scene,
            clearance=options.clearance,
            workspace=[box.lower, box.upper] if box else None,
        )
        findings += (
            Finding(f"{c.name}_limit", Severity.FAIL, c.message)
            for c in checks.values()
            if c.status is CheckStatus.FAILED
        )
        message = f"The errors are for a noise of {noise or 0.005:.1%} of each effort limit, at {RATE:g} Hz."
    findings.append(info("noise_assumed", message))
    summary = summarize(inputs, setup.settings | options.of_job(), {"standard_errors": errors}, findings)
    result = Experiment(trajectory, chosen, errors, summary)
    if folder:
        with folder.writing() as draft:
            if trajectory and result.success:
                write_trajectory(draft / "trajectory.csv", trajectory, options.rate)
            if chosen is not None:
                write_csv(
                    draft / "poses.csv",
                    [(f"q_{model.coordinate_names[at]}", chosen[:, at]) for at in sorted(chain.moving)],
                )
            write_summary(draft / "summary.json", summary, folder.path)
    return result
