"""`cnn`: convolution and pooling blocks under a fully connected head, for images."""

from dialin.errors import InvalidData
from dialin.wire.base import Params
from dialin.wire.space import Float, Int, Ordinal, Parameter
from dialin_models.networks import model
from dialin_models.networks.model import fit, restore
from dialin_models.networks.settings import Architecture, Augmentation, Recipe
from dialin_models.protocols import Shape

__all__ = ["CAPACITY", "SPARSE", "fit", "fixed", "restore", "space", "starts"]

SPARSE = False
CAPACITY = model.CAPACITY | {"blocks": 1, "filters": 1, "kernel": 1}


def _image(shape: Shape) -> tuple[int, int, int]:
    if shape.image is None:
        raise InvalidData("cnn needs images, and no other column beside them. For a table, use mlp.")
    return shape.image


def _blocks(shape: Shape) -> int:
    """As many as leave a map of about 4 to 7 cells a side."""
    side = min(_image(shape)[:2])
    return min(max((side // 4).bit_length() - 1, 1), 4)


def space(shape: Shape) -> dict[str, Parameter]:
    blocks = _blocks(shape)
    parameters: dict[str, Parameter] = {
        "blocks": Int(max(blocks - 1, 1), min(blocks + 1, 4)),
        "filters": Ordinal(values=[8, 16, 32] if blocks < 4 else [4, 8, 16]),
        "kernel": Ordinal(values=[3, 5]),
        "units": Int(32, 512, log=True),
        "learning_rate": Float(3e-4, 1e-2, log=True),
        "l2": Float(1e-7, 1e-2, log=True),
        "dropout": Float(0, 0.6, step=0.05),
        "rotation": Float(0, 20, step=5),
        "shift": Float(0, 0.15, step=0.025),
        "zoom": Float(0, 0.2, step=0.05),
        "brightness": Float(0, 0.5, step=0.1),
    }
    if _image(shape)[2] > 1:
        parameters["colour"] = Float(0, 0.3, step=0.1)
    return parameters


def fixed(shape: Shape) -> Params:
    epochs = min(max(200_000 // shape.rows, 10), 40)
    batch = model.power_of_two(shape.rows / 32, 16, 64)
    # Most of the gain comes as the cosine nears its end, so early stopping is patient.
    recipe = Recipe(schedule="cosine", batch_size=batch, epochs=epochs, patience=epochs // 2)
    settings = Architecture().model_dump() | recipe.model_dump() | Augmentation().model_dump()
    searched = space(shape)
    return {name: value for name, value in settings.items() if name not in searched}


def starts(shape: Shape) -> list[Params]:
    blocks = _blocks(shape)
    plain = dict.fromkeys(space(shape), 0.0) | {
        "blocks": blocks,
        "filters": 16 if blocks < 4 else 8,
        "kernel": 3,
        "units": 128,
        "learning_rate": 3e-3,
        "l2": 1e-5,
        "dropout": 0.25,
    }
    return [plain, plain | {"rotation": 10.0, "shift": 0.1, "zoom": 0.1}]
