"""Random search against a grid, after Bergstra and Bengio 2012, with TPE and `auto` beside them.

One hidden layer is trained by SGD for 10 epochs on 2,000 MNIST images and validated on 500. The space is
the paper's for units, activation and learning rate. Each repeat has its own split, which all strategies
share. `auto` starts from Dialin's usual guesses for `mlp`. Takes about 5 minutes of CPU time.
"""

import tempfile
from pathlib import Path

import numpy as np
from common import arguments, figure, header, row, space

import dialin

SEARCHED = {
    "units": dialin.Int(18, 1024, log=True, points=5),
    "activation": ["sigmoid", "tanh"],
    "learning_rate": dialin.Float(0.001, 10, log=True, points=10),
}
PINNED = {"layers": 1, "optimizer": "sgd", "momentum": 0.0, "schedule": "constant", "batch_size": 20}
PINNED |= {"epochs": 10, "patience": 0, "l2": 0.0, "dropout": 0.0, "input_dropout": 0.0}
TRIALS = {"grid": 100, "random": 32, "tpe": 32, "auto": 32}
SHOWN = (4, 8, 16, 32, 100)


def upload_subsample(client: dialin.Client, data: Path) -> str:
    with np.load(data / "images" / "mnist.npz") as mnist, tempfile.TemporaryDirectory() as folder:
        parts = {name: mnist[name][: 2500 if name.endswith("train") else 500] for name in mnist}
        np.savez(Path(folder, "subsample.npz"), **parts)
        return client.upload(Path(folder, "subsample.npz")).id


def best_errors(client: dialin.Client, dataset: str, strategy: str, seed: int, workers: int) -> np.ndarray:
    """The lowest validation error after each trial, in percent."""
    task = {"dataset": dataset, "target": "y", "models": ["mlp"], "metric": "accuracy", "split": {"folds": 1}}
    study = client.create_study(
        f"random-or-grid-{strategy}-{seed}",
        space("mlp", SEARCHED | PINNED),
        task=task,
        strategy=strategy,
        pruner="none",
        max_trials=TRIALS[strategy],
        seed=seed,
    )
    study.work(workers)
    accuracies = [trial.value or 0.1 for trial in study.trials() if trial.kind == "search"]  # 0.1 is chance
    return 100 * (1 - np.maximum.accumulate(accuracies))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--plot", type=Path, default=Path("random_or_grid.svg"))
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.repeats)
    drawing, axes = figure()
    header("Best validation error after", *(f"{trials} trials" for trials in SHOWN))
    with dialin.Client() as client:
        dataset = upload_subsample(client, options.data)
        for strategy in TRIALS:
            runs = [best_errors(client, dataset, strategy, seed, options.workers or 1) for seed in seeds]
            mean = np.mean(runs, axis=0)
            row([strategy, *(f"{mean[trials - 1]:.2f}%" if trials <= len(mean) else "" for trials in SHOWN)])
            axes.step(np.arange(len(mean)) + 1, mean, where="post", label=strategy)
            if strategy == "grid":
                axes.axhline(mean[-1], color="grey", linestyle=":", label="the whole grid")
                axes.set_ylim(mean[-1] - 1, mean[-1] + 6)
    axes.set(xscale="log", xlabel="trials", ylabel=f"best validation error, %, mean of {len(seeds)} repeats")
    axes.set_xticks([1, 2, *SHOWN], [1, 2, *SHOWN])
    axes.legend()
    drawing.savefig(options.plot)


if __name__ == "__main__":
    main()
