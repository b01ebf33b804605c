"""Stand-ins on loopback for what sits between a client and its brokers."""

import contextlib
import socket
import threading

from devtools.broker import HOST


@contextlib.contextmanager
def silent_peer():
    """A socket that takes connections and never answers."""
    with socket.create_server((HOST, 0)) as server:
        server.settimeout(60)
        yield server


def address_of(server):
    return "{}:{}".format(*server.getsockname())


@contextlib.contextmanager
def balancer(broker):
    """A stable address that leads to wherever the broker listens now."""

    def copy(source, target):
        with contextlib.suppress(OSError), source:
            while data := source.recv(1 << 16):
                target.sendall(data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def serve():
        with contextlib.suppress(OSError):
            while True:
                client, _ = server.accept()
                try:
                    upstream = socket.create_connection((HOST, broker.ports["PLAINTEXT"]))
                except OSError:
                    client.close()
                    continue
                for pair in ((client, upstream), (upstream, client)):
                    threading.Thread(target=copy, args=pair, daemon=True).start()

    with socket.create_server((HOST, 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield address_of(server)
        server.shutdown(socket.SHUT_RDWR)
