"""Runs a study while clients, API replicas and the database are killed, and a proxy drops answers.

    python -m benchmarks.chaos [--database postgresql|sqlite] [--trials 5000] [--clients 16] [--seed 0]

Each client logs a result once the server has acknowledged it. The logs are then compared with the database.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import dialin
from tests.support.postgres import Postgres
from tests.support.processes import TOKEN, Server, environment
from tests.support.proxy import Proxy

CLIENT = """
import os, random, sys, time, dialin
from dialin.running import holding
if len(sys.argv) > 1:
    holding.LEASE_SECONDS, holding.RENEW_SECONDS = float(sys.argv[1]), 0.5
study = dialin.Client().get_study("chaos")
while trial := study.ask():
    time.sleep(random.expovariate(1 / 0.2))
    value = random.random()  # each attempt has its own, so that a replaced result shows
    try:
        trial.report(step=1, value=value)
        trial.tell(value)
    except (dialin.Superseded, dialin.TrialStopped):
        continue
    os.write(1, b"%d %a %d %d\\n" % (trial.number, value, *trial.params.values()))  # one write: the log is shared
"""


def run(folder, postgres, trials, clients, seed, lease_seconds=None, calm_seconds=4.0):
    """Returns what was done and found. Every count under `faults` must be 0."""
    rng, done_to = random.Random(seed), Counter()
    with ExitStack() as stack:
        database = postgres.new_database() if postgres else None
        replicas = [stack.enter_context(closing(Server(folder, database))) for _ in range(2)]
        proxy = stack.enter_context(
            closing(Proxy([replica.port for replica in replicas], drop=0.02, seed=seed))
        )
        space = {
            "a": dialin.Int(1, trials // 10),
            "b": dialin.Int(1, 12),
        }  # nearly full, so that duplicates tempt
        watcher = stack.enter_context(dialin.Client(proxy.url, TOKEN))
        study = watcher.create_study(
            "chaos", space, strategy="random", pruner="none", max_trials=trials, seed=seed
        )
        log = stack.enter_context((folder / "acknowledged.log").open("a"))
        command = [sys.executable, "-c", CLIENT, *([str(lease_seconds)] if lease_seconds else [])]
        env = environment(url=proxy.url, token=TOKEN)

        def start_client():
            process = subprocess.Popen(command, env=env, stdout=log, stderr=subprocess.DEVNULL)
            stack.callback(process.kill)
            return process

        running = [start_client() for _ in range(clients)]
        victims = ["client", "replica", "client", "database" if postgres else "both replicas"]
        while (counts := study.info.counts).finished + counts.running + counts.queued < trials:
            time.sleep(rng.uniform(0.5, 1.5) * calm_seconds)
            victim = victims[sum(done_to.values()) % len(victims)]
            done_to[victim] += 1
            if victim == "client":
                running.pop(rng.randrange(clients)).kill()
                running.append(start_client())
                continue
            targets = {"replica": [rng.choice(replicas)], "both replicas": replicas, "database": [postgres]}[
                victim
            ]
            for target in targets:
                target.kill()
            time.sleep(rng.uniform(0.1, 1))
            for target in targets:
                target.start()
        crashed = sum(process.wait(timeout=240) != 0 for process in running)
        stored = {trial.number: trial for trial in study.trials()}

    acknowledged = [line.split() for line in (folder / "acknowledged.log").read_text().splitlines()]
    changed = [
        number
        for number, value, a, b in acknowledged
        if (trial := stored.get(int(number))) is None
        or (trial.value, trial.params) != (float(value), {"a": int(a), "b": int(b)})
    ]
    faults = {
        "results lost or changed": len(changed),
        "duplicate configurations": len(stored)
        - len({tuple(trial.params.values()) for trial in stored.values()}),
        "trials over or under the budget": abs(len(stored) - trials),
        "trials not complete": sum(trial.state != "complete" for trial in stored.values()),
        "clients that crashed": crashed,
    }
    return {
        "acknowledged": len(acknowledged),
        "killed": done_to,
        "answers dropped": proxy.dropped,
        "faults": faults,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--database", choices=["postgresql", "sqlite"], default="postgresql")
    parser.add_argument("--trials", type=int, default=5000)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(closing(Postgres())) if args.database == "postgresql" else None
        found = run(folder, postgres, args.trials, args.clients, args.seed)
    print(json.dumps(found, indent=2))
    sys.exit(any(found["faults"].values()))


if __name__ == "__main__":
    main()
