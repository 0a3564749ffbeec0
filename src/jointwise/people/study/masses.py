"""A table of the subjects' masses."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from ...base.errors import listing
from ...base.findings import Finding, info, warn
from ...io.text.columns import read_columns

_MASSES, _SUBJECTS = ("mass", "body mass", "bodymass", "weight"), ("subject", "id", "name", "participant")
_UNITS = {"": 1.0, "kg": 1.0, "g": 1e-3, "lb": 0.45359237, "lbs": 0.45359237}


def read_masses(path: Path, subjects: Collection[str], findings: list[Finding]) -> dict[str, float]:
    """kg, by subject. Names match whatever their letter case, and numbers whatever their leading zeros."""
    table = read_columns(path, _MASSES.__contains__, "subject,mass")
    names, masses = table.find(*_SUBJECTS), table.find(*_MASSES)
    if names is None or masses is None:
        raise table.error(f"there is no column 'subject'; there are {listing(table.labels)}", "Label it so.")
    if (unit := table.units[masses]) not in _UNITS:
        raise table.error(f"the masses have the unit {unit!r}", "Give kg.")

    def plain(name: str) -> str:
        return str(int(name)) if (name := name.strip().casefold()).isdecimal() else name

    known, found = {plain(name): name for name in subjects}, dict[str, float]()
    for row, (name, mass) in enumerate(zip(table.texts[names], table.values[:, masses] * _UNITS[unit], strict=True)):
        if not (subject := known.get(plain(name))) or np.isnan(mass):
            continue
        if not 0 < mass < np.inf or found.setdefault(subject, float(mass)) != mass:
            raise table.error(f"{name!r} has the mass {mass:g}", "Give each subject one mass above 0.", row)
    if not found:
        cause = (
            f"it has the mass of no subject: it names {listing(table.texts[names])}, and the study {listing(subjects)}"
        )
        raise table.error(cause, "Use the same names.")
    findings += table.findings
    if absent := [name for name in subjects if name not in found]:
        findings.append(warn("mass_not_listed", f"{path.name} has no mass for {listing(absent, 20)}."))
    findings.append(info("masses_listed", f"The masses of {len(found)} subjects are from {path.name}."))
    return found
