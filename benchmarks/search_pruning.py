"""Pruners on learning curves that cross: drawn ones, and those of Dialin's own networks.

    python benchmarks/search_pruning.py [--seeds 3] [--pruners auto,none,median,halving,hyperband]

Each cell is the best fully trained loss after the epochs of 10 and of 30 whole trainings, as a mean over seeds.
The drawn curves have their optimum at 0 and noise of 0.003.
"""

import argparse
import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from search_problems import EPOCHS, Problem, drawn_curves, network_curves
from search_tools import ask, new_study, print_table, private_client
from threadpoolctl import threadpool_limits

import dialin

BUDGETS = (10, 30)


def best_by_budget(study: dialin.Study, problem: Problem, seed: int) -> list[float]:
    finished, epochs = [(0, math.inf)], 0
    while epochs < BUDGETS[-1] * EPOCHS:
        trial = ask(study)
        with suppress(dialin.TrialStopped):
            for step, loss in enumerate(problem.loss(trial.params, seed), 1):
                epochs += 1
                trial.report(step=step, value=loss)
            trial.tell(loss)
            finished.append((epochs, math.inf if math.isnan(loss) else loss))
    return [min(loss for spent, loss in finished if spent <= budget * EPOCHS) for budget in BUDGETS]


def rows(client: dialin.Client, pruners: list[str], seeds: int) -> Iterator[list[str]]:
    for problem in drawn_curves() + network_curves():
        row = [problem.name]
        for pruner in pruners:
            studies = (
                new_study(client, problem.space, s, pruner=pruner, max_steps=EPOCHS) for s in range(seeds)
            )
            means = np.mean([best_by_budget(study, problem, s) for s, study in enumerate(studies)], axis=0)
            row.append(" / ".join(f"{mean:.4f}" for mean in means))
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--pruners", default="auto,none,median,halving,hyperband")
    args = parser.parse_args()
    pruners = args.pruners.split(",")
    with private_client() as client, threadpool_limits(1):
        print_table(["Best after 10 / 30 trainings", *pruners], rows(client, pruners, args.seeds))


if __name__ == "__main__":
    main()
