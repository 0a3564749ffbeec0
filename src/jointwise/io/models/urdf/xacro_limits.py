"""Keeps the xacro expander within limits. It has none, and no hooks, so three of its functions are wrapped."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import xacro

from ....base.errors import FileFormatError
from ....base.limits import limit_file
from ...text.files import MAX_DOCUMENT_BYTES, is_file
from ...text.includes import Includes
from ...text.xml import well_formed

MAX_ELEMENTS = 50_000
MAX_USES = 5000
MAX_NESTING = 1000
_REMEDY = "Check for a macro or a file that uses itself without end."


@contextmanager
def limited_expansion(path: Path, text: str) -> Iterator[None]:
    """The caller holds the expander's lock."""
    limit_file(path, "tags", text.count("<"), 2 * MAX_ELEMENTS)
    includes = Includes(path, 2 * MAX_ELEMENTS)
    own_parse, own_eval_all, own_eval_text = xacro.parse, xacro.eval_all, xacro.eval_text
    depth = elements = uses = characters = 0

    def parse(source: Any, filename: str | None = None) -> Any:
        if filename and is_file(Path(filename)):
            source = well_formed(includes.read(Path(filename))).lstrip()
        return own_parse(source, filename)

    def eval_all(node: Any, *scope: Any) -> None:
        nonlocal depth, elements, uses
        uses += node.tagName in ("xacro:macro", "xacro:property")
        limit_file(path, "uses of macros and blocks", uses, MAX_USES, _REMEDY)
        elements = elements + 1 if depth else 1  # The expander goes over its own result again.
        limit_file(path, "elements once it is expanded", elements, MAX_ELEMENTS, _REMEDY)
        limit_file(path, "levels of macros, includes and elements", depth, MAX_NESTING, _REMEDY)
        depth += 1
        try:
            own_eval_all(node, *scope)
        finally:
            depth -= 1

    def eval_text(*arguments: Any, **named: Any) -> Any:
        nonlocal characters
        value = own_eval_text(*arguments, **named)
        characters += len(value) if isinstance(value, str) else 0
        limit_file(path, "characters once it is expanded", characters, MAX_DOCUMENT_BYTES, _REMEDY)
        return value

    frames = sys.getrecursionlimit()
    sys.setrecursionlimit(frames + 4 * MAX_NESTING)  # A loop is written as a macro that calls itself.
    try:
        with patch.multiple(xacro, parse=parse, eval_all=eval_all, eval_text=eval_text):
            yield
    except xacro.XacroException as error:
        cause = error
        while isinstance(cause, xacro.XacroException):
            cause = cause.exc
        raise cause if isinstance(cause, FileFormatError) else error from None
    finally:
        sys.setrecursionlimit(frames)
