"""Starting child processes safely, and making sure that they end."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType

THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
CREDENTIALS = ("DIALIN_TOKEN", "DIALIN_DATABASE", "DIALIN_FILES")


class Interrupted(KeyboardInterrupt, SystemExit):
    """Ctrl-C, after the trials have been given back. Catch it as KeyboardInterrupt; uncaught, it exits quietly."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_limits(threads: int) -> dict[str, str]:
    return dict.fromkeys(THREAD_SETTINGS, str(threads))


def trial_environment(threads: int) -> dict[str, str]:
    """Our environment without credentials, and with a thread limit unless the user has set one."""
    return thread_limits(threads) | {
        key: value for key, value in os.environ.items() if key not in CREDENTIALS
    }


def when_orphaned(parent: int, act: Callable[[], object]) -> None:
    """Call `act` once the process `parent` has ended, however it ended."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        act()

    threading.Thread(target=watch, name="orphan watch", daemon=True).start()


def family(leader: int) -> set[int]:
    """The processes that stem from a session's leader: those in its session, and their descendants."""
    import psutil

    found = set()
    for pid in psutil.pids():
        with suppress(OSError):
            if os.getsid(pid) == leader:
                found.add(pid)
    with suppress(psutil.Error):
        found |= {child.pid for child in psutil.Process(leader).children(recursive=True)}
    return found


def kill_family(leader: int) -> None:
    """End a session's leader and all that it started. The caller, if it is among them, goes last."""
    for pid in sorted(family(leader), key=lambda pid: (pid == os.getpid(), pid != leader)):
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)


def family_bytes(leader: int) -> int:
    import psutil

    total = 0
    for pid in family(leader):
        with suppress(psutil.Error):
            total += psutil.Process(pid).memory_info().rss
    return total


@contextmanager
def quiet_interrupts() -> Iterator[None]:
    """Let SIGTERM and SIGHUP unwind the stack as Ctrl-C does, and let none of them leave a traceback."""

    def leave(number: int, _: FrameType | None) -> None:
        raise SystemExit(128 + number)

    taken = []
    if threading.current_thread() is threading.main_thread():
        taken = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, leave)
    try:
        yield
    except KeyboardInterrupt:
        interrupted = Interrupted()
        interrupted.code = 128 + signal.SIGINT
        raise interrupted from None
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def fate(status: int) -> str:
    """How a process ended, in words."""
    if status >= 0:
        return f"exited with status {status}"
    hint = ", most likely because memory ran out" if -status == signal.SIGKILL else ""
    return f"was killed by signal {-status} ({signal.strsignal(-status)}){hint}"
