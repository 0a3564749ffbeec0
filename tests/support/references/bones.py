"""The bands against bones that were tracked by pins or fluoroscopy."""

from typing import NamedTuple

import numpy as np

import jointwise as jw


class Knee(NamedTuple):
    """Each is (frames, 3), in degrees: flexion, adduction and rotation."""

    name: str
    error: np.ndarray
    excursion: np.ndarray
    of_skin: np.ndarray  # The part of the half-width.
    of_the_rest: np.ndarray

    @property
    def laboratory(self):
        return self.name.split("_")[0]

    @property
    def rms(self):
        return np.sqrt(np.mean(self.error**2, axis=0))

    def width(self, skin=1.0):
        return np.hypot(skin * self.of_skin, self.of_the_rest)

    def covered(self, skin=1.0):
        return np.mean(np.abs(self.error) <= self.width(skin), axis=0)


def knees(folder):
    found = []
    for path in sorted(folder.glob("*.osim")):
        result = jw.analyze(path, path.with_suffix(".trc"))
        truth = np.loadtxt(path.with_name(f"{path.stem}_bones.csv"), delimiter=",", skiprows=1)[:, 1:]
        sigmas = result.bands.angle_sigmas
        skin = 1.959964 * np.hypot(sigmas["skin"], sigmas["skin_wobble"])
        parts = result.fit.q, result.model.default_q[None], skin, np.sqrt(result.bands.angle**2 - skin**2)
        fitted, rest, *widths = (np.degrees(part[:, -3:]) for part in parts)
        found.append(Knee(path.stem, fitted - truth, np.abs(truth - rest), *widths))
    return found


def width_over_error(trials, skins):
    widths = [trial.width(skin).mean(axis=0) for trial, skin in zip(trials, skins, strict=True)]
    return np.mean(widths, axis=0) / np.mean([trial.rms for trial in trials], axis=0)


def likeliest_skin(trials):
    """The factor on skin motion. These models have their markers and knees where they truly are, so it is all skin."""
    return np.sqrt(np.mean([np.mean((1.959964 * trial.error / trial.of_skin) ** 2) for trial in trials]))


def skins_from_the_others(trials):
    return [likeliest_skin([other for other in trials if other.laboratory != trial.laboratory]) for trial in trials]
