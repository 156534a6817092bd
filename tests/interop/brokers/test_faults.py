"""Kills the gateway and cuts its link to Kafka under load. Every record must count exactly once.

SKEP_FAULTS says how many faults there are.
"""

import json
import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from gateway import until

from .steps import all_events_on, all_tasks, event, link, until_link
from .test_kafka import SOURCE, settings

FAULTS = int(os.environ.get("SKEP_FAULTS", 6))
PARTITIONS = 4
KEEP_ALL = "[tasks]\nmax_finished = 10000000\n"


def produce_until(stop, kafka):
    """Of each five rounds over the partitions, the first is tasks. Gives how many records there were."""
    producer, number = kafka.producer(), 0
    while not stop.is_set():
        for _ in range(10 * PARTITIONS):
            target = {"targetagent": "echo"} if is_task(number) else {}
            producer.produce(
                "load", json.dumps(event(number, number, **target)), partition=number % PARTITIONS
            )
            number += 1
        assert producer.flush(120) == 0
        stop.wait(0.05)
    return number


def is_task(number):
    return number // PARTITIONS % 5 == 0


def completed_count(gateway):
    """It reads every page, since a list's `total` stops counting past 10,000."""
    return sum(task["state"] == "COMPLETED" for task in all_tasks(gateway))


def newest_task(gateway):
    return [task["taskId"] for task in gateway.http.get("/a2a/tasks", params={"limit": 1}).json()["tasks"]]


def check_each_counts_once(gateway, count):
    tasks = [number for number in range(count) if is_task(number)]
    until("the tasks have ended", lambda: completed_count(gateway) >= len(tasks))
    messages = Counter(
        int(gateway.http.get(f"/a2a/tasks/{task['taskId']}").json()["result"]) for task in all_tasks(gateway)
    )
    assert messages == Counter(tasks)
    events = [it["data"] for it in all_events_on(gateway, "shop.orders")]
    for partition in range(PARTITIONS):
        sent = [number for number in range(partition, count, PARTITIONS) if not is_task(number)]
        assert [number for number in events if number % PARTITIONS == partition] == sent


def until_all_is_committed(kafka, count):
    """The backlog grows with each fault, so only a stall has a time limit."""

    def committed():
        return sum(kafka.committed("skep.orders", "load", it) for it in range(PARTITIONS))

    while (reached := committed()) < count:
        until("more is read", lambda: committed() > reached)
    assert reached == count


def until_busy(gateways, chance):
    """Waits for a gateway to take some more records, and gives it."""
    before = {gateway: link(gateway)["records"] for gateway in gateways}
    more = chance.randrange(1, 200)
    return until(
        "records are taken",
        lambda: next((it for it in gateways if link(it)["records"] >= before[it] + more), None),
    )


@pytest.mark.timeout(120 + 30 * FAULTS)
@pytest.mark.parametrize("nodes", [1, 2], ids=["alone", "cluster"])
def test_every_record_gives_exactly_one_task_or_event(request, serve, kafka, nodes):
    kafka.create("load", PARTITIONS)
    flags = ["--store", request.getfixturevalue("nats")] if nodes > 1 else []
    text = settings(kafka, SOURCE.replace("from = 'orders'", "from = 'load'"), KEEP_ALL)
    files = {"agents/echo.toml": "idempotent = true"}
    gateways = [serve(settings=text, files=files, flags=flags) for _ in range(nodes)]
    chance, stop = random.Random(18), Event()
    with ThreadPoolExecutor(1) as pool:
        produced = pool.submit(produce_until, stop, kafka)
        try:
            for fault in range(FAULTS // nodes):
                reader = until_busy(gateways, chance)
                if fault % 3 == 1:
                    kafka.go_down()
                    until_link(reader, status="offline")
                    kafka.come_up()
                    continue
                # A batch is confirmed only at its end, so this kills it with some of one stored.
                stored = newest_task(reader)
                until("a task is stored", lambda: newest_task(reader) != stored)  # noqa: B023
                reader.kill()
                reader.start()
            until_busy(gateways, chance)
        finally:
            stop.set()
        count = produced.result()
    until_all_is_committed(kafka, count)
    until("all but one stand by", lambda: sum(link(it)["status"] != "standby" for it in gateways) == 1)
    check_each_counts_once(gateways[0], count)
