"""Random changes to a batch of training images, drawn afresh each time that an image is seen."""

import numpy as np

from dialin_models.compiled import Compiled
from dialin_models.networks.kernels import Array
from dialin_models.networks.settings import Augmentation


def augment(changes: Augmentation, shape: tuple[int, ...], batch: Array, rng: np.random.Generator) -> Array:
    """An altered copy of `batch`, whose rows are flattened images of (height, width, channels)."""
    count, (height, width, channels) = len(batch), shape
    turn, zoom, down, across, mirror, upend, light = rng.uniform(-1, 1, (7, count))
    mirror = np.where(mirror < 0, -1, 1) if changes.flip in (True, "both") else np.ones(count)
    upend = np.where(upend < 0, -1, 1) if changes.flip in ("vertical", "both") else np.ones(count)
    scale, angle = (1 + changes.zoom) ** zoom, np.radians(changes.rotation) * turn
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    # Shifts are by whole pixels, so that they blur nothing.
    down, across = np.rint(down * changes.shift * height), np.rint(across * changes.shift * width)
    maps = np.stack([cos * upend, -sin * mirror, down, sin * upend, cos * mirror, across], axis=1)
    offsets = changes.brightness * light[:, None] + changes.colour * rng.uniform(-1, 1, (count, channels))
    out = np.empty((count, *shape), batch.dtype)
    _resample(batch.reshape(out.shape), maps.astype(batch.dtype), offsets.astype(batch.dtype), out)
    return out.reshape(batch.shape)


@Compiled
def _resample(images: Array, maps: Array, offsets: Array, out: Array) -> None:
    """Bilinear sampling with the edge pixels continued outward, plus an offset for each channel.

    A row of `maps` is a 2 × 3 affine map from an output pixel to its source, both as (y, x) from the centre.
    """
    real, index = images.dtype.type, np.uint32  # an unsigned index needs no check for counting from the end
    count, height, width, channels = images.shape
    zero, last_y, last_x = real(0), real(height - 1), real(width - 1)
    middle_y, middle_x = last_y / real(2), last_x / real(2)
    corners = np.empty((4, width), index)
    shares = np.empty((2, width), images.dtype)
    for n in range(count):
        image, (yy, yx, dy, xy, xx, dx) = images[n].ravel(), maps[n]
        for y in range(height):
            for x in range(width):
                v, u = real(y) - middle_y, real(x) - middle_x
                source_y = min(max(yy * v + yx * u + dy + middle_y, zero), last_y)
                source_x = min(max(xy * v + xx * u + dx + middle_x, zero), last_x)
                top, left = np.floor(source_y), np.floor(source_x)
                shares[0, x], shares[1, x] = source_y - top, source_x - left
                corner = index(index(top) * width + index(left)) * channels
                right = channels if source_x > left else 0
                below = channels * width if source_y > top else 0
                corners[0, x], corners[1, x] = corner, corner + right
                corners[2, x], corners[3, x] = corner + below, corner + below + right
            for c in range(channels):
                plane, offset = image[c:], offsets[n, c]
                for x in range(width):
                    upper, lower = plane[corners[0, x]], plane[corners[2, x]]
                    upper += shares[1, x] * (plane[corners[1, x]] - upper)
                    lower += shares[1, x] * (plane[corners[3, x]] - lower)
                    out[n, y, x, c] = upper + shares[0, x] * (lower - upper) + offset
