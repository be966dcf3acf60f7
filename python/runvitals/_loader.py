"""Loads the native module, or puts `_no_native` in its place. It is imported before the rest."""

from __future__ import annotations

import importlib
import sys

_NAME = f"{__package__}._native"

is_native = True
try:
    importlib.import_module(_NAME)
except ImportError as error:
    from . import _no_native

    is_native = False
    _no_native.reason = _no_native.explain(error)
    sys.modules[_NAME] = vars(sys.modules[__package__])["_native"] = _no_native
