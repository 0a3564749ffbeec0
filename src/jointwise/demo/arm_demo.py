"""`jointwise demo arm`: writes an arm, its task and a synthetic log, and plans the task."""

from collections.abc import Callable
from pathlib import Path

from ..io.models.loading import read_model
from ..io.text.results_folder import ResultsFolder
from ..robots.jobs.plan import OUTPUTS, plan
from ..robots.results.plan import Plan
from .arm import FRAME, ArmFiles, write_arm_task
from .arm_log import write_arm_log

_LOG = "synthetic_log.csv"


def run_arm_demo(out: Path, progress: Callable[[str], None], overwrite: bool) -> tuple[ArmFiles, Path, Plan]:
    """The task's files, the log, and the plan."""
    ResultsFolder(out, OUTPUTS, overwrite=overwrite)
    with ResultsFolder(inputs := out / "inputs", (), overwrite=overwrite, is_run=False).writing() as draft:
        drafted = write_arm_task(draft)
        write_arm_log(draft / _LOG, read_model(drafted.robot))
    files = ArmFiles(*(inputs / path.name for path in vars(drafted).values()))
    result = plan(
        files.robot, files.targets, out=out, config=files.config, progress=progress, overwrite=overwrite, frame=FRAME
    )
    return files, inputs / _LOG, result
