"""A TCP proxy on loopback that spreads connections over servers, and drops some of their answers."""

import random
import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, ports, drop=0.0, seed=0):
        self.ports, self.drop, self.dropped = ports, drop, 0
        self._rng = random.Random(seed)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, client):
        with (
            client,
            suppress(OSError),
            socket.create_connection(("127.0.0.1", self._rng.choice(self.ports))) as server,
        ):
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._carry, args=(client, server, False), daemon=True).start()
            self._carry(server, client, True)

    def _carry(self, source, target, answers):
        with suppress(OSError):
            while data := source.recv(2**16):
                if answers and data.startswith(b"HTTP/") and self._rng.random() < self.drop:
                    self.dropped += 1  # the server has done the work, and the client never hears
                    break
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
