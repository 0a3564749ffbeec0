"""LeRobot's episodes, as parquet files."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...base.errors import FileFormatError, listing, require_extra
from ...base.findings import info
from ...io.text.columns import Columns

_FEATURES = {"observation.state": "q", "observation.effort": "tau", "action": "q_desired"}
PAUSE = 5.0  # s, put between recordings that are joined


def read_episodes(path: Path, names: Sequence[str]) -> Columns:
    """Joints are named by the dataset's meta/info.json, or else are in the model's order. Plain columns stay."""
    require_extra("a parquet file", "parquet", "pyarrow", path)
    from pyarrow import ArrowException, parquet, types

    meta = next((file for folder in path.absolute().parents[:3] if (file := folder / "meta/info.json").is_file()), None)
    try:
        table = parquet.read_table(path)
        features = json.loads(meta.read_bytes())["features"] if meta else {}
        columns = {
            name: table[name].to_numpy().astype(float)
            for name in table.column_names
            if types.is_floating(table[name].type) or types.is_integer(table[name].type)
        }
        lists = {key: np.stack(table[key].to_numpy()).astype(float) for key in _FEATURES if key in table.column_names}
    except (ArrowException, OSError, ValueError, KeyError) as error:
        cause = f"the episodes cannot be read: the file may be cut short ({error})"
        raise FileFormatError(cause, "Copy the dataset again.", path=path) from error
    findings = []
    for key, values in lists.items():
        stated = features.get(key, {}).get("names") or ()
        stated = [
            name.removesuffix(".pos") for name in (next(iter(stated.values())) if isinstance(stated, dict) else stated)
        ]
        if not stated and values.shape[1] != len(names):
            remedy = f"The model has {listing(names, 20)}. Keep the dataset's meta/info.json, which names them."
            raise FileFormatError(f"{key} has {values.shape[1]} joints", remedy, path=path)
        if not stated:
            findings.append(info("joints_in_order", f"{key} in {path.name} is taken to be in the model's order."))
        columns |= {f"{_FEATURES[key]}_{name}": column for name, column in zip(stated or names, values.T, strict=False)}
    if (time := columns.pop("timestamp", None)) is not None:
        restarts = np.diff(columns.get("episode_index", 0 * time), prepend=columns.get("episode_index", [0])[0]) != 0
        columns["time"] = time + np.cumsum(restarts * (np.roll(time, 1) - time + PAUSE))
    if not columns:
        raise FileFormatError("the file has no numbers", f"It has {listing(table.column_names)}.", path=path)
    values = np.column_stack([*columns.values()])
    return Columns(path, 0, [*columns], [""] * len(columns), values, {}, np.arange(1, len(values) + 1), findings)
