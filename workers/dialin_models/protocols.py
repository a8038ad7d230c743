"""What a model family or a column encoder provides. Each is a module, named in `registry`.

A module speaks of its parameters by short names (`units`). In a study's space they carry the module's name
(`mlp.units`, `text.ngrams`), and a family's are active only while `model` is that family.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from dialin.wire.base import Params
from dialin.wire.space import Parameter
from dialin.wire.task import Task
from dialin_models.table import Column, Rows

Matrix = Any  # (rows, features): a float32 or float64 array in either memory order, or a SciPy CSR array
Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class State:
    """A fitted thing as it is stored: arrays of numbers, and values that JSON keeps."""

    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    meta: dict[str, Any] = field(default_factory=dict)

    def fields(self) -> dict[str, Any]:
        return self.meta | self.arrays

    @classmethod
    def of_parts(cls, parts: Sequence["State"], meta: dict[str, Any]) -> "State":
        arrays = {
            f"{at}.{name}": array for at, part in enumerate(parts) for name, array in part.arrays.items()
        }
        return cls(arrays, meta | {"parts": [part.meta for part in parts]})

    def parts(self) -> list["State"]:
        parts = [State({}, meta) for meta in self.meta["parts"]]
        for path, array in self.arrays.items():
            at, name = path.split(".", 1)
            parts[int(at)].arrays[name] = array
        return parts


@dataclass(frozen=True)
class Shape:
    """What a default space may depend on."""

    rows: int
    """Of one training fold."""
    features: int
    """After encoding; for text, an estimate."""
    classes: int
    """0 for regression."""
    sparse: bool = False
    image: tuple[int, int, int] | None = None
    """(height, width, channels), if the features are one flattened image."""
    numbers: int = 0
    """How many of the features come from number columns."""
    target_scale: float = 1.0
    """The standard deviation of a regression target."""


@dataclass(frozen=True)
class Training:
    """One training fold, encoded. Trials share it, so nothing may write to its arrays."""

    x: Matrix
    y: NDArray[Any]
    """float64 in the target's own units, or class numbers from 0. Every class occurs."""
    classes: int
    """0 for regression."""
    stopping: Rows
    """The rows of `x` to hold out for early stopping: a tenth, respecting classes, groups and time."""
    image: tuple[int, int, int] | None = None
    """If set, `x.reshape(-1, *image)` gives the images."""
    kept: dict[str, Any] = field(default_factory=dict)
    """For what later trials on this fold can reuse. Its arrays count toward the cache's bound."""


class Fitted(Protocol):
    def predict(self, x: Matrix) -> Floats:
        """(rows,) in the target's units, or (rows, classes) probabilities."""

    def state(self) -> State: ...


OnEpoch = Callable[[int, Fitted, dict[str, float]], None]
"""Takes the epoch (from 1), the model as it stands, and metrics such as `train_loss`. It scores the model on
the validation rows before it returns, and raises TrialStopped when the trial is pruned."""


class Family(Protocol):
    SPARSE: bool
    """Whether `fit` and `predict` take a sparse `x`."""
    CAPACITY: Mapping[str, int]
    """Parameters that raise (+1) or lower (-1) the model's capacity as they grow."""

    def space(self, shape: Shape) -> dict[str, Parameter]:
        """The default space. A family that trains in epochs names its limit `epochs`."""

    def fixed(self, shape: Shape) -> Params:
        """Settings that are not searched unless a user's space names them, with their values."""

    def starts(self, shape: Shape) -> list[Params]:
        """Configurations to try first, the cheapest good one first."""

    def fit(self, data: Training, params: Params, seed: int, on_epoch: OnEpoch | None) -> Fitted:
        """`params` is `fixed` overlaid with the trial's values. Raises TrialFailed if training diverges."""

    def restore(self, state: State) -> Fitted: ...


@dataclass(frozen=True)
class Sources:
    """A task and the local copies of its uploaded files, by id."""

    task: Task
    files: Mapping[str, Path]


class Encoding(Protocol):
    """An encoder, fitted to one column of a training fold."""

    def transform(self, column: Column) -> Matrix:
        """(rows, features) without gaps, scaled as a model should see them. May be sparse."""

    def names(self) -> list[str]:
        """One for each feature."""

    def state(self) -> State: ...


class Encoder(Protocol):
    """All columns of one role share the encoder's parameters. `params` is as for a family."""

    CAPACITY: Mapping[str, int]

    def space(self, shape: Shape, sources: Sources) -> dict[str, Parameter]: ...

    def fixed(self, shape: Shape) -> Params: ...

    def starts(self, shape: Shape, sources: Sources) -> list[Params]: ...

    def fit(self, column: Column, params: Params, sources: Sources) -> Encoding: ...

    def augment(
        self, column: Column, params: Params, sources: Sources, rng: np.random.Generator
    ) -> Column | None:
        """An altered copy of each cell, to train on beside the original; None for no augmentation."""

    def restore(self, state: State) -> Encoding: ...
