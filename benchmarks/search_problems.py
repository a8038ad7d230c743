"""The problems of the search benchmarks. Each takes a configuration and a seed, and lower is better."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

Params = dict[str, Any]
Space = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Problem:
    name: str
    space: Space
    loss: Callable[[Params, int], Any]
    """A number, a tuple with one for each objective, or a learning curve."""


def unit_cube(dims: int) -> Space:
    return {f"x{i}": {"type": "float", "low": 0.0, "high": 1.0} for i in range(dims)}


def vector(params: Params) -> Any:
    return np.array([params[f"x{i}"] for i in range(len(params))])


def listed(**values: list[Any]) -> Space:
    return {
        name: {"type": "choice" if isinstance(each[0], str) else "ordinal", "values": each}
        for name, each in values.items()
    }


class Table:
    """A table of simple-hpo-bench: the measured results of every configuration, for a few training seeds."""

    def __init__(self, family: Any, dataset: str) -> None:
        bench = family(dataset)
        self.name, self.space = f"{family.__name__} {dataset}", listed(**bench.search_space)
        self.main = bench.metric_names[0]
        self._sign = 1 if bench.directions[self.main] == "minimize" else -1
        self._rows = bench._dataset  # the public call draws a seed at random, so runs would not be paired

    def metric(self, name: str, params: Params, seed: int) -> float:
        key = "".join(str(axis["values"].index(params[label])) for label, axis in self.space.items())
        return self._pick(self._rows[key], name, seed)

    def loss(self, params: Params, seed: int) -> float:
        return self.metric(self.main, params, seed)

    def column(self, name: str, seed: int) -> Any:
        return np.array([self._pick(row, name, seed) for row in self._rows.values()])

    def _pick(self, row: dict[str, list[float]], name: str, seed: int) -> float:
        return float(row[name][seed % len(row[name])]) * (self._sign if name == self.main else 1)


def tables() -> Iterator[Table]:
    from hpo_benchmarks import HPOBench, HPOLib, NASBench201  # type: ignore[import-untyped]

    for family in (HPOLib, HPOBench, NASBench201):
        for dataset in family.available_dataset_names:
            yield Table(family, dataset)


def _shifted(formula: Callable[[Any], Any], params: Params, seed: int) -> float:
    """Each seed moves the optimum, so that a liking for the middle of the range does not pay."""
    return float(formula(vector(params) - np.random.default_rng([seed, 99]).uniform(0.1, 0.9, len(params))))


def _rosenbrock(x: Any) -> Any:
    x = 4 * x + 1
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def _ackley(x: Any) -> Any:
    return 20 + math.e - 20 * np.exp(-4 * np.sqrt((x**2).mean())) - np.exp(np.cos(40 * np.pi * x).mean())


def _levy(x: Any) -> Any:
    w = 1 + 5 * x
    inner = ((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)).sum()
    return np.sin(np.pi * w[0]) ** 2 + inner + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def functions(dims: int) -> list[Problem]:
    formulas: dict[str, Callable[[Any], Any]] = {
        "sphere": lambda x: (x**2).sum(),
        "Schwefel 1.2": lambda x: (np.cumsum(x) ** 2).sum(),
        "Rosenbrock": _rosenbrock,
        "Ackley": _ackley,
        "Levy": _levy,
        "Rastrigin": lambda x: (100 * x**2 + 10 - 10 * np.cos(20 * np.pi * x)).sum(),
    }
    return [Problem(name, unit_cube(dims), partial(_shifted, formula)) for name, formula in formulas.items()]


class LCBench:
    """YAHPO Gym's network that predicts LCBench's learning curves, from a folder with lcbench.{onnx,json}."""

    SPACE: Space = {  # noqa: RUF012
        "batch_size": {"type": "int", "low": 16, "high": 512, "log": True},
        "learning_rate": {"type": "float", "low": 1e-4, "high": 0.1, "log": True},
        "momentum": {"type": "float", "low": 0.1, "high": 0.99},
        "weight_decay": {"type": "float", "low": 1e-5, "high": 0.1},
        "num_layers": {"type": "int", "low": 1, "high": 5},
        "max_units": {"type": "int", "low": 64, "high": 1024, "log": True},
        "max_dropout": {"type": "float", "low": 0.0, "high": 1.0},
    }

    def __init__(self, folder: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(folder / "lcbench.onnx", options)
        self._meta = json.loads((folder / "lcbench.json").read_text())
        self._codes = self._meta["encoding"]["OpenML_task_id"]
        self.tasks = [task for task in self._codes if task.isdigit()]

    def error(self, task: str, params: Params, seed: int = 0) -> float:
        """The percentage of validation rows that are wrong after the last epoch."""
        numbers = [[(params | {"epoch": 52})[name] for name in self._meta["onnx_inputs"]["x_cont"]]]
        feed = {"x_cat": np.array([[self._codes[task]]], np.int32), "x_cont": np.array(numbers, np.float32)}
        return 100 - float(self._session.run(None, feed)[0][0, self._meta["outputs"].index("val_accuracy")])


EPOCHS = 30


def drawn_curves() -> list[Problem]:
    """Curves made to mislead a pruner. In all but the first, the early leaders are not the winners."""
    time = np.arange(1, EPOCHS + 1) / EPOCHS

    def curve(shape: Callable[[Any, float, Any], Any], params: Params, seed: int) -> list[float]:
        x = vector(params)
        final = float(((x - np.random.default_rng([seed, 99]).uniform(0.5, 0.9, len(x))) ** 2).sum())
        rng = np.random.default_rng([seed, int(x.sum() * 1e12)])
        return list(final + shape(x, final, rng) + rng.normal(0, 0.003, EPOCHS) * (time < 1))

    shapes: dict[str, Callable[[Any, float, Any], Any]] = {
        "parallel curves": lambda x, final, rng: (1 - time) ** 4,
        "untrained first step": lambda x, final, rng: (
            (1 - time) ** 4 + (time < 0.05) * (rng.normal(2, 0.3) - final)
        ),
        "long warm-up wins": lambda x, final, rng: (
            (2 - final) * (1 - time) ** 2 * np.exp(-((time / (0.02 + 0.4 * x[0])) ** 2))
        ),
        "high decaying rate wins": lambda x, final, rng: (0.1 + x[0] ** 2) * np.cos(time * np.pi / 2) ** 2,
        "ranks reverse": lambda x, final, rng: (1 - time) ** 2 * 3 / (1 + 2 * final),
    }
    return [Problem(name, unit_cube(5), partial(curve, shape)) for name, shape in shapes.items()]


def network_curves() -> list[Problem]:
    """Dialin's own networks, whose curves cross through dropout and decaying learning rates."""
    from sklearn.datasets import load_digits, make_friedman1

    from dialin.errors import TrialFailed
    from dialin_models.networks.model import fit
    from dialin_models.protocols import Training

    space = listed(
        learning_rate=[0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1],
        dropout=[0.0, 0.1, 0.3, 0.5],
        schedule=["constant", "cosine", "exponential"],
        batch_size=[32, 64, 128],
        units=[16, 32, 64],
        l2=[1e-5, 1e-3, 1e-2],
    )
    pixels, digits = load_digits(return_X_y=True)
    x, y = make_friedman1(1200, noise=1.0, random_state=0)
    data = {"digits": (pixels / 8 - 0.6, digits, 10), "Friedman": (3.5 * (x - 0.5), y, 0)}

    @cache
    def train(name: str, *values: Any) -> list[float]:
        x, y, classes = data[name]
        seen = np.arange(len(y)) % 3 == 0
        losses: list[float] = []

        def on_epoch(epoch: int, model: Any, metrics: Any) -> None:
            predicted, truth = model.predict(x[~seen]), y[~seen]
            errors = (
                -np.log(predicted[np.arange(len(truth)), truth] + 1e-9)
                if classes
                else (predicted - truth) ** 2
            )
            losses.append(float(errors.mean()))

        params = dict(zip(space, values, strict=True)) | {"epochs": EPOCHS, "patience": 0, "layers": 2}
        try:
            fit(Training(x[seen], y[seen], classes, np.arange(0)), params, 0, on_epoch)
        except TrialFailed:
            losses.append(math.nan)
        return losses

    def curve(name: str, params: Params, seed: int) -> list[float]:
        return train(name, *(params[label] for label in space))

    return [Problem(f"networks on {name}", space, partial(curve, name)) for name in data]
