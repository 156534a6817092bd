"""Runs the chosen parts, prints a table, and exits with 1 if a target is missed."""

import argparse
import sys
from collections.abc import Callable, Iterator

from . import (
    bus,
    cluster,
    crowds,
    journal,
    languages,
    large,
    mixed,
    neighbour,
    operations,
    peers,
    sandbox,
    standards,
    store,
    systems,
)
from .figure import Figure

PARTS: dict[str, Callable[[], Iterator[Figure]]] = {
    "throughput": sandbox.throughput,
    "latency": sandbox.latency,
    "peers": peers.peers,
    "large": large.large,
    "streams": sandbox.streams,
    "agents": crowds.agents,
    "overload": crowds.overload,
    "default-queue": crowds.default_queue,
    "footprint": sandbox.footprint,
    "isolation": sandbox.isolation,
    "neighbour": neighbour.neighbour,
    "languages": languages.languages,
    "bus": bus.bus,
    "standards": standards.standards,
    "grpc": systems.grpc,
    "mcp-server": systems.mcp_server,
    "kafka": systems.kafka,
    "operations": operations.operations,
    "cluster": cluster.cluster,
    "writes": store.writes,
    "waiting": journal.waiting,
    "replay": journal.replay,
    "scale": store.scale,
    "soak": store.soak,
    "mixed": mixed.mixed,
}
# What runs when no part is named. It takes under 10 minutes.
QUICK = ["throughput", "latency", "peers", "large", "overload", "default-queue", "footprint"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    choices = f"`all`, or any of {', '.join(PARTS)}; default: {' '.join(QUICK)}"
    parser.add_argument("parts", nargs="*", metavar="PART", help=choices)
    named = parser.parse_args().parts
    parts = list(PARTS) if named == ["all"] else named or QUICK
    if unknown := [part for part in parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]}; choose from {', '.join(PARTS)}")
    print("| Measure | Result | Target | Detail |\n| --- | --- | --- | --- |", flush=True)
    missed = False
    for part in parts:
        for figure in PARTS[part]():
            print(figure.row(), flush=True)
            missed |= figure.missed
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
