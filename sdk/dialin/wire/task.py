"""A study's built-in training job, and the data sets that it reads."""

from typing import Annotated, Literal

from pydantic import Field

from dialin.wire.base import Answer, Count, Finite, Label, Request

DatasetId = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
ColumnName = Annotated[str, Field(max_length=1000)]
Problem = Literal["regression", "classification"]
Role = Literal["number", "category", "text", "date"]


class Reading(Request):
    """Settles what a file leaves ambiguous. Everything is found from the file unless given."""

    separator: Annotated[str, Field(min_length=1, max_length=4)] | None = None
    decimal: Literal[".", ","] | None = None
    header: bool | None = None
    encoding: Label | None = None
    sheet: Label | None = None
    day_first: bool | None = None
    """Whether 01/02/2024 is the first of February."""


class Split(Request):
    """How rows are divided between training, validation and test."""

    test_share: Annotated[Finite, Field(gt=0, lt=1)] = 0.2
    folds: Annotated[Count, Field(le=100)] | None = None
    """Cross-validation folds; 1 is a single validation split. Chosen from the data's size unless given."""
    group: ColumnName | None = None
    """Rows with the same value in this column stay on one side of every split."""
    time: ColumnName | None = None
    """Models are scored on rows that come later in this column than those they were trained on."""
    test_dataset: DatasetId | None = None
    """A second data set that holds the test rows."""


class Task(Request):
    dataset: DatasetId
    target: ColumnName | Count
    """A column's name, its position from 1, or `last`."""
    models: Annotated[list[Label], Field(min_length=1, max_length=50)] | None = None
    problem: Problem | None = None
    metric: Label | None = None
    split: Split = Field(default_factory=Split)
    drop: list[ColumnName] = Field(default_factory=list)
    roles: dict[ColumnName, Role] = Field(default_factory=dict)
    """Overrides what a column is taken for, and keeps one that would be left out."""
    reading: Reading = Field(default_factory=Reading)
    vectors: DatasetId | None = None
    """An uploaded word2vec or GloVe file, for text columns."""
    steps_per_fold: Count | None = None
    """Set by the server: the networks' limit on epochs, or 1."""

    def datasets(self) -> list[str]:
        """The ids of all the uploaded files that this task needs."""
        return [found for found in (self.dataset, self.split.test_dataset, self.vectors) if found]


class Dataset(Answer):
    id: str
    rows: int
    columns: list[str]


class ColumnRole(Answer):
    name: str
    role: str
    """`target`, `number`, `category`, `text`, `left out`, ..."""
    note: str = ""


class Plan(Answer):
    """What was understood of a task's data, before any search."""

    rows: int
    """Labelled rows read, test rows included."""
    test_rows: int
    target: str
    problem: Problem
    metric: str
    models: list[str]
    columns: list[ColumnRole]
    notes: list[str]
    capacity: dict[str, int] = Field(default_factory=dict)
    """Parameters that make the model more (+1) or less (-1) flexible as they grow."""


class Outcome(Answer):
    """The delivered model's report card. Scores are in the task's metric."""

    value: float
    """On the test rows."""
    low: float
    high: float
    """`low` to `high` is the 95% interval of `value`."""
    baseline: float
    """A predictor that ignores the features, on the same test rows."""
    learned: bool
    """Whether the model beats that predictor by more than chance."""
    refitted: bool
    """Whether the delivered model was trained again on all rows after it was scored."""
    scores: dict[str, float] = Field(default_factory=dict)
    """Every metric that suits the problem, on the same test rows."""
    classes: list[str] | None = None
    confusion: list[list[int]] | None = None
    """Test rows by true class (row) and predicted class (column)."""
    residuals: list[tuple[float, float]] | None = None
    """(true, predicted) for at most 1,000 test rows."""
    coefficients: list[tuple[str, float]] | None = None
    """A linear model's largest coefficients on standardized features, at most 50."""
