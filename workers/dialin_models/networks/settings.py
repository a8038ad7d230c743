"""Everything that a study can tune about a network, with the values that hold unless it does."""

from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from dialin.errors import InvalidSpace
from dialin.wire.base import Params, refusal

Share = Annotated[float, Field(ge=0, lt=1)]
Strength = Annotated[float, Field(ge=0)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Architecture(Settings):
    """Convolution blocks, then hidden layers of equal width, then the output layer."""

    blocks: Annotated[int, Field(ge=0, le=8)] = 0
    """Each convolves and then pools, with twice the filters of the one before."""
    filters: Annotated[int, Field(ge=1)] = 16
    kernel: Literal[1, 3, 5, 7, 9, 11] = 3
    pooling: Literal["max", "average"] = "max"
    layers: Annotated[int, Field(ge=0, le=100)] = 1
    units: Annotated[int, Field(ge=1)] = 64
    activation: Literal["relu", "tanh", "sigmoid"] = "relu"
    dropout: Share = 0.0
    input_dropout: Share = 0.0


class Recipe(Settings):
    """How a network is trained. The loss is the mean over rows + l2/2 · Σw² + l1 · Σ|w|, biases left out."""

    optimizer: Literal["adam", "sgd"] = "adam"
    learning_rate: Annotated[float, Field(gt=0)] = 1e-3
    schedule: Literal["constant", "cosine", "exponential", "plateau"] = "constant"
    momentum: Share = 0.9
    """For Adam, β1."""
    batch_size: Annotated[int, Field(ge=1)] = 64
    epochs: Annotated[int, Field(ge=1)] = 100
    patience: Annotated[int, Field(ge=0)] = 10
    """Epochs without a better held-out loss before training stops. 0 holds out no rows and never stops."""
    l2: Strength = 0.0
    l1: Strength = 0.0
    max_norm: Strength = 0.0
    """The radius for each unit's incoming weights, or 0 for none."""


class Augmentation(Settings):
    """The largest random change of each kind that is made to a training image."""

    flip: Literal[False, True, "vertical", "both"] = False
    """True mirrors left and right."""
    rotation: Annotated[float, Field(ge=0, le=180)] = 0.0
    """In degrees."""
    shift: Share = 0.0
    """As a share of the image's side."""
    zoom: Share = 0.0
    brightness: Strength = 0.0
    """In standard deviations of the pixels, as is `colour`, which moves each channel separately."""
    colour: Strength = 0.0


Kind = TypeVar("Kind", bound=Settings)


def pick(kind: type[Kind], params: Params) -> Kind:
    """The settings of one kind among a trial's parameters."""
    try:
        return kind.model_validate(params)
    except ValidationError as error:
        raise InvalidSpace(f"{refusal(error.errors())}. Correct this parameter's range.") from None
