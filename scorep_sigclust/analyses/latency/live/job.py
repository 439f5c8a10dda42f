"""Wraps the process that `latency watch` follows: one that it starts, or one that already runs."""

import os
import shutil
import signal
import subprocess
import threading
from pathlib import Path

from scorep_sigclust.errors import UsageError


class StartedJob:
    """A command that is held before its first instruction, until the counters are attached."""

    def __init__(self, command: list[str]) -> None:
        self._process = subprocess.Popen(["sh", "-c", 'kill -STOP $$ && exec "$@"', "sh", *command])
        self.pid = self._process.pid
        os.waitpid(self.pid, os.WUNTRACED)

    @staticmethod
    def require(command: list[str]) -> None:
        """Raise an error if the command cannot be started."""
        if shutil.which(command[0]) is None:
            raise UsageError(f"{command[0]}: no such command, or not executable")

    def release(self) -> None:
        self._process.send_signal(signal.SIGCONT)

    def abandon(self) -> None:
        self._process.kill()
        self._process.wait()

    def end(self) -> None:
        self._process.terminate()

    def wait(self) -> int:
        """Wait for the job's end, and return its exit status as a shell would."""
        status = self._process.wait()
        return 128 - status if status < 0 else status


class RunningJob:
    """Somebody else's process: ending the watch leaves it running."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._ended = threading.Event()
        if not self._is_running():
            raise UsageError(f"--pid {pid}: no such process")

    def release(self) -> None:
        """Do nothing, as the process was never held."""

    def abandon(self) -> None:
        self._ended.set()

    def end(self) -> None:
        self._ended.set()

    def wait(self) -> int:
        while self._is_running() and not self._ended.wait(0.05):
            pass
        return 0

    def _is_running(self) -> bool:
        try:
            state = Path(f"/proc/{self.pid}/stat").read_bytes().rpartition(b")")[2].split()[0]
        except OSError:
            return False
        return state != b"Z"
