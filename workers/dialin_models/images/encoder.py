"""An image column as features: its pixels, centred by channel and scaled to unit variance."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin.errors import InvalidData
from dialin.wire.base import Params
from dialin.wire.space import Parameter
from dialin_models.images.pixels import resized
from dialin_models.protocols import Matrix, Shape, Sources, State
from dialin_models.table import Column

CAPACITY: Mapping[str, int] = {}
LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)  # ITU-R BT.601
SAMPLE = 5_000  # images from which the mean and the scale are estimated


def _full_scale(pixels: NDArray[Any]) -> int | None:
    """255 for bytes, 1 for fractions, and None where the pixels do not say."""
    if pixels.size and pixels.min() >= 0:
        top = pixels.max()
        if pixels.dtype == np.uint8 and top > 1:
            return 255
        if 0 < top <= 1 and (pixels % 1).any():
            return 1
    return None


@dataclass(frozen=True)
class Pixels:
    shape: tuple[int, int, int]
    mean: NDArray[np.float32]
    scale: float
    full_scale: int | None

    def transform(self, column: Column) -> Matrix:
        """Images of another size, or in colour for grey or the reverse, are brought to those of training."""
        if column.kind != "image":
            raise InvalidData(f"{column.name} must hold images, as it did in training.")
        height, width, channels = self.shape
        found = column.values.shape[3]
        if found != channels and not (found in (1, 3, 4) and channels in (1, 3)):
            raise InvalidData(f"These images have {found} channels, and the model was trained on {channels}.")
        x = resized(column.values, height, width).astype(np.float32)
        if found != channels:
            x = x.repeat(3, axis=3) if found == 1 else x[..., :3] if channels == 3 else x[..., :3] @ LUMA
        x = x.reshape(len(x), height * width * channels)
        if self.full_scale and (full_scale := _full_scale(column.values)) not in (None, self.full_scale):
            x *= self.full_scale / (full_scale or 1)
        x -= np.tile(self.mean, height * width)
        x /= self.scale
        return x

    def names(self) -> list[str]:
        return [f"pixel {y},{x},{channel}" for y, x, channel in np.ndindex(self.shape)]

    def state(self) -> State:
        meta = {"shape": list(self.shape), "scale": self.scale, "full_scale": self.full_scale}
        return State({"mean": self.mean}, meta)


def fit(column: Column, params: Params, sources: Sources) -> Pixels:
    sample = column.values[:: -(-len(column.values) // SAMPLE)]
    mean = sample.mean(axis=(0, 1, 2), dtype=np.float64).astype(np.float32)
    scale = float((sample - mean).std(dtype=np.float64)) or 1.0
    _, height, width, channels = sample.shape
    return Pixels((height, width, channels), mean, scale, _full_scale(sample))


def restore(state: State) -> Pixels:
    height, width, channels = state.meta["shape"]
    return Pixels(
        (height, width, channels), state.arrays["mean"], state.meta["scale"], state.meta["full_scale"]
    )


def space(shape: Shape, sources: Sources) -> dict[str, Parameter]:
    return {}


def fixed(shape: Shape) -> Params:
    return {}


def starts(shape: Shape, sources: Sources) -> list[Params]:
    return [{}]


def augment(column: Column, params: Params, sources: Sources, rng: np.random.Generator) -> None:
    """Networks alter each batch afresh, so images need no stored copies."""
