from __future__ import annotations

import io
import json
import os
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from . import _native, _options
from ._report import Report, save_report
from ._unrecorded import NoSummary

if TYPE_CHECKING:
    import pandas


def import_pandas() -> Any:
    try:
        import pandas
    except ImportError as error:
        raise ImportError("to_pandas() needs pandas: pip install pandas") from error
    return pandas


class Summary(Mapping[str, Any]):
    """What a run, or one block of it, used. It prints as `runvitals summary` does.

    It is a mapping with the keys of `runvitals summary --json`. If nothing was recorded it is
    empty and false, but can still be read: lists are empty, and figures are None.
    """

    def __init__(self, read: Callable[[], _native.SummaryHandle | None]) -> None:
        self._read = read
        self._handle = read()
        self._json = self._render("json")
        self._figures = self.to_dict()

    def _render(self, form: str) -> bytes:
        return b"" if self._handle is None else _native.render(self._handle, form)

    def to_dict(self) -> dict[str, Any]:
        """A new dictionary of plain values, in the shape of `runvitals summary --json`."""
        figures: dict[str, Any] = json.loads(self._json) if self._json else NoSummary()
        return figures

    def to_pandas(self) -> pandas.DataFrame:
        """The samples, one row each, with the columns of `runvitals export --format csv`."""
        pandas = import_pandas()
        table = self._render("csv")
        if not table:
            return pandas.DataFrame()
        return pandas.read_csv(io.BytesIO(table), parse_dates=["time"], dtype={"host": str})

    def report(self, path: _options.Path | None = None) -> Report:
        """Writes the HTML report, as `runvitals report` does. A notebook shows the result inline.

        Args:
            path: The file to write. Default: report.html in the run's directory.

        Raises:
            OSError: The run cannot be read, or `path` cannot be written.
        """
        chosen = _options.path("path", path)
        return save_report(self._render("html"), chosen, self.get("directory"))

    def summary(self) -> Summary:
        """Reads the run again, which gives newer figures while it is live."""
        return Summary(self._read)

    def __getitem__(self, key: str) -> Any:
        return self._figures[key]

    def __contains__(self, key: object) -> bool:
        return key in self._figures

    def get(self, key: str, default: Any = None) -> Any:
        return self._figures.get(key, default)

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def __repr__(self) -> str:
        text = self._render("text").decode(errors="replace").rstrip("\n")
        return text or "runvitals: nothing was recorded."

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles as its dictionary, so that a worker can return it."""
        return type(self._figures), (self.to_dict(),)


def load(
    run: _options.Path | None = None,
    *,
    attempt: int | None = None,
    since: _options.Duration | None = None,
    until: _options.Duration | None = None,
) -> Summary:
    """Summarises any run, finished or live.

    Args:
        run: Its name or its directory. Default: the newest.
        attempt: Which attempt, from 1. Default: the last.
        since: Leave out what came before this time into the run: seconds, or text such as "2m".
        until: Leave out what came after.

    Raises:
        OSError: There is no such run, or it cannot be read.
    """
    name = os.fsencode(_options.path("run", run) or "")
    options = _options.encode(
        attempt=_options.quantity("attempt", attempt),
        since=_options.quantity("since", since),
        until=_options.quantity("until", until),
    )
    return Summary(lambda: _native.load(name, *options))
