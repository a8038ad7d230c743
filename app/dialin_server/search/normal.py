"""The normal distribution, accurate far into its lower tail, from small tables."""

import math
from typing import Any

import numpy as np

from dialin_server.search.axes import Floats

_Z = np.linspace(-30, 8, 761)
_CDF = np.array([math.erfc(-z / math.sqrt(2)) / 2 for z in _Z])
_GAIN = _Z * _CDF + np.exp(-(_Z**2) / 2) / math.sqrt(2 * math.pi)
# Without the Gaussian factor both logarithms are nearly straight, so they interpolate and extend well.
_LOG_CDF = np.log(_CDF) + np.minimum(_Z, 0) ** 2 / 2
_LOG_GAIN = np.log(_GAIN / np.maximum(_Z, 1)) + np.minimum(_Z, 0) ** 2 / 2


def log_cdf(z: Any) -> Floats:
    return np.asarray(np.interp(z, _Z, _LOG_CDF) - np.minimum(z, 0) ** 2 / 2)


def log_expected_improvement(gap: Floats, deviation: Floats) -> Floats:
    """ln E[max(gap − ε, 0)] for ε ~ N(0, deviation²)."""
    z = gap / deviation
    return np.asarray(
        np.interp(z, _Z, _LOG_GAIN) - np.minimum(z, 0) ** 2 / 2 + np.log(np.maximum(gap, deviation))
    )


def quantile(share: Floats) -> Floats:
    return np.asarray(np.interp(share, _CDF[500:701], _Z[500:701]))
