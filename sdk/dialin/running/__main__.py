"""A worker's child process: `python -m dialin.running SOCKET_FD PARENT_PID SCRATCH`. It runs trial after trial."""

import os
import pickle
import shutil
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from dialin.errors import InvalidRequest
from dialin.processes import kill_family, when_orphaned
from dialin.running.remote import RemoteTrial, resolve


def main() -> None:
    channel, parent, scratch = Connection(int(sys.argv[1])), int(sys.argv[2]), Path(sys.argv[3])
    os.set_inheritable(channel.fileno(), False)

    def leave() -> None:
        shutil.rmtree(scratch, ignore_errors=True)
        kill_family(os.getpid())

    when_orphaned(parent, leave)
    with suppress(EOFError, ConnectionError):
        sys.path[:], sys.argv[:], pickled = channel.recv()
        try:
            objective = resolve(pickle.loads(pickled))
        except Exception as error:
            channel.send(InvalidRequest(f"The objective did not load in a worker process. {error}"))
            return
        channel.send(None)
        while True:
            RemoteTrial(channel.recv(), channel, scratch, same_host=True).run(objective)
            sys.stdout.flush()
    leave()


if __name__ == "__main__":
    main()
