"""Peers that are silent or strict, and records that kafka-python stumbles on."""

import ssl
import struct
from contextlib import closing, suppress

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from kafka import TopicPartition
from kafka.record import MemoryRecords, MemoryRecordsBuilder
from kafka.record.util import calc_crc32c

from tests.service.on_kafka import Process
from tests.service.peers import address_of, silent_peer
from tidemine_service.config.kafka import KafkaConfig
from tidemine_service.kafka.connection import BrokerError, open_admin, open_consumer
from tidemine_service.kafka.security import security_options


def test_a_silent_bootstrap_server_fails_no_connection(broker):
    with silent_peer() as first, silent_peer() as second:
        servers = [address_of(first), broker, address_of(second)]
        for _ in range(6):
            with open_admin(KafkaConfig(bootstrap_servers=servers)) as admin:
                assert admin.describe_cluster()["brokers"]


def test_a_silent_tls_peer_is_given_up_on():
    with silent_peer() as peer:
        config = KafkaConfig(bootstrap_servers=address_of(peer), security_protocol="SSL", timeout_seconds=0.2)
        with pytest.raises(BrokerError, match=f"cannot reach Kafka at {address_of(peer)}"):
            open_admin(config)


def test_sigterm_stops_the_service_in_the_middle_of_a_handshake(tmp_path):
    with silent_peer() as peer:
        (path := tmp_path / "tidemine.toml").write_text(
            f'http.port = 0\n[kafka]\nbootstrap_servers = "{address_of(peer)}"\nsecurity_protocol = "SSL"\n'
            'timeout_seconds = 300\n[miners.m]\nalgorithm = "hui"\nwindow_batches = 1\n'
        )
        instance = Process(path, 0)
        try:
            with peer.accept()[0]:
                assert instance.stop() == 0
        finally:
            instance.kill()


def test_a_transaction_marker_that_compaction_emptied_is_passed_over(broker):
    builder = MemoryRecordsBuilder(
        2, 0, 1000, transactional=True, producer_id=7, producer_epoch=0, base_sequence=0
    )
    builder.append(0, b"key", b"value")
    builder.close()
    whole = builder.buffer()
    # What the log cleaner leaves of a marker: a batch's header, marked as control, with no records.
    marker = bytearray(whole[:61])
    struct.pack_into(">qi", marker, 0, 1, len(marker) - 12)
    struct.pack_into(">h", marker, 21, 0x30)
    struct.pack_into(">i", marker, 57, 0)
    struct.pack_into(">I", marker, 17, calc_crc32c(bytes(marker[21:])))
    with closing(open_consumer(KafkaConfig(bootstrap_servers=broker))) as consumer:
        fetched = consumer._fetcher.PartitionRecords(
            0, TopicPartition("state", 0), MemoryRecords(bytes(whole + marker)), isolation_level=1
        )
        assert [record.value for record in fetched.take()] == [b"value"]
    assert fetched.next_fetch_offset == 2


@pytest.fixture
def plain_authority(tmp_path):
    """An authority as `openssl req -x509` makes it, with no key usage. Returns it, and its file."""
    proper = trustme.CA()
    key = serialization.load_pem_private_key(proper.private_key_pem.bytes(), None)
    old = x509.load_pem_x509_certificate(proper.cert_pem.bytes())
    builder = x509.CertificateBuilder(
        old.issuer, old.subject, key.public_key(), 1, old.not_valid_before_utc, old.not_valid_after_utc
    ).add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
    path = tmp_path / "ca.pem"
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))
    return proper, path


def shake_hands(client, certificate, host):
    server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(server)
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = [client.wrap_bio(down, up, server_hostname=host), server.wrap_bio(up, down, server_side=True)]
    for end in ends * 3:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    return ends[0].getpeercert()


def test_a_plain_authority_is_trusted_on_python_3_13_and_nothing_else_is(plain_authority, monkeypatch):
    def as_from_3_13(*arguments, default=ssl.create_default_context, **options):
        context = default(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_from_3_13)
    authority, path = plain_authority
    context = security_options(KafkaConfig(security_protocol="SSL", ssl_cafile=path))["ssl_context"]
    assert shake_hands(context, authority.issue_cert("127.0.0.1"), "127.0.0.1")
    for certificate, words in (
        (authority.issue_cert("localhost"), "mismatch"),
        (trustme.CA().issue_cert("127.0.0.1"), "issuer"),
    ):
        with pytest.raises(ssl.SSLCertVerificationError, match=words):
            shake_hands(context, certificate, "127.0.0.1")
