"""Which of a model's muscles an EMG channel's name means."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from ...base.errors import InputError, suggestion

Channels = Mapping[str, str | Sequence[str]]
_SIDES = {"r": "r", "rt": "r", "right": "r", "l": "l", "lt": "l", "left": "l"}
_IDLE = re.compile(r"\d+|s?emg|voltage|sensor|im|ch(annel)?|m|[mu]?v|raw|env(elope)?")  # Words that name nothing.


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def match_channels(muscles: Sequence[str], names: Sequence[str], given: Channels, side: str) -> dict[str, str]:
    """The channel of each measured muscle. `side`, r or l, is that of the names that have none."""
    if not isinstance(given, Mapping) or not all(isinstance(muscles, str | list | tuple) for muscles in given.values()):
        raise InputError("emg_channels is not a mapping from channels to muscles", 'Write {"EMG1": ["soleus_r"]}.')
    pairs = []
    for channel, listed in given.items():
        if channel not in names:
            raise InputError(f"the EMG has no channel {channel!r}", suggestion(channel, names))
        for muscle in dict.fromkeys([listed] if isinstance(listed, str) else listed):
            if muscle not in muscles:
                raise InputError(f"the model has no muscle {muscle!r}", suggestion(muscle, muscles))
            pairs += [(muscle, channel)] * names.count(channel)
    rest = [muscle for muscle in muscles if muscle not in dict(pairs)]
    for name in (name for name in names if name not in given):
        alike = [name] if name in rest else [muscle for muscle in rest if _key(muscle) == _key(name)]
        pairs += [(alike[0], name)] if len(alike) == 1 else []
    matched: dict[str, str] = {}
    for muscle, channel in pairs:
        if muscle in matched:
            raise InputError(
                f"the muscle {muscle!r} has two EMG channels, {matched[muscle]!r} and {channel!r}",
                "Rename or remove one.",
            )
        matched[muscle] = channel
    for name in (name for name in names if name not in matched.values()):
        matched |= {muscle: name for muscle in _by_anatomy(name, muscles, side) if muscle not in matched}
    return matched


@cache
def _anatomy() -> list[dict[str, str]]:
    return [*tomllib.loads(Path(__file__).with_name("muscle_names.toml").read_text(encoding="utf-8")).values()]


def _by_anatomy(name: str, muscles: Sequence[str], side: str) -> list[str]:
    words = [word for word in re.findall(r"[^\W\d_]+|\d+", name.casefold()) if not _IDLE.fullmatch(word)]
    sides, key = [_SIDES[word] for word in words if word in _SIDES], "".join(w for w in words if w not in _SIDES)
    # A first or last letter is a side only if the name means nothing with it: RF is a muscle, and RRF the right one.
    readings = [(key, sides[0] if sides else side)]
    if not sides:
        readings += [(key.removeprefix(word), one) for word, one in _SIDES.items() if key.startswith(word)]
        readings += [(key.removesuffix(word), one) for word, one in _SIDES.items() if key.endswith(word)]
    for stem, one in readings:
        for entry in (entry for entry in _anatomy() if re.fullmatch(entry["channel"], stem)):
            patterns = (entry[kind] for kind in ("model", "lumped") if kind in entry)
            found = ([m for m in muscles if re.fullmatch(f"({pattern})\\d*{one}", _key(m))] for pattern in patterns)
            return next(filter(None, found), [])
    return []
