"""All of a model's preprocessing, from typed columns to the matrix that it sees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin.wire.base import Params
from dialin_models import registry
from dialin_models.features.categories import Categories, target_columns
from dialin_models.features.numeric import Cells, Numbers, calendar_parts
from dialin_models.features.steps import STEPS, Components, Polynomial, Selection, Step
from dialin_models.matrices import is_sparse, side_by_side, stacked
from dialin_models.protocols import Encoding, Floats, Matrix, Sources, State
from dialin_models.table import Rows, Table

SINGLE_PRECISION_CELLS = 1_000_000  # a larger matrix is held as float32, since reading it is most of a fit
_DENSE_WORDS = 200  # of sparse features, how many go to a model that needs them dense


@dataclass(frozen=True)
class Recipe:
    """The choices that decide a matrix. Trials with equal recipes share their encoded folds."""

    scaling: str = "standard"
    compact: bool = False
    """Few columns for a category, as trees prefer."""
    sparse: bool = True
    """Whether the model takes a sparse matrix."""
    degree: int = 1
    features: int | None = None
    pca: float | None = None
    encoders: Mapping[str, Params] = field(default_factory=dict)
    """Parameters by role. A text or image column whose role is not here is not used."""


@dataclass(frozen=True)
class Examples:
    """Training rows. `y` and `units` have an entry for each of `rows`."""

    table: Table
    rows: Rows
    y: NDArray[Any]
    classes: int
    units: Rows


@dataclass
class Features:
    roles: dict[str, str]
    """The columns that are used."""
    date_parts: dict[str, list[str]]
    numbers: Numbers
    categories: dict[str, Categories]
    encodings: dict[str, Encoding]
    single_precision: bool
    steps: list[Step] = field(default_factory=list)

    @classmethod
    def fit(
        cls,
        data: Examples,
        roles: Mapping[str, str],
        recipe: Recipe,
        sources: Sources,
        rng: np.random.Generator,
    ) -> tuple["Features", Matrix]:
        """Also gives the training matrix. With augmentation it has each row twice: as it is, then altered."""
        table, rows = data.table, data.rows
        used = {
            name: role
            for name, role in roles.items()
            if role not in registry.ENCODERS or role in recipe.encoders
        }
        date_parts = {
            name: _varying_parts(table.columns[name].values[rows]) for name in _with_role(used, "date")
        }
        numbers = Numbers.fit(_number_cells(table, rows, used, date_parts), len(rows), recipe.scaling)
        targets = target_columns(data.y, data.classes)
        fitted = {
            name: Categories.fit(table.columns[name], rows, targets, data.units, recipe.compact)
            for name in _with_role(used, "category")
        }
        categories = {name: found for name, (found, _) in fitted.items()}
        width = numbers.width + sum(found.width for found in categories.values())
        single = width * len(rows) > SINGLE_PRECISION_CELLS and recipe.scaling != "none"
        features = cls(used, date_parts, numbers, categories, {}, single)
        plain = features._plain(table, rows, {name: means for name, (_, means) in fitted.items()})
        x = features._fit_encodings(plain, data, recipe, sources, rng)
        return features, features._fit_steps(x, np.resize(data.y, x.shape[0]), data.classes, recipe, width)

    def _fit_encodings(
        self, plain: Floats, data: Examples, recipe: Recipe, sources: Sources, rng: np.random.Generator
    ) -> Matrix:
        blocks, altered = [plain], {}
        for name, role in self.roles.items():
            if role in registry.ENCODERS:
                encoder, column = registry.encoder(role), data.table.columns[name].take(data.rows)
                self.encodings[name] = encoding = encoder.fit(column, recipe.encoders[role], sources)
                blocks.append(encoding.transform(column))
                if (copy := encoder.augment(column, recipe.encoders[role], sources, rng)) is not None:
                    altered[len(blocks) - 1] = encoding.transform(copy)
        if not altered:
            return side_by_side(blocks)
        return side_by_side([stacked(block, altered.get(at, block)) for at, block in enumerate(blocks)])

    def _fit_steps(
        self, x: Matrix, y: NDArray[Any], classes: int, recipe: Recipe, plain_width: int
    ) -> Matrix:
        def then(step: Step) -> Matrix:
            self.steps.append(step)
            return step.apply(x)

        if recipe.degree > 1 and (count := len(_with_role(self.roles, "number"))):
            x = then(Polynomial.fit(x, count, recipe.degree, recipe.scaling != "none"))
        to_dense = is_sparse(x) and (not recipe.sparse or recipe.pca is not None)
        if recipe.features is not None and (recipe.features < x.shape[1] or to_dense):
            x = then(Selection.fit(x, y, classes, recipe.features, 0, to_dense))
        elif to_dense:
            x = then(Selection.fit(x, y, classes, plain_width + _DENSE_WORDS, plain_width, True))
        return x if recipe.pca is None else then(Components.fit(x, recipe.pca))

    def _plain(self, table: Table, rows: Rows, means: Mapping[str, Floats] | None = None) -> Floats:
        """The numbers, dates and categories. `means` stands in for the categories' own on training rows."""
        width = self.numbers.width + sum(found.width for found in self.categories.values())
        out = np.empty((width, len(rows)), np.float32 if self.single_precision else np.float64)
        end = self.numbers.width
        self.numbers.write(_number_cells(table, rows, self.roles, self.date_parts), out[:end])
        for name, found in self.categories.items():
            start, end = end, end + found.width
            found.write(table.columns[name], rows, out[start:end])
            if means is not None:
                out[start + found.own : end] = means[name].T
        return out.T

    def transform(self, table: Table, rows: Rows) -> Matrix:
        encoded = [
            encoding.transform(table.columns[name].take(rows)) for name, encoding in self.encodings.items()
        ]
        x = side_by_side([self._plain(table, rows), *encoded])
        for step in self.steps:
            x = step.apply(x)
        return x

    def names(self) -> list[str]:
        names = _with_role(self.roles, "number")
        names += [f"{name} ({part})" for name, parts in self.date_parts.items() for part in parts]
        names += [f"{names[at]} (gap)" for at in self.numbers.flagged]
        names += [feature for name, found in self.categories.items() for feature in found.names(name)]
        names += [f"{name}: {feature}" for name, found in self.encodings.items() for feature in found.names()]
        for step in self.steps:
            names = step.names(names)
        return names

    def state(self) -> State:
        kinds = {kind: name for name, kind in STEPS.items()}
        parts = [self.numbers, *self.categories.values(), *self.encodings.values(), *self.steps]
        meta = {
            "roles": list(self.roles.items()),
            "date_parts": list(self.date_parts.items()),
            "single_precision": self.single_precision,
            "steps": [kinds[type(step)] for step in self.steps],
        }
        return State.of_parts([part.state() for part in parts], meta)

    @classmethod
    def restore(cls, state: State) -> "Features":
        roles, parts = dict(state.meta["roles"]), iter(state.parts())
        numbers = Numbers(**next(parts).fields())
        categories = {name: Categories(**next(parts).fields()) for name in _with_role(roles, "category")}
        encodings = {
            name: registry.encoder(role).restore(next(parts))
            for name, role in roles.items()
            if role in registry.ENCODERS
        }
        steps = [STEPS[kind](**next(parts).fields()) for kind in state.meta["steps"]]
        date_parts = dict(state.meta["date_parts"])
        return cls(roles, date_parts, numbers, categories, encodings, state.meta["single_precision"], steps)


def _with_role(roles: Mapping[str, str], role: str) -> list[str]:
    return [name for name in roles if roles[name] == role]


def _varying_parts(seconds: Floats) -> list[str]:
    known = np.unique(seconds[np.isfinite(seconds)])
    varying = [part for part, cells in calendar_parts(known).items() if len(known) and np.ptp(cells) > 0]
    return varying or ["date"]


def _number_cells(
    table: Table, rows: Rows, roles: Mapping[str, str], date_parts: Mapping[str, Sequence[str]]
) -> list[Cells]:
    cells = [(table.columns[name].values, rows) for name in _with_role(roles, "number")]
    for name, wanted in date_parts.items():
        moments, places = np.unique(table.columns[name].values[rows], return_inverse=True)
        parts = calendar_parts(moments)
        cells += [(parts[part], places) for part in wanted]
    return cells
