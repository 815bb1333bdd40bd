"""The authentik-secret job: many connections, each with a source Secret of its own."""

from __future__ import annotations

import base64
import json
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rig import REPOSITORY, Client, Process

from control_plane import control_plane
from processes import running

SECRETS = "/api/v1/namespaces/default/secrets"
CONNECTIONS = "/apis/homelab.mortenolsen.pro/v1/namespaces/default/authentikconnections"
CRD = REPOSITORY / "crds/homelab.mortenolsen.pro_authentikconnections.yaml"

Figures = dict[str, float]


@dataclass(frozen=True)
class Job:
    client: Client
    kubeconfig: Path

    @contextmanager
    def controller(self, command: Sequence[str | Path]) -> Iterator[Process]:
        log = self.client.plane.folder / "log"
        log.unlink(missing_ok=True)
        with running(["env", f"KUBECONFIG={self.kubeconfig}", *command], log) as process:
            try:
                yield Process(process, log)
            except (TimeoutError, ChildProcessError) as error:
                # By a list, which tells a controller that has stalled from a watch that has.
                ready = json.dumps(Client(self.client.plane).send("GET", CONNECTIONS)).count('"Reconciled"')
                state = f"{error}, with {ready} connections Ready and exit status {process.poll()}"
                sys.exit(f"Waiting for {command[0]}: {state}. The end of its log:\n{log.read_text()[-3000:]}")

    def add_connections(self, count: int) -> None:
        sources = ({"metadata": {"name": f"source-{i}"}, "stringData": {"token": f"token-{i}"}} for i in range(count))
        self.client.create_all(SECRETS, sources)
        self.client.create_all(CONNECTIONS, map(connection, range(count)))

    def add_unrelated_secrets(self) -> None:
        self.client.send("POST", "/api/v1/namespaces", {"metadata": {"name": "unrelated"}})
        secrets = ({"metadata": {"name": f"s{i}"}, "stringData": {"k": "x" * 32_000}} for i in range(3000))
        self.client.create_all("/api/v1/namespaces/unrelated/secrets", secrets)

    @contextmanager
    def converged(self, command: Sequence[str | Path], count: int, figures: Figures) -> Iterator[Process]:
        """Starts the controller, and notes what it takes until `count` connections are Ready."""
        changes, started = self.client.watch(CONNECTIONS), time.monotonic()
        with self.controller(command) as process:
            for _ in range(count):
                next(line for line in changes if b'"Reconciled"' in line)
            figures.update(start=time.monotonic() - started, cpu=process.cpu_seconds())
            del changes
            process.settle()
            figures.update(memory=process.resident_megabytes(), heap=process.heap_megabytes())
            yield process

    def rotation_milliseconds(self, rotations: int = 200) -> float:
        changes, times = self.client.watch(SECRETS), []
        for index in range(rotations):
            token = base64.b64encode(f"rotated-{time.monotonic_ns()}".encode())
            started = time.monotonic()
            self.client.send("PATCH", f"{SECRETS}/source-{index}", {"data": {"token": token.decode()}})
            next(line for line in changes if token in line and b"-authentik-server" in line)
            times.append(time.monotonic() - started)
            time.sleep(0.01)
        return statistics.median(times) * 1000


def connection(index: int) -> dict[str, object]:
    spec = {
        "name": {"value": f"c{index}"},
        "url": {"value": "https://sso.example.test"},
        "token": {"secretRef": f"source-{index}", "key": "token"},
    }
    kind = {"apiVersion": "homelab.mortenolsen.pro/v1", "kind": "AuthentikConnection"}
    return {**kind, "metadata": {"name": f"c{index}"}, "spec": spec}


@contextmanager
def fresh_job() -> Iterator[Job]:
    with control_plane([CRD]) as plane:
        client = Client(plane)
        yield Job(client, client.account_kubeconfig())
