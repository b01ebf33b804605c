"""A stand-in for the REST paths of a Schema Registry that Confluent's serializers and the service use."""

import base64
import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urlsplit

Document = dict[str, Any]


class Registry:
    """Listens on loopback until it is closed. Set `status` to answer every request with that error."""

    def __init__(self, login: str | None = None, tls: ssl.SSLContext | None = None) -> None:
        self.schemas: list[Document] = []
        self.subjects: dict[str, list[Document]] = {}
        self.status: int | None = None
        self._login = login and "Basic " + base64.b64encode(login.encode()).decode()
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                stated = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, answer = registry._answer(self.path, stated, self.headers.get("Authorization"))
                body = json.dumps(answer).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_GET

            def log_message(self, *_: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def _answer(self, target: str, stated: bytes, login: str | None) -> tuple[int, Document]:
        url = urlsplit(target)
        if self.status or login != self._login:
            return self.status or 401, {"error_code": self.status or 401, "message": "no"}
        if found := re.fullmatch(r"/schemas/ids/(\d+)", url.path):
            if not 0 < int(found[1]) <= len(self.schemas):
                return 404, {"error_code": 40403, "message": "Schema not found"}
            return 200, _formatted(self.schemas[int(found[1]) - 1], url.query)
        if not (found := re.fullmatch(r"/subjects/([^/]+)(/versions(?:/(\d+))?)?", url.path)):
            return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        subject = unquote(found[1])
        versions = self.subjects.setdefault(subject, [])
        if found[3]:
            schema = versions[int(found[3]) - 1]
        else:
            schema = {
                k: v for k, v in json.loads(stated).items() if k in ("schema", "schemaType", "references")
            }
            for known in (self.schemas, versions):
                known += [] if schema in known else [schema]
        place = {
            "subject": subject,
            "id": self.schemas.index(schema) + 1,
            "version": versions.index(schema) + 1,
        }
        return 200, (_formatted(schema, url.query) if found[3] else schema) | place

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def _formatted(schema: Document, query: str) -> Document:
    """The real one gives Protobuf as the text of a .proto file, unless asked, and names no type for Avro."""
    if schema.get("schemaType") == "PROTOBUF" and "format=serialized" not in query:
        return schema | {"schema": 'syntax = "proto3";'}
    return {name: value for name, value in schema.items() if value != "AVRO"}
