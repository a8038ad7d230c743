"""`elasticnet`: both penalties, in the proportion `l1_ratio`."""

from dialin.wire.base import Params
from dialin.wire.space import Float, Parameter
from dialin_models.linear import lasso
from dialin_models.linear.model import restore
from dialin_models.linear.squares import fit
from dialin_models.protocols import Shape

__all__ = ["CAPACITY", "SPARSE", "fit", "fixed", "restore", "space", "starts"]

SPARSE = True
CAPACITY = {"lambda": -1}


def space(shape: Shape) -> dict[str, Parameter]:
    # The L1 term's useful range grows with the target's scale and the L2 term's does not, so span both.
    ceiling = lasso.ceiling(shape)
    return {
        "lambda": Float(min(ceiling / 1e5, 0.1), max(ceiling, 1e3), log=True),
        "l1_ratio": Float(0.05, 1.0),
    }


def fixed(shape: Shape) -> Params:
    return {}


def starts(shape: Shape) -> list[Params]:
    return [{"lambda": min(2 * lasso.starts(shape)[0]["lambda"], float(shape.rows)), "l1_ratio": 0.5}]
