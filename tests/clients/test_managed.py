"""What managed Kafka asks for: OAuth, Amazon MSK's IAM, and topics under a provider's policy."""

import base64
import json
import logging
import os
import subprocess
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote_plus, urlsplit

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from kafka import TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import KafkaConnectionError

from devtools.broker import HOST, class_path
from tests.service.events import baskets
from tests.service.in_memory import ManualClock
from tests.service.on_kafka import Deployment, until
from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.kafka.connection import BrokerError, open_admin, open_consumer
from tidemine_service.kafka.security import security_options
from tidemine_service.kafka.tokens import NoTokenError, Token, Tokens

SECRET = "open sesame:41"
MINERS = {"m": {"algorithm": "hui", "window_batches": 0}}
POLICY = """
import org.apache.kafka.common.errors.PolicyViolationException;

public class NoSegments implements org.apache.kafka.server.policy.CreateTopicPolicy {
    public void validate(RequestMetadata topic) {
        if (topic.topic().startsWith("__")) return;
        if (topic.configs().containsKey("segment.bytes")) throw new PolicyViolationException("no");
    }
    public void configure(java.util.Map<String, ?> settings) {}
    public void close() {}
}
"""


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class TokenEndpoint(ThreadingHTTPServer):
    """Signs a token for the client `tidemine`, whose audience is the scope that it asks for."""

    def __init__(self):
        super().__init__((HOST, 0), Grant)
        self.key, self.issued, self.seconds = rsa.generate_private_key(65537, 2048), [], 600
        self.url = f"http://{HOST}:{self.server_port}/token"

    def public_keys(self):
        modulus = base64url(self.key.public_key().public_numbers().n.to_bytes(256))
        return json.dumps({"keys": [{"kty": "RSA", "kid": "1", "alg": "RS256", "n": modulus, "e": "AQAB"}]})

    def issue(self, audience):
        now = int(time.time())
        claims = {
            "sub": "tidemine",
            "aud": audience,
            "iss": "test",
            "iat": now,
            "exp": now + self.seconds + 1,
        }
        signed = ".".join(
            base64url(json.dumps(part).encode()) for part in ({"alg": "RS256", "kid": "1"}, claims)
        )
        signature = self.key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256())
        self.issued.append(f"{signed}.{base64url(signature)}")
        return {"access_token": self.issued[-1], "token_type": "Bearer", "expires_in": self.seconds}


class Grant(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        if self.path != "/token":
            status, body = 302, {}
        elif list(map(unquote_plus, login.split(":"))) == ["tidemine", SECRET]:
            assert form["grant_type"] == ["client_credentials"]
            status, body = 200, self.server.issue(form["scope"][0])
        else:
            status, body = 401, {"error": "invalid_client", "error_description": login}
        self.send_response(status)
        self.send_header("Location", "/token")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def endpoint():
    with TokenEndpoint() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def managed(start_broker, endpoint, program, tmp_path_factory):
    folder, oauth = tmp_path_factory.mktemp("managed"), "org.apache.kafka.common.security.oauthbearer"
    (keys := folder / "keys.json").write_text(endpoint.public_keys())
    (folder / "NoSegments.java").write_text(POLICY)
    subprocess.run([program("javac"), "-cp", class_path(), folder / "NoSegments.java"], check=True)
    prefix = "listener.name.oauth.oauthbearer.sasl"
    return start_broker(
        listeners={"OAUTH": "SASL_PLAINTEXT"},
        heap_megabytes=256,
        java_options=[
            f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys.as_uri()}",
            *("-cp", f"{class_path()}{os.pathsep}{folder}"),
        ],
        properties={
            "create.topic.policy.class.name": "NoSegments",
            "connections.max.reauth.ms": 3_600_000,
            "sasl.enabled.mechanisms": "OAUTHBEARER",
            "sasl.oauthbearer.jwks.endpoint.url": keys.as_uri(),
            "sasl.oauthbearer.expected.audience": "kafka",
            "sasl.oauthbearer.expected.issuer": "test",
            "sasl.oauthbearer.clock.skew.seconds": 0,
            f"{prefix}.jaas.config": f"{oauth}.OAuthBearerLoginModule required;",
            f"{prefix}.server.callback.handler.class": f"{oauth}.OAuthBearerValidatorCallbackHandler",
        },
    )


def oauth(url, **changes):
    return {
        "security_protocol": "SASL_PLAINTEXT",
        "sasl_mechanism": "OAUTHBEARER",
        "sasl_username": "tidemine",
        "sasl_password": SECRET,
        "sasl_oauth_token_url": url,
        "sasl_oauth_scope": "kafka",
        "sasl_oauth_extensions": {"logicalCluster": "one"},
    } | changes


@pytest.mark.slow
def test_the_service_outlives_its_tokens_and_does_without_segment_settings(
    managed, endpoint, name, tmp_path, caplog, monkeypatch
):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setattr(endpoint, "seconds", 3)
    address = f"{HOST}:{managed.ports['OAUTH']}"
    kafka = oauth(endpoint.url, bootstrap_servers=address, compression="zstd")
    with closing(Deployment(address, name, tmp_path, MINERS, kafka=kafka)) as service:
        instance = service.start()
        service.send(baskets(10))
        assert service.ask()["transactions"] == 10
        tokens = len(endpoint.issued)
        until(lambda: len(endpoint.issued) >= tokens + 2)
        service.send(baskets(5, seed=1))
        assert service.ask()["transactions"] == 15
        assert instance.metric("checkpoint_failures_total") == 0
        status, said = service.command("check")
        with service.admin() as admin:
            (settings,) = admin.describe_configs([ConfigResource("TOPIC", f"{name}.state")])["topic"].values()
    assert (status, settings.keys()) == (0, {"cleanup.policy", "max.message.bytes"})
    assert not [secret for secret in (SECRET, *endpoint.issued) if secret in caplog.text + said]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"sasl_password": "not it"}, "token endpoint .* refused client tidemine: invalid_client$"),
        ({"sasl_oauth_scope": "other"}, "refused the token of tidemine"),
        ({"path": "/moved", "timeout_seconds": 2}, "status 302; check kafka.sasl_oauth_token_url"),
    ],
)
def test_a_login_that_fails_names_who_refused(managed, endpoint, changes, words):
    stated = oauth(endpoint.url, bootstrap_servers=f"{HOST}:{managed.ports['OAUTH']}") | changes
    stated["sasl_oauth_token_url"] += stated.pop("path", "")
    with pytest.raises(BrokerError, match=words):
        open_admin(KafkaConfig(**stated))


def test_a_token_is_shared_renewed_and_kept_while_the_endpoint_is_away():
    clock, answers = ManualClock(), [Token("first", 100), Token("second", 100)]

    def fetch():
        if not answers:
            raise KafkaConnectionError("away")
        return answers.pop(0)

    tokens, seen = Tokens(fetch, {}, clock), []
    for seconds in (0, 79, 2, 99):
        clock.wait(seconds)
        seen.append(tokens.token())
    assert seen == ["first", "first", "second", "second"]
    clock.wait(2)
    with pytest.raises(KafkaConnectionError):
        tokens.token()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"sasl_oauth_token_url": None}, "needs sasl_oauth_token_url"),
        ({"sasl_oauth_token_url": "http://login.invalid/token"}, "must start with https"),
        ({"sasl_oauth_token_url": f"https://me:{SECRET}@login.invalid/"}, "no user or password"),
        ({"sasl_mechanism": "PLAIN"}, "does not go with sasl_mechanism"),
        ({"sasl_oauth_extensions": {"auth": "x"}}, "sasl_oauth_extensions"),
    ],
)
def test_a_bad_setting_is_named(changes, words):
    with pytest.raises(ValueError, match=words) as raised:
        KafkaConfig(**oauth("https://login.invalid/token") | changes)
    assert SECRET not in str(raised.value)


@pytest.fixture
def sign(monkeypatch, tmp_path):
    """Gives MSK's token for a region. AWS's library sees only what the test sets, and asks no server."""
    for variable in [variable for variable in os.environ if variable.startswith("AWS_")]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for variable in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        (tmp_path / variable).touch()
        monkeypatch.setenv(variable, str(tmp_path / variable))

    def sign(region):
        config = KafkaConfig(
            security_protocol="SASL_SSL", sasl_mechanism="AWS_MSK_IAM", sasl_aws_region=region
        )
        options = security_options(config)
        assert options["sasl_mechanism"] == "OAUTHBEARER"
        return options["sasl_oauth_token_provider"].token()

    return sign


def test_msk_gets_a_token_from_the_signer(sign, monkeypatch):
    with pytest.raises(NoTokenError, match="no AWS credentials"):
        sign("eu-west-1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MADEUP")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    url = base64.urlsafe_b64decode(sign("eu-west-1") + "==").decode()
    query = parse_qs(urlsplit(url).query)
    assert query["Action"] == ["kafka-cluster:Connect"]
    assert query["X-Amz-Credential"][0].split("/")[::2] == ["MADEUP", "eu-west-1", "aws4_request"]


def test_messages_go_with_the_compression_that_is_set(broker, name, tmp_path):
    kafka = {"bootstrap_servers": broker, "compression": "zstd"}
    with closing(Deployment(broker, name, tmp_path, MINERS, kafka=kafka)) as service:
        service.send([b"x" * 1000])
        place = TopicPartition(service.config.input, 0)
        with closing(open_consumer(service.config.kafka, whole_batches=[place.topic])) as consumer:
            consumer.assign([place])
            batch = until(lambda: consumer.poll(timeout_ms=100))[place][0].value
    assert batch.compression_type == batch.CODEC_ZSTD
