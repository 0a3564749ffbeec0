"""What `compare` finds, and its table of predicted torques."""

from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from ...io.text.spreadsheets import write_csv
from ...report.summary import Summary
from ..logs.calibration import Calibration
from ..logs.comparison import TorqueComparison
from ..logs.identification import Identification
from ..logs.layers import ErrorLayers
from ..logs.log import RobotLog
from ..setup.robot import Robot


@dataclass(frozen=True, eq=False)
class Comparison:
    """A part is None where the log lacks the signals for it.

    Attributes:
        robot: Calibrated and identified: what identified.toml holds.
        log: The log that was fitted.
        before: The given robot, on the whole validation log if there is one, else on `log`.
        after: Likewise `robot`. For the score on data left out, see `identification`.
        identification: If torques were fitted.
        calibration: If the log has tool poses.
        layers: If the log has desired or commanded signals.
        summary: What summary.json holds.
    """

    robot: Robot
    log: RobotLog
    before: TorqueComparison | None
    after: TorqueComparison | None
    identification: Identification | None
    calibration: Calibration | None
    layers: ErrorLayers | None
    summary: Summary


def write_predicted(path: Path, robot: Robot, comparison: TorqueComparison) -> None:
    stamps = [Decimal(repr(time)) for time in comparison.time.tolist()]  # Those counted from 1970 need every digit.
    labels = (f"tau_{name}" for name in robot.drives.names)
    write_csv(path, [("time", stamps), *zip(labels, comparison.predicted.T, strict=True)])
