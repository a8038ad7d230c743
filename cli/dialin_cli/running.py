"""The commands that keep running: `serve`, `worker` and `run`."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from dialin.errors import InvalidRequest
from dialin_cli import options as shared
from dialin_cli.data import allow_sentence_models
from dialin_cli.output import print_study

if TYPE_CHECKING:
    from dialin_server.studies.access import Access

app = Typer()


@app.command()
def serve(
    host: Annotated[str, Option(envvar="DIALIN_HOST", help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, Option(envvar="DIALIN_PORT", help="0 takes any free port.")] = 8642,
    database: shared.Database = None,
    files: shared.Files = None,
    workers: Annotated[int, Option(min=0, help="Also run this many workers for tasks.")] = 0,
    token: Annotated[
        str | None, Option(envvar="DIALIN_TOKEN", help="The admin token. [default: one made in DIALIN_HOME]")
    ] = None,
) -> None:
    """Serve the API and the dashboard."""
    import logging
    import subprocess

    from dialin.home import serving_with_local_token, token_file
    from dialin.processes import thread_limits

    environment = os.environ.copy()
    os.environ.update(thread_limits(1))  # before NumPy loads: a suggestion is too small to share out

    from dialin_server import serving
    from dialin_server.logs import log_as_json

    log_as_json(logging.INFO)
    with ExitStack() as stack, serving.listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        secret = (token or "").strip() or token_file().read_text().strip()
        if secret != (token or "").strip():
            stack.enter_context(serving_with_local_token(address, port))
        helpers: list[subprocess.Popen[bytes]] = []

        def announce(access: "Access") -> None:
            print(f"Dialin is serving at {url}", flush=True)
            print(
                f"Sign in, once and within ten minutes: {url}/login?code={access.sign_in_code()}", flush=True
            )
            if not token:
                print(f"The admin token is in {token_file()}", flush=True)
            if workers:
                command = [sys.executable, "-P", "-m", "dialin_cli", "worker", "--url", url]
                command += ["--workers", str(workers), "--parent", str(os.getpid())]
                helpers.append(
                    subprocess.Popen(
                        command, env=environment | {"DIALIN_TOKEN": secret}, start_new_session=True
                    )
                )

        def end_workers() -> None:
            for helper in helpers:
                helper.terminate()
                helper.wait()

        serving.serve(listener, secret, database, files, announce, end_workers)


@app.command()
def worker(
    study: Annotated[
        str | None, Option(metavar="NAME", help="Only this study; exit when it is done.")
    ] = None,
    objective: Annotated[
        str | None, Option(metavar="package.module:function", help="Run this function, not the study's task.")
    ] = None,
    workers: Annotated[
        int | None, Option(help="Trials at a time. [default: 1; or each GPU or Dask thread]")
    ] = None,
    threads: Annotated[int, Option(min=1, help="BLAS and OpenMP threads for each trial.")] = 1,
    time_limit: shared.TimeLimit = None,
    memory_limit: shared.MemoryLimit = None,
    gpus: shared.Gpus = None,
    dask: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the trials on this Dask cluster.")
    ] = None,
    sentence_models: shared.SentenceModels = None,
    url: shared.Url = None,
    token: shared.Token = None,
    parent: Annotated[int | None, Option(hidden=True)] = None,
) -> None:
    """Run trials: those of every study that has a task, or one study's with your function."""
    import signal

    from dialin.client import Client
    from dialin.processes import when_orphaned
    from dialin.running import loop
    from dialin.running.runners import runners_for
    from dialin.study import TASK_OBJECTIVE

    if objective and not study:
        raise InvalidRequest("--objective needs --study, the study whose trials the function is to run.")
    if parent:
        when_orphaned(parent, lambda: os.kill(os.getpid(), signal.SIGTERM))
    allow_sentence_models(sentence_models)
    del sys.argv[1:]  # trials see it, and it may hold --token
    if objective:
        sys.path.insert(0, os.getcwd())  # noqa: PTH109
    runners = runners_for(
        objective or TASK_OBJECTIVE,
        workers,
        executor=dask,
        time_limit=time_limit,
        memory_limit=memory_limit,
        threads=threads,
        gpus=gpus.split(",") if gpus else (),
    )
    with Client(url, token) as client, runners as started:
        if study is None:
            print(f"Running the trials of tasks at {client.url}", file=sys.stderr, flush=True)
            loop.run(loop.Feed(client.holder, None), started)
            return
        found = client.get_study(study)
        if not objective and found.info.task is None:
            raise InvalidRequest(f"The study {study!r} has no task. Name a function with --objective.")
        found.run_on(started)


@app.command()
def run(
    study: Annotated[str, Argument(metavar="STUDY.yaml", help="A study's spec, or the name of one to join.")],
    command: Annotated[
        list[str], Argument(metavar="-- COMMAND...", help="{name} stands for a parameter's value.")
    ],
    workers: Annotated[int | None, Option(help="Trials at a time. [default: 1, or one for each GPU]")] = None,
    pattern: Annotated[
        str | None,
        Option(metavar="REGEX", help="Finds the metric in the output, in place of `dialin:` lines."),
    ] = None,
    time_limit: shared.TimeLimit = None,
    memory_limit: shared.MemoryLimit = None,
    gpus: shared.Gpus = None,
    as_json: shared.AsJson = False,
    url: shared.Url = None,
    token: shared.Token = None,
) -> None:
    """Tune any program. It prints its result as a line like `dialin: value=0.25`."""
    from dialin.client import Client
    from dialin.running.runners import runners_for
    from dialin.wire.base import parse
    from dialin.wire.study import StudySpec
    from dialin_workers.command import Command
    from dialin_workers.output import compile_pattern

    file = Path(study)
    with Client(url, token) as client:
        if file.is_file() or file.suffix in (".yaml", ".yml", ".json"):
            fields = {"name": file.stem} | shared.read_yaml(file, study)
            spec = parse(StudySpec, fields)
        else:
            fields, spec = {}, client.get_study(study).info
        if spec.task or not spec.space:
            raise InvalidRequest("This study has a task, so its trials are for `dialin worker`.")
        program = Command(command, list(spec.space), compile_pattern(pattern) if pattern else None)
        limits = shared.given(time_limit=time_limit, memory_limit=memory_limit, gpus=gpus and gpus.split(","))
        with runners_for(program, workers, isolated=True, **limits) as runners:
            found = client.create_study(**fields) if fields else client.get_study(study)
            found.run_on(runners)
        if as_json:
            print(found.info.model_dump_json())
        else:
            print_study(found)
