"""A program in any language as a trial: its arguments, its environment, and the end of its process group."""

import json
import os
import re
import selectors
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from dialin.errors import InvalidRequest, TrialFailed
from dialin.processes import fate
from dialin.running.remote import RemoteTrial
from dialin.tabular import spelled
from dialin.wire.base import Params
from dialin_workers.output import Output

PLACEHOLDER = re.compile(r"\{\{([^{}]+)\}\}|(?<!\$)\{([^{}]+)\}")
BUILT_IN = ("trial", "seed", "params_file")
SHELLS = ("sh", "bash", "dash", "ksh", "zsh", "fish")
KEEP_SECONDS = 0.5  # how often the end of the output is handed to the holder
PARTING_SECONDS = 1.0  # between SIGTERM and SIGKILL


def variable(name: str) -> str:
    return "DIALIN_PARAM_" + re.sub(r"[^A-Z0-9]", "_", name.upper())


@dataclass(frozen=True)
class Command:
    template: Sequence[str]
    names: Collection[str]  # of the space's parameters
    pattern: re.Pattern[str] | None = None

    def __post_init__(self) -> None:
        """The program comes from this command line alone, and never from a study's values."""
        if not self.template or shutil.which(self.template[0]) is None:
            raise InvalidRequest(f"There is no program {''.join(self.template[:1])!r} to run.")
        for argument in self.template[1:]:
            alone = re.fullmatch(r"(?:[-\w.]+=)?\{([\w.-]+)\}", argument)
            if alone and alone[1] not in (*self.names, *BUILT_IN):
                raise InvalidRequest(
                    f"{{{alone[1]}}} is no parameter. The study has {', '.join(self.names)}."
                )

    def __call__(self, trial: RemoteTrial) -> dict[str, float]:
        with tempfile.TemporaryDirectory(dir=trial.scratch) as folder:
            params_file, attached = Path(folder, "params.json"), Path(folder, "attach")
            params_file.write_text(json.dumps(trial.params))
            attached.mkdir()
            built_in = dict(zip(BUILT_IN, (trial.number, trial.seed, str(params_file)), strict=True))
            environment = os.environ | {
                f"DIALIN_{name.upper()}": str(value) for name, value in built_in.items()
            }
            environment |= {variable(name): spelled(value) for name, value in trial.params.items()}
            environment |= {"DIALIN_ATTACH_DIR": str(attached), "PYTHONUNBUFFERED": "1"}
            output = Output(trial, self.pattern)
            try:
                status = _run(self.arguments(built_in | trial.params), environment, output, trial)
            finally:
                trial.extras["output"] = output.tail()
            for file in sorted(attached.iterdir()):
                trial.attach(file)
        if status != 0:
            raise TrialFailed(f"The command {fate(status)}. {output.last_line()}".strip())
        return output.result()

    def arguments(self, values: Params) -> list[str]:
        """Each stays one argument. One that names an inactive parameter is left out, with its flag."""
        found, previous = [self.template[0]], ""
        inactive = set(self.names) - values.keys()
        for argument in self.template[1:]:
            named = {match[2] for match in PLACEHOLDER.finditer(argument)}
            script = Path(found[-2] if len(found) > 1 else "").name in SHELLS and re.fullmatch(
                r"-\w*c", previous
            )
            if script:
                _refuse_shell_code({name: values[name] for name in named & values.keys()})
            if script or not named & inactive:
                found.append(_filled(argument, dict.fromkeys(inactive, "") | values))
            elif PLACEHOLDER.fullmatch(argument) and re.fullmatch(r"--?\w[-\w.]*", previous):
                found.pop()
            previous = argument
        return found


def _filled(argument: str, values: Params) -> str:
    def fill(match: re.Match[str]) -> str:
        if match[1] in values:
            return f"{{{match[1]}}}"
        return spelled(values[match[2]]) if match[2] in values else match[0]

    return PLACEHOLDER.sub(fill, argument)


def _refuse_shell_code(values: Params) -> None:
    for name, value in values.items():
        if shlex.quote(spelled(value)) != spelled(value):
            raise TrialFailed(
                f'The shell would read {value!r} as code. In its script, use "${variable(name)}".'
            )


def _run(arguments: list[str], environment: dict[str, str], output: Output, trial: RemoteTrial) -> int:
    try:
        pipe = subprocess.PIPE
        process = subprocess.Popen(arguments, env=environment, stdout=pipe, stderr=pipe, process_group=0)
    except (OSError, ValueError) as error:
        raise TrialFailed(f"The command did not start: {error}") from None
    with process:
        try:
            kept, kept_at = "", time.monotonic()
            for stream, chunk in _chunks(process):
                output.feed(stream, chunk)
                if time.monotonic() - kept_at > KEEP_SECONDS and kept != output.tail():
                    kept, kept_at = output.tail(), time.monotonic()
                    trial.keep_output(kept)
            output.finish()
            return process.wait()
        finally:
            _end(process)


def _chunks(process: subprocess.Popen[bytes]) -> Iterator[tuple[int, bytes]]:
    """What the process writes, by stream, with an empty chunk now and then while it is silent."""
    with selectors.DefaultSelector() as selector:
        for pipe in (process.stdout, process.stderr):
            assert pipe is not None
            selector.register(pipe, selectors.EVENT_READ)
        ended = False
        while selector.get_map():
            if not ended and process.poll() is not None:
                ended = True
                _signal_group(process, signal.SIGKILL)  # what it left behind would keep the pipes open
            events = selector.select(0.1)
            if ended and not events:
                return
            yield 0, b""
            for key, _ in events:
                if chunk := os.read(key.fd, 2**16):
                    yield key.fd, chunk
                else:
                    selector.unregister(key.fileobj)


def _end(process: subprocess.Popen[bytes]) -> None:
    strays = []
    if process.poll() is None:
        strays = psutil.Process(process.pid).children(recursive=True)  # some may have left the group
        _signal_group(process, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(PARTING_SECONDS)
    _signal_group(process, signal.SIGKILL)
    for stray in strays:
        with suppress(psutil.Error):
            stray.kill()


def _signal_group(process: subprocess.Popen[bytes], number: int) -> None:
    with suppress(OSError):
        os.killpg(process.pid, number)
