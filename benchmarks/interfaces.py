"""Times each feature through each interface that offers it, on a small input and a large one. Needs Linux.

    python -m benchmarks.interfaces [start] [studies] [tables]

A cell is the time, and the peak memory of the largest process involved: the server, or the command.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path

import duckdb

from benchmarks.service import SPACE, bowl, fill, milliseconds, row, run_parts, table
from tests.support.processes import DIALIN, Api, Server, environment

FIRST_FIGURE = ".history .scatterlayer .point"


class Meter:
    def __init__(self, server):
        self.server, self.cells = server, defaultdict(list)
        self._process = Path(f"/proc/{server.process.pid}")

    def time(self, label, work, repeats=1):
        (self._process / "clear_refs").write_text("5")  # resets the peak
        self._command_kb = 0
        taken = statistics.median(milliseconds(work) for _ in range(repeats))
        peak_kb = int(re.search(r"VmHWM:\s*(\d+)", (self._process / "status").read_text())[1])
        spelled = f"{taken:.1f} ms" if taken < 100 else f"{taken / 1000:.2f} s"
        self.cells[label].append(f"{spelled}, {max(peak_kb, self._command_kb) / 1000:,.0f} MB")

    def command(self, *arguments):
        options = {
            "env": self.server.client_environment(),
            "cwd": self.server.folder,
            "stdout": subprocess.DEVNULL,
        }
        _, status, usage = os.wait4(subprocess.Popen([*DIALIN, *map(str, arguments)], **options).pid, 0)
        assert status == 0, arguments
        self._command_kb = usage.ru_maxrss

    def show(self, *headings):
        table(*headings)
        for label, cells in self.cells.items():
            row(label, *cells)


def write_table(path, rows):
    columns = ", ".join(f"round(random(), 4) AS x{index}" for index in range(9))
    features = f"SELECT {columns}, ['red', 'green', 'blue'][1 + i % 3] AS colour FROM range({rows}) AS r(i)"
    duckdb.sql(f"SELECT *, round(x0 + x1 * x2 + random() / 10, 4) AS y FROM ({features})").write_csv(
        str(path)
    )
    return path


def start(folder):
    def run(*command, home=folder):
        subprocess.run(command, env=environment(home=home), cwd=folder, check=True, capture_output=True)

    def to_first_trial(home):
        began = time.time()
        run(*DIALIN, "tune", file, "--target", "y", "--trials", "2", "--name", "first", home=home)
        with closing(Server(home)) as server, server.client() as client:
            return min(trial.finished_at.timestamp() for trial in client.get_study("first").trials()) - began

    file = write_table(folder / "table.csv", 5000)
    table("Start-up, median of 5", "s")
    for label, command in {
        "`import dialin`": (sys.executable, "-c", "import dialin"),
        "`dialin --help`": (*DIALIN, "--help"),
        "A `Client()` with its private server, one call, and exit": (
            sys.executable,
            "-c",
            "import dialin; dialin.Client().studies()",
        ),
    }.items():
        row(label, statistics.median(milliseconds(lambda c=command: run(*c)) for _ in range(5)) / 1000)
    first = statistics.median(to_first_trial(Path(tempfile.mkdtemp(dir=folder))) for _ in range(5))
    row("`dialin tune` to its first finished trial: 5,000 rows, a new database", first)


def _time_study(meter, client, browser, size):
    folder, name = meter.server.folder, f"s{size}"
    study, api = client.create_study(name, SPACE, strategy="random"), Api(meter.server.http(), name)
    fill(api, size)
    taken, steps = [], iter(range(1, 100))
    meter.time("the first ask, which reads the study", lambda: taken.append(study.ask()))
    held = taken[0].assignment.model_dump()

    def anew(work):
        def run():
            study.add(dict.fromkeys(SPACE, 0.5), 9)  # so that no kept analysis answers
            work()

        return run

    def open_page(page, until):
        page.goto(client.sign_in_link(name), wait_until="commit")
        page.wait_for_selector(until)

    meter.time("ask and tell, HTTP", lambda: api.tell(api.ask(), value=9), 30)
    meter.time("ask and tell, SDK", lambda: (trial := study.ask()).tell(bowl(trial)), 30)
    meter.time("report, HTTP", lambda: api.report(held, (next(steps), 1.0)), 30)
    reporter, later = study.ask(), iter(range(1, 100))
    meter.time("report, SDK, each sent at once", lambda: reporter.report(1, 1.0, fold=next(later)), 30)
    meter.time("add a result, SDK", lambda: study.add(dict.fromkeys(SPACE, 0.5), 9), 30)
    meter.time("list 1,000 trials, HTTP", api.trials, 5)
    meter.time("list all trials, SDK", study.trials)
    meter.time("`dialin studies`", lambda: meter.command("studies"))
    meter.time("insight, SDK", anew(study.insight), 3)
    meter.time("`dialin show`", anew(lambda: meter.command("show", name)))
    meter.time("`dialin report`", anew(lambda: meter.command("report", name)))
    meter.time(
        "study page: answer, buttons and table",
        lambda: api.http.get(f"/studies/{name}").raise_for_status(),
        5,
    )
    meter.time("study page sorted by a parameter", lambda: api.http.get(f"/studies/{name}?sort=params.x1"))
    if browser:
        for label, until in (("the advice", "#figures figure"), ("the first figure", FIRST_FIGURE)):
            with closing(browser.new_page()) as page:  # with an empty cache
                meter.time(
                    f"study page in Chromium, first visit: to {label}", anew(partial(open_page, page, until))
                )
        with closing(browser.new_page()) as page:
            open_page(page, FIRST_FIGURE)
            meter.time("a later visit: to the first figure", anew(partial(open_page, page, FIRST_FIGURE)), 3)
    meter.time("export CSV, SDK", lambda: study.export(folder / "study.csv"))
    meter.time("export JSON, SDK", lambda: study.export(folder / "study.json"))
    meter.time("`dialin export`", lambda: meter.command("export", name))
    meter.time("`dialin backup`", lambda: meter.command("backup", "backup.zip"))
    meter.time(
        "`dialin restore`",
        lambda: meter.command("restore", "backup.zip", "--database", folder / f"{name}.db"),
    )
    meter.time(
        "`dialin import` of JSON", lambda: meter.command("import", "study.json", "--name", f"{name}-json")
    )
    meter.time(
        "`dialin import` of CSV", lambda: meter.command("import", "study.csv", "--name", f"{name}-csv")
    )


def studies(folder, sizes=(1000, 100_000)):
    from playwright.sync_api import sync_playwright

    with closing(Server(folder)) as server, server.client() as client, sync_playwright() as playwright:
        program, meter = shutil.which("chromium"), Meter(server)
        browser = program and playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )
        for size in sizes:
            _time_study(meter, client, browser, size)
        meter.show("10 parameters", *(f"{size:,} trials" for size in sizes))


def _time_table(meter, client, size):
    file, name = write_table(meter.server.folder / f"{size}.csv", size), f"t{size}"
    api, one = Api(meter.server.http(), name), {"colour": "red"} | {f"x{index}": 0.5 for index in range(9)}
    meter.time("upload, SDK", lambda: client.upload(file))
    tune = (
        "tune",
        file,
        "--target",
        "y",
        "--model",
        "boosting",
        "--trials",
        2,
        "--name",
        name,
        "--out",
        "model",
    )
    meter.time("`dialin tune`, two boosting trials", lambda: meter.command(*tune))
    study = client.get_study(name)
    meter.time("predict one row, HTTP", lambda: api.post("/predict", rows=[one]), 200)
    meter.time("predict one row, SDK", lambda: study.predict([one]), 200)
    single = write_table(meter.server.folder / "one.csv", 1)
    meter.time("`dialin predict`, one row", lambda: meter.command("predict", "model", single))
    meter.time(
        "predict the file, HTTP",
        lambda: api.http.post(f"{api.path}/predict", content=file.read_bytes()).raise_for_status(),
    )
    meter.time("predict the file, SDK", lambda: study.predict(file))
    meter.time("`dialin predict`, the file", lambda: meter.command("predict", "model", file))


def tables(folder, sizes=(10_000, 1_000_000)):
    with closing(Server(folder)) as server, server.client() as client:
        meter = Meter(server)
        for size in sizes:
            _time_table(meter, client, size)
        meter.show("11 columns", *(f"{size:,} rows" for size in sizes))


if __name__ == "__main__":
    run_parts(__doc__, start, studies, tables)
