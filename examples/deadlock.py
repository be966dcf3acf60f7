"""Trains for a few seconds and then hangs, because two threads take two locks in opposite orders.

It needs only Python, and is the job that the manual's page on hangs records.
"""

import threading
import time

weights_lock = threading.Lock()
log_lock = threading.Lock()
log: list[int] = []


def save() -> None:
    with log_lock:
        time.sleep(0.5)
        with weights_lock:
            log.clear()


def update(step: int) -> None:
    with weights_lock:
        time.sleep(0.1)
        with log_lock:
            log.append(step)


def main() -> None:
    for step in range(1000):
        if step % 25 == 24:
            threading.Thread(target=save, name="saver", daemon=True).start()
        update(step)


if __name__ == "__main__":
    main()
