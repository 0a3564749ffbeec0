"""Typed settings. One declaration gives a TOML key, a keyword argument, its row in the manual, and perhaps a flag."""

import os
from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    WrapValidator,
    model_validator,
)
from pydantic.fields import FieldInfo

from ...base.context import blaming
from ...base.errors import InputError, suggestion
from .config import BACKSLASHES, PathText, read_config
from .files import PathLike, as_path

Config = PathLike | Mapping[str, Any] | None
_T = TypeVar("_T")
_Other = TypeVar("_Other")
_QUOTES = 'in quotes: "R.ASIS" = 10'  # TOML reads R.ASIS = 10 as a table R.


class Refusal(ValueError):
    """For validators, which do not know a value's place. `fault` completes "the setting NAME ..."."""

    def __init__(self, fault: str, remedy: str, key: str | None = None) -> None:
        self.fault, self.remedy, self.key = fault, remedy, key


def refuse(value: object, wanted: str) -> Refusal:
    return Refusal(f"is {str(value)[:60]!r}", f"Give {wanted}.")


def setting(
    default: Any,
    meaning: str,
    *,
    flag: tuple[Any, str] | type[bool] | None = None,
    unset: str = "",
    key: str | None = None,
) -> Any:
    """Declare a field of a `Table`.

    Args:
        default: `...` if the key is required.
        meaning: For the manual, in Markdown. Its first sentence is the flag's help.
        flag: Makes it a flag too: `bool`, or the type and the placeholder of its value.
        unset: What a default of None stands for.
        key: What users call it, where pydantic has taken that name.
    """
    extra: dict[str, Any] = {"flag": (bool, None) if flag is bool else flag, "unset": unset}
    return Field(default, alias=key, description=meaning, json_schema_extra=extra)


def wanting(wanted: str) -> WrapValidator:
    """Says what is wanted, whichever way a value fails its type."""

    def check(value: Any, validate: Any) -> Any:
        try:
            return validate(value)
        except ValidationError:
            if wanted.startswith("a number") and isinstance(value, Mapping):
                raise refuse(value, f"a number, and put a name that holds a dot {_QUOTES}") from None
            raise refuse(value, wanted.replace("a number", "an unquoted number", isinstance(value, str))) from None

    return WrapValidator(check)


def number(lowest: float, *, above: bool = False) -> AfterValidator:
    """For `Annotated[Number, ...]`."""

    def check(value: float) -> float:
        if value < lowest or (above and value == lowest):
            raise refuse(f"{value:g}", f"a number {'above' if above else 'from'} {lowest:g}")
        return value

    return AfterValidator(check)


def whole(lowest: int, highest: int) -> PlainValidator:
    """For `Annotated[int, ...]`."""

    def check(value: Any) -> int:
        if isinstance(value, bool) or not isinstance(value, int | float) or not lowest <= value <= highest or value % 1:
            raise refuse(value, f"a whole number from {lowest} to {highest}")
        return int(value)

    return PlainValidator(check)


def choice(*choices: str) -> PlainValidator:
    """For `Annotated[str, ...]`. Letter case, spaces and a leading plus sign do not count."""

    def check(value: Any) -> str:
        for name in choices:
            if isinstance(value, str) and value.replace(" ", "").removeprefix("+").casefold() == name.casefold():
                return name
        raise refuse(value, " or ".join(map(repr, choices)))

    return PlainValidator(check)


def checked_path(value: Any, info: ValidationInfo) -> PathText:
    """One in a settings file leads from that file's folder."""
    if not isinstance(value, str | os.PathLike):
        raise refuse(value, "a file's path")
    if any(character in "\b\t\n\f\r" for character in str(value)):
        raise Refusal(f"is {str(value)[:60]!r}, in which a backslash began an escape", BACKSLASHES)
    return PathText((info.context or {}).get("folder", Path()) / as_path(value))


def _shape(*accepted: str) -> Discriminator:
    """Picks the member of a union by a value's shape; the last one takes what is left."""

    def tag(value: Any) -> str:
        shape = "<table>" if isinstance(value, Mapping | Table) else "<list>" if isinstance(value, list) else "<one>"
        return shape if shape in accepted else accepted[-1]

    return Discriminator(tag)


_TAGS = ("<table>", "<list>", "<one>")
_TABLE, _LIST, _ONE = map(Tag, _TAGS)

Number = Annotated[float, Field(strict=True, gt=-1e300, lt=1e300), wanting("a number")]
Positive = Annotated[Number, number(0, above=True)]
NonNegative = Annotated[Number, number(0)]
Switch = Annotated[bool, Field(strict=True), wanting("true or false, without quotes")]
Name = Annotated[str, Field(strict=True), wanting("a name in quotes")]
File = Annotated[str, PlainValidator(checked_path)]
OneOrMore = Annotated[list[_T], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]
TableOr = Annotated[Annotated[_T, _TABLE] | Annotated[_Other, _ONE], _shape("<table>", "<one>")]
Each = Annotated[
    Annotated[dict[str, _T], _TABLE] | Annotated[list[_T], _LIST] | Annotated[_T, _ONE], _shape(*_TAGS)
]  # By name, in order, or one for all.


class Table(BaseModel):
    """Settings, or a table among them. A value of None counts as not given."""

    model_config = ConfigDict(frozen=True, defer_build=True, protected_namespaces=())

    @classmethod
    def fields(cls) -> dict[str, FieldInfo]:
        """By key."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any, info: ValidationInfo) -> Any:
        if not isinstance(values, Mapping):
            raise Refusal(f"is {str(values)[:60]!r}", f"Give a table, with {next(iter(cls.model_fields))} = ...")
        for key in values:
            if key not in cls.fields():
                known = [*cls.fields(), *(info.context or {}).get("other_keys", ())]
                raise Refusal(f"has no key {key!r}", suggestion(key, known), key)
        given = {key: value for key, value in values.items() if value is not None}
        required = [key for key, field in cls.model_fields.items() if field.is_required()]
        if any(key not in given for key in required):
            raise refuse(values, f"a table with {' and '.join(required)}")
        return given

    @classmethod
    def checked(cls, values: Mapping[str, Any], folder: Path = Path(), other_keys: Iterable[str] = ()) -> Self:
        """`other_keys` may be suggested in place of an unknown one."""
        try:
            return cls.model_validate(_builtin(values), context={"folder": folder, "other_keys": other_keys})
        except ValidationError as error:
            raise _explained(error, "") from None

    @classmethod
    def read(cls, config: Config) -> tuple[Self, Path | None]:
        """From a TOML file, an earlier summary.json or a mapping; with the file, if there is one."""
        if config is None or isinstance(config, Mapping):
            return cls.checked(config or {}), None
        with blaming(file := as_path(config)):
            return cls.checked(read_config(file), file.parent), file

    def changed(self, /, **values: Any) -> Self:
        """A copy with these values, checked, on top."""
        new = self.checked(values)
        return self.model_copy(update={key: getattr(new, key) for key in new.model_fields_set})

    def given(self) -> dict[str, Any]:
        """The keys that were set, as plain data with absolute paths."""
        return self._as_dict(self.model_fields_set)

    def recorded(self) -> dict[str, Any]:
        """All keys, likewise: for summary.json."""
        return self._as_dict(type(self).model_fields)

    def _as_dict(self, names: Container[str]) -> dict[str, Any]:
        return {key: _plain(value) for key, (name, value) in zip(self.fields(), self, strict=True) if name in names}


def checked_value(name: str, value: Any, kind: Any) -> Any:
    """One value of a type such as `File`, which belongs to no `Table`."""
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise _explained(error, name) from None


def _explained(errors: ValidationError, name: str) -> InputError:
    error = errors.errors()[0]
    name += "".join(f"[{at}]" if isinstance(at, int) else f".{at}" for at in error["loc"] if at not in _TAGS)
    name, value, refusal = name.lstrip("."), error["input"], error.get("ctx", {}).get("error")
    if isinstance(refusal, InputError):
        return refusal
    if not isinstance(refusal, Refusal):
        if error["type"] != "list_type":
            refusal = refuse(value, f"a table of names, with any name that holds a dot {_QUOTES}")
        elif isinstance(value, Mapping):
            refusal = refuse(value, f"a list. If its entries are tables, head each with [[{name}]], in two brackets")
        else:
            refusal = refuse(value, "a list in square brackets")
    cause = f"the setting {name} {refusal.fault}" if name else f"there is no setting {refusal.key!r}"
    return InputError(cause, refusal.remedy)


def _builtin(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _builtin(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_builtin(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, PathText):
        return PathText(Path(value).absolute())
    return value.given() if isinstance(value, Table) else value
