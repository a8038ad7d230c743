"""`lasso`: J(θ) = 1/(2m)·Σ(h(x) − y)² + λ/m·Σ|θⱼ|."""

import math

from dialin.wire.base import Params
from dialin.wire.space import Float, Parameter
from dialin_models.linear.model import restore
from dialin_models.linear.squares import fit
from dialin_models.protocols import Shape

__all__ = ["CAPACITY", "SPARSE", "fit", "fixed", "restore", "space", "starts"]

SPARSE = True
CAPACITY = {"lambda": -1}


def ceiling(shape: Shape) -> float:
    """A power of ten above which no standardized feature gets a weight."""
    return float(
        10.0 ** math.ceil(math.log10(shape.rows * shape.target_scale * (0.02 if shape.sparse else 1)))
    )


def space(shape: Shape) -> dict[str, Parameter]:
    return {"lambda": Float(ceiling(shape) / 1e5, ceiling(shape), log=True)}


def fixed(shape: Shape) -> Params:
    return {"l1_ratio": 1.0}


def starts(shape: Shape) -> list[Params]:
    """Noise alone correlates with a feature by about 1/√m."""
    noise = math.sqrt(shape.rows) * shape.target_scale * (0.02 if shape.sparse else 1)
    return [{"lambda": float(f"{noise * (1 if shape.features > shape.rows else 0.3):.1g}")}]
