from __future__ import annotations

import os
import re
import sys


def format_error(error: Exception) -> str:
    """Its traceback, in which a notebook's cells have the names that the recorder gives them."""
    import traceback

    text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    find_shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)
    counts = getattr(getattr(find_shell(), "compile", None), "_filename_map", {})

    def name_cell(found: re.Match[str]) -> str:
        if found[1] not in counts:
            return found[0]
        return f'  File "<ipython-input-{counts[found[1]]}-{os.path.basename(found[1])[:-3]}>"'

    return re.sub(r'  File "(.*\.py)"', name_cell, text)
