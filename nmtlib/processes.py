"""Processes that stop when they are asked to, and do not outlive the one that started them.

As a script, `processes.py PID MODULE ARGUMENTS` runs MODULE for as long as process PID lives.
"""

import os
import runpy
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def stop_requests(react: Callable[[], object] = lambda: None) -> Iterator[list[int]]:
    """Yield a list that SIGTERM and Ctrl-C are added to. A second Ctrl-C interrupts as usual."""
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)
        react()

    is_main = threading.current_thread() is threading.main_thread()  # No other gets signals.
    numbers = (signal.SIGTERM, signal.SIGINT) if is_main else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def tied(module: str, *arguments: object, parent: int | None = None) -> list[str]:
    """A command like `python -m MODULE`, which ends with all its children if this process is
    killed. With `parent` 0 it follows whichever process starts it."""
    pid = os.getpid() if parent is None else parent
    return [sys.executable, __file__, str(pid), module, *map(str, arguments)]


def cores() -> int:
    """The cores that affinity and a container's quota leave to this process."""
    import joblib  # Slow to import.

    return joblib.cpu_count()


def kill_descendants(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()


def _follow(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    kill_descendants(os.getpid())
    os._exit(1)


if __name__ == "__main__":
    sys.path = [path for path in sys.path if path != os.path.dirname(os.path.realpath(__file__))]  # noqa: PTH120
    if hasattr(signal, "SIGUSR2"):  # Slurm's warning of the time limit is for submitit alone.
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    _, followed, *sys.argv = sys.argv
    threading.Thread(target=_follow, args=[int(followed) or os.getppid()], daemon=True).start()
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
