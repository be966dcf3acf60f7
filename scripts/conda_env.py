"""Usage: conda_env.py FOLDER SPEC...

Creates a conda-forge environment. It uses rattler, conda's own library, so that a machine needs
nothing but pip to get the Python versions and the clang tools that the tests use.
CONDA_SUBDIR, such as linux-aarch64, asks for another platform's packages.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def create(folder: Path, specs: list[str]) -> None:
    subdir = os.environ.get("CONDA_SUBDIR")
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        platforms=[subdir, "noarch"] if subdir else None,  # type: ignore[list-item]
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(Path(sys.argv[1]).absolute(), sys.argv[2:]))
    # rattler's threads can still call into Python, and would abort its normal shutdown.
    os._exit(0)
