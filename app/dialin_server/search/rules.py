"""Linear rules between parameters: min <= Σ weight × parameter <= max."""

import math
from collections.abc import Sequence

import numpy as np

from dialin.errors import InvalidSpace
from dialin.wire.base import Params
from dialin.wire.study import Rule
from dialin_server.search.axes import Floats, Mask
from dialin_server.search.cube import Cube

ROUNDING = 1e-13  # of the terms' size; lets 0.1 + 0.2 <= 0.3 hold
MARGIN = 1e-9  # a repair aims this far inside an inequality, so that it holds however the sum is rounded


class Rules:
    def __init__(self, cube: Cube, rules: Sequence[Rule]) -> None:
        self.cube, self.rules = cube, rules
        self.names = list(dict.fromkeys(name for rule in rules for name in rule.weights))
        for name in self.names:
            if name not in cube.column:
                raise InvalidSpace(f"rules: {name!r} is not a parameter of the space.")
            if not cube.axes[cube.column[name]].numeric:
                raise InvalidSpace(f"rules: {name} has values that are not numbers, so it cannot be summed.")
        self.columns = [cube.column[name] for name in self.names]
        self.weights = np.array([[rule.weights.get(name, 0.0) for name in self.names] for rule in rules])
        self.low = np.array([-math.inf if rule.min is None else rule.min for rule in rules])
        self.high = np.array([math.inf if rule.max is None else rule.max for rule in rules])

    def allow(self, params: Params) -> bool:
        for rule, low, high in zip(self.rules, self.low, self.high, strict=True):
            terms = [weight * params.get(name, 0) for name, weight in rule.weights.items()]
            slack = ROUNDING * sum(map(abs, terms))
            if not low - slack <= sum(terms) <= high + slack:
                return False
        return True

    def hold(self, points: Floats) -> Mask:
        """`allow` for many snapped points."""
        if not self.rules:
            return np.ones(len(points), dtype=bool)
        numbers = self._numbers(points) * self.cube.active(points)[:, self.columns]
        sums, slack = numbers @ self.weights.T, ROUNDING * np.abs(numbers) @ np.abs(self.weights.T)
        return np.asarray(((sums >= self.low - slack) & (sums <= self.high + slack)).all(axis=1))

    def repair(self, points: Floats, rng: np.random.Generator, rounds: int = 8) -> Floats:
        """The snapped points that obey the rules, followed by those of the others that could be made to."""
        found = []
        for round_ in range(rounds + 1):
            holds = self.hold(points)
            found.append(points[holds])
            if holds.all() or round_ == rounds:
                break
            # Rounding to steps can undo a move that is spread thin, so odd rounds move few parameters.
            points = self._project(points[~holds], rng, share=0.4 if round_ % 2 else 1.0)
        return np.concatenate(found)

    def _numbers(self, points: Floats) -> Floats:
        return np.column_stack([self.cube.axes[j].to_numbers(points[:, j]) for j in self.columns])

    def _project(self, points: Floats, rng: np.random.Generator, share: float) -> Floats:
        """Project on each broken rule in turn, moving a parameter in proportion to the room that it has."""
        span = self._numbers(np.linspace(0, 1, 65)[:, None].repeat(self.cube.dims, axis=1))
        least, most = span.min(axis=0), span.max(axis=0)
        active = self.cube.active(points)[:, self.columns]
        numbers = self._numbers(points)
        for weights, low, high in zip(self.weights, self.low, self.high, strict=True):
            terms = numbers * active * weights
            margin = np.minimum(MARGIN * np.abs(terms).sum(axis=1), (high - low) / 2)
            gap = np.clip(terms.sum(axis=1), low + margin, high - margin) - terms.sum(axis=1)
            room = np.where(gap[:, None] * weights > 0, most - numbers, least - numbers)
            room *= active & (weights != 0) & (rng.random(room.shape) < share)
            reach = room @ weights
            used = np.divide(gap, reach, out=np.zeros_like(gap), where=reach != 0)
            numbers += np.clip(used, 0, 1)[:, None] * room
        points = points.copy()
        for j, column in zip(self.columns, numbers.T, strict=True):
            points[:, j] = self.cube.axes[j].from_numbers(column)
        return self.cube.snap(points)
