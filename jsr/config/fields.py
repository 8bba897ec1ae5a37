"""Dataclass fields as settings: their types, their bounds, and their values from text."""

import collections.abc
import contextlib
import dataclasses
import math
import numbers
import os
import re
import types
import typing
from typing import Any, Literal, NamedTuple

from jsr.errors import InputError

_PLAIN = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def number(default: float, low: float, high: float = math.inf) -> Any:
    """A field whose value must lie within these bounds."""
    return dataclasses.field(default=default, metadata={"bounds": (low, high)})


class Setting(NamedTuple):
    kind: Any  # One of _PLAIN or a Literal. For a tuple, that of its items.
    default: Any
    is_tuple: bool = False
    may_be_none: bool = False
    bounds: tuple[float, float] | None = None

    @classmethod
    def of(cls, field: dataclasses.Field[Any]) -> "Setting | None":
        """None for a field that JSON cannot hold, such as a function."""
        kind: Any = field.type
        if isinstance(kind, str):  # As under `from __future__ import annotations`.
            is_tuple = isinstance(field.default, tuple) and bool(field.default)
            kind = {each.__name__: each for each in _PLAIN}.get(kind, tuple if is_tuple else type(field.default))
        options = typing.get_args(kind) if typing.get_origin(kind) in (typing.Union, types.UnionType) else (kind,)
        kind = options[0]
        if is_tuple := (typing.get_origin(kind) or kind) in (tuple, list, collections.abc.Sequence):
            items = field.default if isinstance(field.default, tuple) else ()
            kind = (*typing.get_args(kind), *map(type, items), None)[0]
        if typing.get_origin(kind) is not Literal and kind not in _PLAIN:
            return None
        return cls(kind, field.default, is_tuple, type(None) in options, field.metadata.get("bounds"))

    def parse(self, text: str) -> Any:
        """Text as this setting's type. What does not parse stays text, for `checked` to refuse."""
        if self.may_be_none and text.strip().lower() == "none":
            return None
        if self.is_tuple:
            items = [item for item in re.split(r"""[\s,;()\[\]'"]+""", text) if item and item.lower() != "none"]
            return tuple(map(self._replace(is_tuple=False).parse, items))
        if choices := typing.get_args(self.kind):
            return {str(choice).lower(): choice for choice in choices}.get(text.strip().lower(), text)
        if self.kind is bool:
            return _BOOLEANS.get(text.strip().lower(), text)
        if self.kind in (int, float):
            with contextlib.suppress(ValueError):
                value = float(text)
                return int(value) if self.kind is int and value.is_integer() else value
        return text

    def checked(self, name: str, value: Any) -> Any:
        """The value in the hashable types that JSON holds, or an error that names the setting."""
        if value is dataclasses.MISSING:
            raise InputError(f"{name} has no default; give it a value.")
        if value is None and self.may_be_none:
            return None
        if self.is_tuple:
            if not isinstance(value, tuple | list):
                raise InputError(f"{name} is {value!r}; use a tuple.")
            return tuple(self._replace(is_tuple=False).checked(name, item) for item in value)
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        elif isinstance(value, numbers.Real) and not isinstance(value, bool):
            value = int(value) if isinstance(value, numbers.Integral) and self.kind is not float else float(value)
        if choices := typing.get_args(self.kind):
            if not any(value == choice and type(value) is type(choice) for choice in choices):
                raise InputError(f"{name} cannot be {value!r}; choose from {', '.join(map(str, choices))}.")
        elif type(value) is not self.kind:
            raise InputError(f"{name} is {value!r}; use {_PLAIN[self.kind]}.")
        elif self.bounds and not (self.bounds[0] <= value <= self.bounds[1] and math.isfinite(value)):
            low, high = self.bounds
            raise InputError(f"{name} is {value}; use {low} {'or more' if high == math.inf else f'to {high}'}.")
        return value


def declared_by(kind: Any, prefix: str = "") -> dict[str, Setting]:
    """The settings among a dataclass's own fields."""
    found = {prefix + field.name: Setting.of(field) for field in dataclasses.fields(kind)}
    return {name: setting for name, setting in found.items() if setting}
