"""Nothing is lost and no vote is counted twice, whatever dies. MEMSTREAM_TEST_SEED picks another run."""

import os
from contextlib import ExitStack

import pytest

from memstream.local.kafka import KafkaCluster
from memstream.local.postgres import Postgres
from tests.chaos.harness import run_chaos
from tests.support.services import CACHE, launched_services

SEED = int(os.environ.get("MEMSTREAM_TEST_SEED", "1"))
SHORT = {"messages": 600, "users": 12, "rounds": 1, "partitions": 2}
LONG = {"messages": 10_000, "users": 200, "rounds": 2, "partitions": 4}


@pytest.mark.parametrize("size", [SHORT, pytest.param(LONG, marks=pytest.mark.long)], ids=["short", "long"])
def test_faults_change_nothing(tmp_path, size):
    with launched_services(tmp_path) as services:
        run_chaos(tmp_path, [services.kafka], services.postgres, seed=SEED, **size)


@pytest.mark.long
def test_faults_change_nothing_on_three_brokers(tmp_path):
    cluster, postgres = KafkaCluster(tmp_path / "kafka", CACHE), Postgres(tmp_path / "postgres", CACHE)
    with ExitStack() as cleanup:
        cleanup.callback(cluster.kill)
        cleanup.callback(postgres.stop)
        cluster.start()
        postgres.start()
        run_chaos(tmp_path, cluster.brokers, postgres, seed=SEED, **LONG)
