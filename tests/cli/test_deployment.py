"""The ways in which Dialin is installed and deployed."""

import json
import shutil
import stat
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

import dialin
from tests.support.postgres import Postgres, binaries, free_port
from tests.support.processes import DIALIN, environment, wait_until

ROOT = Path(__file__).parents[2]
STRATEGIES = ["auto", "gp", "tpe", "anneal", "random", "grid"]
WORKER = """
import os, sys, time, dialin
with dialin.Client() as client:
    for strategy in sys.argv[2:]:
        space = {"x": dialin.Float(-5, 5, points=24)}
        study = client.create_study(sys.argv[1] + strategy, space, strategy=strategy, max_trials=24)
        trial = study.ask()
        while len(study.trials()) < 2:  # so that both take part
            time.sleep(0.02)
        trial.tell(trial.params["x"] ** 2)
        study.optimize(lambda trial: trial.params["x"] ** 2)
"""


def test_a_study_runs_from_curl_alone(sqlite_server, name, needs):
    needs(shutil.which("curl"), "curl")
    best = subprocess.check_output([ROOT / "examples/curl.sh", name], env=sqlite_server.client_environment())
    assert json.loads(best)["params"]["x"] == pytest.approx(2, abs=2)


def test_two_processes_share_a_study_on_postgresql_under_each_strategy(postgresql_server, spawn, name):
    command = [sys.executable, "-c", WORKER, name, *STRATEGIES]
    for worker in [spawn(command, postgresql_server.client_environment()) for _ in range(2)]:
        assert worker.wait(timeout=120) == 0, worker.stdout.read()
    with postgresql_server.client() as client:
        for strategy in STRATEGIES:
            trials = client.get_study(name + strategy).trials("complete")
            assert len({trial.params["x"] for trial in trials}) == len(trials) == 24
            assert len({trial.worker for trial in trials}) == 2


def test_the_compose_files_commands_and_settings_make_a_working_service(tmp_path, spawn, needs, houses):
    compose = needs(shutil.which("docker-compose"), "docker-compose")
    needs(binaries(), "PostgreSQL's initdb")
    for file in ("docker-compose.yml", "Makefile"):
        shutil.copy(ROOT / file, tmp_path)
    here = {"cwd": tmp_path, "env": environment(), "capture_output": True, "text": True}
    assert "make up" in subprocess.run([compose, "config"], **here).stderr  # there are no default secrets
    subprocess.run(["make", ".env"], check=True, **here)
    assert stat.S_IMODE((tmp_path / ".env").stat().st_mode) == 0o600
    config = subprocess.run([compose, "config", "--format", "json"], check=True, **here).stdout
    services = json.loads(config)["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {
        "127.0.0.1"
    }

    settings = services["db"]["environment"]
    database = Postgres(settings["POSTGRES_USER"], settings["POSTGRES_PASSWORD"])
    try:
        database.new_database(settings["POSTGRES_DB"])
        port = free_port()
        # Only the addresses and the volume's path differ from those inside the containers.
        local = {
            "@db:5432": f"@127.0.0.1:{database.port}",
            '"5432"': f'"{database.port}"',
            '"/data': f'"{tmp_path}',
        }
        local |= {
            "//api:": "//127.0.0.1:",
            ":8642": f":{port}",
            '"8642"': f'"{port}"',
            "0.0.0.0": "127.0.0.1",
        }
        for inside, outside in local.items():
            config = config.replace(inside, outside)
        services = json.loads(config)["services"]
        env = environment(home=tmp_path)
        env["PATH"] += f":{binaries()}"
        for service in (services["db"], services["api"], services["worker"]):
            if service.get("command"):
                spawn(service["command"], env | service["environment"])
            if check := service.get("healthcheck", {}).get("test"):
                wait_until(
                    lambda check=check: (
                        subprocess.run(check[1:], env=env, capture_output=True).returncode == 0
                    )
                )
        with dialin.Client(
            f"http://127.0.0.1:{port}", services["api"]["environment"]["DIALIN_TOKEN"]
        ) as client:
            task = {"dataset": client.upload(houses).id, "target": "price", "models": ["ridge"]}
            study = client.create_study("composed", task=task, max_trials=3)
            assert wait_until(lambda: study.info.test).learned
    finally:
        database.close()


def test_a_wheel_holds_every_source_file_and_tunes_from_another_folder(tmp_path, houses):
    roots = ("app", "cli", "migrations", "sdk", "workers")
    source = tmp_path / "source"
    for root in roots:
        shutil.copytree(ROOT / root, source / root, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    files = sum(file.is_file() for root in roots for file in (source / root).rglob("*"))
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    assert sum(".dist-info" not in name for name in zipfile.ZipFile(wheel).namelist()) == files

    # An environment with our libraries and the wheel, in which the checkout cannot be found.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    zipfile.ZipFile(wheel).extractall(packages)
    command = [
        tmp_path / "env/bin/python",
        *DIALIN[1:],
        "tune",
        houses,
        "--target",
        "dear",
        "--model",
        "logistic",
    ]
    done = subprocess.run(
        [*command, "--trials", "2", "--json"],
        cwd=tmp_path,
        env=environment(home=tmp_path),
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout)["trials"] == 2
