"""A Kafka that demands TLS and SCRAM, and what a worker says when its settings are wrong."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from psycopg.conninfo import make_conninfo

from memstream.local.kafka import Kafka
from tests.support.installation import Installation, eventually
from tests.support.services import CACHE, Addresses

PASSWORD = "only-for-this-test"
WRONG = "not-the-password"


def self_signed():
    """A PEM key, and its certificate for the loopback address."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test broker")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private.decode(), certificate.public_bytes(pem).decode()


@pytest.fixture(scope="module")
def secured(services, tmp_path_factory):
    folder, (key, certificate) = tmp_path_factory.mktemp("secured"), self_signed()
    (folder / "trusted.pem").write_text(certificate)
    kafka = Kafka(
        folder / "kafka",
        CACHE,
        security_protocol="SASL_SSL",
        properties={
            "ssl.keystore.type": "PEM",
            "ssl.keystore.key": key,
            "ssl.keystore.certificate.chain": certificate,
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.client.scram-sha-512.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
        },
        format_arguments=["--add-scram", f"SCRAM-SHA-512=[name=memstream,password={PASSWORD}]"],
    )
    installed = Installation(
        Addresses(kafka.bootstrap, services.postgres),
        folder,
        MEMSTREAM_KAFKA_SECURITY_PROTOCOL="SASL_SSL",
        MEMSTREAM_KAFKA_SASL_MECHANISM="SCRAM-SHA-512",
        MEMSTREAM_KAFKA_USERNAME="memstream",
        MEMSTREAM_KAFKA_PASSWORD=PASSWORD,
        MEMSTREAM_KAFKA_CA_FILE=str(folder / "trusted.pem"),
    )
    try:
        kafka.start()
        with closing(installed):
            yield installed.start()
    finally:
        kafka.kill()
        installed.drop_database()


def refusal(installed, **environment):
    """What a worker says as it stops for want of an operator."""
    worker = installed.spawn("worker", "intake", **environment)
    assert worker.wait(120) == 78, worker.log.read_text()
    said = " ".join(worker.log.read_text().split())
    assert WRONG not in said
    assert "Traceback" not in said
    return said


def test_the_whole_pipeline_runs_over_tls_with_scram(secured):
    secured.say("ana", "I'm allergic to sesame", {"type": "session_end"})
    assert secured.values("ana") == ["sesame"]
    reply = json.loads(secured.cli("recall", "What am I allergic to?", "--user", "ana", "--json").stdout)
    assert "sesame" in reply["stable"] + reply["volatile"]
    secured.cli("replay", "--verify")
    assert PASSWORD not in secured.logs()


def test_a_wrong_kafka_password_stops_a_worker_and_shows_in_status(secured):
    assert "refused the login" in refusal(secured, MEMSTREAM_KAFKA_PASSWORD=WRONG)
    status = secured.cli("status", "--json", check=False, MEMSTREAM_KAFKA_PASSWORD=WRONG)
    assert "MEMSTREAM_KAFKA_USERNAME" in json.loads(status.stdout)["problems"][0]


def test_an_untrusted_certificate_stops_a_worker(secured, tmp_path):
    (other := tmp_path / "other.pem").write_text(self_signed()[1])
    assert "is not trusted" in refusal(secured, MEMSTREAM_KAFKA_CA_FILE=str(other))


def test_a_worker_that_speaks_the_wrong_protocol_names_the_setting(secured):
    worker = secured.spawn("worker", "intake", MEMSTREAM_KAFKA_SECURITY_PROTOCOL="PLAINTEXT")
    eventually(lambda: "MEMSTREAM_KAFKA_SECURITY_PROTOCOL" in worker.log.read_text(), 120)
    worker.kill()


def test_a_wrong_postgres_password_stops_a_worker(secured):
    dsn = make_conninfo(secured.addresses.postgres, password=WRONG)
    assert "password authentication failed" in refusal(secured, MEMSTREAM_POSTGRES=dsn)


def test_a_partition_count_that_does_not_match_stops_a_worker(secured):
    assert "has 2 partitions, and 3 are expected" in refusal(secured, MEMSTREAM_PARTITIONS="3")
