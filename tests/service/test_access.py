"""Who may read the sales. Rules for other addresses are tried with nothing listening there."""

import asyncio
import socket
from base64 import b64encode

import pytest
from starlette.responses import Response

from tests.service.over_http import served
from tidemine.errors import SettingError
from tidemine_service.config import load_config
from tidemine_service.config.http import HttpConfig
from tidemine_service.telemetry.monitor import Monitor
from tidemine_service.web.access import OPEN_PATHS, Access

TOKEN = "0123456789abcdef"
GUARDED = ("/", "/page.js", "/status.json", "/openapi.json", "/v1/miners", "/metrics/../status.json")


def status(path, address, settings, **headers):
    scope = {"type": "http", "path": path}
    scope["headers"] = [(n.replace("_", "-").encode(), v.encode()) for n, v in headers.items()]
    sent = []

    async def send(message):
        sent.append(message)

    asyncio.run(Access(Response(), HttpConfig(host=address, **settings), address)(scope, None, send))
    return sent[0]["status"]


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.7"])
@pytest.mark.parametrize(
    ("settings", "authorization", "expected"),
    [
        ({}, "", 403),
        ({}, "Bearer ", 403),
        ({"public": True}, "", 200),
        ({"token": TOKEN}, "", 401),
        ({"token": TOKEN, "public": True}, "", 401),
        ({"token": TOKEN}, f"Bearer {TOKEN[:-1]}", 401),
        ({"token": TOKEN}, "Bearer é", 401),
        ({"token": TOKEN}, "Basic a", 401),
        ({"token": TOKEN}, f"bearer {TOKEN}", 200),
        ({"token": TOKEN}, "Basic " + b64encode(f"anyone:{TOKEN}".encode()).decode(), 200),
    ],
)
def test_off_loopback_the_sales_need_the_token(address, settings, authorization, expected):
    def statuses(paths):
        return {status(path, address, settings, host="shop", authorization=authorization) for path in paths}

    assert statuses(GUARDED) == {expected}
    assert statuses(OPEN_PATHS) == {200}


@pytest.mark.parametrize(
    ("address", "settings", "host", "expected"),
    [
        ("127.0.0.1", {}, "localhost:9464", 200),
        ("::1", {}, "[::1]", 200),
        ("127.0.0.1", {}, "shop.example", 400),
        ("127.0.0.1", {"public": True}, "localhost.shop.example:9464", 400),
        ("127.0.0.1", {"allowed_hosts": ["shop.example"]}, "Shop.example:443", 200),
        ("0.0.0.0", {"public": True, "allowed_hosts": ["localhost"]}, "shop.example", 400),
    ],
)
def test_only_known_host_names_are_answered(address, settings, host, expected):
    assert {status(path, address, settings, host=host) for path in GUARDED} == {expected}
    assert status("/metrics", address, settings, host=host) == 200


def test_another_site_can_link_to_the_page_but_not_ask():
    foreign = {"host": "localhost", "sec_fetch_site": "cross-site"}

    assert status("/", "127.0.0.1", {}, **foreign, sec_fetch_mode="navigate") == 200
    assert status("/v1/miners", "127.0.0.1", {}, **foreign, sec_fetch_mode="no-cors") == 403


def test_the_server_keeps_these_rules():
    with served(Monitor("shop", {}), token=TOKEN) as client:
        assert {client.raw(path).status for path in GUARDED} == {401}
        assert client.raw("/", {"Authorization": f"Bearer {TOKEN}"}).status == 200
        assert client.raw("/", {"Authorization": f"Bearer {TOKEN}", "Host": "shop.example"}).status == 400
        assert client.raw("/metrics").status == 200


def test_a_token_is_never_shown(tmp_path):
    (path := tmp_path / "a.toml").write_text('[http]\ntoken = "hunter2"\n')

    with pytest.raises(SettingError, match=r"http\.token: must be 16 or more") as refused:
        load_config(path)
    assert "hunter2" not in str(refused.value)
    assert TOKEN not in repr(HttpConfig(token=TOKEN))


def test_a_request_without_end_is_refused():
    with served(Monitor("shop", {})) as client:
        port = int(client.url.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nX-Long: " + b"x" * 65_520)
            assert connection.recv(1000).startswith(b"HTTP/1.1 400")
        assert client.raw("/healthz", {"X-Long": "x" * 30_000}).status == 200
