"""`mlp`: fully connected layers, for regression and classification."""

from dialin.wire.base import Params
from dialin.wire.space import Choice, Float, Int, Ordinal, Parameter
from dialin_models.networks.model import CAPACITY, fit, power_of_two, restore
from dialin_models.networks.settings import Architecture, Augmentation, Recipe
from dialin_models.protocols import Shape

__all__ = ["CAPACITY", "SPARSE", "fit", "fixed", "restore", "space", "starts"]

SPARSE = True
WIDE = 100  # features from which an input can spare some to dropout


def _first_width(shape: Shape) -> int:
    """About as wide as the input. Word counts are mostly zeros, and need far fewer units than words."""
    return 32 if shape.sparse else power_of_two(shape.features, 32, 256)


def _batch(shape: Shape) -> int:
    """A sparse step has a high fixed cost, so it should serve more rows."""
    if shape.sparse:
        return power_of_two(shape.rows / 16, 64, 512)
    return power_of_two(shape.rows / 48, 16, 128 if shape.rows < 100_000 else 512)


def space(shape: Shape) -> dict[str, Parameter]:
    width, batch = _first_width(shape), _batch(shape)
    widest = width * (2 if shape.sparse else 8 if shape.features < WIDE else 4)
    parameters: dict[str, Parameter] = {
        "layers": Int(1, 3),
        "units": Int(width // 2, widest, log=True),
        "activation": Choice(values=["relu", "tanh", "sigmoid"], weights=[6, 2, 1]),
        "learning_rate": Float(3e-4, 3e-2, log=True),
        "batch_size": Ordinal(values=[batch // 2, batch, batch * 2]),
        "l2": Float(1e-7, 1e-3 if shape.sparse else 1e-1 if shape.rows < 1000 else 1e-2, log=True),
        "dropout": Float(0, 0.6, step=0.05),
    }
    if shape.features >= WIDE:
        parameters["input_dropout"] = Float(0, 0.5, step=0.05)
    return parameters


def fixed(shape: Shape) -> Params:
    small = shape.rows < 500  # an epoch is then only a few steps
    recipe = Recipe(schedule="plateau", epochs=150 if small else 80, patience=15 if small else 10)
    settings = Architecture().model_dump(exclude={"blocks", "filters", "kernel", "pooling"})
    settings |= recipe.model_dump() | (Augmentation().model_dump() if shape.image else {})
    return {name: value for name, value in settings.items() if name not in space(shape)}


def starts(shape: Shape) -> list[Params]:
    width, wide = _first_width(shape), shape.features >= WIDE
    first = {
        "layers": 1,
        "units": width,
        "activation": "relu",
        "learning_rate": 3e-3 if shape.sparse else 1e-3 if wide else 1e-2,
        "batch_size": _batch(shape),
        "l2": 1e-5 if wide else 1e-4,
        "dropout": 0.2 if wide else 0.0,
    }
    second = first | {"layers": 2, "dropout": 0.5 if wide else 0.1}
    if wide:
        return [first | {"input_dropout": 0.1}, second | {"units": width * 2, "input_dropout": 0.2}]
    return [first, second | {"units": width * 4, "learning_rate": 3e-3}]
