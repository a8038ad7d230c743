"""The table of the latest upload. A study usually follows at once, and need not read the file again."""

import time
from typing import TYPE_CHECKING

from dialin.wire.task import Reading

if TYPE_CHECKING:
    from dialin_models.table import Table

KEPT_SECONDS = 3.0


class LastUpload:
    def __init__(self) -> None:
        self._kept: tuple[float, str, Reading, Table] | None = None

    def keep(self, dataset_id: str, reading: Reading, table: "Table") -> None:
        self._kept = time.monotonic() + KEPT_SECONDS, dataset_id, reading, table

    def take(self, dataset_id: str, reading: Reading) -> "Table | None":
        kept, self._kept = self._kept, None
        return kept[3] if kept and kept[1:3] == (dataset_id, reading) else None

    def drop_if_old(self) -> None:
        if (kept := self._kept) and kept[0] < time.monotonic():
            self._kept = None
