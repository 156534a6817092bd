from contextlib import closing

import pytest

pytest.register_assert_rewrite("brokers.steps", "brokers.mock_kafka")

from .mock_kafka import MockKafka  # noqa: E402


@pytest.fixture
def kafka():
    with closing(MockKafka()) as cluster:
        cluster.create("orders")
        cluster.create("out")
        yield cluster
