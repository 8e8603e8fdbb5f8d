"""What goes wrong while the jobs run. Each is a step that is repeated until they are done."""

import os
import random
import signal
import threading
import time
from contextlib import contextmanager

from machine import DISK


@contextmanager
def meanwhile(step, pause):
    is_over = threading.Event()

    def repeat():
        while not is_over.wait(random.uniform(0, 2 * pause)):
            step()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


class Killer:
    """Kills one process of the jobs at a time, each kind as often as the others."""

    def __init__(self, machine, kinds=None):
        self.machine, self.kinds = machine, kinds
        self.harmed = set()

    def __call__(self):
        by_name = {}
        for process in self.machine.strangers():
            if process.job and (self.kinds is None or process.name in self.kinds):
                by_name.setdefault(process.name, []).append(process)
        if not by_name:
            return
        victim = random.choice(random.choice(list(by_name.values())))
        # No run may suffer from the loss of a keeper.
        if victim.name != "belljar-keeper":
            self.harmed.add(victim.job)
        try:
            os.kill(victim.pid, signal.SIGKILL)
            self.machine.count(f"SIGKILLs of {victim.name}")
        except ProcessLookupError:
            pass


def fill_disk_for_a_while():
    """Leaves no room, or so little that a job starts and then runs out."""
    filler = DISK / "filler"
    with open(filler, "wb", buffering=0) as file:
        size, step = 0, 1 << 30
        while step >= 4096:
            try:
                os.posix_fallocate(file.fileno(), size, step)
                size += step
            except OSError:
                step //= 2
        file.truncate(max(0, size - random.choice([0, 0, 64 << 10, 1100 << 10, 1500 << 10])))
    time.sleep(random.uniform(0.5, 2))
    filler.unlink()
