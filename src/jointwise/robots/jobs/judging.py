"""From the checks of a motion to its findings."""

import math
from collections.abc import Callable, Mapping

from ...base.findings import Finding, Severity, info, warn
from ..timing.checks import Check, CheckStatus
from .plan_settings import CellSettings

_NEAR_SINGULAR = 1000.0  # A condition number.
_LITTLE_ROOM = 0.001  # m


def check_findings(
    checks: Mapping[str, Check], options: CellSettings, place_at: Callable[[float], str], is_on_line: bool = False
) -> list[Finding]:
    """`place_at` puts a time in the user's terms. `is_on_line` says whether the tool follows one at the singularity."""
    findings = []
    for check in checks.values():
        place = "" if math.isnan(check.time) else place_at(check.time)
        if check.status is CheckStatus.FAILED:
            message = check.message + f" That is {place}." * bool(place)
            findings.append(Finding(f"{check.name}_limit", Severity.FAIL, message, check.value, check.unit or None))
        elif check.status is CheckStatus.NOT_CHECKED and check.name == "torque":
            findings.append(warn("torque_not_checked", check.message))
        elif check.name == "clearance" and not options.clearance and check.value < _LITTLE_ROOM:
            message = (
                f"There is only {1000 * check.value:.2g} mm between {check.joint} at {check.time:.3f} s, {place}. "
                "The setting clearance asks for more."
            )
            findings.append(warn("little_room", message, check.value, "m"))
        elif check.name == "singularity" and options.max_condition is None and check.value > _NEAR_SINGULAR:
            message = (
                f"The arm is at or near a singularity at {check.time:.3f} s, {place}: the Jacobian's condition number "
                f"reaches {check.value:.3g}. "
            )
            findings.append(
                warn("near_singularity", message + "A controller that follows lines by itself may stop there.")
                if is_on_line
                else info("near_singularity", message + "That does no harm to a move in joint space.")
            )
    return findings
