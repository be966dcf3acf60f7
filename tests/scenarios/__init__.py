"""The jobs behind the recordings in tests/replay. `scripts/replay record` runs them.

Each module ends with a table from a recording's name to a function and its further arguments. The
function's first argument is a `Scenario`.
"""
