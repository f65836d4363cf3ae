"""How to reach Kafka, and what its errors mean to us."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from aiokafka import errors

from memstream.core.errors import Misconfigured, Unavailable
from memstream.settings import Settings

_FOR_AN_OPERATOR = (
    errors.AuthenticationFailedError,
    errors.SaslAuthenticationFailed,
    errors.UnsupportedSaslMechanismError,
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.MessageSizeTooLargeError,
    errors.InvalidReplicationFactorError,
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
)


@contextmanager
def kafka_errors() -> Iterator[None]:
    try:
        yield
    except _FOR_AN_OPERATOR as error:
        raise Misconfigured(f"Kafka: {error}") from error
    except (errors.KafkaError, TimeoutError, ConnectionError) as error:
        raise Unavailable(f"Kafka is unavailable: {str(error) or 'it did not answer in time'}") from error


def ssl_context(settings: Settings) -> ssl.SSLContext | None:
    if not settings.kafka_security_protocol.endswith("SSL"):
        return None
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        if settings.kafka_cert_file:
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file)
    except OSError as error:
        raise Misconfigured(f"MEMSTREAM_KAFKA_CA_FILE, _CERT_FILE or _KEY_FILE: {error}") from error
    return context


def client_options(settings: Settings) -> dict[str, Any]:
    """What every aiokafka client is given."""
    if not settings.kafka:
        raise Misconfigured("no Kafka: run `memstream up`, or set MEMSTREAM_KAFKA")
    options: dict[str, Any] = {
        "bootstrap_servers": [server.strip() for server in settings.kafka.split(",")],
        "client_id": "memstream",
        "security_protocol": settings.kafka_security_protocol,
        "ssl_context": ssl_context(settings),
    }
    if settings.kafka_security_protocol.startswith("SASL"):
        if not (settings.kafka_username and settings.kafka_password):
            raise Misconfigured("SASL needs MEMSTREAM_KAFKA_USERNAME and MEMSTREAM_KAFKA_PASSWORD")
        options["sasl_mechanism"] = settings.kafka_sasl_mechanism
        options["sasl_plain_username"] = settings.kafka_username
        options["sasl_plain_password"] = settings.kafka_password.get_secret_value()
    return options
