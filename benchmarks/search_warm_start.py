"""Warm start on LCBench: the trials needed to match a cold search.

    python benchmarks/search_warm_start.py FOLDER [--seeds 1]

FOLDER holds YAHPO Gym's lcbench.onnx and its description, lcbench.json. The earlier study has 50 trials, and
tuned the same network on another data set: the one that ranks random configurations most alike, or any. An
unrelated study has its parameters shuffled and mirrored as well. Errors are scaled for each task, so that 0 is
the best seen in any run and 1 the median of random configurations, and are then averaged.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from search_problems import LCBench, Params, Problem
from search_tools import needed, new_study, print_table, private_client, run_dialin

import dialin
from dialin.wire.base import parse
from dialin.wire.study import StudySpec
from dialin_server.search.cube import Cube

EARLIER, TRIALS = 50, 40
GOALS = (10, 20, 30)
KINDS = ("None", "The most alike data set", "Any data set", "Unrelated")
SPACE = LCBench.SPACE
CUBE = Cube(parse(StudySpec, {"name": "lcbench", "space": SPACE}).space or {})


def scrambled(problem: Problem, rng: np.random.Generator) -> Problem:
    order, mirrored = rng.permutation(CUBE.dims), rng.random(CUBE.dims) < 0.5

    def loss(params: Params, seed: int) -> Any:
        point = CUBE.encode(params)[order]
        return problem.loss(CUBE.values(np.where(mirrored, 1 - point, point)), seed)

    return Problem(problem.name, SPACE, loss)


def regrets(client: dialin.Client, tasks: list[Problem], errors: Any, index: int, seeds: int) -> Any:
    """(KINDS, trials) for one task. `errors` has each task's results on the same random configurations."""
    rng, problem, runs = np.random.default_rng(index), tasks[index], []
    others = np.argsort(-np.corrcoef(errors.argsort().argsort())[index])[1:]
    for seed in range(seeds):
        starts: list[list[str]] = [[]]
        for source in (
            tasks[others[0]],
            tasks[rng.choice(others)],
            scrambled(tasks[rng.choice(others)], rng),
        ):
            earlier = new_study(client, SPACE, 1000 + seed)
            run_dialin(earlier, source, seed, EARLIER)
            starts.append([earlier.name])
        studies = [new_study(client, SPACE, seed, warm_start=names) for names in starts]
        runs.append([run_dialin(study, problem, seed, TRIALS) for study in studies])
    so_far = np.minimum.accumulate(runs, axis=2)
    return np.minimum((so_far - so_far.min()) / (np.median(errors[index]) - so_far.min()), 1).mean(axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    bench = LCBench(args.folder)
    tasks = [Problem(task, SPACE, partial(bench.error, task)) for task in bench.tasks]
    sample = list(map(CUBE.values, np.random.default_rng(0).random((200, CUBE.dims))))
    errors = np.array([[task.loss(params, 0) for params in sample] for task in tasks])
    with private_client() as client:
        curves = np.mean([regrets(client, tasks, errors, i, args.seeds) for i in range(len(tasks))], axis=0)
    rows = (
        [kind, curve[9], curve[29], *(needed(curve, curves[0, goal - 1]) for goal in GOALS)]
        for kind, curve in zip(KINDS, curves, strict=True)
    )
    header = ["Earlier study", "Regret after 10", "after 30", *(f"Trials to match a cold {n}" for n in GOALS)]
    print_table(header, rows)


if __name__ == "__main__":
    main()
