"""A throwaway QEMU guest, for tests that need root over a whole kernel.

It has no network and sees this machine's files read-only, so it runs the same programs. It is
emulated, which needs no privileges and works inside other virtual machines.
"""

from __future__ import annotations

import select
import shutil
import subprocess
from pathlib import Path

from guest import image

MEMORY_BYTES = 768 << 20
DISK_BYTES = 256 << 20
SHARED = Path("/run/shared")
# With fixed addresses, the emulator translates a program once and not once for each process.
EMULATION_SHORTCUTS = "norandmaps mitigations=off init_on_alloc=0 cryptomgr.notests"


class GuestError(Exception):
    pass


class Guest:
    """`folder` is writable in the guest as /run/shared, and /dev/vda is an empty ext4 disk."""

    def __init__(self, folder: Path) -> None:
        if not shutil.which("qemu-system-x86_64"):
            raise GuestError("QEMU is not installed. Run scripts/setup.")
        self.folder = folder
        self._scripts = 0
        self._console = folder / "console"
        files = image.prepare()
        (folder / "initramfs").write_bytes(image.initramfs(files))
        with (folder / "disk").open("wb") as disk:
            disk.truncate(DISK_BYTES)
        subprocess.run(["/sbin/mkfs.ext4", "-q", "-b", "4096", "disk"], cwd=folder, check=True)

        share = "local,security_model=none,multidevs=remap,mount_tag="
        options = [
            ("-accel", "tcg"),
            ("-m", f"{MEMORY_BYTES >> 20}M"),
            ("-display", "none"),
            ("-kernel", str(files / "kernel")),
            ("-initrd", "initramfs"),
            ("-append", f"console=ttyS0 quiet panic=-1 psi=1 {EMULATION_SHORTCUTS}"),
            ("-serial", "file:console"),
            ("-serial", "stdio"),
            ("-drive", "file=disk,format=raw,if=virtio,cache=unsafe"),
            ("-virtfs", f"{share}root,path=/,readonly=on"),
            ("-virtfs", f"{share}shared,path=."),
        ]
        # The guest ends with this process, however that ends.
        command = ["setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64", "-nodefaults"]
        self._qemu = subprocess.Popen(
            [*command, "-no-reboot", *(word for option in options for word in option)],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._answer(timeout=120)

    def __enter__(self) -> Guest:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._qemu.kill()
        self._qemu.wait()

    def run(self, script: str, timeout: float = 120) -> str:
        """Runs a bash script as root, and returns all that it printed. It must succeed."""
        if self._qemu.poll() is not None:
            raise GuestError("The guest has stopped; the first failure says why.")
        self._scripts += 1
        name = f"script-{self._scripts}"
        (self.folder / name).mkdir()
        (self.folder / name / "script").write_text(f"set -euo pipefail\n{script}\n")
        assert self._qemu.stdin
        self._qemu.stdin.write(f"{SHARED / name}\n".encode())
        status = self._answer(timeout)
        output = (self.folder / name / "output").read_text(errors="replace")
        if status != "0":
            raise GuestError(f"This script exited with {status}:\n{script}\nIt printed:\n{output}")
        return output

    def _answer(self, timeout: float) -> str:
        assert self._qemu.stdout
        answered = select.select([self._qemu.stdout], [], [], timeout)[0]
        if answered and (line := self._qemu.stdout.readline()):
            return line.decode().strip()
        self.close()
        console = self._console.read_text(errors="replace") if self._console.exists() else ""
        problem = "stopped" if answered else f"did not answer in {timeout} s"
        raise GuestError(f"The guest {problem}. Its console ends:\n{console[-3000:]}")
