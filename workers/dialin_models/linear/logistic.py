"""`logistic`: J(θ) = mean log loss + λ/(2m)·Σθⱼ², or with L1 or both. Softmax for more than two classes."""

from dialin.wire.base import Params
from dialin.wire.space import Float, Ordinal, Parameter
from dialin_models.linear import descent
from dialin_models.linear.iterative import fit
from dialin_models.linear.model import restore
from dialin_models.protocols import Shape

__all__ = ["CAPACITY", "SPARSE", "fit", "fixed", "restore", "space", "starts"]

SPARSE = True
CAPACITY = {"lambda": -1}


def _affords_l1(shape: Shape) -> bool:
    return shape.image is None and (shape.sparse or shape.rows * shape.features * shape.classes < 20_000_000)


def space(shape: Shape) -> dict[str, Parameter]:
    parameters: dict[str, Parameter] = {"lambda": Float(1e-3, 1e3, log=True)}
    if _affords_l1(shape):
        parameters["l1_ratio"] = Ordinal(values=[0.0, 0.5, 1.0])
    return parameters | descent.space()


def fixed(shape: Shape) -> Params:
    return ({} if _affords_l1(shape) else {"l1_ratio": 0.0}) | descent.SETTINGS


def starts(shape: Shape) -> list[Params]:
    first = {"lambda": 0.1 if shape.sparse else 1.0, "l1_ratio": 0.0, "alpha": 0.5}
    return [
        first,
        first | ({"l1_ratio": 0.5} if shape.features > shape.rows else {"lambda": 10.0, "degree": 2}),
    ]
