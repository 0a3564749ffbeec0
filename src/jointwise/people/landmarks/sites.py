"""The places on a body that a marker can be at, and the segment of each."""

from typing import NamedTuple

# By segment. A segment's own name is the site of a marker that only tracks it.
LANDMARKS = {
    "pelvis": ("asis", "psis", "sacrum", "hip"),
    "thigh": ("knee_lateral", "knee_medial", "knee", "thigh_wand"),
    "shank": ("ankle_lateral", "ankle_medial", "ankle", "shank_wand"),
    "foot": ("heel", "toe", "met1", "met5", "big_toe", "small_toe"),
    "trunk": ("c7", "back", "notch", "xiphoid", "acromion", "shoulder"),
    "head": (),
    "upper_arm": ("elbow_lateral", "elbow_medial", "elbow"),
    "forearm": ("wrist_radial", "wrist_ulnar", "wrist"),
}
SEGMENT_OF = {site: segment for segment, sites in LANDMARKS.items() for site in (segment, *sites)}
LOWER = ("pelvis", "thigh", "shank", "foot")
AXIAL = ("pelvis", "trunk", "head")  # The segments without a side.
MIDLINE = ("sacrum", "c7", "back", "notch", "xiphoid", *AXIAL)  # The sites that need none.


class Site(NamedTuple):
    name: str
    side: str  # "r", "l", or "" on the midline

    def __str__(self) -> str:
        return f"{self.name}_{self.side}".rstrip("_")

    @property
    def segment(self) -> str:
        """Such as "pelvis" or "thigh_r"."""
        segment = SEGMENT_OF[self.name]
        return segment if segment in AXIAL else f"{segment}_{self.side}"

    @property
    def only_tracks(self) -> bool:
        return self.name in LANDMARKS

    @property
    def is_anatomical(self) -> bool:
        return not self.only_tracks and not self.name.endswith("_wand")


SITES = {
    str(site): site
    for name in SEGMENT_OF
    for side in (("",) if name in MIDLINE else "rl")
    for site in [Site(name, side)]
}
