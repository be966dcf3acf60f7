"""Reads the aggregate CSV, as runvitals, InnerEye or a spreadsheet wrote it."""

from __future__ import annotations

import csv
import io
import json
import pathlib
import re
from collections.abc import Iterator

from . import _options

_FILE_NAME = "aggregate_resource_usage.csv"
_MISSING = {"", "-", "nan", "na", "n/a", "#n/a", "null", "none"}
# No figure reaches a thousand, so a comma is a decimal mark.
_NUMBER = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)


def read_aggregate_csv(path: _options.Path | None) -> dict[str, dict[str, float]]:
    """Each GPU's means and maxima, as in {"GPU0": {"Load_Percent": 61.25, ...}}.

    It also reads the file as InnerEye wrote it, or as a spreadsheet saved it. A figure with no
    value is absent, and the result is empty while there is no file.

    Args:
        path: The file, or the directory that holds aggregate_resource_usage.csv, such as a
            watch's `path`.

    Raises:
        ValueError: The file is not such a table. The message names the line.
    """
    name = _options.path("path", path)
    if name is None:
        return {}
    file = pathlib.Path(name)
    if file.is_dir():
        file /= _FILE_NAME
    try:
        content = file.read_bytes()
    except FileNotFoundError:
        return {}
    try:
        return _parse(_decode(content))
    except (ValueError, csv.Error) as error:
        raise ValueError(f"cannot read {file}: {error}") from None


def _decode(content: bytes) -> str:
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError("it is a workbook; save it as CSV")
    # Excel's older encodings put a no-break space before "%", which does not decode.
    return content.decode(json.detect_encoding(content), "replace").replace("\ufffd", " ")


def _parse(text: str) -> dict[str, dict[str, float]]:
    figures: dict[str, dict[str, float]] = {}
    # InnerEye rewrites its file in place, so a reader can catch it empty.
    for line, gpu, metric, cell in _entries(text) if text.strip() else ():
        if cell.lower() in _MISSING:
            continue
        digits = cell.removesuffix("%").rstrip() if metric.endswith("Percent") else cell
        if not _NUMBER.fullmatch(digits):
            raise ValueError(f"line {line}: {cell!r} is not a value; write it as in 61.25")
        value = float(digits.replace(",", "."))
        if metric.endswith("Percent") and value > 100:
            raise ValueError(f"line {line}: {cell!r} is over 100%; check its decimal mark")
        if figures.setdefault(gpu, {}).setdefault(metric, value) != value:
            raise ValueError(f"line {line} gives {gpu} a second {metric}; remove one of them")
    return figures


def _entries(text: str) -> Iterator[tuple[int, str, str, str]]:
    """The line, GPU, metric and value of each row."""
    header, rows = _find_table(text)
    for line, cells in rows:
        if not any(cells) or _names(cells) == header or cells[0].startswith("#"):
            continue
        if any(cells[len(header) :]):
            raise ValueError(f"line {line} has more cells than the header; use a decimal point")
        row = dict(zip(header, cells))
        gpu, metric = row.get("gpu", ""), row.get("metric", "")
        if "gpu" not in header:
            # InnerEye's first layout, as in "GPU0/Load_Percent,61.25".
            gpu, _, metric = metric.rpartition("/")
        if not gpu or not metric:
            raise ValueError(f"line {line} lacks a GPU or a metric; fill it in, or remove the line")
        yield line, gpu, metric, row.get("value", "")


def _find_table(text: str) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The header, which titles may come before, and the rows after it."""
    for delimiter in ",;\t|":
        rows = _rows(text, delimiter)
        for _, cells in rows:
            if {"metric", "value"} <= set(header := _names(cells)):
                return header, rows
    raise ValueError("it has no header with the columns gpu, metric and value")


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, [cell.strip() for cell in cells]


def _names(cells: list[str]) -> list[str]:
    return [cell.lower() for cell in cells]
