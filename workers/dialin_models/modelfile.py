"""A trained model with its preprocessing, and its file: safetensors, with JSON in the header.

Loading reads arrays and JSON only, so it never runs code.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from dialin.errors import DialinError, InvalidData
from dialin.wire.base import Params
from dialin.wire.task import Reading
from dialin_models import registry, training
from dialin_models.features.pipeline import Features
from dialin_models.matrices import row_blocks
from dialin_models.output import write_csv
from dialin_models.protocols import Fitted, Floats, State
from dialin_models.reading.matching import conform
from dialin_models.table import Rows, Table
from dialin_models.task.target import Label, spell_label

__all__ = ["FORMAT", "Model", "load_model", "write_csv"]

FORMAT = 1
_BLOCK_CELLS = 4_000_000  # features held at one time while predicting


@dataclass(frozen=True)
class Model:
    family: str
    params: Params
    target: str
    labels: list[Label]
    """Empty for regression."""
    counts: list[int]
    """Training rows of each class."""
    balance: float
    columns: list[str]
    """All those of the training file, in its order."""
    reading: dict[str, Any]
    """The training file's decimal mark and order of dates, which settle ambiguous cells."""
    features: Features
    fitted: Fitted

    @cached_property
    def label_weights(self) -> Floats:
        return training.label_weights(np.array(self.counts), self.balance)

    @cached_property
    def _width(self) -> int:
        sparse = any(role == "text" for role in self.features.roles.values())
        return 500 if sparse else max(len(self.features.names()), len(self.features.roles), 40)

    def predict(self, table: Table) -> dict[str, NDArray[Any]]:
        """`prediction`, then for classification `probability_LABEL` for each class. Columns match by name."""
        table = conform(table, self.features.roles, self.columns, self.target, Reading(**self.reading))
        predicted = self.predict_rows(table, np.arange(table.rows))
        files = {"file": np.array(table.row_names, object)} if table.row_names else {}
        if not self.labels:
            return {**files, "prediction": predicted}
        weighted = predicted * self.label_weights
        labels = np.array(self.labels, object if isinstance(self.labels[0], str) else None)
        chances = {
            f"probability_{spell_label(label)}": predicted[:, at] for at, label in enumerate(self.labels)
        }
        return {**files, "prediction": labels[weighted.argmax(axis=1)], **chances}

    def predict_rows(self, table: Table, rows: Rows) -> Floats:
        """Values or probabilities, for a table whose columns already suit their roles."""
        counts = np.array(self.counts)
        blocks = row_blocks(len(rows), self._width, _BLOCK_CELLS)
        with np.errstate(all="ignore"):
            parts = [
                training.predict(self.fitted, self.features.transform(table, rows[block]), counts)
                for block in blocks
            ]
        return np.concatenate(parts, dtype=np.float64)

    def to_bytes(self) -> bytes:
        described = {name: getattr(self, name) for name in _DESCRIBED}
        state = State.of_parts([self.features.state(), self.fitted.state()], {"format": FORMAT, **described})
        arrays = {name: np.asarray(array, order="C") for name, array in state.arrays.items()}
        return safetensors.numpy.save(arrays, {"dialin": json.dumps(state.meta)})


_DESCRIBED = ("family", "params", "target", "labels", "counts", "balance", "columns", "reading")


def load_model(data: bytes) -> Model:
    try:
        length = int.from_bytes(data[:8], "little")
        meta = json.loads(json.loads(data[8 : 8 + length])["__metadata__"]["dialin"])
        newer = meta["format"] > FORMAT
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        raise InvalidData("The file is not a Dialin model, or it is cut short.") from None
    if newer:
        raise InvalidData(
            f"The model has format {meta['format']}, and this release reads up to {FORMAT}. Upgrade Dialin."
        )
    try:
        features, fitted = State(safetensors.numpy.load(data), meta).parts()
        described = {name: meta[name] for name in _DESCRIBED}
        return Model(
            **described,
            features=Features.restore(features),
            fitted=registry.family(meta["family"]).restore(fitted),
        )
    except DialinError:
        raise
    except (
        safetensors.SafetensorError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        StopIteration,
    ) as error:
        raise InvalidData(f"The model file is damaged: {error!r:.200}.") from None
