from __future__ import annotations

import os
import pathlib

from ._warnings import warn

_FILE_NAME = "report.html"


class Report:
    """A run's HTML report. It prints as its path, and a notebook shows it inline.

    Attributes:
        html: The whole page. It is empty if nothing was recorded.
        path: The file that holds it, or None if none was written.
    """

    def __init__(self, page: str, path: pathlib.Path | None) -> None:
        self.html = page
        self.path = path

    def _repr_html_(self) -> str | None:
        if not self.html:
            return None
        quoted = self.html.replace("&", "&amp;").replace('"', "&quot;").replace("<", "&lt;")
        # Without allow-same-origin, neither the report nor the notebook can reach into the other.
        return (
            '<iframe title="runvitals report" sandbox="allow-scripts" '
            'style="width: 100%; height: 860px; border: 0; resize: vertical" '
            f'srcdoc="{quoted}"></iframe>'
        )

    def __repr__(self) -> str:
        if self.path:
            return str(self.path)
        return "runvitals: " + (
            "the report was not saved." if self.html else "nothing was recorded."
        )


def save_report(page: bytes, path: str | None, run_directory: str | None) -> Report:
    """Raises only if a chosen `path` cannot be written, so that a read-only run can be viewed."""
    if not page:
        return Report("", None)
    if path is None and not run_directory:
        return Report(page.decode(), None)
    target = pathlib.Path(path or run_directory or "")
    if path is None or path.endswith(os.sep) or target.is_dir():
        target /= _FILE_NAME
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(page)
    except OSError as error:
        if path is not None:
            raise
        warn(f"cannot write the report ({error}); give report() another path")
        return Report(page.decode(), None)
    return Report(page.decode(), target)
