"""`make bench-http`: plugins that read from an outside service, beside a kube-rs controller with the same client."""

from __future__ import annotations

import argparse
import asyncio
import json
import statistics
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from alone import PLUGINS, PUPPETS, Tenon, add_plugin, store_module, wait_active
from job import Figures, Job, fresh_job
from rig import REPOSITORY

from processes import exit_on_signals, wait_until

OBJECTS = 2000
# Long enough that no poll falls into the start, which is measured by itself.
INTERVAL = 20
VAULT_SECRETS = "/apis/examples.tenon.dev/v1/namespaces/default/vaultsecrets"
ROWS = {
    "start": "Start until all are Ready (s)",
    "cpu": "CPU for that (s)",
    "poll": "CPU for the next poll of every object (s)",
    "total": "CPU for both (s)",
    "memory": "Resident memory after both (MB)",
    "requests": "Requests for each object",
}


class Server:
    """Answers as Vault does, after `delay` seconds. It notes when each request came."""

    def __init__(self, delay: float = 0) -> None:
        self.delay = delay
        self.requests: list[float] = []
        self.loop = asyncio.new_event_loop()
        server = self.loop.run_until_complete(asyncio.start_server(self.serve, "127.0.0.1", 0, backlog=1024))
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
                self.requests.append(time.monotonic())
                await asyncio.sleep(self.delay)
                data = {"data": {"password": f"password-of-{path}"}, "metadata": {"version": 1}}
                body = json.dumps({"request_id": str(uuid.uuid4()), "data": data})
                headers = f"Content-Type: application/json\r\nContent-Length: {len(body)}"
                writer.write(f"HTTP/1.1 200 OK\r\n{headers}\r\n\r\n{body}".encode())
        writer.close()

    def wait_for(self, count: int) -> None:
        wait_until(f"{count} requests", lambda: len(self.requests) >= count, 600)


@contextmanager
def vault_job(tenon: Tenon | None, server: Server, interval: int, paths: Sequence[str]) -> Iterator[Job]:
    """With `tenon`, the plugin of examples/vault is the only one that is installed."""
    with fresh_job() as job:
        job.client.plane.run_kubectl("apply", "-f", REPOSITORY / "examples/vault/crds")
        job.client.plane.run_kubectl("wait", "--for=condition=Established", "crd", "--all")
        if tenon:
            tenon.install(job)
            job.client.send("DELETE", PLUGINS)
            token = {"metadata": {"name": "vault"}, "stringData": {"token": "the-token"}}
            job.client.send("POST", "/api/v1/namespaces/tenon-system/secrets", token)
            store_module(job, "vault", tenon.puppet.with_name("vault.wasm").read_bytes())
            command = ["create", "--dry-run=client", "-ojson", "-f", f"{REPOSITORY}/examples/vault/plugin.yaml"]
            plugin = json.loads(job.client.plane.run_kubectl(*command))
            plugin["spec"]["endpoints"][0].update(url=server.url, interval=f"{interval}s", requestsPerSecond=100_000)
            job.client.send("POST", PLUGINS, plugin)
        kind = {"apiVersion": "examples.tenon.dev/v1", "kind": "VaultSecret"}
        objects = ({**kind, "metadata": {"name": f"s{i}"}, "spec": {"path": path}} for i, path in enumerate(paths))
        job.client.create_all(VAULT_SECRETS, objects)
        yield job


def own_urls(tenon: Tenon | None, baseline: Sequence[str | Path]) -> Figures:
    server = Server()
    with vault_job(tenon, server, INTERVAL, [f"p{index}" for index in range(OBJECTS)]) as job:
        changes, started = job.client.watch(VAULT_SECRETS), time.monotonic()
        with job.controller(tenon.command if tenon else [*baseline, server.url, str(INTERVAL)]) as process:
            for _ in range(OBJECTS):
                next(line for line in changes if b'"Reconciled"' in line)
            figures = {"start": time.monotonic() - started}
            del changes
            process.settle()
            figures["cpu"] = process.cpu_seconds()
            server.wait_for(len(server.requests) + OBJECTS)
            process.settle()
            figures.update(total=process.cpu_seconds(), memory=process.resident_megabytes())
            return {**figures, "poll": figures["total"] - figures["cpu"], "requests": len(server.requests) / OBJECTS}


def one_url(tenon: Tenon) -> Iterator[tuple[str, float]]:
    server, interval = Server(), 5
    with vault_job(tenon, server, interval, ["shared"] * OBJECTS) as job, job.controller(tenon.command):
        server.wait_for(10)
    gaps = [later - earlier for earlier, later in zip(server.requests, server.requests[1:])]
    yield "2,000 objects that read one URL: the shortest time between two requests, in intervals", min(gaps) / interval
    yield "The longest", max(gaps) / interval


def beside_a_slow_server(tenon: Tenon) -> Iterator[tuple[str, float]]:
    quick, slow = Server(), Server(delay=5)

    def puppet(name: str, endpoint: str, text: str) -> dict[str, Any]:
        child = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"text": text}}
        script = [["read", [endpoint, f"GET /{name}/{text}"], "reply"], ["apply", child]]
        return {
            "apiVersion": "test.tenon.dev/v1",
            "kind": "Puppet",
            "metadata": {"name": name},
            "spec": {"script": script},
        }

    def latencies(prefix: str) -> list[float]:
        changes, times = job.client.watch("/api/v1/namespaces/default/configmaps"), []
        for index in range(600):
            text, started = f"{prefix}-{index}-", time.monotonic()
            job.client.send("PATCH", f"{PUPPETS}/quick", puppet("quick", "quick", text))
            next(line for line in changes if text.encode() in line)
            times.append(time.monotonic() - started)
            time.sleep(0.02)
        return times

    with fresh_job() as job:
        tenon.install(job)
        job.client.plane.run_kubectl("apply", "-f", REPOSITORY / "host/e2e/crds")
        shared = {"read": ["GET /**"], "requestsPerSecond": 1000}
        endpoints = [
            {"name": "quick", "url": quick.url, **shared},
            {"name": "slow", "url": slow.url, "interval": "1s", **shared},
        ]
        rights = {"grants": [{"kind": "ConfigMap", "access": "write"}], "endpoints": endpoints}
        add_plugin(job, "reader", tenon.puppet.read_bytes(), "Puppet", rights)
        with job.controller(tenon.command) as process:
            wait_active(process, 6)
            job.client.send("POST", PUPPETS, puppet("quick", "quick", "first"))
            process.settle()
            calm = latencies("calm")
            job.client.create_all(PUPPETS, (puppet(f"slow-{index}", "slow", "any") for index in range(100)))
            slow.wait_for(100)
            busy = latencies("busy")
    title = "Latency while 100 objects wait for a server that takes 5 s, against without"
    yield f"{title}: median", statistics.median(busy) / statistics.median(calm)
    yield (
        "The same for the slowest twentieth",
        statistics.quantiles(busy, n=20)[-1] / statistics.quantiles(calm, n=20)[-1],
    )


def with_no_endpoints(tenon: Tenon, other: Path, rounds: int) -> Iterator[tuple[str, float]]:
    """The job of `make bench`, under this binary and under another."""
    both = [tenon, Tenon(other.resolve().parent, tenon.cache / "other")]
    both[1].warm_cache()
    runs: list[list[Figures]] = [[], []]
    for number in range(rounds):
        for index in (1, 0) if number % 2 else (0, 1):
            runs[index].append({})
            with fresh_job() as job:
                both[index].install(job)
                job.add_connections(OBJECTS)
                with job.converged(both[index].command, OBJECTS, runs[index][-1]):
                    print(both[index].release, json.dumps(runs[index][-1]), file=sys.stderr)
    for key, title in {"cpu": "CPU", "memory": "resident memory"}.items():
        ours, theirs = (statistics.median(run[key] for run in each) for each in runs)
        yield f"A Plugin with no endpoints, against the other binary: {title}", ours / theirs


def table(runs: dict[str, list[Figures]]) -> str:
    """Each ratio is against whichever kube-rs has the better median in that row."""
    lines = [f"| | {' | '.join(runs)} | Ratio | In single rounds |", "|---" * (len(runs) + 3) + "|"]
    for row, title in ROWS.items():
        middle = {name: statistics.median(run[row] for run in each) for name, each in runs.items()}
        best, rival = min((value, name) for name, value in middle.items() if name != "Tenon")
        ratios = [ours[row] / theirs[row] for ours, theirs in zip(runs["Tenon"], runs[rival])]
        cells = [title, *(f"{value:.3g}" for value in middle.values()), f"{middle['Tenon'] / best:.2f}"]
        lines.append(f"| {' | '.join(cells)} | {min(ratios):.2f} to {max(ratios):.2f} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="the folder with the release binaries")
    parser.add_argument("--rounds", type=int, default=5, help="interleaved runs of each controller")
    parser.add_argument("--only", choices=["peers", "alone", "other"], help="one part of the benchmark")
    parser.add_argument("--other", type=Path, help="another build's tenon, to compare a Plugin with no endpoints")
    arguments = parser.parse_args()
    baseline = arguments.release.resolve() / "baseline-http"
    peers: dict[str, list[str | Path]] = {
        "Tenon": [],
        "kube-rs": [baseline],
        "kube-rs, 1 thread": ["env", "TOKIO_WORKER_THREADS=1", baseline],
    }
    with tempfile.TemporaryDirectory() as cache:
        tenon = Tenon(arguments.release.resolve(), Path(cache))
        tenon.warm_cache()
        with vault_job(tenon, Server(), INTERVAL, []) as job, job.controller(tenon.command) as process:
            wait_active(process, 1)
        if arguments.only in (None, "peers"):
            runs: dict[str, list[Figures]] = {name: [] for name in peers}
            for number in range(arguments.rounds):
                for name in reversed(peers) if number % 2 else peers:
                    runs[name].append(own_urls(tenon if name == "Tenon" else None, peers[name]))
                    print(time.strftime("%X"), name, json.dumps(runs[name][-1]), file=sys.stderr)
            print(table(runs), flush=True)
        parts = [one_url(tenon), beside_a_slow_server(tenon)] if arguments.only in (None, "alone") else []
        if arguments.other and arguments.only in (None, "other"):
            parts.append(with_no_endpoints(tenon, arguments.other, arguments.rounds))
        print("\n| Tenon alone | |\n|---|---|")
        for part in parts:
            for title, value in part:
                print(f"| {title} | {value:.3g} |", flush=True)


if __name__ == "__main__":
    exit_on_signals()
    main()
