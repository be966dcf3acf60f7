"""Turns Python values into the library's options, which it then checks."""

from __future__ import annotations

import numbers
import os
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Union

Path = Union[str, "os.PathLike[str]"]
Duration = Union[float, str, timedelta]


def path(name: str, value: Any) -> str | None:
    if value is None:
        return None
    if not isinstance(value, (str, bytes, os.PathLike)):
        raise TypeError(f"{name} must be a path, not {value!r}")
    return os.path.expanduser(os.fsdecode(value))


def quantity(name: str, value: Any) -> str | None:
    """A number in the option's base unit, or text with a unit, such as "100ms"."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, or text with a unit, not {value!r}")
    return f"{float(value):.9f}".rstrip("0").rstrip(".")


def switch_or_text(name: str, value: Any) -> str | None:
    """True asks for the option's default, which is spelled as empty text."""
    if value is True:
        return ""
    if value is not None and value is not False and not isinstance(value, str):
        raise TypeError(f"{name} must be True, False or text, not {value!r}")
    return value or None


def labels(name: Any, tags: Any) -> list[bytes]:
    if name is not None and not isinstance(name, str):
        raise TypeError(f"name must be text, not {name!r}")
    if tags is not None and not isinstance(tags, Mapping):
        raise TypeError(f"tags must be a mapping, such as {{'lr': 0.01}}, not {tags!r}")
    texts = [f"name={name}"] if name else []
    for key, value in (tags or {}).items():
        if "=" in str(key) or not str(key).strip():
            raise ValueError(f"{key!r} cannot be a tag's key; give one with some text and no '='")
        texts.append(f"tag={key!s}={value!s}")
    return [text.replace("\0", "\\0").encode(errors="backslashreplace") for text in texts]


def encode(**options: str | None) -> list[bytes]:
    return [os.fsencode(f"{name}={value}") for name, value in options.items() if value is not None]
