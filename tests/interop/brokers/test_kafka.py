"""Kafka as a source and a sink, with confluent-kafka and the CloudEvents SDK."""

import json
from base64 import b64decode
from contextlib import closing

import pytest
from cloudevents.core.bindings import kafka as binding
from cloudevents.core.v1.event import CloudEvent
from gateway import ROOT, until

from .mock_kafka import MockKafka
from .secure_front import SecureFront
from .steps import all_events_on, event, events_on, link, metric, publish, request, task_count, until_link

FIXTURE = {"agents/fixture.wasm": ROOT / "target/guests/out/fixture.wasm"}
SOURCE = "[[sources]]\nname = 'orders'\nbroker = 'main'\nfrom = 'orders'\ntopic = 'shop.orders'\n"
SINK = "[[sinks]]\nname = 'audit'\ntopic = 'alerts.>'\nbroker = 'main'\nto = 'out'\n"


def settings(kafka, *tables):
    return f"[brokers.main]\nkafka = ['{kafka.address}']\n" + "".join(tables)


def as_record(message):
    return {"value": message.value, "key": message.key, "headers": dict(message.headers)}


def as_event(record):
    return binding.from_kafka_event(
        binding.KafkaMessage(dict(record.headers()), record.key(), record.value())
    )


def test_events_in_both_modes_and_other_records_reach_the_topic_in_order(serve, kafka):
    attributes = {"type": "order.placed", "source": "/shop", "datacontenttype": "application/json"}
    order = CloudEvent({**attributes, "subject": "größer 東京", "partitionkey": "k"}, {"sum": 12})
    kafka.produce(
        "orders",
        as_record(binding.to_binary_event(order)),
        as_record(binding.to_structured_event(order)),
        {"value": b'{"sum": 12345678901234567891}', "key": b"alice"},
        {"value": b"plain text", "headers": {"empty": None}},
        b"\xff\x00",
        {"value": None, "key": b"gone"},
        json.dumps([event(1, "one"), event(2, "two")]),
        json.dumps({"jsonrpc": "2.0", "method": "notifications/alert", "params": {"level": 3}}),
        json.dumps(request(7, "price/changed", usd=80)),
    )
    gateway = serve(settings=settings(kafka, SOURCE))
    binary, structured, data, text, raw, tombstone, one, two, note, call = events_on(
        gateway, "shop.orders", 10
    )
    for each in binary, structured:
        assert (each["id"], each["data"], each["sourcesubject"]) == (
            order.get_id(),
            {"sum": 12},
            "größer 東京",
        )
    assert (data["data"], data["partitionkey"]) == ({"sum": 12345678901234567891}, "alice")
    assert (text["type"], text["data"], text["datacontenttype"]) == (
        "skep.record",
        "plain text",
        "text/plain",
    )
    assert b64decode(raw["data_base64"]) == b"\xff\x00"
    assert tombstone["partitionkey"] == "gone" and "data" not in tombstone
    assert (one["data"], two["data"]) == ("one", "two")
    assert (note["data"]["params"], call["data"]["params"]) == ({"level": 3}, {"usd": 80})
    until("the group has committed", lambda: kafka.committed("skep.orders", "orders") == 9)


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_batches_are_read(serve, kafka, codec):
    kafka.produce("orders", *[codec * 100] * 20, **{"compression.type": codec})
    gateway = serve(settings=settings(kafka, SOURCE))
    assert [it["data"] for it in events_on(gateway, "shop.orders", 20)] == [codec * 100] * 20


def test_calls_become_tasks_and_their_responses_go_to_the_broker(serve, kafka):
    gateway = serve(files=FIXTURE, settings=settings(kafka, SOURCE, "reply_to = 'out'"), keys={})
    calls = [
        event("a", "echo hi", targetagent="fixture", datacontenttype="text/plain", subject="its/own"),
        request("b", "tools/call", _agentId="fixture", name="add", arguments={"a": 2, "b": 3}),
        request("c", "tools/list", _agentId="fixture"),
        request("d", "message/send", _agentId="fixture", message="confirm Sure?"),
        request("e", "message/send", _agentId="nobody", message="hi"),
    ]
    kafka.produce("orders", *map(json.dumps, calls))
    responses = {
        it.get_extension("collaborationid"): it.get_data() for it in map(as_event, kafka.consume("out", 5))
    }
    assert responses["a"] == "hi"
    assert responses["b"]["result"]["content"][0]["text"] == "5"
    assert "add" in responses["c"]["result"]["tools"][0]["name"]
    assert "unknown agent" in responses["e"]["error"]["message"]
    asked = responses["d"]["result"]
    assert asked["state"] == "INPUT_REQUIRED"
    assert gateway.http.get(f"/a2a/tasks/{asked['taskId']}/details").json()["caller"] == "source:orders"

    kafka.produce("orders", json.dumps(request("f", "message/send", taskId=asked["taskId"], message="yes")))
    assert as_event(kafka.consume("out", 6)[-1]).get_data()["result"]["content"][0]["text"] == "yes"


def test_a_record_that_cannot_be_taken_is_a_dead_letter_and_blocks_nothing(serve, kafka):
    bad = [
        ({"value": b"{", "headers": {"content-type": "application/cloudevents+json"}}, "can't be read"),
        ({"value": b"x", "headers": {"ce_id": "1"}}, "specversion"),
        ({"value": b"x", "headers": {"ce_id": b"\xff"}}, "not UTF-8"),
        ('{"jsonrpc": "2.0"}', "needs a `method`"),
        (json.dumps(event(1, "x", targetagent="fixture")), "may not call"),
        (json.dumps(request(1, "tools/list", _agentId="fixture")), "may not call"),
        (json.dumps(request(1, "task/cancel", taskId="unknown")), "no such task"),
        (json.dumps(request(1, "m", _topic="elsewhere")), "may not publish"),
        (json.dumps(request(1, "m", _topic="skep.replies.orders")), "may not publish"),
        (b"x" * 70_000, "limits.body"),
    ]
    kafka.produce("orders", *[record for record, _ in bad], b"good")
    limits = "agents = ['echo']\n[limits]\nbody = '64KiB'"
    gateway = serve(files=FIXTURE, settings=settings(kafka, SOURCE, limits))
    assert events_on(gateway, "shop.orders", 1)[0]["data"] == "good"
    letters = events_on(gateway, "skep.dead.orders", len(bad))
    for offset, ((_, why), letter) in enumerate(zip(bad, letters, strict=True)):
        assert why in letter["deadreason"] and letter["brokerrecord"].startswith(f"orders/0/{offset}/")
    assert letters[0]["data"] == "{"
    assert task_count(gateway) == 0
    assert metric(gateway, "skep_broker_errors_total") == len(bad)


@pytest.mark.parametrize("mode", ["structured", "binary"])
def test_a_sink_sends_in_order_and_catches_up_after_an_outage(serve, kafka, mode):
    gateway = serve(settings=settings(kafka, SINK, f"mode = '{mode}'\n[topics]\nbackoff = '50ms'"))
    until_link(gateway, "sink", status="online")
    kafka.go_down()
    assert until_link(gateway, "sink", status="offline")["reason"]
    for number in range(20):
        publish(gateway, "alerts.fire", event(number, {"n": number}))
    until_link(gateway, "sink", lag=20)
    assert metric(gateway, "skep_broker_up", "sink") == 0
    kafka.come_up()
    records = kafka.consume("out", 20)
    assert [as_event(it).get_data() for it in records] == [{"n": number} for number in range(20)]
    assert ("ce_id" in dict(records[0].headers()), records[0].key()) == (mode == "binary", b"alerts.fire")
    until_link(gateway, "sink", status="online", lag=0, records=20)


def test_a_source_waits_for_a_broker_that_is_away_and_follows_its_settings(serve, kafka):
    kafka.produce("orders", b"early")
    kafka.go_down()
    gateway = serve(settings=settings(kafka, SOURCE))
    assert until_link(gateway, status="offline")["reason"]
    assert gateway.call("echo", "unharmed")["data"] == "unharmed"
    kafka.come_up()
    until_link(gateway, status="online", lag=0, records=1)
    kafka.go_down()
    until_link(gateway, status="offline")
    kafka.come_up()

    gateway.write("skep.toml", settings(kafka, SOURCE.replace("shop.orders", "moved")))
    until("the settings are reloaded", lambda: "reloaded" in gateway.log)
    kafka.produce("orders", b"late")
    assert [it["data"] for it in events_on(gateway, "moved", 1)] == ["late"]
    assert [it["data"] for it in all_events_on(gateway, "shop.orders")] == ["early"]


def test_a_backlog_for_a_busy_agent_stays_at_the_broker_and_shows_as_lag(serve, kafka):
    files = {**FIXTURE, "agents/fixture.toml": "[limits]\nconcurrency = 1"}
    sleeps = [request(n, "message/send", _agentId="fixture", message="sleep 600000") for n in range(100)]
    kafka.produce("orders", *map(json.dumps, sleeps))
    gateway = serve(files=files, settings=settings(kafka, SOURCE))
    until("the source waits", lambda: task_count(gateway) == 33 and link(gateway).get("reason"))
    assert "wait for their agents" in link(gateway)["reason"]
    until("the lag is known", lambda: link(gateway).get("lag"))
    assert metric(gateway, "skep_broker_lag") >= 67
    assert kafka.committed("skep.orders", "orders") <= 33


def test_the_store_says_where_to_go_on_and_else_the_group_does(serve, kafka):
    kafka.produce("orders", b"first")
    gateway = serve(settings=settings(kafka, SOURCE))
    until("the group has committed", lambda: kafka.committed("skep.orders", "orders") == 1)
    gateway.kill()
    kafka.commit("skep.orders", "orders", 0)
    kafka.produce("orders", b"second")
    gateway.start()
    until("the group has committed", lambda: kafka.committed("skep.orders", "orders") == 2)
    assert [it["data"] for it in all_events_on(gateway, "shop.orders")] == ["first", "second"]
    gateway.kill()

    kafka.produce("orders", b"third")
    without_store = serve(settings=settings(kafka, SOURCE), flags=["--store", "memory"])
    assert events_on(without_store, "shop.orders", 1)[0]["data"] == "third"


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_tls_and_sasl_with_a_password_that_changes(serve, kafka, certificate, mechanism):
    kafka.produce("orders", b"secret order")
    with SecureFront(kafka, certificate, mechanism, "skep", "right-password") as front:
        kafka.advertise(front.port)
        broker = f"[brokers.main]\nkafka = '127.0.0.1:{front.port}'\nsasl = '{mechanism}'\nuser = 'skep'\n"
        broker += "password_file = 'password'\n"
        files = {"password": "wrong-password\n", "ca.pem": certificate.ca}
        gateway = serve(files=files, settings=broker + SOURCE)
        assert "certificate" in until_link(gateway, status="offline")["reason"].lower()

        gateway.write("skep.toml", broker + "ca = 'ca.pem'\n" + SOURCE + SINK)
        until("the password is refused", lambda: "SaslAuthenticationFailed" in link(gateway)["reason"])
        gateway.write("password", "right-password\n")
        assert events_on(gateway, "shop.orders", 1)[0]["data"] == "secret order"
        publish(gateway, "alerts.fire", event(1, "hot"))
        until_link(gateway, "sink", records=1)
        assert "-password" not in gateway.log


def test_an_event_is_not_stored_again_because_another_leader_answers_first_after_a_crash(serve):
    files = {**FIXTURE, "agents/fixture.toml": "[limits]\nconcurrency = 1"}
    with closing(MockKafka(brokers=2)) as kafka:
        kafka.create("orders", partitions=2)
        for partition in 0, 1:
            kafka.set_leader("orders", partition, partition + 1)
        # So many tasks stay queued that the batch is never confirmed.
        tasks = [
            event(n, "sleep 600000", targetagent="fixture", datacontenttype="text/plain") for n in range(40)
        ]
        values = ["first", *map(json.dumps, tasks)]
        kafka.produce("orders", *({"value": value, "partition": 0} for value in values))
        gateway = serve(files=files, settings=settings(kafka, SOURCE))
        events_on(gateway, "shop.orders", 1)
        gateway.kill()

        kafka.produce("orders", {"value": "second", "partition": 1})
        kafka.delay(broker=1, milliseconds=300)
        (gateway.folder / "agents/fixture.toml").unlink()
        gateway.start()
        until_link(gateway, records=42)
        assert sorted(it["data"] for it in all_events_on(gateway, "shop.orders")) == ["first", "second"]
