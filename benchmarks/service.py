"""What the service costs for each trial, beside Optuna and Rustuna in the same run.

    python -m benchmarks.service [single] [clients] [large] [crowd] [command]

Ten parameters, the random strategy and an empty objective, through each tool's Python interface, with
durable commits.
"""

import argparse
import multiprocessing
import random
import statistics
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil

import dialin
from tests.support.postgres import Postgres
from tests.support.processes import DIALIN, TOKEN, Api, Server

NAMES = [f"x{index}" for index in range(10)]
SPACE = {name: dialin.Float(0, 1) for name in NAMES}


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:,.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def table(*headings):
    print()
    row(*headings)
    row(*["---"] * len(headings))


def milliseconds(work, count=1):
    started = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - started) / count


def suggest_all(trial):
    return sum((trial.suggest_float(name, 0, 1) - 0.3) ** 2 for name in NAMES)


def bowl(trial):
    return sum((value - 0.3) ** 2 for value in trial.params.values())


def optuna_study(storage):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.RandomSampler()
    return optuna.create_study(storage=storage, study_name="bench", load_if_exists=True, sampler=sampler)


def by_hand(study):
    while trial := study.ask():
        trial.tell(bowl(trial))


def single(folder, count=100, rounds=3):
    """The tools take turns, and each gets the median of its rounds."""
    import rustuna

    def rustuna_on(storage):
        return rustuna.create_study(storage=storage, sampler=rustuna.samplers.RandomSampler())

    with closing(Server(folder)) as server, server.client() as client:

        def ours(run):
            def start(path):
                study = client.create_study(path.name, SPACE, strategy="random", max_trials=count)
                return lambda: run(study)

            return start

        def peer(make):
            def start(path):
                study = make(path)
                return lambda: study.optimize(suggest_all, n_trials=count)

            return start

        tools = {
            "Dialin, ask and tell, SQLite": ours(by_hand),
            "Dialin, `optimize`, SQLite": ours(lambda study: study.optimize(bowl, progress=False)),
            "Optuna, SQLite": peer(lambda path: optuna_study(f"sqlite:///{path}")),
            "Rustuna, SQLite": peer(lambda path: rustuna_on(rustuna.storages.SQLite3Storage(str(path)))),
            "Rustuna, journal file": peer(
                lambda path: rustuna_on(rustuna.storages.JournalFileStorage(str(path)))
            ),
        }
        times = {label: [] for label in tools}
        for turn in range(rounds):
            for index, (label, start) in enumerate(tools.items()):
                times[label].append(milliseconds(start(folder / f"run-{turn}-{index}"), count))
    table("One client", "ms a trial")
    for label, taken in times.items():
        row(label, statistics.median(taken))


def _client(tool, url, barrier, count):
    if tool == "Dialin":
        study = dialin.Client(url, TOKEN).get_study("bench")
        barrier.wait()
        study.optimize(bowl, progress=False)
    else:
        study = optuna_study(url)
        barrier.wait()
        study.optimize(suggest_all, n_trials=count)
    return time.time()


def clients(folder, count=16):
    table(f"{count} client processes, PostgreSQL", "trials a second")
    context = multiprocessing.get_context("spawn")
    with closing(Postgres()) as postgres, closing(Server(folder, postgres.new_database())) as server:
        server.client().create_study("bench", SPACE, strategy="random", max_trials=200 * count)
        optuna_study(peer_url := postgres.new_database())
        for tool, url, each in (("Dialin", server.url, 200), ("Optuna", peer_url, 15)):
            with context.Manager() as manager, ProcessPoolExecutor(count, context) as pool:
                barrier = manager.Barrier(count + 1)
                ends = [pool.submit(_client, tool, url, barrier, each) for _ in range(count)]
                barrier.wait()
                started = time.time()
                row(tool, count * each / (max(end.result() for end in ends) - started))


def fill(api, count):
    """Add complete trials at random points."""
    for start in range(0, count, 1000):
        points = [{name: random.random() for name in NAMES} for _ in range(min(count - start, 1000))]
        api.post(
            "/trials",
            trials=[{"params": p, "value": sum((x - 0.3) ** 2 for x in p.values())} for p in points],
        )


def _calls(study, api, middle):
    """The milliseconds of an ask, a tell, a look at the best, and a page of trials."""
    held = []
    return [
        milliseconds(lambda: held.append(study.ask())),
        milliseconds(lambda: held[0].tell(bowl(held[0]))),
        milliseconds(lambda: study.best),
        milliseconds(lambda: api.get("/trials", after=middle)),
    ]


def large(folder):
    table("Strategy, trials", "ask ms", "tell ms", "best ms", "page of 100 ms", "server MB")
    for strategy in ("random", "auto"):
        with closing(Server(folder)) as server, server.client() as client:
            study, api = client.create_study(strategy, SPACE, strategy=strategy), Api(server.http(), strategy)
            for size, more in ((1000, 1000), (100_000, 99_000)):
                fill(api, more)
                times = [_calls(study, api, size // 2) for _ in range(100)]
                megabytes = round(psutil.Process(server.process.pid).memory_info().rss / 1e6)
                row(f"{strategy}, {size:,}", *map(statistics.median, zip(*times, strict=True)), megabytes)


def crowd(folder, count=256, seconds=45):
    """Half of the workers hold a trial for longer than its lease, and half wait for one."""
    table(f"{count} workers for {seconds} s", "errors", "leases lost", "server CPU %")
    with closing(Postgres()) as postgres:
        for label, database in (("SQLite", None), ("PostgreSQL", postgres.new_database())):
            with closing(Server(folder, database)) as server, server.client() as client:
                study = client.create_study("crowd", SPACE, strategy="random", max_trials=count // 2)
                over, process = threading.Event(), psutil.Process(server.process.pid)

                def work(server=server, over=over):
                    with server.client(retry_seconds=0) as own:  # so that no error is hidden
                        own.get_study("crowd").optimize(lambda trial: over.wait(), progress=False)

                with ThreadPoolExecutor(count) as pool:
                    workers = [pool.submit(work) for _ in range(count)]
                    load = process.cpu_percent(seconds)
                    over.set()
                errors = sum(worker.exception() is not None for worker in workers)
                row(label, errors, sum(trial.attempts - 1 for trial in study.trials()), round(load))


def command(folder, count=300):
    program = ["echo", "dialin: value=1"]
    alone = milliseconds(lambda: [subprocess.run(program, capture_output=True) for _ in range(count)], count)
    with closing(Server(folder)) as server, server.client() as client:
        study = client.create_study("command", SPACE, strategy="random", max_trials=count)
        subprocess.run(
            [*DIALIN, "run", "command", "--", *program],
            env=server.client_environment(),
            check=True,
            capture_output=True,
        )
        table("`dialin run`", "ms a trial")
        row("added to the program's own time", 1000 * study.info.seconds / count - alone)


def run_parts(description, *parts):
    """Run those named on the command line, or all, each in a scratch folder."""
    named = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help="default: all")
    for name in parser.parse_args().parts or named:
        with tempfile.TemporaryDirectory() as folder:
            named[name](Path(folder))


if __name__ == "__main__":
    run_parts(__doc__, single, clients, large, crowd, command)
