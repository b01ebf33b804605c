"""TLS, SASL and ACLs against a real broker."""

import json
import logging
import re
import socket
import urllib.request
from pathlib import Path

import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourcePatternFilter,
    ResourceType,
)

from tests.service.on_kafka import until
from tidemine.errors import SettingError
from tidemine_service.config import load_config
from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.kafka.connection import BrokerError, open_admin
from tidemine_service.kafka.internals import receive
from tidemine_service.kafka.sending import sending
from tidemine_service.kafka.subscription import subscribe

ANY_ACL = ACLFilter(
    None,
    None,
    ACLOperation.ANY,
    ACLPermissionType.ANY,
    ResourcePatternFilter(ResourceType.ANY, None, ACLResourcePatternType.ANY),
)
SECRET = "opensesame41"
USERS = ("root", "service", "send", "request", "watch")
MINER = '[miners.m]\nalgorithm = "uds-fim"\nwindow_batches = 1\nevery_seconds = 0\n'
MINER_BY_KEY = MINER.replace("miners.m", "miners.k") + "per_key = true\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("security")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    for name, certificate, encryption in (
        ("broker", authority.issue_cert("127.0.0.1"), serialization.NoEncryption()),
        ("client", authority.issue_cert("client"), serialization.BestAvailableEncryption(SECRET.encode())),
    ):
        key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
        pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
        (folder / f"{name}.key").write_bytes(pem)
        (folder / f"{name}.pem").write_bytes(certificate.cert_chain_pems[0].bytes())
    (folder / "keystore.pem").write_text(
        (folder / "broker.key").read_text() + (folder / "broker.pem").read_text()
    )
    (folder / "password").write_text(f"{SECRET}\r\n")
    return folder


@pytest.fixture(scope="module")
def secure(start_broker, folder):
    login = "org.apache.kafka.common.security"
    plain = f'{login}.plain.PlainLoginModule required user_root="{SECRET}";'
    scram = f"{login}.scram.ScramLoginModule required;"
    accounts = [("SCRAM-SHA-256", "root"), *(("SCRAM-SHA-512", user) for user in USERS)]
    return start_broker(
        listeners={"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL"},
        format_options=[f"--add-scram={kind}=[name={user},password={SECRET}]" for kind, user in accounts],
        properties={
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "keystore.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": folder / "ca.pem",
            "listener.name.mutual.ssl.client.auth": "required",
            "ssl.principal.mapping.rules": "RULE:^.*$/root/",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.sasl.plain.sasl.jaas.config": plain,
            "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:root",
        },
    )


@pytest.fixture
def configure(secure, folder, name):
    def write(listener, host="127.0.0.1", **stated):
        kafka = {"bootstrap_servers": f"{host}:{secure.ports[listener]}", **stated}
        path = folder / f"{name}-{stated.get('sasl_username')}.toml"
        table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in kafka.items() if value is not None)
        path.write_text(f'name = "{name}"\ninput = "in-{name}"\n[kafka]\n{table}{MINER}{MINER_BY_KEY}')
        return path

    return write


TLS = {"security_protocol": "SSL", "ssl_cafile": "ca.pem"}
MUTUAL = TLS | {"ssl_certfile": "client.pem", "ssl_keyfile": "client.key", "ssl_password_file": "password"}
SCRAM = TLS | {
    "security_protocol": "SASL_SSL",
    "sasl_mechanism": "SCRAM-SHA-512",
    "sasl_username": "root",
    "sasl_password_file": "password",
}
INLINE = {"sasl_password_file": None, "sasl_password": SECRET}


@pytest.mark.parametrize(
    ("listener", "stated"),
    [
        ("TLS", TLS),
        ("MUTUAL", MUTUAL),
        ("SASL", SCRAM),
        ("SASL", SCRAM | {"sasl_mechanism": "SCRAM-SHA-256"}),
        ("SASL", SCRAM | INLINE | {"sasl_mechanism": "PLAIN"}),
    ],
    ids=["tls", "mutual", "scram-512", "scram-256", "plain"],
)
def test_messages_go_there_and_back_and_no_secret_is_logged(configure, caplog, listener, stated):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "kafka")
    config = load_config(configure(listener, **stated))
    error = {"id": "1", "miner": "m", "key": None, "request_id": None, "error": "x" * 200_000}
    with subscribe(config, "m", pytest.fail) as subscription:
        with sending(config, config.patterns_topic("m")) as sender:
            sender.send([(None, json.dumps(error).encode())])
        assert next(subscription.results(30)) == error
    assert caplog.text
    assert SECRET not in caplog.text + repr(config) + config.kafka.model_dump_json()


@pytest.mark.parametrize(
    ("listener", "stated", "words"),
    [
        ("TLS", TLS | {"host": "localhost"}, "Hostname mismatch"),
        ("TLS", TLS | {"ssl_cafile": "other-ca.pem"}, "verify failed.*kafka.ssl_cafile"),
        ("TLS", TLS | {"ssl_cafile": None}, "verify failed.*kafka.ssl_cafile"),
        ("TLS", {}, "check kafka.security_protocol"),
        ("PLAINTEXT", TLS, "check kafka.security_protocol"),
        ("MUTUAL", TLS, "kafka.ssl_certfile"),
        ("SASL", TLS, "check kafka.security_protocol"),
    ],
)
def test_a_refused_connection_names_its_cause(configure, listener, stated, words):
    config = load_config(configure(listener, timeout_seconds=1, **stated))
    with pytest.raises(BrokerError, match=words):
        open_admin(config.kafka)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_a_wrong_password_from_the_environment_is_named_and_not_shown(configure, tidemine, mechanism):
    path = configure("SASL", **SCRAM | {"sasl_password_file": None, "sasl_mechanism": mechanism})
    done = tidemine("check", "-c", path, TIDEMINE_KAFKA__SASL_PASSWORD=f"not-{SECRET}")
    assert done.returncode == 1
    assert re.fullmatch(r"error: Kafka at \S+ refused the password of root \(\S+\)\n", done.stderr)
    assert SECRET not in done.stdout


def test_a_refusal_that_arrives_together_with_the_end_of_the_connection_is_read():
    ours, theirs = socket.socketpair()
    with ours:
        ours.setblocking(False)
        assert receive(ours) == (b"", None)
        with theirs:
            theirs.sendall(b"wrong password")
        assert receive(ours) == (b"wrong password", None)
        assert "disconnected" in str(receive(ours)[1])


@pytest.mark.parametrize(
    ("stated", "words"),
    [
        ({"ssl_cafile": "ca.pem"}, "ssl_cafile needs security_protocol"),
        (TLS | INLINE, "sasl_password needs security_protocol"),
        (SCRAM | {"sasl_password": SECRET}, "cannot be used together"),
        (SCRAM | INLINE | {"sasl_username": None}, "needs sasl_mechanism, sasl_username"),
        (SCRAM | INLINE | {"sasl_password": [SECRET]}, "sasl_password"),
        (SCRAM | {"sasl_pasword": SECRET}, "did you mean sasl_password"),
        ({"bootstrap_servers": f"kafka://me:{SECRET}@127.0.0.1:1"}, "must be host:port"),
        (TLS | {"ssl_cafile": "absent.pem"}, r"kafka.ssl_cafile \(.*absent.pem\): No such file"),
        (TLS | {"ssl_cafile": "password"}, "not PEM"),
        (MUTUAL | {"ssl_password_file": None}, "ssl_password is missing or wrong"),
        (SCRAM | {"sasl_password_file": "absent"}, "kafka.sasl_password_file"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_shown(configure, stated, words):
    with pytest.raises(SettingError, match=words) as raised:
        open_admin(load_config(configure("SASL", **stated)).kafka)
    assert SECRET not in str(raised.value)


def documented_acls(name):
    page = (Path(__file__).parents[2] / "docs" / "security.md").read_text()
    rows = re.findall(
        r"^\| (\w+) \| ([\w ]+) \| `(\S+)` \| (literal|prefixed) \| (.*) \|$", page, re.MULTILINE
    )
    for user, kind, resource, pattern, operations in rows:
        where = ResourcePattern(
            ResourceType[kind.upper().replace(" ", "_")],
            resource.replace("NAME", name).replace("INPUT", f"in-{name}"),
            ACLResourcePatternType[pattern.upper()],
        )
        for operation in operations.replace("DescribeC", "Describe_C").upper().split(", "):
            yield ACL(f"User:{user}", "*", ACLOperation[operation], ACLPermissionType.ALLOW, where)


def test_the_documented_acls_are_enough_for_every_command(secure, configure, name, tidemine, serving, folder):
    paths = {user: configure("SASL", **SCRAM | INLINE | {"sasl_username": user}) for user in USERS}
    denied = tidemine("check", "-c", paths["service"])
    assert (denied.returncode, "denied access" in denied.stderr) == (1, True)
    with open_admin(KafkaConfig(bootstrap_servers=secure.address)) as admin:
        acls = list(documented_acls(name))
        assert not admin.create_acls(acls)["failed"]
        # The broker applies ACLs a moment after the controller has taken them.
        until(lambda: len(admin.describe_acls(ANY_ACL)[0]) == len(acls))
    (folder / "baskets.txt").write_text("1 2\n1\n")

    runs = [tidemine("check", "-c", paths["service"])]
    with serving(paths["service"], TIDEMINE_LOG_LEVEL="debug") as url:
        runs.append(tidemine("send", folder / "baskets.txt", "-c", paths["send"]))
        runs.append(asked := tidemine("request", "m", "--json", "-c", paths["request"]))
        runs.append(tidemine("watch", "m", "--from-start", "--count", 1, "-c", paths["watch"]))
        pages = [urllib.request.urlopen(url + page).read().decode() for page in ("/metrics", "/status.json")]
    runs.append(tidemine("reset", "m", "--yes", "-c", paths["service"]))

    assert [run.stderr for run in runs if run.returncode] == []
    assert json.loads(asked.stdout)["patterns"][0] == {"items": ["1"], "value": 2, "count": 2}
    log = paths["service"].with_suffix(".log").read_text()
    assert SECRET not in "".join([log, *pages, *(run.stdout + run.stderr for run in runs)])
