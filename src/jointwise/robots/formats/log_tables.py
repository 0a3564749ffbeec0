"""A log in any of its forms, as a table with jointwise's own labels."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...base.errors import listing
from ...base.findings import info
from ...io.text.columns import Columns, read_columns
from .bags import is_bag, read_bag
from .episodes import read_episodes

_RTDE = {"actual_q": "q", "actual_current": "current", "target_q": "q_desired", "joint_temperatures": "temperature"}
_OF_RTDE = re.compile(rf"({'|'.join(_RTDE)})_([0-5])")
_OURS = re.compile(r"(.+?)(?:\s*\((.*)\))?")


def read_log_table(
    path: Path, names: Sequence[str], is_known: Callable[[str], bool], columns: Mapping[str, str], topic: str | None
) -> Columns:
    """`columns` gives the file's label for each of ours, which may carry a unit."""
    ours = {theirs.casefold(): label for label, theirs in columns.items()}

    def is_read(label: str) -> bool:
        return label in (*ours, "timestamp") or is_known(label) or bool(_OF_RTDE.fullmatch(label))

    if is_bag(path):
        table = read_bag(path, [*names, *(theirs.partition("_")[2] for theirs in columns.values())], topic)
    else:
        table = (
            read_episodes(path, names)
            if path.suffix.lower() == ".parquet"
            else read_columns(path, is_read, "time,q1,tau1")
        )
    labels, units = [label.casefold() for label in table.labels], list(table.units)
    if missing := [theirs for theirs in columns.values() if theirs.casefold() not in labels]:
        raise table.error(f"there is no column {listing(missing)}", f"It has {listing(table.labels, 30)}.")
    is_rtde = any(map(_OF_RTDE.fullmatch, labels))
    for at, label in enumerate(labels):
        labels[at] = table.labels[at]
        if label in ours and (parts := _OURS.fullmatch(ours[label])):
            labels[at], units[at] = parts[1], (parts[2] or units[at]).lower()
        elif parts := _OF_RTDE.fullmatch(label):
            labels[at] = f"{_RTDE[parts[1]]}{int(parts[2]) + 1}"
        elif label == "timestamp" and table.find("time", "t") is None and not {"time", "t"} & columns.keys():
            labels[at] = "time"
    table = replace(table, labels=labels, units=units)
    return _without_repeats(table) if is_rtde or columns else table


def _without_repeats(table: Columns) -> Columns:
    """A recorder that is faster than the robot writes some states twice."""
    if (clock := table.find("time", "t")) is None or (
        kept := np.diff(table.values[:, clock], prepend=np.nan) != 0
    ).all():
        return table
    table.findings.append(
        info("stamps_repeated", f"{np.sum(~kept)} rows of {table.path.name} repeat a stamp, and are left out.")
    )
    texts = {at: np.array(cells)[kept].tolist() for at, cells in table.texts.items()}
    return replace(table, values=table.values[kept], lines=table.lines[kept], texts=texts)
