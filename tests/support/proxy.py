"""A TCP proxy on loopback that can cut, refuse and silently stall its connections."""

import socket
import threading
import time
from contextlib import suppress


class Proxy:
    def __init__(self, upstream_port):
        self._upstream_port = upstream_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.refusing = False
        self.accepted = 0
        self.lag_s = 0
        self._sockets = []
        self._stalled = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                try:
                    if self.refusing:
                        raise ConnectionRefusedError
                    far = socket.create_connection(("127.0.0.1", self._upstream_port))
                except OSError:
                    near.close()
                    continue
                self._sockets += [near, far]
                self.accepted += 1
                for ends in ((near, far), (far, near)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                time.sleep(self.lag_s)
                if source not in self._stalled:
                    sink.sendall(data)
        if source not in self._stalled:
            _close(sink)

    def cut(self):
        """Says whether a connection was open."""
        sockets, self._sockets = self._sockets, []
        was_open = any(each.fileno() >= 0 for each in sockets)
        for each in sockets:
            _close(each)
        return was_open

    def stall(self):
        """Open connections swallow everything from now on, as behind a NAT that forgot them."""
        self._stalled.update(self._sockets)

    def close(self):
        _close(self._listener)
        self.cut()


def _close(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
