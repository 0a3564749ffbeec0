"""What several commands take."""

import math
import re
from pathlib import Path
from typing import Annotated

import typer

from ..base.errors import InputError
from ..io.models.loading import read_model
from ..model.model import Model

# Findings about a robot that only its report shows.
ROUTINE = {"adjacent_links_ignored", "permanent_contact_ignored", "jaws_ignored", "feedback_tracking"}

Folder = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Also replace files that jointwise did not write, or that were edited.")
]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="Settings: TOML, or an earlier summary.json.")]
Arguments = Annotated[list[str] | None, typer.Option("--arg", metavar="NAME=VALUE", help="An argument for xacro.")]
Packages = Annotated[list[Path] | None, typer.Option("--package", metavar="DIR", help="A folder with ROS packages.")]


def open_model(path: Path, arguments: list[str] | None, packages: list[Path] | None, floating: bool = False) -> Model:
    return read_model(path, floating, arguments=named_arguments(arguments), packages=packages)


def named_arguments(arguments: list[str] | None) -> dict[str, str] | None:
    pairs = [re.split(":?=", argument, maxsplit=1) for argument in arguments or ()]
    if odd := [pair[0] for pair in pairs if len(pair) != 2]:
        raise InputError(f"--arg {odd[0]} has no value", "Write it as NAME=VALUE.")
    return {pair[0]: pair[1] for pair in pairs} or None


def typed_numbers(text: str, option: str) -> list[float]:
    words = re.split(r"[\s;]+", text.strip())
    if "," in text and len(words) > 1 and all(re.fullmatch(r"[-+]?\d+(,\d+)?", word) for word in words):
        raise InputError(f"{option} seems to have decimal commas", "Write 0.5 in place of 0,5.")
    try:
        numbers = [float(word) for word in re.findall(r"[^\s,;\[\]()]+", text)]
    except ValueError as error:
        raise InputError(f"{option} is not a list of numbers ({error})", "Separate them by spaces or commas.") from None
    if not all(map(math.isfinite, numbers)):
        raise InputError(f"{option} holds NaN or infinity")
    return numbers
