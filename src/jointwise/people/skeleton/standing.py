"""The landmarks of a subject who stands, and what is known of that subject's sizes."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Floats, any_along, thinned
from ...base.errors import InputError, listing
from ...base.findings import Finding
from ...base.trial import MarkerData
from ..lab.axes import AXES
from ..landmarks.recognition import MarkerSet, recognise
from ..landmarks.sites import Site
from ..scaling.frames import static_pose

_HOW_TO_MAP = (
    'Give each label its site in the table `labels` of a settings file, as in [labels] "RAntHip" = "asis_r", and pass '
    "that to --config; the manual lists the sites. Or give a model that has these markers."
)


@dataclass(frozen=True, eq=False)
class Standing:
    known: MarkerSet
    points: dict[str, Floats]  # By label, of those that are recognised and seen; m.
    tracked: frozenset[str]  # The labels that the motion has too.

    def at(self, name: str, side: str = "") -> Floats | None:
        return self.points.get(self.known.label(name, side) or "")

    def mean(self, *sites: tuple[str, str]) -> Floats | None:
        """None unless all are there."""
        points = [point for site in sites if (point := self.at(*site)) is not None]
        return np.mean(points, axis=0) if len(points) == len(sites) else None

    def following(self, segment: str) -> list[Site]:
        """The sites on a segment that the motion shows."""
        return [site for label, site in self.known.sites.items() if site.segment == segment and label in self.tracked]

    def turned(self, turn: Floats) -> "Standing":
        return Standing(self.known, {label: turn @ point for label, point in self.points.items()}, self.tracked)

    @property
    def up(self) -> str:
        """The laboratory's axis that is nearest to the way from the ankles to the pelvis."""
        rise = _middle(self.points, self.known, "pelvis") - _middle(self.points, self.known, "shank")
        return max(AXES, key=lambda name: float(AXES[name] @ rise))


def _middle(points: Mapping[str, Floats], known: MarkerSet, segment: str) -> Floats:
    on_it = [point for label, point in points.items() if known.sites[label].segment.startswith(segment)]
    return np.mean(on_it, axis=0)


def seen_labels(markers: MarkerData) -> list[str]:
    seen = any_along(np.isfinite(markers.positions[thinned(len(markers.time), 2000), :, 0]), 0)
    return [name for name, flag in zip(markers.names, seen, strict=True) if flag]


def missing_sites(known: MarkerSet) -> list[str]:
    """The landmarks without which the pelvis and the legs cannot be calibrated."""

    def has(*names: str, side: str) -> bool:
        return any(known.label(name, side) for name in names)

    missing = []
    if not all(has("hip", side=side) for side in "rl"):
        missing += [f"asis_{side}" for side in "rl" if not has("asis", side=side)]
        missing += ["psis_r and psis_l, or sacrum"] * (
            not (has("sacrum", side="") or all(has("psis", side=s) for s in "rl"))
        )
    for side in "rl":
        missing += [
            f"{joint}_lateral_{side}" for joint in ("knee", "ankle") if not has(joint, f"{joint}_lateral", side=side)
        ]
        if known.kind != "video":  # Some sets of key points end at the ankle.
            missing += [f"heel_{side}"] * (not has("heel", side=side))
            missing += [f"toe_{side}"] * (not has("toe", "big_toe", "met1", "met5", side=side))
    return missing


def find_standing(
    static: MarkerData | None, motion: MarkerData, labels: Mapping[str, Site | None], findings: list[Finding]
) -> Standing:
    """In the static trial; or, without one, in the frame of the motion in which the legs are straightest."""
    source = static or motion
    known = recognise(found := seen_labels(source), labels)
    if missing := missing_sites(known):
        known_as = f"; {len(known.sites)} of them are known, most from {known.name}" if known.name else ""
        cause = (
            f"the marker set is not recognised: no label stands for {listing(missing, 20)}. The "
            f"{'static ' * bool(static)}trial has {listing(found, 80)}{known_as}"
        )
        raise InputError(cause, _HOW_TO_MAP + " A static trial may have the missing landmarks." * (not static))
    positions = source.positions[thinned(len(source.time), 2000)][
        :, [source.names.index(label) for label in known.sites]
    ]
    pose = static_pose(positions, findings) if static else _straightest(positions, known)
    points = {label: point for label, point in zip(known.sites, pose, strict=True) if np.isfinite(point).all()}
    known = MarkerSet(known.name, known.kind, {label: known.sites[label] for label in points})
    if missing := missing_sites(known):
        raise InputError(f"no frame shows all landmarks at once: {listing(missing)} are hidden", "Give a static trial.")
    moving = {label.casefold() for label in seen_labels(motion)}
    standing = Standing(known, points, frozenset(label for label in points if label.casefold() in moving))
    if len(standing.following("pelvis")) < 2 or not any(standing.following(f"shank_{side}") for side in "rl"):
        cause = (
            f"the trial does not follow the static trial's pelvis and legs: it has {listing(seen_labels(motion), 40)}"
        )
        raise InputError(cause, "Give two trials of one session, with the same labels.")
    return standing


def _straightest(positions: Floats, known: MarkerSet) -> Floats:
    """Of the fullest frames, the one in which the pelvis is farthest from between the ankles and these are nearest."""
    points, seen = (
        dict(zip(known.sites, positions.swapaxes(0, 1), strict=True)),
        np.isfinite(positions[..., 0]).sum(axis=1),
    )
    right, left = (points[known.label("ankle", side) or known.label("ankle_lateral", side) or ""] for side in "rl")
    reach = np.linalg.norm(_middle(points, known, "pelvis") - (right + left) / 2, axis=1)
    return positions[np.argmax(seen + np.nan_to_num(reach - 0.2 * np.linalg.norm(right - left, axis=1), nan=-9) / 10)]
