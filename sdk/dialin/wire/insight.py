"""What a study's results mean: advice, the importance of parameters, and figures."""

from typing import Any, Literal

from dialin.wire.base import Answer

AdviceKind = Literal[
    "nothing_learned",
    "unproven",
    "overfitting",
    "underfitting",
    "test_reused",
    "refitted",
    "infeasible",
    "failures",
    "edge",
    "unimportant",
    "noisy",
    "plateau",
    "improving",
]
FigureKind = Literal[
    "history",
    "pareto",
    "importance",
    "capacity",
    "confusion",
    "residuals",
    "coefficients",
    "parameters",
    "parallel",
    "contour",
    "curves",
    "timeline",
]


class Advice(Answer):
    kind: AdviceKind
    text: str
    parameters: list[str] = []  # noqa: RUF012  (pydantic copies it)


class Figure(Answer):
    kind: FigureKind
    title: str
    caption: str
    plot: dict[str, Any]
    """Plotly's `data` and `layout`."""


class Insight(Answer):
    advice: list[Advice]
    importance: dict[str, float]
    """The share of the variation in value that involves each parameter, largest first. Interactions count for
    each parameter in them, so the shares may sum to more than 1. Empty until the trials show a pattern."""
    figures: list[Figure] = []  # noqa: RUF012
