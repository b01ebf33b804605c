"""The broker in a container: the real Docker clients, against a stand-in for the engine."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from devtools import broker


class Engine(BaseHTTPRequestHandler):
    """Answers the calls of Docker's API that one container needs, and keeps what was asked."""

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call, asked = self.path.partition("?")[0].rpartition("/")[2], self.server.asked
        asked[f"{self.command} {call}"] = body
        created = json.loads(asked.get("POST create", '{"HostConfig": {}}'))
        state = {
            "ApiVersion": "1.43",
            "Id": "kafka",
            "State": {"Status": "running"},
            "Config": {"Tty": True},
            "NetworkSettings": {"Ports": created["HostConfig"].get("PortBindings")},
        }
        reply = (
            b"Kafka Server started"
            if call == "logs"
            else json.dumps([] if call == "networks" else state).encode()
        )
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_PUT = do_DELETE = answer


def test_the_container_is_on_loopback_and_is_removed(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Engine) as engine:
        engine.asked = asked = {}
        threading.Thread(target=engine.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.delenv("KAFKA_BOOTSTRAP", raising=False)
        monkeypatch.setenv("HOME", str(tmp_path))  # Away from the user's own Docker settings.
        monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{engine.server_port}")
        monkeypatch.setattr(broker, "_docker_answers", lambda: True)
        with broker.any_broker() as address:
            created = json.loads(asked["POST create"])
            [[binding]] = created["HostConfig"]["PortBindings"].values()
            assert binding["HostIp"] == "127.0.0.1"
            assert address == f"127.0.0.1:{binding['HostPort']}"
            assert f"PLAINTEXT://{address},".encode() in asked["PUT archive"]  # What Kafka advertises.
            assert "KAFKA_TRANSACTION_STATE_LOG_MIN_ISR=1" in created["Env"]
            assert "DELETE kafka" not in asked
        engine.shutdown()
    assert "DELETE kafka" in asked
