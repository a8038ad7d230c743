"""A network as a model: fitted to a training fold, stored, restored and asked for predictions."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from dialin.errors import InvalidData
from dialin.wire.base import Params
from dialin_models.images.augmentation import augment
from dialin_models.networks.kernels import Array
from dialin_models.networks.network import PREDICTION_BATCH, Ends, Network, count_parameters, stack
from dialin_models.networks.settings import Architecture, Augmentation, Recipe, pick
from dialin_models.networks.threads import suitable_threads
from dialin_models.networks.training import Examples, Trainer
from dialin_models.protocols import Floats, Matrix, OnEpoch, State, Training

CAPACITY = {"layers": 1, "units": 1, "epochs": 1, "max_norm": 1} | dict.fromkeys(
    ["l2", "l1", "dropout", "input_dropout", "rotation", "shift", "zoom", "brightness", "colour"], -1
)


@dataclass(frozen=True)
class FittedNetwork:
    design: Architecture
    ends: Ends
    parameters: Array
    target: tuple[float, float] | None
    """The mean and standard deviation of a regression target; None for classes."""

    def predict(self, x: Matrix) -> Floats:
        # Layers hold scratch arrays, so each call has its own and threads can share the model.
        network = Network(self.design, self.ends, self.parameters)
        with np.errstate(over="ignore", invalid="ignore"), suitable_threads(network, PREDICTION_BATCH):
            scores = network.scores(x).astype(np.float64)
        if self.target:
            mean, scale = self.target
            return np.asarray(scores[0] * scale + mean)
        odds = np.exp(scores - scores.max(axis=0))
        return np.ascontiguousarray((odds / odds.sum(axis=0)).T)

    def state(self) -> State:
        meta = {
            "design": self.design.model_dump(),
            "inputs": list(self.ends.inputs),
            "outputs": self.ends.outputs,
            "sparse": self.ends.sparse,
            "target": self.target and list(self.target),
        }
        return State({"parameters": self.parameters}, meta)


def restore(state: State) -> FittedNetwork:
    meta = state.meta
    ends = Ends(tuple(meta["inputs"]), meta["outputs"], meta["sparse"])
    target = meta["target"] and tuple(meta["target"])
    design, parameters = Architecture.model_validate(meta["design"]), state.arrays["parameters"]
    if parameters.dtype != np.float32 or parameters.shape != (count_parameters(stack(design, ends)),):
        raise InvalidData("The model file is damaged: its weights do not fit its layers.")
    return FittedNetwork(design, ends, parameters, target)


def fit(data: Training, params: Params, seed: int, on_epoch: OnEpoch | None) -> FittedNetwork:
    design, recipe, changes = pick(Architecture, params), pick(Recipe, params), pick(Augmentation, params)
    augmented = changes != Augmentation()
    if (design.blocks or augmented) and not data.image:
        raise InvalidData("cnn and image augmentation need images, and no other column beside them. Use mlp.")
    sparse = not isinstance(data.x, np.ndarray)
    x = data.x.astype(np.float32) if sparse else np.ascontiguousarray(data.x, np.float32)
    ends = Ends(data.image or (x.shape[1],), data.classes or 1, sparse)
    network, rng = Network(design, ends), np.random.default_rng(seed)
    network.randomize(rng)

    if data.classes:
        target, y = None, data.y.astype(np.int64)
        priors = np.log(np.bincount(y, minlength=data.classes) + 1)
        network.layers[-1].weights[:, 0] = priors - priors.mean()
    else:
        target = float(data.y.mean()), float(data.y.std()) or 1.0
        y = ((data.y - target[0]) / target[1]).astype(np.float32)

    model = FittedNetwork(design, ends, network.parameters, target)
    held_out = data.stopping if recipe.patience and len(data.stopping) < len(y) else data.stopping[:0]
    examples = Examples(x, y, held_out, partial(augment, changes, ends.inputs) if augmented else None)

    def report(epoch: int, loss: float) -> None:
        if on_epoch:
            on_epoch(epoch, model, {"train_loss": loss * target[1] ** 2 if target else loss})

    with suitable_threads(network, recipe.batch_size):
        Trainer(network, examples, recipe, rng).run(report)
    return model


def power_of_two(value: float, low: int, high: int) -> int:
    """The power of two nearest to `value`, within bounds."""
    return 1 << round(math.log2(min(max(value, low), high)))
