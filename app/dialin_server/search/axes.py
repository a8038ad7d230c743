"""One parameter as one coordinate of the unit cube.

A range maps to [0, 1] on its own scale. A discrete parameter cuts [0, 1] into one cell for each value.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin.errors import InvalidSpace
from dialin.wire.base import canonical
from dialin.wire.space import Choice, Float, Int, Listed, Normal, Parameter

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

GRID_POINTS = 5
SIGMAS = 4.0  # how far from its mean a normal parameter is searched


def is_number(value: object) -> bool:
    return type(value) is float or (type(value) is int and value.bit_length() < 1000)


@dataclass(frozen=True)
class Scale:
    """The map from [low, high] to [0, 1], linear or logarithmic."""

    low: float
    high: float
    log: bool

    def to_unit(self, numbers: Any) -> Floats:
        low, high = self.low, self.high
        if self.log:
            low, high, numbers = math.log(low), math.log(high), np.log(np.maximum(numbers, 5e-324))
        width = high - low or 1.0
        # A value from before an edit of the space may lie anywhere.
        return np.asarray(np.clip(numbers - low, -width, 2 * width) / width)

    def from_unit(self, unit: Any) -> Floats:
        if self.log:
            return np.asarray(np.exp((1 - unit) * math.log(self.low) + unit * math.log(self.high)))
        return np.asarray((1 - unit) * self.low + unit * self.high)


class Axis(ABC):
    size: int | None = None  # of a discrete parameter
    ordered = True
    numeric = True
    normal = False

    @property
    def informed(self) -> bool:
        """Whether the prior favours some values."""
        return self.normal

    def log_prior(self, unit: Floats) -> Floats:
        return -0.5 * ((unit - 0.5) * 2 * SIGMAS) ** 2

    def draw(self, uniform: Floats) -> Floats:
        """Coordinates that follow the parameter's prior, from numbers that are uniform in [0, 1]."""
        if not self.normal:
            return uniform
        from scipy.special import ndtri

        return np.asarray(np.clip(0.5 + ndtri(uniform) / (2 * SIGMAS), 0, 1))

    @abstractmethod
    def encode(self, value: Any) -> float:
        """The coordinate of any value: beyond [0, 1] if it is out of range, NaN if it has no place."""

    @abstractmethod
    def decode(self, unit: float) -> Any: ...

    @abstractmethod
    def to_numbers(self, unit: Floats) -> Floats:
        """Many values of a numeric parameter at once."""

    @abstractmethod
    def from_numbers(self, numbers: Floats) -> Floats: ...


class Continuous(Axis):
    def __init__(self, scale: Scale) -> None:
        self.scale = scale

    def encode(self, value: Any) -> float:
        return float(self.scale.to_unit(float(value))) if is_number(value) else math.nan

    def decode(self, unit: float) -> float:
        low, high = self.scale.low, self.scale.high
        if not 0 < unit < 1:
            return low if unit <= 0 else high
        return min(max(float(self.scale.from_unit(unit)), low), high)

    def to_numbers(self, unit: Floats) -> Floats:
        return self.scale.from_unit(unit)

    def from_numbers(self, numbers: Floats) -> Floats:
        return self.scale.to_unit(numbers)

    def spaced(self, count: int) -> list[float]:
        """`count` evenly spaced values, rounded clean: 0.001, not 0.0010000000000000009."""
        units = np.linspace(0, 1, count)
        if self.normal:
            units = self.draw((np.arange(count) + 0.5) / count)
        low, high = self.scale.low, self.scale.high
        values = []
        for value in map(self.decode, units.tolist()):
            reach = value if self.scale.log else high - low
            clean = round(value, 11 - math.floor(math.log10(reach))) + 0.0
            values.append(clean if low < value < high and low <= clean <= high else value)
        return list(dict.fromkeys(values))


class Discrete(Axis):
    size: int

    @abstractmethod
    def value(self, index: int) -> Any: ...

    def index(self, unit: Any) -> Floats:
        return np.asarray(np.minimum(np.maximum(np.floor(unit * self.size), 0), self.size - 1))

    def position(self, index: Any) -> Floats:
        return np.asarray((index + 0.5) / self.size)

    def decode(self, unit: float) -> Any:
        return self.value(min(int(self.index(unit)), self.size - 1))


class Stepped(Discrete):
    """low, low + step, ... up to high. Sums are exact in decimal, so the third tenth is 0.3."""

    def __init__(self, low: float, high: float, step: float, log: bool) -> None:
        self.low, self.high, self.step = low, high, step
        self._first, self._stride = Fraction(repr(low)), Fraction(repr(step))
        steps = (Fraction(repr(high)) - self._first) / self._stride
        self._ends_at_high = abs(steps - round(steps)) < (1e-9 if isinstance(step, float) else 1e-30)
        self.size = (round(steps) if self._ends_at_high else math.floor(steps)) + 1
        # The scale counts in steps. Far from zero a log scale is linear, and would only lose digits.
        log = log and low / step < 1e6 * self.size
        self.origin = low / step if log else 0.0
        start = (max(self.origin - 0.5, self.origin / 2, 1e-100) if low else 1 / 8) if log else -0.5
        self.scale = Scale(start, self.origin + self.size - 0.5, log)

    def value(self, index: int) -> float:
        if type(self.low) is int:
            return self.low + index * self.step
        if index == self.size - 1 and self._ends_at_high and index:
            return self.high
        return float(self._first + index * self._stride)

    def index(self, unit: Any) -> Floats:
        return np.asarray(np.clip(np.rint(self.scale.from_unit(unit) - self.origin), 0, self.size - 1.0))

    def position(self, index: Any) -> Floats:
        steps = index + self.origin
        return self.scale.to_unit(np.maximum(steps, self.scale.low) if self.scale.log else steps)

    def encode(self, value: Any) -> float:
        return float(self.position((value - self.low) / self.step)) if is_number(value) else math.nan

    def to_numbers(self, unit: Floats) -> Floats:
        return self.low + self.index(unit) * self.step

    def from_numbers(self, numbers: Floats) -> Floats:
        return self.position((numbers - self.low) / self.step)


class Listing(Discrete):
    def __init__(self, values: list[Any], ordered: bool = True, weights: list[float] | None = None) -> None:
        self.values, self.size, self.ordered = values, len(values), ordered
        self.numeric = all(map(is_number, values))
        self.weights = None if weights is None else np.array(weights) / max(weights)
        self._places = {canonical(value): index for index, value in enumerate(values)}
        if self.numeric:
            self._numbers = np.array(values, dtype=float)
            self._rising = np.argsort(self._numbers)

    def value(self, index: int) -> Any:
        return self.values[index]

    @property
    def informed(self) -> bool:
        return self.weights is not None

    def log_prior(self, unit: Floats) -> Floats:
        assert self.weights is not None
        return np.asarray(np.log(self.weights[self.index(unit).astype(int)] + 1e-6))

    def draw(self, uniform: Floats) -> Floats:
        if self.weights is None:
            return uniform
        edges = np.cumsum(self.weights)
        return self.position(np.searchsorted(edges, np.minimum(uniform, 1 - 1e-12) * edges[-1], side="right"))

    def encode(self, value: Any) -> float:
        if (index := self._places.get(canonical(value))) is not None:
            return (index + 0.5) / self.size
        if self.ordered and self.numeric and is_number(value):
            between = np.interp(float(value), self._numbers[self._rising], self._rising)
            return float(self.position(between))
        return math.nan

    def to_numbers(self, unit: Floats) -> Floats:
        return np.asarray(self._numbers[self.index(unit).astype(int)])

    def from_numbers(self, numbers: Floats) -> Floats:
        rank = np.rint(np.interp(numbers, self._numbers[self._rising], np.arange(self.size)))
        return self.position(self._rising[rank.astype(int)])


def axis_of(name: str, parameter: Parameter) -> Axis:
    if isinstance(parameter, Listed):
        weights = parameter.weights if isinstance(parameter, Choice) else None
        return Listing(parameter.values, not isinstance(parameter, Choice), weights)
    if isinstance(parameter, Normal):
        return _normal_axis(name, parameter)
    if parameter.low == parameter.high:
        return Listing([parameter.low])
    if isinstance(parameter, Float) and parameter.step is None:
        return Continuous(Scale(parameter.low, parameter.high, parameter.log))
    return Stepped(parameter.low, parameter.high, parameter.step or 1, parameter.log)


def _normal_axis(name: str, parameter: Normal) -> Axis:
    low, high = (parameter.mu + side * SIGMAS * parameter.sigma for side in (-1, 1))
    if parameter.log:
        low, high = math.exp(low), math.exp(high)
    if low == high:
        raise InvalidSpace(f"{name}: a sigma of {parameter.sigma} is lost in rounding. Raise it.")
    axis: Axis = Continuous(Scale(low, high, parameter.log))
    if step := parameter.step:
        if max(-low, high) / step > 1e100:
            raise InvalidSpace(f"{name}: a step of {step} is too fine for this range. Drop step.")
        first, last = (float(round(end / step) * Fraction(repr(step))) for end in (low, high))
        axis = Stepped(first, last, step, log=False)
        if axis.size == 1:
            return Listing([first])
        # Draws are rounded to the nearest multiple, so the scale is that of the unrounded values.
        axis.origin, axis.scale = first / step, Scale(low / step, high / step, parameter.log)
    axis.normal = True
    return axis


def levels_of(axis: Axis, parameter: Parameter, coarse: bool) -> Discrete:
    """The values to sweep along an axis. A grid is `coarse`: it takes only `points` values where given."""
    count = None if isinstance(parameter, Listed) else parameter.points
    if isinstance(axis, Continuous):
        return Listing(axis.spaced(count or GRID_POINTS))
    assert isinstance(axis, Discrete)
    if coarse and isinstance(parameter, Int) and parameter.log and parameter.step is None:
        count = count or GRID_POINTS
    if coarse and axis.normal:
        count = count or GRID_POINTS
    if not coarse or count is None or count >= axis.size:
        return axis
    units = np.linspace(axis.position(0.0), axis.position(axis.size - 1.0), count)
    if axis.normal:
        units = axis.draw((np.arange(count) + 0.5) / count)
    return Listing(list(dict.fromkeys(map(axis.decode, units.tolist()))))
