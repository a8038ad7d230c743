"""`ridge`: J(θ) = 1/(2m)·[Σ(h(x) − y)² + λΣθⱼ²]."""

from dialin.wire.base import Params
from dialin.wire.space import Float, Parameter
from dialin_models.linear import descent
from dialin_models.linear.model import restore
from dialin_models.linear.squares import fit
from dialin_models.protocols import Shape

__all__ = ["CAPACITY", "SPARSE", "fit", "fixed", "restore", "space", "starts"]

SPARSE = True
CAPACITY = {"lambda": -1}


def space(shape: Shape) -> dict[str, Parameter]:
    return {"lambda": Float(1e-4, 1e3 if shape.sparse else 1e5, log=True)} | descent.space()


def fixed(shape: Shape) -> Params:
    return {"l1_ratio": 0.0} | descent.SETTINGS


def starts(shape: Shape) -> list[Params]:
    strength = float(min(shape.features, 10_000))
    first = 1.0 if shape.sparse or shape.rows > 2 * shape.features else strength
    return [{"lambda": first, "alpha": 0.1}, {"lambda": strength * 3, "alpha": 0.03, "degree": 2}]
