"""Wall time to a good model: `dialin tune` beside an Optuna script and FLAML, on two cores and the same splits.

The Optuna script searches scikit-learn models over Dialin's own families and ranges, in two processes. Every
clock starts before the program does. Errors are log loss or RMSE. Test errors are taken afterwards, for the
configuration that was leading at each checkpoint, refitted on all search rows.

    python benchmarks/time_to_model.py DATA_FOLDER [--tables a,b] [--seeds N] [--seconds S] [--out FOLDER]

A run takes 3 × S seconds for each table and seed, and needs a quiet machine. Finished runs are kept in the
output folder and not repeated, unless `--rerun` names their tuner.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from tuning_curves import CHECKPOINTS, TUNERS, Curve, leader, plot, report
from tuning_peers import Problem

import dialin
from dialin.wire.task import Task
from dialin_models.delivery import deliver
from dialin_models.planning import plan_task
from dialin_models.task.job import Job, load_job

TABLES = {
    "titanic": ("titanic.csv", "Survived", "classification"),
    "hitters": ("Hitters.csv", "Salary", "regression"),
    "bank": ("bank.csv", "y", "classification"),
    "wine": ("winequality-white.csv", "quality", "regression"),
    "housing": ("housing.csv", "median_house_value", "regression"),
    "adult": ("adult.data", "last", "classification"),
    "penguins": ("penguins.csv", "species", "classification"),
    "default": ("Default.xlsx", "default", "classification"),
    "khan": ("khan.csv", "tumour", "classification"),
}
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def prepare(file: Path, target: str, problem: Any, seed: int, folder: Path) -> Job:
    """Writes Dialin's reading of the file, its splits and its space for the peers, which are spared that work."""
    files = {"0" * 64: file}
    planned = plan_task(Task(dataset="0" * 64, target=target, problem=problem), files, None, seed)
    job = load_job(planned.task, files, seed)
    columns = {name: job.table.columns[name] for name in job.roles}
    cells = {
        name: column.strings() if column.kind == "string" else column.values
        for name, column in columns.items()
    }
    described = {
        "target": job.target.name,
        "classes": job.target.classes,
        "roles": job.roles,
        "search": job.search_rows.tolist(),
        "test": job.test_rows.tolist(),
        "folds": [[rows.tolist() for rows in fold] for fold in job.folds],
        "space": {name: parameter.model_dump() for name, parameter in planned.space.items()},
    }
    folder.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(cells | {job.target.name: job.target.y}).to_csv(folder / "data.csv", index=False)
    (folder / "job.json").write_text(json.dumps(described))
    return job


def run_dialin(job: Job, folder: Path, seconds: float) -> Curve:
    task, home = job.sources.task, folder / "home"
    shutil.rmtree(home, ignore_errors=True)
    os.environ["DIALIN_HOME"] = str(home)
    options = {
        "target": task.target,
        "problem": task.problem,
        "time": seconds,
        "workers": 2,
        "seed": job.seed,
    }
    command = [str(Path(sys.executable).with_name("dialin")), "tune", str(job.sources.files[task.dataset])]
    command += [f"--{name}={value}" for name, value in options.items()]
    started = time.time()
    subprocess.run([*command, "--name=timed", f"--out={folder / 'model'}"], check=True, capture_output=True)
    with dialin.Client() as client:
        trials = [trial for trial in client.get_study("timed").trials() if trial.kind == "search"]
    return [
        {"seconds": trial.finished_at.timestamp() - started, "value": trial.value, "params": trial.params}
        for trial in trials
        if trial.value is not None and trial.finished_at is not None
    ]


def run_peer(name: str, folder: Path, seconds: float, seed: int) -> Curve:
    for old in folder.glob(f"{name}.*"):
        old.unlink()
    started = time.time()
    script = [
        sys.executable,
        str(Path(__file__).with_name("tuning_peers.py")),
        name,
        str(folder),
        str(started + seconds),
    ]
    if name == "flaml":
        subprocess.run([*script, str(seed)], check=True)
    else:
        processes = [
            subprocess.Popen([*script, str(2 * seed + at)], env=os.environ | ONE_THREAD) for at in range(2)
        ]
        for process in processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(started + seconds - time.time())
            process.kill()
            process.wait()
    log = folder / f"{name}.jsonl"
    results = map(json.loads, log.read_text().splitlines() if log.exists() else [])
    return [result | {"seconds": result["at"] - started} for result in results]


def improvements(results: Curve, seconds: float) -> Curve:
    curve: Curve = []
    for result in sorted(results, key=lambda result: result["seconds"]):
        if result["seconds"] <= seconds + 1e-3 and (not curve or result["value"] < curve[-1]["value"]):
            curve.append(result)
    return curve


def run(tuner: str, job: Job, folder: Path, seconds: float) -> Curve:
    results = (
        run_dialin(job, folder, seconds) if tuner == "dialin" else run_peer(tuner, folder, seconds, job.seed)
    )
    curve, problem = improvements(results, seconds), Problem(folder)
    tests: dict[str, Callable[[Any], float]] = {
        "dialin": lambda params: deliver(job, params)[0].value,
        "optuna": lambda params: problem.score(params, problem.search, problem.test),
    }
    for share in CHECKPOINTS if tuner in tests else ():
        if "test" not in (point := leader(curve, share * seconds)):
            point["test"] = tests[tuner](point["params"])
    return curve


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds tables/")
    parser.add_argument("--tables", default=",".join(TABLES), help="default: %(default)s")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--without-flaml", action="store_true")
    parser.add_argument("--rerun", action="append", choices=TUNERS, default=[])
    parser.add_argument("--out", type=Path, default=Path("build/time_to_model"))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    os.environ.pop("DIALIN_URL", None)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    curves: dict[tuple[str, int], dict[str, Curve]] = {}
    for seed in range(arguments.seeds):
        for table in arguments.tables.split(","):
            file, target, problem = TABLES[table]
            folder = arguments.out.resolve() / f"{table}-{seed}-{arguments.seconds:g}s"
            job = prepare(arguments.data / "tables" / file, target, problem, seed, folder)
            for tuner in list(TUNERS)[: 2 if arguments.without_flaml else 3]:
                kept = folder / f"curve-{tuner}.json"
                if tuner in arguments.rerun or not kept.exists():
                    print(f"{table}, seed {seed}: {tuner}", file=sys.stderr)
                    kept.write_text(json.dumps(run(tuner, job, folder, arguments.seconds)))
                curves.setdefault((table, seed), {})[tuner] = json.loads(kept.read_text())
    report(curves, arguments.seconds)
    plot(curves, arguments.seconds, arguments.out / "time_to_model.png")


if __name__ == "__main__":
    main()
