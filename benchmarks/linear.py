"""Time a search over λ: Dialin's evaluator beside scikit-learn, on one thread and the same folds.

Thirty values of λ arrive one at a time, in random order, and each is scored by 5-fold cross-validation.
"Per trial" is a scaler and an estimator under `cross_val_score`. "CV class" is given all thirty at once, and
features that are already scaled. Dialin's time includes splitting, encoding and its training scores.

    python benchmarks/linear.py [CASE ...] [--repeats N]
    python benchmarks/linear.py --memory        a worker's peak memory on a million rows by 50 columns
"""

import argparse
import multiprocessing
import resource
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from dialin.wire.task import Split, Task
from dialin_models.evaluation import Evaluator, evaluate, finish
from dialin_models.protocols import Sources
from dialin_models.table import Column, Table
from dialin_models.task.job import job_from_table

TRIALS, FOLDS = 30, 5


@dataclass(frozen=True)
class Case:
    model: str
    rows: int
    features: int
    """0 for sentences, which become sparse tf-idf features."""
    lambdas: tuple[float, float]
    l1_ratio: float = 0.0


CASES = {
    "ridge": Case("ridge", 20_000, 100, (1e-2, 1e4)),
    "logistic": Case("logistic", 20_000, 100, (1e-2, 1e4)),
    "lasso": Case("lasso", 20_000, 100, (1, 1e4), 1.0),
    "ridge-small": Case("ridge", 200, 10, (1e-2, 1e3)),
    "logistic-small": Case("logistic", 200, 10, (1e-2, 1e3)),
    "lasso-small": Case("lasso", 200, 10, (1e-2, 1e2), 1.0),
    "ridge-wide": Case("ridge", 200, 2_000, (1, 1e5)),
    "logistic-wide": Case("logistic", 200, 2_000, (1e-1, 1e4)),
    "lasso-wide": Case("lasso", 200, 2_000, (3, 300), 1.0),
    "logistic-l1-wide": Case("logistic", 200, 2_000, (0.3, 30), 1.0),
    "ridge-sparse": Case("ridge", 3_000, 0, (1e-1, 1e2)),
    "logistic-sparse": Case("logistic", 3_000, 0, (1e-2, 1e1)),
    "lasso-sparse": Case("lasso", 3_000, 0, (0.3, 10), 1.0),
}


def make_data(case: Case) -> tuple[Any, np.ndarray]:
    """A quarter more rows than are searched on, since Dialin sets a fifth aside."""
    rng, rows = np.random.default_rng(0), case.rows * 5 // 4
    if case.features:
        x = rng.normal(size=(rows, case.features)) + 0.5 * rng.normal(size=(rows, 1))
        signal = x[:, :50] @ (
            rng.normal(size=min(50, case.features)) / np.arange(1, min(50, case.features) + 1) ** 0.5
        )
    else:
        words = rng.zipf(1.2, (rows, 20)) % 5_000
        x = np.array([" ".join(f"w{word}" for word in sentence) for sentence in words], object)
        signal = rng.normal(size=5_000)[words].sum(axis=1)
    y = 2 * (signal - signal.mean()) / signal.std() + rng.logistic(size=rows)
    return x, (y > 0).astype(float) if case.model == "logistic" else y


def make_table(x: Any, y: np.ndarray) -> Table:
    if x.ndim == 1:
        columns = [Column.of_strings("text", x)]
    else:
        columns = [Column(f"x{at}", "number", cells.copy()) for at, cells in enumerate(x.T)]
    return Table({column.name: column for column in [*columns, Column("y", "number", y)]}, len(y))


def evaluator(table: Table) -> Evaluator:
    task = Task(dataset="0" * 64, target="y", split=Split(folds=FOLDS))
    return Evaluator(job_from_table(table, Sources(task, {}), seed=0))


def with_dialin(case: Case, table: Table, lambdas: np.ndarray) -> list[float]:
    search = evaluator(table)
    fixed = {"model": case.model, "l1_ratio": case.l1_ratio, "text.ngrams": 1}
    return [
        search.evaluate(fixed | {"lambda": value}, lambda *_: None, 0).value for value in lambdas.tolist()
    ]


def scoring(case: Case) -> str:
    return "neg_log_loss" if case.model == "logistic" else "neg_root_mean_squared_error"


def per_trial(case: Case, x: Any, y: np.ndarray, folds: list[Any], lambdas: np.ndarray) -> list[float]:
    def estimator(value: float) -> Any:
        if case.model == "ridge":
            return linear_model.Ridge(value)
        if case.model == "lasso":
            return linear_model.Lasso(value / len(folds[0][0]))
        solver = "liblinear" if case.l1_ratio else "lbfgs"
        return linear_model.LogisticRegression(C=1 / value, l1_ratio=case.l1_ratio, solver=solver)

    encoder = StandardScaler() if case.features else TfidfVectorizer(sublinear_tf=True)
    pipelines = (make_pipeline(encoder, estimator(value)) for value in lambdas)
    return [
        -cross_val_score(pipeline, x, y, cv=folds, scoring=scoring(case)).mean() for pipeline in pipelines
    ]


def cv_class(case: Case, x: Any, y: np.ndarray, folds: list[Any], lambdas: np.ndarray) -> None:
    """RidgeCV is at its fastest with leave-one-out, so it is left to use that."""
    x = (StandardScaler() if case.features else TfidfVectorizer(sublinear_tf=True)).fit_transform(x)
    if case.model == "ridge":
        linear_model.RidgeCV(lambdas).fit(x, y)
    elif case.model == "lasso":
        linear_model.LassoCV(alphas=lambdas / len(folds[0][0]), cv=folds).fit(x, y)
    else:
        linear_model.LogisticRegressionCV(
            Cs=np.sort(1 / lambdas),
            l1_ratios=[case.l1_ratio],
            solver="liblinear" if case.l1_ratio else "lbfgs",
            cv=folds,
            scoring=scoring(case),
            use_legacy_attributes=False,
        ).fit(x, y)


def timed(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The least CPU time of some runs; one run if it takes over two seconds."""
    times: list[float] = []
    while not times or (len(times) < repeats and min(times) < 2):
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def measure(name: str, repeats: int) -> str:
    case = CASES[name]
    x, y = make_data(case)
    table, lambdas = (
        make_table(x, y),
        np.random.default_rng(1).permutation(np.geomspace(*case.lambdas, TRIALS)),
    )
    job = evaluator(table).job
    x, y = x[job.search_rows], y[job.search_rows]
    folds = [tuple(np.searchsorted(job.search_rows, rows) for rows in fold) for fold in job.folds]
    ours, scores = timed(lambda: with_dialin(case, table, lambdas), repeats)
    theirs, their_scores = timed(lambda: per_trial(case, x, y, folds, lambdas), repeats)
    at_once, _ = timed(lambda: cv_class(case, x, y, folds, lambdas), repeats)
    return (
        f"| {name} | {case.rows:,} × {case.features or 'text'} | {theirs:.2f} | {at_once:.2f} | {ours:.3f} "
        f"| {theirs / ours:.1f}× | {at_once / ours:.1f}× | {min(scores):.4f} | {min(their_scores):.4f} |"
    )


def write_million_rows(file: Path) -> None:
    import duckdb

    columns = ", ".join(f"round(4 * random() - 2, 4) AS x{at}" for at in range(50))
    rows = duckdb.sql(f"SELECT *, x0 + x1 * x2 + random() AS y FROM (SELECT {columns} FROM range(1000000))")
    rows.write_csv(str(file))


def measure_memory() -> None:
    """What one worker does: it reads the CSV, tries each default family, and delivers a model."""
    with TemporaryDirectory() as folder:
        file = Path(folder, "rows.csv")
        writer = multiprocessing.get_context("spawn").Process(target=write_million_rows, args=(file,))
        writer.start()
        writer.join()
        task, files = Task(dataset="0" * 64, target="y"), {"0" * 64: file}
        for params in (
            {"model": "ridge"},
            {"model": "boosting"},
            {"model": "mlp", "epochs": 2, "scaling": "rank"},
        ):
            evaluate(task, files, 0, params, lambda *_: None, 0)
        finish(task, files, 0, {"model": "boosting"})
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print("| Matrix as float64 (MB) | Peak memory (MB) | Ratio |\n|---|---|---|")
    print(f"| 400 | {peak / 1e6:.0f} | {peak / 400e6:.1f}× |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; all unless given"
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--memory", action="store_true")
    arguments = parser.parse_args()
    if arguments.memory:
        with threadpool_limits(1):
            measure_memory()
        return
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")
    warnings.simplefilter("ignore")
    print(
        "| Case | Data | Per trial (s) | CV class (s) | Dialin (s) | vs per trial | vs CV class "
        "| Best score | scikit-learn's best |"
    )
    print("|---|---|---|---|---|---|---|---|---|")
    with threadpool_limits(1):
        for name in arguments.cases or CASES:
            print(measure(name, arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
