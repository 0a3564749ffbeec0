"""The setup file of OpenSim's residual reduction tool."""

from dataclasses import dataclass
from pathlib import Path

from ...base.errors import listing
from ...base.findings import info, warn
from ...io.models.osim.document import Document, coordinate_name, is_unassigned, members, read_document, resolve
from ...io.text.xml import Element
from .setups import (
    INTEGRATOR_SETTINGS,
    Setup,
    output_path,
    read_initial_and_final_time,
    report_unknown_settings,
    shared_fields,
)

_USED = (
    "model_file",
    "results_directory",
    "initial_time",
    "final_time",
    "external_loads_file",
    "desired_kinematics_file",
    "task_set_file",
    "lowpass_cutoff_frequency",
    "adjust_com_to_reduce_residuals",
    "adjusted_com_body",
    "output_model_file",
)
_UNUSED = (
    "force_set_files",
    "replace_force_set",
    "constraints_file",
    "rra_controls_file",
    "desired_points_file",
    "AnalysisSet",
    "ControllerSet",
    "initial_time_for_com_adjustment",
    "final_time_for_com_adjustment",
    "external_loads_model_kinematics_file",
    "lowpass_cutoff_frequency_for_load_kinematics",
    "adjust_kinematics_to_reduce_residuals",
    "compute_average_residuals",
    *INTEGRATOR_SETTINGS,
    "cmc_time_window",
    "use_curvature_filter",
    "use_fast_optimization_target",
    "optimizer_algorithm",
    "optimizer_derivative_dx",
    "optimizer_convergence_criterion",
    "optimizer_max_iterations",
    "optimizer_print_level",
    "numerical_derivative_step_size",
    "optimization_convergence_tolerance",
    "output_precision",
    "use_verbose_printing",
)


@dataclass(frozen=True)
class ReductionSetup(Setup):
    coordinates: Path
    loads: Path
    weights: dict[str, float]  # Of the tracking tasks that are on, by coordinate.
    cutoff: float  # Not positive for none.
    body: str | None  # Whose mass centre may move. None leaves the model as it is.
    output_model: Path


def as_reduction_setup(document: Document) -> ReductionSetup:
    tool = document.root
    report_unknown_settings(document, (*_USED, *_UNUSED))
    start, end = read_initial_and_final_time(tool)
    if start >= end:
        raise tool.error(f"<final_time>, {end:g} s, is not after <initial_time>, {start:g} s")
    model, coordinates, loads = (
        document.require_file(tool, tag) for tag in ("model_file", "desired_kinematics_file", "external_loads_file")
    )
    weights, body = _read_weights(document), None
    if tool.flag("adjust_com_to_reduce_residuals", False) and is_unassigned(body := tool.text("adjusted_com_body")):
        raise tool.error("a mass centre is to be adjusted, but there is no <adjusted_com_body>", "Name the trunk.")
    if unused := [tag for tag in _UNUSED if tool.text(tag) or members(tool.find(tag))]:
        message = f"Nothing is simulated, so these settings are not used: {listing(unused, len(unused))}."
        document.findings.append(info("settings_unused", f"{message} Nor are the gains of the tracking tasks."))
    return ReductionSetup(
        name=tool.name or "rra",
        model=model,
        start=start,
        end=end,
        **shared_fields(document),
        coordinates=coordinates,
        loads=loads,
        weights=weights,
        cutoff=tool.number("lowpass_cutoff_frequency", -1.0),
        body=body,
        output_model=output_path(tool, "output_model_file") or resolve(tool, "adjusted_model.osim"),
    )


def _read_weights(document: Document) -> dict[str, float]:
    if not (path := document.file(document.root, "task_set_file")):
        return {}
    tasks = read_document(path)
    if not tasks.root.tag.endswith("TaskSet"):
        raise tasks.root.error(f"the file describes a <{tasks.root.tag}>, not tracking tasks", "Give a <CMC_TaskSet>.")
    document.paths.extend(tasks.paths)
    document.findings.extend(tasks.findings)
    active = [task for task in members(tasks.root) if task.flag("on", True)]
    if others := [task.name for task in active if not task.tag.endswith("CMC_Joint")]:
        message = f"Only coordinates are followed, so these tasks are not used: {listing(others)}."
        document.findings.append(warn("task_unused", message))
    return {
        coordinate_name(task.text("coordinate", task.name)): _weight(task)
        for task in active
        if task.tag.endswith("CMC_Joint")
    }


def _weight(task: Element) -> float:
    weight = task.numbers("weight", None, (1.0,))[0]  # Older files give three, of which a coordinate has the first.
    if weight < 0:
        raise task.error(f"the weight of {task} is negative", "Give a number from 0.")
    return weight
