"""Long studies: the best value after 1,000 trials, and what a trial costs as the history grows.

    python benchmarks/search_long.py [--seeds 1] [--only quality|cost]

All problems have 10 continuous parameters. A suggestion is timed in this process, as CPU time. An ask and tell
is wall time, over HTTP and with SQLite for Dialin, and in memory for Optuna.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from search_problems import functions
from search_tools import new_study, optuna_study, print_table, private_client, run_dialin, run_optuna
from threadpoolctl import threadpool_limits

import dialin
from dialin.wire.base import parse
from dialin.wire.study import StudySpec
from dialin_server.search.engine import Search
from dialin_server.search.records import Memo, Record

DIMS, TRIALS, TIMED = 10, 1000, 100
PROBLEM = functions(DIMS)[2]


def quality(client: dialin.Client, seeds: int) -> Iterator[list[object]]:
    for p in functions(DIMS):
        ours = [min(run_dialin(new_study(client, p.space, s), p, s, TRIALS)) for s in range(seeds)]
        theirs = [min(run_optuna(optuna_study("TPESampler", s), p, s, TRIALS)) for s in range(seeds)]
        yield [p.name, np.median(ours), np.median(theirs)]


def suggestion_cost(strategy: str) -> list[object]:
    """The history is filled with random trials up to each size, and the next suggestions are timed."""
    search = Search(
        parse(StudySpec, {"name": "cost", "space": PROBLEM.space, "strategy": strategy, "seed": 0})
    )
    rng, number = np.random.default_rng(0), 0
    memo: Memo = {}
    row: list[object] = [strategy]
    for size in (0, 1_000, 10_000, 100_000):
        times = []
        while number < size + TIMED:
            params = dict(zip(PROBLEM.space, rng.random(DIMS).tolist(), strict=True))
            if number >= size:
                start = time.process_time()
                proposal = search.propose(number, memo)
                times.append(1000 * (time.process_time() - start))
                assert proposal
                params, memo = proposal.params, proposal.memo
            search.record(Record(number, params, "complete", (float(PROBLEM.loss(params, 0)),)))
            number += 1
        row.append(f"{np.median(times):.2f} / {np.percentile(times, 99):.1f}")
    return row


def round_trip(client: dialin.Client) -> list[float]:
    """Median milliseconds after 2,000 trials. The two take turns, so that they meet the same load."""
    ours, theirs = new_study(client, PROBLEM.space, 0), optuna_study("RandomSampler", 0)
    runs: list[Callable[[int], object]] = [
        partial(run_dialin, ours, PROBLEM, 0),
        partial(run_optuna, theirs, PROBLEM, 0),
    ]
    for run in runs:
        run(2000)
    theirs.sampler = optuna_study("TPESampler", 0).sampler
    times = np.empty((TIMED, len(runs)))
    for turn, column in np.ndindex(times.shape):
        start = time.perf_counter()
        runs[column](1)
        times[turn, column] = 1000 * (time.perf_counter() - start)
    return list(np.median(times, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--only", choices=["quality", "cost"])
    args = parser.parse_args()
    with private_client() as client, threadpool_limits(1):
        if args.only != "quality":
            header = ["Suggestion, median / 99th percentile, ms", "First 100", "1,000", "10,000", "100,000"]
            print_table(header, map(suggestion_cost, ["auto", "tpe", "anneal", "random", "grid"]))
            print_table(
                ["ms", "Dialin", "Optuna TPE"], [["Ask and tell at 2,000 trials", *round_trip(client)]]
            )
        if args.only != "cost":
            print_table([f"Median best of {TRIALS:,}", "Dialin", "Optuna TPE"], quality(client, args.seeds))


if __name__ == "__main__":
    main()
