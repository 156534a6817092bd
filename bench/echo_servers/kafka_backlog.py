"""A mock Kafka, whose topic `load` has as many events as the argument says. It ends with stdin."""

import json
import sys

from confluent_kafka import Producer

producer = Producer({"test.mock.num.brokers": 1, "log_level": 0, "queue.buffering.max.messages": 0})
count, extra = int(sys.argv[1]), json.loads(sys.argv[2])
for number in range(count):
    event = {"specversion": "1.0", "id": str(number), "source": "/shop", "type": "order", **extra}
    # A new topic has four partitions, each of which keeps 5 MB.
    producer.produce("load", json.dumps({**event, "data": {"sum": number}}), partition=number % 4)
producer.flush()
[broker] = producer.list_topics("load").brokers.values()
print(f"{broker.host}:{broker.port}", flush=True)
sys.stdin.read()
