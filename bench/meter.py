"""Runs a command, and reads the time and memory that it used. It needs Linux."""

from __future__ import annotations

import ctypes
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

PR_SET_CHILD_SUBREAPER = 36
# A container engine leaves some behind to clear up, and may leave one for good.
ORPHAN_SECONDS = 5

Command = Sequence[str | Path]


class Failure(Exception):
    """The work was not done, so its time would mean nothing."""


@dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float
    mib: float


def children() -> set[int]:
    return set(map(int, Path("/proc/thread-self/children").read_text().split()))


class Process:
    """A running command. Leaving its `with` ends it."""

    def __init__(self, command: Command, folder: Path | None = None, env: Mapping[str, str] | None = None) -> None:
        # Otherwise a process that outlives its parent would go to init, and its time with it.
        if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
            raise Failure("orphans cannot be adopted")
        self.name = " ".join(map(str, command))
        self.files = tempfile.TemporaryDirectory()
        self.stdout, self.stderr = Path(self.files.name, "out"), Path(self.files.name, "err")
        self.is_running, self.others = True, children()
        # A child starts with its parent's peak memory, so it must come from a parent smaller than Python.
        launch = ["setsid", "--fork", "sh", "-c", 'echo $$; exec "$@" >"$0/out" 2>"$0/err" </dev/null']
        self.stdout.touch()
        self.stderr.touch()
        self.start = time.monotonic()
        self.pid = int(subprocess.check_output([*launch, self.files.name, *command], cwd=folder, env=env))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.is_running:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        self.files.cleanup()

    def printed(self) -> str:
        return self.stderr.read_text()[-2000:] + self.stdout.read_text()[-2000:]

    def wait_for(self, pattern: str) -> str:
        """The first match in what it prints."""
        while not (match := re.search(pattern, self.printed())):
            if os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                raise Failure(f"`{self.name}` ended early:\n{self.printed()}")
            time.sleep(0.002)
        return match[0]

    def so_far(self) -> Usage:
        """Without its children."""
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock))
        kib = Path(f"/proc/{self.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        return Usage(time.monotonic() - self.start, time.clock_gettime(clock.value), int(kib) / 1024)

    def finish(self, statuses: Collection[int] = (0,)) -> Usage:
        """CPU time includes all that it started. Memory is that of the largest process that it waited for."""
        _, status, used = os.wait4(self.pid, 0)
        end, cpu, self.is_running = time.monotonic(), used.ru_utime + used.ru_stime, False
        while (orphans := children() - self.others) and time.monotonic() < end + ORPHAN_SECONDS:
            for pid, _, own in (os.wait4(orphan, os.WNOHANG) for orphan in orphans):
                cpu += own.ru_utime + own.ru_stime if pid else 0
            time.sleep(0.002)
        if (code := os.waitstatus_to_exitcode(status)) not in statuses:
            raise Failure(f"`{self.name}` ended with {code}:\n{self.printed()}")
        return Usage(end - self.start, cpu, used.ru_maxrss / 1024)

    def stop(self) -> Usage:
        os.kill(self.pid, signal.SIGTERM)
        return self.finish()
