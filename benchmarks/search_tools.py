"""What the search benchmarks share: running Dialin through its SDK, running Optuna, and printing tables."""

import os
import tempfile
import uuid
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from search_problems import Params, Problem, Space

import dialin


@contextmanager
def private_client() -> Iterator[dialin.Client]:
    """A client of a server that has an empty database to itself."""
    with tempfile.TemporaryDirectory() as home:
        for name in ("DIALIN_URL", "DIALIN_TOKEN", "DIALIN_DATABASE"):
            os.environ.pop(name, None)
        os.environ["DIALIN_HOME"] = home
        with dialin.Client() as client:
            yield client


def new_study(client: dialin.Client, space: Space, seed: int, **fields: Any) -> dialin.Study:
    return client.create_study(uuid.uuid4().hex, space=space, seed=seed, **fields)


def ask(study: dialin.Study) -> dialin.Trial:
    trial = study.ask()
    assert trial is not None, "the study ended early"
    return trial


def run_dialin(study: dialin.Study, problem: Problem, seed: int, trials: int, workers: int = 1) -> list[Any]:
    """The losses in order. Several workers hold that many trials at once, and tell the oldest first."""
    losses: list[Any] = []
    held: deque[dialin.Trial] = deque()
    while len(losses) < trials:
        while len(held) < min(workers, trials - len(losses)):
            held.append(ask(study))
        trial = held.popleft()
        losses.append(problem.loss(trial.params, seed))
        if isinstance(losses[-1], tuple):
            trial.tell(losses[-1][0], {f"f{i}": loss for i, loss in enumerate(losses[-1]) if i})
        else:
            trial.tell(losses[-1])
    return losses


def optuna_study(sampler: str, seed: int, objectives: int = 1, pruner: str = "NopPruner") -> Any:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna.create_study(
        study_name=str(seed),  # Hyperband draws its brackets from the name
        sampler=getattr(optuna.samplers, sampler)(seed=seed),
        pruner=getattr(optuna.pruners, pruner)(),
        directions=["minimize"] * objectives,
    )


def suggest(trial: Any, space: Space) -> Params:
    """Optuna's values for a space. It gets an ordinal as an index, so it too knows the order."""
    params = {}
    for name, p in space.items():
        if p["type"] == "choice":
            params[name] = trial.suggest_categorical(name, p["values"])
        elif p["type"] == "ordinal":
            params[name] = p["values"][trial.suggest_int(name, 0, len(p["values"]) - 1)]
        else:
            params[name] = trial.suggest_float(name, p["low"], p["high"])
    return params


def run_optuna(study: Any, problem: Problem, seed: int, trials: int) -> list[Any]:
    losses = []
    for _ in range(trials):
        trial = study.ask()
        losses.append(problem.loss(suggest(trial, problem.space), seed))
        study.tell(trial, losses[-1])
    return losses


def needed(curve: Any, goal: float) -> str:
    """How many trials a falling curve takes to reach a goal."""
    reached = np.flatnonzero(np.asarray(curve) <= goal)
    return str(reached[0] + 1) if reached.size else f"over {len(curve)}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, each row as soon as it is ready."""
    print("", "| " + " | ".join(header) + " |", "|---" * len(header) + "|", sep="\n", flush=True)
    for row in rows:
        print(
            "| " + " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in row) + " |", flush=True
        )
