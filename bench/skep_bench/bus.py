"""Topics and batches, with the default store."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from .figure import Figure
from .load import ROUNDS, Load, Throughput, milliseconds, post, wrk
from .servers import FIXTURE, Server, floor, skep
from .subscribers import EACH, LAST, Reading, read_to_last, subscribed

TOPIC = "prices"
STALLED = 1000
LIVE = 100
SECONDS = 2
# Megabytes for each subscriber, which is more than the buffers on its way can hold.
EVENTS_TO_STALL = 10_000


def _event(mark: str) -> object:
    return {"jsonrpc": "2.0", "id": 1, "method": "price/changed", "params": {"_topic": TOPIC, "mark": mark}}


def _publish_one(server: Server, mark: str) -> int:
    return int(server.request("/a2a/rpc", _event(mark))["result"]["offset"])


def _publish(server: Server, connections: int) -> Load:
    first = _publish_one(server, EACH)
    load = post(server, "/a2a/rpc", _event(EACH), SECONDS, connections)
    # A JSON-RPC error is a 200 too, so wrk alone would count it.
    if _publish_one(server, EACH) - first < load.requests:
        raise RuntimeError("some events were refused")
    return load


def _stalled() -> Iterator[Figure]:
    with skep({}) as alone, skep({}) as beside, subscribed(beside, TOPIC, STALLED, stalled=True):
        for server in (alone, beside):
            published = 0
            while published < EVENTS_TO_STALL:
                published += _publish(server, 8).requests
        early = beside.megabytes()
        rounds = [(_publish(alone, 8), _publish(beside, 8)) for _ in range(ROUNDS)]
        late, without = beside.megabytes(), alone.megabytes()
        if beside.open_files() < STALLED:
            raise RuntimeError("the gateway dropped stalled subscribers")

    none, stalled = (
        f"{median(load.p50_ms for load in loads):.2g} ms (p99 {median(load.p99_ms for load in loads):.2g})"
        for loads in zip(*rounds, strict=True)
    )
    ratio = median(slow.p50_ms / fast.p50_ms for fast, slow in rounds)
    name = f"Publish at p50, {STALLED:,} stalled subscribers against none"
    yield Figure(name, ratio, "times", at_most=1.5, note=f"{stalled} against {none}")
    events = sum(load.requests for _, load in rounds)
    note = f"{early:.0f} MB, then {late:.0f} MB after {events:,} more events; {without:.0f} MB with none"
    yield Figure("Memory while they stall, end against start", late / early, "times", at_most=1.15, note=note)


def _deliver(server: Server) -> Reading:
    """Timed until every subscriber has every event, so one that falls behind lowers the rate."""
    with subscribed(server, TOPIC, LIVE) as streams, ThreadPoolExecutor() as background:
        reader = background.submit(read_to_last, streams)
        load = _publish(server, 64)
        _publish_one(server, LAST)
        reading = reader.result()
    if min(reading.counts) < load.requests:
        raise RuntimeError(f"a subscriber got {min(reading.counts):,} of {load.requests:,} events")
    return reading


def _live() -> Iterator[Figure]:
    with floor() as bare, skep({}) as server:
        wrk(bare, 1)
        rounds = [(wrk(bare, SECONDS).rate, _deliver(server)) for _ in range(ROUNDS)]
    rates = [(sum(reading.counts) / reading.seconds, floor_rate) for floor_rate, reading in rounds]
    own, floor_rates = zip(*rates, strict=True)
    result = Throughput(median(own), median(floor_rates), median(a / b for a, b in rates))
    busy = median(reading.cpu_seconds / reading.seconds for _, reading in rounds)
    note = f"{result}; the reader took {busy:.0%} of a core"
    yield Figure(
        f"Deliveries to {LIVE} live subscribers", result.share, "times the floor", at_least=2, note=note
    )


def _batch() -> Iterator[Figure]:
    params = {"_agentId": "fixture", "message": "sleep 100"}
    batch = [{"jsonrpc": "2.0", "id": id, "method": "message/send", "params": params} for id in range(100)]
    with skep({"agents/fixture.wasm": FIXTURE}) as server:

        def run() -> None:
            replies = server.request("/a2a/rpc", batch)
            if [reply.get("result", {}).get("state") for reply in replies] != ["COMPLETED"] * len(batch):
                raise RuntimeError("some of the batch's tasks failed")

        took = milliseconds(run, 9)
    yield Figure("A batch of 100 tasks that each sleep 100 ms", took, "ms", at_most=300)


def bus() -> Iterator[Figure]:
    yield from _stalled()
    yield from _live()
    yield from _batch()
