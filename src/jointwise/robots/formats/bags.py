"""The joint states in a ROS 1 or ROS 2 bag, read without ROS."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...base.arrays import Floats
from ...base.errors import FileFormatError, JointwiseError, listing, require_extra
from ...base.findings import Finding, info
from ...io.text.columns import Columns

_STATE, _CONTROLLER = "/JointState", "/JointTrajectoryControllerState"
_Series = dict[str, tuple["array[int]", "array[float]"]]  # By label: stamps in ns, and values.


def is_bag(path: Path) -> bool:
    return path.suffix.lower() in (".bag", ".db3", ".mcap") or (path / "metadata.yaml").is_file()


def read_bag(path: Path, names: Sequence[str], topic: str | None) -> Columns:
    """Measured values come from one topic, or from several that share no joint; desired ones from a controller's."""
    require_extra("a bag", "ros", "rosbags", path)
    try:
        topics, series, joints = _read(path, set(names))
    except JointwiseError:
        raise
    except Exception as error:  # Each storage fails in its own way.
        remedy = "If the recording was cut short, mend it with `ros2 bag reindex`, `mcap recover` or `rosbag reindex`."
        raise FileFormatError(f"the bag cannot be read: it may be cut short ({error})", remedy, path=path) from error
    found = listing(f"{name} ({kind})" for name, kind in topics.items()) or "no topics"
    if topic is not None and topic not in joints:
        raise FileFormatError(f"the bag has no joint states on {topic!r}", f"It has {found}.", path=path)
    if not joints:
        raise FileFormatError("the bag has no joint states", f"It has {found}.", path=path)
    if not any(series.values()):
        remedy = f"It has {listing(sorted(set().union(*joints.values())), 30)}. Is it another robot's?"
        raise FileFormatError(f"the bag has none of the joints {listing(names)}", remedy, path=path)
    chosen, sources = {}, dict[str, str]()
    for name in sorted(
        series, key=lambda name: (name != topic, topics[name] != "JointState", "joint_states" not in name, name)
    ):
        for label, samples in series[name].items():
            rival = sources.get(label)
            if (
                rival
                and topic is None
                and topics[name] == topics[rival]
                and ("joint_states" in name) == ("joint_states" in rival)
            ):
                raise FileFormatError(
                    f"{rival} and {name} both hold {label}", "Choose one with the setting topic.", path=path
                )
            if not rival:
                chosen[label], sources[label] = samples, name
    notes = [
        info("topics_used", f"In {path.name}, the joints are read from {listing(dict.fromkeys(sources.values()))}.")
    ]
    return _table(path, chosen, notes)


def _read(path: Path, names: set[str]) -> tuple[dict[str, str], dict[str, _Series], dict[str, set[str]]]:
    """By topic: its type, its series of those joints, and all joints that it names."""
    from rosbags.highlevel import AnyReader
    from rosbags.typesys import Stores, get_typestore

    series: dict[str, _Series] = defaultdict(lambda: defaultdict(lambda: (array("q"), array("d"))))
    joints = defaultdict[str, set[str]](set)
    with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as bag:
        topics = {one.topic: one.msgtype.rpartition("/")[2] for one in bag.connections}
        wanted = [
            c for c in bag.connections if c.msgtype.endswith((_STATE, _CONTROLLER)) and c.msgtype in bag.typestore.types
        ]
        for connection, received, data in bag.messages(wanted) if wanted else ():
            message: Any = bag.deserialize(data, connection.msgtype)
            stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec or received
            listed = message.name if connection.msgtype.endswith(_STATE) else message.joint_names
            joints[connection.topic].update(listed)
            for prefix, values in _signals(message):
                for name, value in zip(listed, values.tolist(), strict=False):
                    if name in names:
                        stamps, samples = series[connection.topic][f"{prefix}_{name}"]
                        stamps.append(stamp)
                        samples.append(value)
    return topics, series, joints


def _signals(message: Any) -> Iterator[tuple[str, Floats]]:
    if hasattr(message, "name"):
        yield from (("q", message.position), ("tau", message.effort))
    for prefix, fields in (("q", ("feedback", "actual")), ("q_desired", ("reference", "desired"))):
        points = (getattr(message, field) for field in fields if hasattr(message, field))
        if point := next((point for point in points if len(point.positions)), None):
            yield prefix, point.positions


def _table(path: Path, series: _Series, findings: list[Finding]) -> Columns:
    """On the union of all stamps. Of those that repeat, the first counts."""
    stamps = np.empty(0, np.int64)
    for own, _ in series.values():
        stamps = np.union1d(stamps, own)
    values = np.full((len(stamps), 1 + len(series)), np.nan)
    values[:, 0], repeats = (stamps - stamps[0]) / 1e9, 0
    for column, (own, samples) in enumerate(series.values(), 1):
        distinct, first = np.unique(own, return_index=True)
        values[np.searchsorted(stamps, distinct), column] = np.asarray(samples)[first]
        repeats = max(repeats, len(own) - len(distinct))
    if repeats:
        findings.append(info("stamps_repeated", f"{repeats} messages of {path.name} repeat a stamp, and are left out."))
    kept = np.flatnonzero(np.isfinite(values).any(axis=0))
    labels = [["time", *series][at] for at in kept]
    return Columns(path, 0, labels, [""] * len(kept), values[:, kept], {}, np.arange(1, len(stamps) + 1), findings)
