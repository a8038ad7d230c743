"""`dialin run`: any program as a trial."""

import json
import os
import signal
import sys

import pytest

from dialin import InvalidRequest, TrialFailed
from dialin_workers.command import Command
from tests.support.processes import DIALIN, is_alive, wait_until


@pytest.fixture
def spec(tmp_path, name):
    def write(text):
        (tmp_path / f"{name}.yaml").write_text(text)
        return f"{name}.yaml"

    return write


def test_numbers_are_read_exactly_and_no_metric_is_a_failure_that_says_so(cli, client, name, spec):
    lines = [
        "dialin: value=-7.5e-05",
        "50%|## dialin: value=.98 size=3",
        "dialin: value=nan",
        "loss 3",
        "dialin: value=x",
    ]
    file = spec(json.dumps({"space": {"line": {"type": "ordinal", "values": lines}}, "strategy": "grid"}))
    cli("run", file, "--", "printf", "%s", "{line}")
    trials = {trial.params["line"]: trial for trial in client.get_study(name).trials()}
    assert [trials[line].value for line in lines] == [-7.5e-05, 0.98, None, None, None]
    assert (trials[lines[1]].metrics, trials[lines[2]].failure) == ({"size": 3}, "diverged")
    assert "printed no metric" in trials["loss 3"].error
    assert "not a number" in trials[lines[4]].error


def test_each_value_is_one_argument_and_the_token_stays_behind(cli, client, name, spec):
    file = spec("space:\n  v: {type: choice, values: [false, null, 'a b; touch pwned', no, 1e-5, [1, 2]]}")
    code = """
import json, os, pathlib, sys
pathlib.Path(os.environ["DIALIN_ATTACH_DIR"], "seen.json").write_text(json.dumps([
    sys.argv[1:], os.environ["DIALIN_PARAM_V"], json.load(open(os.environ["DIALIN_PARAMS_FILE"])),
    os.environ["CUDA_VISIBLE_DEVICES"], "DIALIN_TOKEN" in os.environ]))
print("dialin: value=1")"""
    assert (
        json.loads(
            cli(
                "run", file, "--gpus", "0,1", "--json", "--", sys.executable, "-Sc", code, "{v}", "--v={v}"
            ).stdout
        )["reason"]
        == "exhausted"
    )
    study = client.get_study(name)
    seen = [
        json.loads(client.transport.fetch("GET", f"/v1/studies/{name}/trials/{n}/files/seen.json"))
        for n in range(6)
    ]
    assert {text for _, text, *_ in seen} == {"false", "null", "a b; touch pwned", "no", "1e-05", "[1, 2]"}
    assert all(arguments == [text, f"--v={text}"] and not token for arguments, text, _, _, token in seen)
    assert [params for _, _, params, *_ in seen] == [trial.params for trial in study.trials()]
    assert {device for *_, device, _ in seen} == {"0", "1"}


def test_arguments_follow_the_documented_rules():
    command = Command(["echo", "--a", "{a}", "--b", "{b}", "--c={b}", "{{a}}", "{x: ${a}}"], ["a", "b"])
    assert command.arguments({"a": "{b}"}) == ["echo", "--a", "{b}", "{a}", "{x: ${a}}"]
    assert Command(["sh", "-c", "echo {a}"], ["a"]).arguments({"a": -0.5})[2] == "echo -0.5"
    with pytest.raises(TrialFailed, match="DIALIN_PARAM_A"):
        Command(["sh", "-c", "echo {a}"], ["a"]).arguments({"a": "1; reboot"})
    for template, cause in ((["{a}"], "no program"), (["echo", "--lr={lrr}"], "{lrr} is no parameter")):
        with pytest.raises(InvalidRequest, match=cause):
            Command(template, ["a"])


def test_a_pattern_reads_reports_and_pruning_ends_the_process_group(cli, client, name, spec, tmp_path):
    file = spec(
        "{space: {x: {type: int, low: 1, high: 99}}, strategy: random, pruner: median, "
        "max_trials: 12, max_steps: 3, seed: 0}"
    )
    script = "sleep 600 & echo $! >> sleepers; for i in 1 2 3; do echo epoch $i loss {x}.$((9 - i)) >&2; done"
    cli("run", file, "--pattern", r"epoch (?P<step>\d+) loss (\S+)", "--", "sh", "-c", script)
    study = client.get_study(name)
    assert study.best.value == study.best.params["x"] + 0.6
    assert "epoch 1 loss" in study.trial(study.trials("pruned")[0].number).output
    assert not any(is_alive(int(pid)) for pid in (tmp_path / "sleepers").read_text().split())


def test_a_time_limit_and_an_exit_status_fail_the_trial_and_keep_its_output(cli, client, name, spec):
    file = spec("{space: {x: {type: int, low: 0, high: 2}}, strategy: grid}")
    script = r"printf 'at {x} \377\n'; case {x} in 0) sleep 600;; 1) echo dialin: value=0; exit 3;; esac; "
    script += "echo dialin: value=1"
    cli("run", file, "--time-limit", 2, "--workers", 2, "--", "sh", "-c", script)
    study = client.get_study(name)
    trials = {trial.params["x"]: study.trial(trial.number) for trial in study.trials()}
    assert "time limit" in trials[0].error
    assert trials[0].output == "at 0 \ufffd\n"
    assert "status 3" in trials[1].error
    assert study.best.value == 1


def test_ctrl_c_ends_the_command_and_another_machine_joins_by_name(
    sqlite_server, cli, client, name, spec, spawn, tmp_path
):
    file = spec("{space: {x: {type: float, low: 0, high: 1}}, max_trials: 2}")
    command = [*DIALIN, "run", file, "--", "sh", "-c", "sleep 600 & echo $! > sleeper; wait"]
    hear_it = {"process_group": 0, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    running = spawn(command, sqlite_server.client_environment(), **hear_it)
    sleeper = int(wait_until(lambda: (tmp_path / "sleeper").exists() and (tmp_path / "sleeper").read_text()))
    os.killpg(running.pid, signal.SIGINT)
    assert (running.communicate()[0], running.returncode) == ("", 130)
    assert not is_alive(sleeper)
    assert client.get_study(name).info.counts.queued == 1
    assert "2 complete" in cli("run", name, "--", "echo", "dialin: value={x}").stdout
