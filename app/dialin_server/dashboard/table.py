"""The table of trials: which rows and columns a page asks for."""

from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import urlencode

from pydantic import BaseModel, Field

from dialin.wire.study import StudyInfo
from dialin.wire.trial import TrialInfo, TrialState
from dialin_server.store import samples, trials
from dialin_server.store.database import Connection
from dialin_server.store.rows import StudyRow
from dialin_server.studies.views import trial_info

ROWS, COLUMNS = 25, 8
Text = Annotated[str, Field(max_length=300, pattern=r"^[^\x00]*$")]


class View(BaseModel):
    state: TrialState | Literal[""] = ""
    q: Text = ""
    sort: Text = "-number"
    page: Annotated[int, Field(ge=1, le=10**7)] = 1

    def link(self, **changes: object) -> str:
        return (
            "?"
            + urlencode(self.model_copy(update={"page": 1} | changes).model_dump(exclude_defaults=True))
            + "#trials"
        )


@dataclass(frozen=True)
class Table:
    view: View
    rows: list[TrialInfo]
    more: bool
    parameters: list[str]  # those with a column of their own; none if the space is too wide for that
    metrics: list[str]


def table(db: Connection, study: StudyRow, info: StudyInfo, view: View, size: int = ROWS) -> Table:
    start = (view.page - 1) * size
    order, descending = view.sort.removeprefix("-"), view.sort.startswith("-")
    numbers = samples.table_page(
        db, study, view.state, view.q, order, descending, slice(start, start + size + 1)
    )
    rows = list(map(trial_info, trials.numbered(db, study, numbers[:size])))
    space = info.space or {}
    parameters = [name for name, p in space.items() if len(space) <= COLUMNS or not p.when][:COLUMNS]
    metrics = [*list(info.objectives or ())[1:], *info.constraints, *(["train"] if info.task else [])]
    return Table(view, rows, len(numbers) > size, parameters, list(dict.fromkeys(metrics)))
