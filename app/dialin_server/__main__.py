"""The private server that `dialin.Client()` starts: `python -m dialin_server SOCKET_FD PARENT_PID`.

It reads its token from standard input, and writes one line of JSON: `{}` once it serves, or an error.
"""

import gc
import json
import logging
import os
import signal
import socket
import sys

from dialin.errors import DialinError
from dialin.processes import when_orphaned


def main() -> None:
    when_orphaned(int(sys.argv[2]), lambda: os.kill(os.getpid(), signal.SIGTERM))
    token = sys.stdin.readline().strip()
    gc.disable()  # until it serves: imports make no garbage, and looking for some slows them by a fifth

    from dialin_server.logs import log_as_json
    from dialin_server.serving import serve

    log_as_json(logging.WARNING)
    listener = socket.socket(fileno=int(sys.argv[1]))
    database, files = os.environ.get("DIALIN_DATABASE"), os.environ.get("DIALIN_FILES")
    try:
        serve(listener, token, database, files, on_ready=lambda _: print("{}", flush=True))
    except DialinError as error:
        print(json.dumps({"code": error.code, "message": str(error)}), flush=True)


main()
