"""Bringing arrays of (rows, height, width, channels) to another size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_SIDE = 64  # the cost of training grows with the pixels, and these networks gain little from more


def resized(images: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    """By the same filter that image files get, so that an array and a file of one picture agree."""
    if images.shape[1:3] == (height, width):
        return images
    from PIL import Image

    out = np.empty((len(images), height, width, images.shape[3]), images.dtype)
    for row, channel in np.ndindex(len(images), images.shape[3]):
        plane = Image.fromarray(images[row, :, :, channel])
        out[row, :, :, channel] = plane.resize((width, height), Image.Resampling.BILINEAR)
    return out
