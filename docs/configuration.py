"""Writes the tables of configuration.md from the settings: `python docs/configuration.py`."""

import json
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, HttpUrl, SecretStr
from pydantic.fields import FieldInfo

from common.config import Config

PAGE = Path(__file__).with_suffix(".md")
MARKER = "<!-- docs/configuration.py writes the rest from the settings' docstrings. -->"
_HEADER = ("| Setting and variable | Type | Default | Meaning |", "|---|---|---|---|")
_TYPES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "text",
    dict: "table",
    Path: "path",
    HttpUrl: "URL",
    SecretStr: "secret",
}
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}
# Larger bounds only keep Postgres's integers from overflowing.
_HUGE = 2**53

Name = tuple[str, ...]


def walk(model: type[BaseModel] = Config, parent: Name = ()) -> Iterator[tuple[Name, FieldInfo]]:
    """Each section's own settings, then each of its subsections followed by what that holds."""
    fields = sorted(model.model_fields.items(), key=lambda item: bool(_section_in(item[1])))
    for key, field in fields:
        any_name = ("NAME",) if get_origin(field.annotation) is dict else ()
        if section := _section_in(field):
            yield (*parent, key, *any_name), field
            yield from walk(section, (*parent, key, *any_name))
        else:
            yield (*parent, key), field


def current_page() -> str:
    preamble = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    lines = [preamble + MARKER, "", "## Top level", "", *_HEADER]
    for name, field in walk():
        if _section_in(field):
            lines += ["", f"## `[{'.'.join(name)}]`", "", str(field.description), "", *_HEADER]
        else:
            setting = f"`{name[-1]}`<br>`{variable(name)}`"
            kind = _type(field.annotation) + _bounds(field)
            lines.append(f"| {setting} | {kind} | {_default(field)} | {field.description} |")
    return "\n".join(lines) + "\n"


def variable(name: Name) -> str:
    return "PASP_" + "__".join(name).upper()


def _section_in(field: FieldInfo) -> type[BaseModel] | None:
    kinds = (field.annotation, *get_args(field.annotation))
    return next((k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)), None)


def _type(kind: Any) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return " or ".join(_type(part) for part in parts if part is not NoneType)
    if origin is tuple:
        return f"list of {_type(parts[0])}"
    if origin is Literal or (origin is None and issubclass(kind, Enum)):
        return ", ".join(f"`{choice}`" for choice in parts or kind)
    return _TYPES[origin or kind]


def _bounds(field: FieldInfo) -> str:
    limits = [
        f" {sign} {getattr(rule, key):,}"
        for key, sign in _BOUNDS.items()
        for rule in field.metadata
        if getattr(rule, key, _HUGE) < _HUGE
    ]
    return ",".join(limits)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    return "unset" if field.default is None else f"`{json.dumps(field.default)}`"


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
