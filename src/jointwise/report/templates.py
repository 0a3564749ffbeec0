"""Fills in a page's template. All text is escaped."""

from importlib.resources import files
from pathlib import Path
from typing import Any

from ..io.text.files import atomic_writer


def read_asset(name: str, package: str = "jointwise.report") -> str:
    return (files(package) / name).read_text(encoding="utf-8")


def render(path: Path, template: str, **values: Any) -> None:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    with atomic_writer(path) as stream:
        stream.writelines(environment.from_string(template).generate(style=read_asset("page.css"), **values))
