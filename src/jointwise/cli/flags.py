"""Turns the settings that are marked as flags into a command's options."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from ..io.text.settings import Table
from .options import typed_numbers

_Command = Callable[..., None]


def with_flags(kind: type[Table]) -> Callable[[_Command], _Command]:
    """The command takes them as `**settings`. One that is not on the command line is None."""
    options, placeholders = [], {}
    for key, field in kind.fields().items():
        extra: Any = field.json_schema_extra
        if extra["flag"]:
            value, placeholders[key] = extra["flag"]
            words = f"{str(field.description).split('. ')[0].rstrip('.')}." + f" Default: {extra['unset']}." * bool(
                extra["unset"]
            )
            option = Annotated[value | None, typer.Option(metavar=placeholders[key], help=words.replace("`", ""))]  # type: ignore[valid-type]
            options.append(inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option))

    def decorate(command: _Command) -> _Command:
        @wraps(command)
        def run(**given: Any) -> None:
            for key, placeholder in placeholders.items():
                if placeholder == "NUMBERS" and given[key] is not None:
                    given[key] = typed_numbers(given[key], f"--{key}")
            command(**{key: None if value == [] else value for key, value in given.items()})

        fixed = [p.replace(kind=p.KEYWORD_ONLY) for p in inspect.signature(command).parameters.values()][:-1]
        parameters = sorted([*options, *fixed], key=lambda parameter: parameter.default is not parameter.empty)
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
