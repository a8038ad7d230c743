"""Training speed of Dialin's networks beside scikit-learn and PyTorch: one thread, float32, Adam.

    python benchmarks/networks.py [--rounds N]

PyTorch is not among Dialin's dependencies; its columns are empty unless it is installed. The contenders
take turns, and each figure is the median over the rounds of one epoch's CPU time, shuffling included.
"""

import argparse
import importlib.util
import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_info, threadpool_limits

from dialin_models.images.augmentation import augment
from dialin_models.networks.network import Ends, Network
from dialin_models.networks.settings import Architecture, Augmentation, Recipe
from dialin_models.networks.training import Examples, Trainer

Epoch = Callable[[], object]

PERCEPTRONS = [
    (4000, (20, 64, 2), 32),
    (4000, (20, 128, 128, 2), 128),
    (8000, (784, 256, 10), 128),
    (4000, (784, 1024, 1024, 10), 128),
    (300, (8, 50, 50, 3), 16),
    (20000, (100, 300, 300, 300, 5), 256),
]
CONVOLUTIONAL = [((28, 28, 1), 2, 16, 5), ((32, 32, 3), 3, 32, 3)]  # image, blocks, first filters, kernel
BATCH, STEPS, UNITS = 64, 16, 128
HAS_TORCH = importlib.util.find_spec("torch") is not None


def data(rows: int, features: int, classes: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, features), np.float32)
    return x, (x @ rng.standard_normal((features, classes))).argmax(axis=1)


def dialin_epoch(
    x: Any, y: Any, design: Architecture, ends: Ends, recipe: Recipe, changes: Augmentation | None = None
) -> Epoch:
    network, rng = Network(design, ends), np.random.default_rng(0)
    network.randomize(rng)
    alter = partial(augment, changes, ends.inputs) if changes else None
    return Trainer(network, Examples(x, y, np.arange(0), alter), recipe, rng).epoch


def sklearn_epoch(x: Any, y: Any, hidden: tuple[int, ...], batch: int) -> Epoch:
    model = MLPClassifier(hidden, batch_size=batch, alpha=0, random_state=0)
    model.partial_fit(x, y, classes=np.unique(y))
    return partial(model.partial_fit, x, y)


def torch_epoch(layers: list[Any], x: Any, y: Any, batch: int) -> Epoch:
    import torch

    torch.set_num_threads(1)
    model, inputs, labels = torch.nn.Sequential(*layers), torch.from_numpy(x), torch.from_numpy(y)
    if x.ndim == 4:  # channels last is PyTorch's faster layout on a CPU
        model, inputs = model.to(memory_format=torch.channels_last), inputs.permute(0, 3, 1, 2)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def epoch() -> None:
        for rows in torch.randperm(len(labels)).split(batch):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs[rows]), labels[rows]).backward()
            optimizer.step()

    return epoch


def torch_perceptron(sizes: tuple[int, ...]) -> list[Any]:
    from torch import nn

    return [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())][:-1]


def torch_convolutional(image: tuple[int, int, int], design: Architecture) -> list[Any]:
    from torch import nn

    channels = [image[2], *(design.filters * 2**block for block in range(design.blocks))]
    layers: list[Any] = []
    for pair in pairwise(channels):
        layers += [nn.Conv2d(*pair, design.kernel, padding=design.kernel // 2), nn.MaxPool2d(2), nn.ReLU()]
    features = (image[0] >> design.blocks) * (image[1] >> design.blocks) * channels[-1]
    head = [nn.Linear(features, UNITS), nn.ReLU(), nn.Dropout(design.dropout), nn.Linear(UNITS, 10)]
    return [*layers, nn.Flatten(), nn.Dropout(design.dropout / 2), *head]


def race(epochs: dict[str, Epoch], rounds: int) -> dict[str, float]:
    """Median milliseconds of each, after one round to warm up."""
    times: dict[str, list[float]] = {name: [] for name in epochs}
    for _ in range(rounds + 1):
        for name, epoch in epochs.items():
            start = time.process_time()
            epoch()
            times[name].append(1000 * (time.process_time() - start))
    return {name: statistics.median(values[1:]) for name, values in times.items()}


def row(label: str, times: dict[str, float], peers: list[str]) -> None:
    cells = [f"{times[name]:.1f}" if name in times else "" for name in [*peers, "dialin"]]
    fastest = min((times[name] for name in peers if name in times), default=None)
    print(
        "|",
        " | ".join([label, *cells, f"{fastest / times['dialin']:.1f}×" if fastest else ""]),
        "|",
        flush=True,
    )


def perceptrons(rounds: int) -> None:
    print("\n| Rows, shape, batch | scikit-learn, ms per epoch | PyTorch | Dialin | Over the faster peer |")
    print("|---|---|---|---|---|")
    for rows, sizes, batch in PERCEPTRONS:
        x, y = data(rows, sizes[0], sizes[-1])
        design = Architecture(layers=len(sizes) - 2, units=sizes[1])
        epochs = {
            "dialin": dialin_epoch(x, y, design, Ends(sizes[:1], sizes[-1]), Recipe(batch_size=batch)),
            "sklearn": sklearn_epoch(x, y, sizes[1:-1], batch),
        }
        if HAS_TORCH:
            epochs["torch"] = torch_epoch(torch_perceptron(sizes), x, y, batch)
        row(f"{rows:,}, {'-'.join(map(str, sizes))}, {batch}", race(epochs, rounds), ["sklearn", "torch"])


def convolutional(rounds: int) -> None:
    print(
        f"\n| Image, filters | PyTorch, ms per step of {BATCH} | Dialin | Over PyTorch |",
        "|---" * 4 + "|",
        sep="\n",
    )
    for image, blocks, filters, kernel in CONVOLUTIONAL:
        x, y = data(BATCH * STEPS, int(np.prod(image)), 10)
        name = (
            f"{' × '.join(map(str, image))}, {blocks} layers of {kernel} × {kernel} from {filters} channels"
        )
        for dropout, changes in [(0.0, None), (0.5, Augmentation(rotation=10, shift=0.1, brightness=0.2))]:
            design = Architecture(blocks=blocks, filters=filters, kernel=kernel, units=UNITS, dropout=dropout)
            epochs = {
                "dialin": dialin_epoch(x, y, design, Ends(image, 10), Recipe(batch_size=BATCH), changes)
            }
            if HAS_TORCH:
                epochs["torch"] = torch_epoch(
                    torch_convolutional(image, design), x.reshape(-1, *image), y, BATCH
                )
            times = {peer: value / STEPS for peer, value in race(epochs, rounds).items()}
            row(name + (", dropout, and augmentation for Dialin alone" if changes else ""), times, ["torch"])


def late_training(rounds: int) -> None:
    """Under L2 the weights of dead units decay toward zero, through the slow denormal numbers."""
    x, y = data(4000, 20, 2)
    recipe = Recipe(batch_size=32, l2=1e-2, learning_rate=1e-2)
    early, late = (dialin_epoch(x, y, Architecture(layers=2), Ends((20,), 2), recipe) for _ in range(2))
    for _ in range(300):
        late()
    times = race({"early": early, "late": late}, rounds)
    print(f"\nWith strong L2, an epoch: {times['early']:.1f} ms early and {times['late']:.1f} ms after 300.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    warnings.simplefilter("ignore")
    print(
        "BLAS kernels:", ", ".join({str(pool.get("architecture")) for pool in threadpool_info()} - {"None"})
    )
    with threadpool_limits(1):
        perceptrons(rounds)
        convolutional(rounds)
        late_training(rounds)


if __name__ == "__main__":
    main()
