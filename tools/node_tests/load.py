"""A steady stream of changes for the host to follow, and a measure of how far it falls behind."""

from __future__ import annotations

import base64
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from harness import SECRETS, Cluster, name_of
from waiting import eventually

PARENTS = 20
SECONDS_BETWEEN_CHANGES = 0.5
MOST_CHANGES = 1200

# The chart's default.
LEASE_SECONDS = 15
# A leader that stops gives its runs 1.5 s, and the next one starts its plugins. A Lease takes 10 s or more to expire.
HAND_OVER_SECONDS = 8


class Load:
    """Counts up in one Secret, which authentik-secret copies into a child for each of many parents."""

    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self.cluster = cluster
        self.namespace = namespace
        # The time at which each count was written. The count is the index.
        self.written: list[float] = []
        # The first count that some child still lacks.
        self.awaited = 0
        # The longest time, in seconds, that a count took to reach every child.
        self.longest_gap = 0.0
        # The count that each child was last seen with, by the child's uid.
        self.counts: dict[str, int] = {}

    def create(self) -> None:
        source = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "source", "namespace": self.namespace}}
        parents = [self.parent(f"load-{index}") for index in range(PARENTS)]
        self.cluster.apply({**source, "stringData": {"count": "-1"}}, *parents)
        eventually("the load's children", self.children, lambda children: len(children) == PARENTS)

    def parent(self, name: str) -> dict[str, Any]:
        token = {"secretRef": "source", "key": "count"}
        return {
            "apiVersion": "homelab.mortenolsen.pro/v1",
            "kind": "AuthentikConnection",
            "metadata": {"name": name, "namespace": self.namespace},
            "spec": {"name": {"value": name}, "url": {"value": "https://sso.example.test"}, "token": token},
        }

    def children(self) -> list[Any]:
        return [one for one in self.cluster.api.items(SECRETS, self.namespace) if name_of(one) != "source"]

    def change(self) -> None:
        self.cluster.api.patch(SECRETS, self.namespace, "source", {"stringData": {"count": str(len(self.written))}})
        self.written.append(time.monotonic())

    def observe(self) -> None:
        counts = {one["metadata"]["uid"]: int(base64.b64decode(one["data"]["token"])) for one in self.children()}
        for uid, before in self.counts.items():
            assert uid in counts, "a child was deleted"
            assert counts[uid] >= before, f"a child went back from the count {before} to {counts[uid]}"
        self.counts = counts
        if self.awaited < len(self.written):
            self.longest_gap = max(self.longest_gap, time.monotonic() - self.written[self.awaited])
        self.awaited = min(counts.values()) + 1

    def run(self, stop: threading.Event) -> None:
        for _ in range(MOST_CHANGES):
            self.change()
            is_stopped = stop.wait(SECONDS_BETWEEN_CHANGES)
            self.observe()
            if is_stopped:
                return
        raise AssertionError(f"the test outlasted the load's {MOST_CHANGES} changes")


@contextmanager
def under_load(cluster: Cluster, namespace: str) -> Iterator[Load]:
    """The host is seen to follow the load before the block starts, and again after it ends."""
    load, stop = Load(cluster, namespace), threading.Event()
    load.create()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(load.run, stop)

        def await_next_change() -> None:
            count = len(load.written)
            eventually(f"the count {count} in every child", lambda: running.done() or load.awaited > count)

        try:
            await_next_change()
            yield load
            await_next_change()
        finally:
            stop.set()
        running.result()
    print(f"the longest gap was {load.longest_gap:.1f} s ... ", end="", flush=True)
