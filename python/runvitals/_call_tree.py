"""One thread's stacks as a tree of calls, and that tree as HTML that needs no script."""

from __future__ import annotations

import html
import os
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

# A function's file and first line.
Place = tuple[str, int]

_SHOWN_SHARE = 0.005
_OPEN_SHARE = 0.2
# Browsers flatten what is nested some hundreds deep.
_DEEPEST = 120
_PACKAGE = os.path.dirname(__file__)
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep

_STYLE = """<style>
.runvitals-calls { font: 0.85rem/1.7 monospace; overflow-x: auto; white-space: nowrap }
.runvitals-calls details > :not(summary) { margin-left: 1.5ch }
.runvitals-calls summary { cursor: pointer; display: list-item; list-style-position: inside }
.runvitals-calls .leaf { padding-left: 1.06em }
.runvitals-calls b { padding: 0 0.5ch; border-radius: 3px }
.runvitals-calls small { opacity: 0.65 }
</style>"""


@dataclass
class Call:
    name: str
    place: Place
    seconds: float = 0.0
    callees: dict[tuple[str, Place], Call] = field(default_factory=dict)


def places_up_to(frame: FrameType | None) -> list[Place]:
    """The stack that ends in this frame, outermost first."""
    places = []
    while frame:
        places.append((frame.f_code.co_filename, frame.f_code.co_firstlineno))
        frame = frame.f_back
    return places[::-1]


def grow(root: Call, callers: list[Place], speedscope: dict[str, Any]) -> None:
    """Adds a profile's stacks below `root`, without its `callers` and runvitals' own work."""
    functions = [
        (one["name"], (one["file"], one["line"])) for one in speedscope["shared"]["frames"]
    ]
    for profile in speedscope["profiles"]:
        for indices, seconds in zip(profile["samples"], profile["weights"]):
            stack = [functions[index] for index in indices]
            shared = 0
            while shared < min(len(stack), len(callers)) and stack[shared][1] == callers[shared]:
                shared += 1
            if any(os.path.dirname(place[0]) == _PACKAGE for _, place in stack[shared:][:1]):
                continue
            call = root
            call.seconds += seconds
            for function in stack[shared:][:_DEEPEST]:
                call = call.callees.setdefault(function, Call(*function))
                call.seconds += seconds


def as_html(root: Call) -> str:
    tree = _branch(root, root.seconds, is_root=True)
    return f'{_STYLE}<div class="runvitals-calls">{tree}</div>'


def _branch(call: Call, whole: float, *, is_root: bool = False) -> str:
    share, (file, line) = call.seconds / whole, call.place
    row = (
        f'<b style="background: rgba(255, 110, 60, {0.45 * share:.2f})">{call.seconds:.3f} s</b> '
        f'{html.escape(call.name)} <small title="{html.escape(file)}">'
        f"{share:.0%} · {html.escape(os.path.basename(file))}:{line}</small>"
    )
    callees = sorted(call.callees.values(), key=lambda callee: -callee.seconds)
    below = "".join(_branch(one, whole) for one in callees if one.seconds >= _SHOWN_SHARE * whole)
    if not below:
        return f'<div class="leaf">{row}</div>'
    is_library = "-packages/" in file or file.startswith(_STANDARD_LIBRARY)
    is_open = is_root or (share >= _OPEN_SHARE and not is_library)
    return f"<details{' open' * is_open}><summary>{row}</summary>{below}</details>"
