"""Interrupts the program in the middle of a job."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from conftest import PROGRAM

# A terminal sends Ctrl-C to the children too. A service manager, or `kill`, may signal the program alone.
each_signal = pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])


def children_of(process):
    """The names of the other processes in its session."""
    names = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if int(folder.name) != process.pid and os.getsid(int(folder.name)) == process.pid:
                names.append((folder / "exe").readlink().name)
    return names


def has_worker(process):
    return "hexport-qnn-worker" in children_of(process)


def interrupt(*arguments, when, sent, env=None, program=PROGRAM, by=None):
    """Signals the program once `when(process)` holds. It must die of that signal, quietly, after all its children."""
    with subprocess.Popen(
        [program, *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A shell's background job ignores it.
    ) as process:
        while not when(process):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.002)
        (by or (os.killpg if sent == signal.SIGINT else os.kill))(process.pid, sent)
        assert process.wait() == -sent
        assert children_of(process) == []
        assert "error" not in process.stderr.read()
