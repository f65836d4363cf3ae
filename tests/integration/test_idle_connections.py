"""A connection to Kafka that has fallen idle holds nothing of its last response."""

import asyncio
import gc

from aiokafka.conn import create_conn
from aiokafka.protocol.metadata import MetadataRequest

import memstream.stream.faust_patches  # noqa: F401


def test_a_response_is_let_go_once_it_has_been_handled(services):
    host, port = services.kafka.split(":")

    async def ask():
        connection = await create_conn(host, int(port))
        response = await connection.send(MetadataRequest([]))
        held = gc.get_referents(connection._read_task.get_coro())
        connection.close()
        return response, held

    response, held = asyncio.run(ask())
    assert response.brokers[0][1] == host
    assert [each for each in held if isinstance(each, bytes) and host.encode() in each] == []
