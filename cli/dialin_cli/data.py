"""`dialin tune` and `dialin predict`: from a file to a model, and from a model to predictions."""

import itertools
import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from dialin.errors import InvalidData
from dialin_cli import options as shared
from dialin_cli.options import given
from dialin_cli.output import plain, print_plan, print_study

if TYPE_CHECKING:
    from dialin.study import Study
    from dialin.wire.study import StudyInfo

app = Typer()
REPORT_TITLE = b"Dialin report</title>"


def allow_sentence_models(names: list[str] | None) -> None:
    if names:
        os.environ["DIALIN_SENTENCE_MODELS"] = ",".join(names)


@app.command()
def tune(
    file: Annotated[Path, Argument(help="CSV, TSV, Parquet, xlsx or npz; or a folder or zip of images.")],
    target: Annotated[str, Option(metavar="COLUMN", help="A name, a position from 1, or `last`.")],
    model: Annotated[
        str | None, Option(metavar="ridge,mlp", help="[default: those that suit the data]")
    ] = None,
    problem: Annotated[str | None, Option(metavar="regression|classification")] = None,
    metric: Annotated[str | None, Option(help="Such as rmse, accuracy or log_loss.")] = None,
    strategy: Annotated[str | None, Option(help="auto, gp, tpe, anneal, random or grid.")] = None,
    trials: Annotated[int | None, Option(help="[default: 100, unless --time is given]")] = None,
    time: Annotated[float | None, Option(metavar="SECONDS", help="Start no trial after this.")] = None,
    workers: Annotated[
        int | None, Option(help="0 leaves it to a server's. [default: one for each core]")
    ] = None,
    seed: int | None = None,
    out: Annotated[Path | None, Option(metavar="MODEL", help="[default: STUDY.dialin]")] = None,
    as_json: shared.AsJson = False,
    drop: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave this out. Can be repeated.")
    ] = None,
    role: Annotated[
        list[str] | None, Option(metavar="COLUMN=number|category|text|date", help="Can be repeated.")
    ] = None,
    vectors: Annotated[Path | None, Option(help="Word vectors for text, as word2vec or GloVe.")] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep each group on one side of a split.")
    ] = None,
    time_column: Annotated[str | None, Option(metavar="COLUMN", help="Always score on later rows.")] = None,
    test_file: Annotated[Path | None, Option(help="Take the test rows from this file.")] = None,
    test_share: Annotated[float | None, Option(help="[default: 0.2]")] = None,
    folds: int | None = None,
    space: Annotated[Path | None, Option(help="YAML or JSON: parameters that replace the default's.")] = None,
    name: Annotated[str | None, Option(help="The study's name.")] = None,
    sentence_models: shared.SentenceModels = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    day_first: shared.DayFirst = None,
    url: shared.Url = None,
    token: shared.Token = None,
) -> None:
    """Find the best model for a file, and score it on rows that the search never saw."""
    import dialin
    from dialin.uploads import check_output

    check_output(out, file, test_file, vectors, space)
    allow_sentence_models(sentence_models)
    messages = sys.stderr if as_json else sys.stdout

    def introduce(study: "Study") -> None:
        if plan := study.info.plan:
            print_plan(plan, messages)
        print(f"Watch it at {study.client.sign_in_link(study.name)}\n", file=messages, flush=True)

    with dialin.Client(url, token) as client:
        study = dialin.tune(
            file,
            target,
            client=client,
            on_start=introduce,
            drop=drop or (),
            roles={column: kind for column, _, kind in (item.rpartition("=") for item in role or ())},
            vectors=vectors,
            reading=given(
                separator=separator,
                decimal=decimal,
                header=header,
                encoding=encoding,
                sheet=sheet,
                day_first=day_first,
            ),
            **given(models=model, problem=problem, metric=metric, strategy=strategy, seed=seed, name=name),
            **given(
                trials=trials, time=time, workers=workers, space=space and shared.read_yaml(space, "--space")
            ),
            **given(group=group, time_column=time_column, test=test_file, test_share=test_share, folds=folds),
        )
        info, saved = study.info, study.save_model(out)
        report = study.report(_report_beside(saved))
        print_study(study, messages, [("model", saved), ("report", report)])
    if as_json:
        print(json.dumps(_summary(info) | {"model": str(saved), "report": str(report)}))


def _report_beside(model: Path) -> Path:
    """The user named only the model, so the report may replace an earlier report and nothing else."""
    for copy in itertools.count(1):
        path = model.with_name(f"{model.stem}.html" if copy == 1 else f"{model.stem}-{copy}.html")
        if not path.exists() or (path.is_file() and REPORT_TITLE in path.read_bytes()[:1000]):
            return path
    raise AssertionError


def _summary(info: "StudyInfo") -> dict[str, Any]:
    assert info.plan is not None and info.best is not None and info.test is not None
    return {
        "study": info.name,
        "rows": info.plan.rows,
        "problem": info.plan.problem,
        "metric": info.plan.metric,
        "trials": info.counts.finished,
        "best": {
            "params": info.best.params,
            "value": info.best.value,
            "train": info.best.metrics.get("train"),
        },
        "test": info.test.model_dump(
            include={"value", "low", "high", "baseline", "learned", "times_scored", "scores"}
        ),
    }


@app.command()
def predict(
    model: Annotated[Path, Argument(help="A file that `dialin tune` wrote.")],
    file: Annotated[Path, Argument(help="Rows with the columns that the model was trained on.")],
    sentence_models: shared.SentenceModels = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    day_first: shared.DayFirst = None,
) -> None:
    """Print CSV with a `prediction` for each row and, for classes, their probabilities."""
    from dialin.uploads import as_file
    from dialin.wire.base import parse
    from dialin.wire.task import Reading
    from dialin_models.modelfile import load_model, write_csv
    from dialin_models.reading import read_table

    allow_sentence_models(sentence_models)
    reading = given(
        separator=separator,
        decimal=decimal,
        header=header,
        encoding=encoding,
        sheet=sheet,
        day_first=day_first,
    )
    try:
        loaded = load_model(model.read_bytes())
    except OSError as error:
        raise InvalidData(f"Cannot read {model}: {error.strerror}.") from None
    with as_file(file) as rows:
        table = read_table(rows, parse(Reading, reading))
    for note in table.notes:
        print(f"Note: {plain(note)}", file=sys.stderr)
    write_csv(loaded.predict(table), sys.stdout)
