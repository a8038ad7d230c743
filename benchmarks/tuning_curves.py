"""The table and the figure of `time_to_model.py`, from each run's best error over time."""

import math
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

TUNERS = {"dialin": "Dialin", "optuna": "Optuna", "flaml": "FLAML"}
CHECKPOINTS = (0.05, 0.1, 0.2, 0.5, 1.0)  # shares of the time budget at which test errors are taken
EARLY = 0.2
LEVEL = 1.005  # an error up to this many times another's is level with it
_LEAST = 2.2e-16  # an error of 0 counts as this, which is where scikit-learn clips the log loss

Curve = list[dict[str, Any]]  # each new best: seconds, value, params, and test where it was taken
Run = dict[str, Curve]  # by tuner


def leader(curve: Curve, seconds: float) -> dict[str, Any]:
    known = [point for point in curve if point["seconds"] <= seconds + 1e-3]
    return known[-1] if known else {"value": math.inf, "test": math.inf}


def _by_table(curves: dict[tuple[str, int], Run]) -> dict[str, list[Run]]:
    return {table: [run for (name, _), run in curves.items() if name == table] for table, _ in curves}


def _match(run: Run, seconds: float) -> float:
    goal = leader(run["optuna"], seconds)["value"]
    return next((point["seconds"] for point in run["dialin"] if point["value"] <= goal), math.inf)


def _mean(errors: list[list[float]]) -> np.ndarray:
    return np.exp(np.log(np.maximum(errors, _LEAST)).mean(axis=0))


def _errors(runs: list[Run], tuner: str, seconds: float) -> np.ndarray:
    """Validation and test error, each as its geometric mean over the runs."""
    points = [leader(run.get(tuner, []), seconds) for run in runs]
    return _mean([[point["value"], point["test"]] for point in points])


def report(curves: dict[tuple[str, int], Run], seconds: float) -> None:
    tables, runs, early = _by_table(curves), list(curves.values()), EARLY * seconds
    columns = [("dialin", early), *((tuner, seconds) for tuner in TUNERS)]
    print(
        f"| Table | Seconds to match Optuna's {seconds:g} | Dialin at {early:g} s | Dialin | Optuna | FLAML |"
    )
    print("|---|---|---|---|---|---|")
    for table, own in tables.items():
        times = ", ".join(f"{_match(run, seconds):.1f}".replace("inf", "never") for run in own)
        cells = (" / ".join(map(_spelled, _errors(own, *column))) for column in columns)
        print(f"| {table} | {times} | {' | '.join(cells)} |")
    matched = geometric_mean(min(_match(run, seconds), 2 * seconds) for run in runs)
    print(f"\nErrors are validation / test, at {seconds:g} s unless said, as geometric means over seeds.")
    print(f"Geometric mean time to match: {matched:.1f} s (never counts as {2 * seconds:g} s).")
    for peer in list(TUNERS)[1:]:
        for moment in (early, seconds):
            ratios = np.array(
                [_errors(own, "dialin", moment) / _errors(own, peer, seconds) for own in tables.values()]
            )
            print(
                f"Dialin at {moment:g} s over {TUNERS[peer]}'s end, validation and test: "
                f"median {np.median(ratios, axis=0).round(3)}, "
                f"level or ahead on {(ratios <= LEVEL).sum(axis=0)} of {len(tables)} tables."
            )


def _spelled(error: float) -> str:
    return f"{error:,.0f}" if error >= 100 else f"{error:.3g}"


def plot(curves: dict[tuple[str, int], Run], seconds: float, file: Path) -> None:
    """Geometric means over seeds, from the moment at which every seed has a result."""
    from matplotlib.figure import Figure

    tables = _by_table(curves)
    rows = math.ceil(len(tables) / 3)
    figure = Figure(figsize=(15, 2.7 * rows), layout="constrained")
    pairs = figure.subplots(rows, 6, sharex=True, squeeze=False).reshape(-1, 2)
    moments = {"value": np.geomspace(1, seconds, 200), "test": seconds * np.array(CHECKPOINTS)}
    for (table, runs), axes in zip(tables.items(), pairs, strict=False):
        for axis, (kind, times), title in zip(axes, moments.items(), ("validation", "test"), strict=True):
            ends = []
            for tuner in runs[0]:
                found = [[leader(run[tuner], time).get(kind) for time in times] for run in runs]
                errors = _mean([[math.inf if error is None else error for error in row] for row in found])
                axis.plot(
                    times, errors, label=TUNERS[tuner], marker="o" if kind == "test" else None, markersize=4
                )
                ends += [errors[np.isfinite(errors)].min(initial=errors[-1]), errors[-1]]
            low, high = min(ends), max(end for end in ends if end < math.inf)
            margin = max(high - low, 0.02 * low)
            axis.set(
                xscale="log",
                ylim=(max(0, low - 0.2 * margin), high + 1.5 * margin),
                title=f"{table}: {title}",
            )
    for axis in pairs[-3:].flat:
        axis.set_xlabel("seconds")
    figure.axes[0].legend()
    figure.savefig(file, dpi=90)
