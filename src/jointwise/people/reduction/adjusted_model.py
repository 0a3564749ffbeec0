"""Writes a model with the masses that residual reduction gave it."""

from pathlib import Path

from ...io.text.files import write_text
from ...model.model import Model


def write_adjusted_model(path: Path, adjusted: Model, model_file: Path) -> None:
    from ...io.models.osim.draft import read_osim_draft  # Here, so that other commands start sooner.
    from ...io.models.osim.inertia import with_masses_of

    write_text(path, with_masses_of(read_osim_draft(model_file), adjusted).text())
