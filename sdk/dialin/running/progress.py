"""A live progress bar with the best value so far. It shows the whole study, whoever runs the trials."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from dialin.errors import DialinError
from dialin.wire.study import StudyInfo

REFRESH_SECONDS = 0.5


@contextmanager
def progress_bar(look: Callable[[], StudyInfo], shown: bool | None) -> Iterator[None]:
    """Unless `shown` says otherwise, it appears in a terminal or a notebook."""
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules if shown is None else shown):
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[status]}", markup=False)
    bar = Progress(
        *columns,
        TimeElapsedColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        redirect_stdout=sys.stdout.isatty(),
    )
    task, over = bar.add_task("", status="", total=1), threading.Event()

    def refresh() -> None:
        with suppress(DialinError):
            info = look()
            bar.update(
                task, description=info.name, completed=info.progress or 0, status=_status(info), refresh=True
            )

    def keep_fresh() -> None:
        while not over.wait(REFRESH_SECONDS):
            refresh()

    with bar:
        refresh()
        threading.Thread(target=keep_fresh, name="dialin progress", daemon=True).start()
        try:
            yield
        finally:
            over.set()
            refresh()


def _status(info: StudyInfo) -> str:
    parts = [f"{info.counts.finished}{f'/{info.max_trials}' if info.max_trials else ''} trials"]
    if info.best:
        parts.append(f"best {info.plan.metric + ' ' if info.plan else ''}{info.best.value:.5g}")
    if info.counts.failed:
        parts.append(f"{info.counts.failed} failed")
    if info.state == "paused":
        parts.append("paused")
    elif info.state == "running" and info.reason and info.task and not info.counts.running:
        parts.append("refitting the winner")
    return ", ".join(parts)
