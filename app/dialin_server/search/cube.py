"""A space as the unit cube, in which the strategies work. A point has NaN where a parameter is inactive."""

import copy
import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from dialin.wire.base import Params, canonical
from dialin.wire.space import Parameter, parents_first
from dialin_server.search.axes import Discrete, Floats, Mask, axis_of

Box = tuple[Floats, Floats]  # the lowest and the highest corner


class Cube:
    def __init__(self, space: Mapping[str, Parameter]) -> None:
        self.space = space
        self.names = list(space)
        self.dims = len(space)
        self.column = {name: column for column, name in enumerate(space)}
        self.axes = [axis_of(name, parameter) for name, parameter in space.items()]
        self.order = parents_first(space)
        self.conditions = {
            name: {parent: set(map(canonical, values)) for parent, values in (parameter.when or {}).items()}
            for name, parameter in space.items()
        }
        parents = {parent for conditions in self.conditions.values() for parent in conditions}
        self.branches = max((self.axes[self.column[p]].size or 1 for p in parents), default=1)
        self._discrete = {j: axis for j, axis in enumerate(self.axes) if isinstance(axis, Discrete)}
        self.ordered = np.array([axis.ordered for axis in self.axes])
        self.informed = np.array([axis.informed for axis in self.axes])
        self.cell = np.array([1 / axis.size if axis.size else 0.0 for axis in self.axes])
        self._gates = []  # (child column, parent column, the parent's indices that open it), parents first
        for name in self.order:
            for parent, values in (space[name].when or {}).items():
                axis = self._discrete[self.column[parent]]
                opening = axis.index(np.array([axis.encode(value) for value in values]))
                self._gates.append((self.column[name], self.column[parent], opening))

    @cached_property
    def company(self) -> Floats:
        """For each parameter, how many are active on average when it is."""
        active = self.active(np.random.default_rng(0).random((256, self.dims)))
        counts = active.sum(axis=1)
        return np.asarray((counts @ active + counts.mean()) / (active.sum(axis=0) + 1))

    def box(self, centre: Floats | float = 0.5, radius: Floats | float = 0.5) -> Box:
        """A part of the cube, or all. It leaves a choice free, and a discrete number a step either way."""
        reach = np.where(self.ordered, radius + self.cell, 1.0)
        return np.maximum(centre - reach, 0), np.minimum(centre + reach, 1)

    def log_prior(self, points: Floats) -> Floats:
        """Up to a constant, the density that normal parameters and weighted choices give to masked points."""
        total = np.zeros(len(points))
        for j in np.flatnonzero(self.informed):
            active = ~np.isnan(points[:, j])
            total[active] += self.axes[j].log_prior(points[active, j])
        return total

    def draw(self, uniform: Floats) -> Floats:
        """Points that follow the priors, from uniform numbers of the same shape. Nothing is NaN yet."""
        return np.column_stack([axis.draw(uniform[:, j]) for j, axis in enumerate(self.axes)])

    def snap(self, points: Floats) -> Floats:
        """The nearest points that stand for values."""
        points = np.clip(points, 0, 1)
        for j, axis in self._discrete.items():
            points[:, j] = axis.position(axis.index(points[:, j]))
        return points

    def active(self, points: Floats) -> Mask:
        active = np.ones(points.shape, dtype=bool)
        indices = {j: self._discrete[j].index(points[:, j]) for j in {gate[1] for gate in self._gates}}
        for child, parent, opening in self._gates:
            active[:, child] &= active[:, parent] & (indices[parent][:, None] == opening).any(axis=1)
        return active

    def masked(self, points: Floats) -> Floats:
        return np.where(self.active(points), points, np.nan) if self._gates else points

    def is_active(self, name: str, params: Params) -> bool:
        conditions = self.conditions[name].items()
        return all(parent in params and canonical(params[parent]) in values for parent, values in conditions)

    def select(self, values: Params) -> Params:
        """The active ones among values for every parameter, in the order of the space."""
        active: Params = {}
        for name in self.order:
            if self.is_active(name, active):
                active[name] = values[name]
        return {name: _own(active[name]) for name in self.names if name in active}

    def values(self, point: Floats) -> Params:
        """A value for every parameter, active or not, from a point without NaN."""
        return {
            name: axis.decode(unit)
            for name, axis, unit in zip(self.names, self.axes, point.tolist(), strict=True)
        }

    def encode(self, params: Params) -> Floats:
        """The point of any configuration. A parameter added since it ran counts as at its default."""
        point = np.full(self.dims, math.nan)
        known: Params = {}
        for name in self.order:
            parameter = self.space[name]
            if (name in params or parameter.has_default) and self.is_active(name, known):
                known[name] = params.get(name, parameter.default)
                point[self.column[name]] = self.axes[self.column[name]].encode(known[name])
        return point


def _own(value: object) -> object:
    """A copy of a list or dict, so that no caller can change the space through a proposal."""
    return copy.deepcopy(value) if isinstance(value, list | dict) else value
