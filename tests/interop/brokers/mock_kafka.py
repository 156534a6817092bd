"""librdkafka's mock cluster, which speaks Kafka's protocol on loopback, and clients for it.

The Python package has no binding for the cluster's controls, so they are called in its library.
"""

import ctypes
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from uuid import uuid4

import confluent_kafka

LIBRARY = ctypes.CDLL(
    str(next(Path(confluent_kafka.__file__).parents[1].glob("confluent_kafka*/**/librdkafka*")))
)
BROKER = 1


def call(name, result, *arguments):
    function = getattr(LIBRARY, f"rd_kafka_{name}")
    function.restype = result
    return function(*arguments)


class MockKafka:
    """It keeps about 5 MB of each partition."""

    def __init__(self, brokers=1):
        error = ctypes.create_string_buffer(512)
        settings = c_void_p(call("conf_new", c_void_p))
        call("conf_set", c_int, settings, b"log_level", b"0", error, c_size_t(512))
        self._client = c_void_p(call("new", c_void_p, 0, settings, error, c_size_t(512)))
        self._cluster = c_void_p(call("mock_cluster_new", c_void_p, self._client, brokers))
        self.address = call("mock_cluster_bootstraps", c_char_p, self._cluster).decode().split(",")[0]
        self.port = int(self.address.rpartition(":")[2])

    def close(self):
        call("mock_cluster_destroy", None, self._cluster)
        call("destroy", None, self._client)

    def create(self, topic, partitions=1):
        assert call("mock_topic_create", c_int, self._cluster, topic.encode(), partitions, 1) == 0

    def set_leader(self, topic, partition, broker):
        assert call("mock_partition_set_leader", c_int, self._cluster, topic.encode(), partition, broker) == 0

    def delay(self, broker, milliseconds):
        assert call("mock_broker_set_rtt", c_int, self._cluster, broker, milliseconds) == 0

    def go_down(self):
        """Cuts every connection, and takes no new one."""
        assert call("mock_broker_set_down", c_int, self._cluster, BROKER) == 0

    def come_up(self):
        assert call("mock_broker_set_up", c_int, self._cluster, BROKER) == 0

    def advertise(self, port):
        """Tells clients to go on at this port."""
        call("mock_broker_set_host_port", None, self._cluster, BROKER, b"127.0.0.1", port)

    def _settings(self, **more):
        return {"bootstrap.servers": self.address, "log_level": 0, "enable.metrics.push": False, **more}

    def producer(self, **settings):
        quick = {"enable.idempotence": True, "reconnect.backoff.max.ms": 200}
        return confluent_kafka.Producer(self._settings(**quick, **settings))

    def produce(self, topic, *records, **settings):
        """Each record is its value, or a dict of the options of `Producer.produce`."""
        # Nothing is sent before the flush, so a partition gets one batch however slow the loop is.
        producer = self.producer(**{"linger.ms": 30_000}, **settings)
        for record in records:
            producer.produce(topic, **(record if isinstance(record, dict) else {"value": record}))
        assert producer.flush(60) == 0

    def consume(self, topic, count):
        """The first `count` records of a topic that has one partition."""
        consumer = confluent_kafka.Consumer(self._settings(**{"group.id": uuid4().hex}))
        try:
            consumer.assign([confluent_kafka.TopicPartition(topic, 0, confluent_kafka.OFFSET_BEGINNING)])
            records = consumer.consume(count, 60)
        finally:
            consumer.close()
        assert len(records) == count and not any(record.error() for record in records)
        return records

    def committed(self, group, topic, partition=0):
        """The group's offset in the partition, which is negative if it has none."""
        consumer = confluent_kafka.Consumer(self._settings(**{"group.id": group}))
        try:
            return consumer.committed([confluent_kafka.TopicPartition(topic, partition)], 60)[0].offset
        finally:
            consumer.close()

    def commit(self, group, topic, offset):
        consumer = confluent_kafka.Consumer(self._settings(**{"group.id": group}))
        try:
            consumer.commit(offsets=[confluent_kafka.TopicPartition(topic, 0, offset)], asynchronous=False)
        finally:
            consumer.close()
