"""Studies from an Optuna database or journal file."""

import re
from pathlib import Path
from typing import Any

from dialin.errors import InvalidData, InvalidRequest
from dialin_cli.importers.history import History, with_conditions

try:
    import optuna
except ImportError:
    raise InvalidRequest(
        "Reading an Optuna storage needs Optuna: install Dialin with its `optuna` extra."
    ) from None


def read(source: str, only: str | None) -> list[History]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    file = Path(source.removeprefix("sqlite:///"))
    if "://" not in source.removeprefix("sqlite:///") and not file.is_file():
        raise InvalidData(f"There is no file {file}.")
    try:
        if file.suffix in (".log", ".journal"):
            storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(str(file)))
        else:
            url = source if "://" in source else f"sqlite:///{file}"
            storage = optuna.storages.RDBStorage(url, skip_table_creation=True)
        names = optuna.get_all_study_names(storage)
    except Exception as error:  # its text could hold the database's password
        raise InvalidData(f"Optuna cannot open this storage ({type(error).__name__}).") from None
    if not names or (only and only not in names):
        raise InvalidData(f"The storage has no study {only or ''}. It has: {', '.join(names) or 'none'}.")
    return [
        _history(optuna.load_study(study_name=name, storage=storage)) for name in ([only] if only else names)
    ]


def _history(study: Any) -> History:
    directions = [direction.name.lower() for direction in study.directions]
    names = study.metric_names or [f"objective_{index}" for index in range(len(directions))]
    ended = [trial for trial in study.get_trials(deepcopy=False) if trial.state.is_finished()]
    space: dict[str, dict[str, Any]] = {}
    for trial in ended:
        for name, distribution in trial.distributions.items():
            space[name] = _widened(space.get(name), _parameter(distribution))
    if not space:
        raise InvalidData(f"The Optuna study {study.study_name!r} has no finished trial with parameters.")
    whole = [
        trial.params for trial in ended if trial.state.name == "COMPLETE"
    ]  # a failed one may have stopped midway
    spec = (
        {"objectives": dict(zip(names, directions, strict=True))}
        if len(names) > 1
        else {"direction": directions[0]}
    )
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", study.study_name).strip("._-")[:128] or "optuna"
    return History(name, [_trial(trial, names) for trial in ended], with_conditions(space, whole), spec)


def _parameter(distribution: Any) -> dict[str, Any]:
    if hasattr(distribution, "choices"):
        return {"type": "choice", "values": list(distribution.choices)}
    kind = "int" if isinstance(distribution, optuna.distributions.IntDistribution) else "float"
    step = None if (kind, distribution.step) == ("int", 1) else distribution.step
    return {
        "type": kind,
        "low": distribution.low,
        "high": distribution.high,
        "log": distribution.log,
        "step": step,
    }


def _widened(before: dict[str, Any] | None, now: dict[str, Any]) -> dict[str, Any]:
    """Optuna lets a range change from trial to trial. The space covers them all."""
    if before is None or before["type"] != now["type"] or now["type"] == "choice":
        return now
    step = now["step"] if (before["step"], before["low"]) == (now["step"], now["low"]) else None
    return now | {
        "low": min(before["low"], now["low"]),
        "high": max(before["high"], now["high"]),
        "step": step,
    }


def _trial(trial: Any, objectives: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {"params": trial.params}
    found["reports"] = [
        {"step": step, "value": value} for step, value in sorted(trial.intermediate_values.items())
    ]
    found["metrics"] = {
        name: float(value) for name, value in trial.user_attrs.items() if type(value) in (int, float)
    }
    if trial.state.name == "COMPLETE":
        found["metrics"] |= dict(zip(objectives[1:], trial.values[1:], strict=True))
        return found | {"value": trial.values[0]}
    return found | ({"pruned": True} if trial.state.name == "PRUNED" else {"error": "It failed in Optuna."})
