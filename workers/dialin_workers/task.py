"""A task's trial: a cross-validated score or, for the `final` trial, the model and its test score."""

from pathlib import Path

from dialin.errors import InvalidData, TrialFailed
from dialin.running.remote import RemoteTrial
from dialin_models import evaluation

CACHED_DATASETS = 8

evaluation.warm_up()  # a worker's child imports this module while it has nothing else to do


def evaluate(trial: RemoteTrial) -> dict[str, float]:
    task, seed = trial.assignment.task, trial.assignment.study_seed
    if task is None or seed is None:
        raise TrialFailed("This study has no task.")
    files = {dataset_id: _cached(trial, dataset_id) for dataset_id in task.datasets()}
    try:
        if trial.assignment.kind == "final":
            outcome, model = evaluation.finish(task, files, seed, trial.params)
            trial.attach(model, "model")
            trial.extras["outcome"] = outcome
            return {"value": outcome.value}
        score = evaluation.evaluate(task, files, seed, trial.params, trial.report, trial.seed)
    except InvalidData as error:
        raise TrialFailed(str(error)) from None
    return {"value": score.value, **score.metrics}


def _cached(trial: RemoteTrial, dataset_id: str) -> Path:
    """A data set's id is its hash, so a copy never goes stale."""
    folder = trial.scratch / "datasets"
    file = folder / dataset_id
    if not file.exists():
        folder.mkdir(exist_ok=True)
        for old in sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime)[CACHED_DATASETS:]:
            old.unlink()
        trial.fetch_dataset(dataset_id, file)
    file.touch()
    return file
