"""The figures that have no peer: scale, many plugins, swaps, a warm start and a spinning neighbour."""

from __future__ import annotations

import base64
import os
import re
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from job import SECRETS, Figures, Job, fresh_job
from rig import REPOSITORY, Process

from processes import wait_until

PLUGINS = "/apis/tenon.dev/v1/plugins"
CONFIG_MAPS = "/api/v1/namespaces/tenon-system/configmaps"
PUPPETS = "/apis/test.tenon.dev/v1/namespaces/default/puppets"


@dataclass(frozen=True)
class Tenon:
    release: Path
    cache: Path

    @property
    def command(self) -> list[str | Path]:
        return [self.release / "tenon", "run", "--listen=127.0.0.1:0", f"--cache-dir={self.cache}"]

    @property
    def puppet(self) -> Path:
        return self.release.parent / "wasm32-wasip2/plugin/puppet.wasm"

    def module(self, name: str) -> Path:
        return self.release.parent / "plugins" / f"{name}.wasm"

    def install(self, job: Job) -> None:
        command = [str(self.release / "tenon"), "install", f"--kubeconfig={job.client.plane.kubeconfig}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def warm_cache(self) -> None:
        with fresh_job() as job:
            self.install(job)
            with job.controller(self.command) as process:
                wait_active(process, 5)


def metrics(process: Process, name: str) -> list[float]:
    """The value of each sample of one metric. There is none until the host serves them."""
    with process.log.open() as log:
        address = re.search(r"address=(\S+)", log.read(1 << 16))
    if not address:
        return []
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    text = opener.open(f"http://{address[1]}/metrics").read().decode()
    return [float(value) for value in re.findall(rf"^{name}\b.* (\S+)$", text, re.MULTILINE)]


def wait_active(process: Process, count: int) -> None:
    def has_enough() -> bool:
        return process.is_running() and len(metrics(process, "tenon_active_revision")) >= count

    wait_until(f"{count} plugins to be active", has_enough, 600)


def store_module(job: Job, plugin: str, module: bytes) -> None:
    data = {"plugin.wasm": base64.b64encode(module).decode()}
    job.client.send("POST", CONFIG_MAPS, {"metadata": {"name": f"plugin-{plugin}"}, "binaryData": data})


def add_plugin(job: Job, name: str, module: bytes, kind: str, extra: dict[str, Any] | None = None) -> None:
    store_module(job, name, module)
    spec = {"reconciles": [{"apiVersion": "test.tenon.dev/v1", "kind": kind}], **(extra or {})}
    job.client.send(
        "POST", PLUGINS, {"apiVersion": "tenon.dev/v1", "kind": "Plugin", "metadata": {"name": name}, "spec": spec}
    )


def variant(module: Path, number: int) -> bytes:
    """The same code under another digest, by a custom section."""
    return module.read_bytes() + b"\x00\x06\x01n" + number.to_bytes(4, "big")


def seconds_until_swapped(job: Job, change: Callable[[], object]) -> float:
    def revision() -> object:
        return job.client.send("GET", f"{PLUGINS}/authentik-secret")["status"]["active"]["revision"]

    before, started = revision(), time.monotonic()
    change()
    wait_until("the swap", lambda: revision() != before)
    return time.monotonic() - started


def growth_in_swaps(job: Job, process: Process, module: Path) -> float:
    """Seven modules take turns, so that each is stored and loaded anew."""
    levels = []
    for count in range(1, 121):
        edit = {"binaryData": {"plugin.wasm": base64.b64encode(variant(module, count % 7)).decode()}}
        seconds_until_swapped(job, partial(job.client.send, "PATCH", f"{CONFIG_MAPS}/plugin-authentik-secret", edit))
        if count in (20, 120):
            process.settle()
            levels.append(process.resident_megabytes())
    return levels[1] - levels[0]


def measure_alone(tenon: Tenon) -> Iterator[tuple[str, float]]:
    module = tenon.module("authentik-secret")
    small: Figures = {}
    large: Figures = {}
    with fresh_job() as job:
        tenon.install(job)
        job.client.plane.run_kubectl("apply", "-f", REPOSITORY / "host/e2e/crds")
        with job.controller(tenon.command) as process:
            wait_active(process, 5)
            process.settle()
            empty = {"heap": process.heap_megabytes(), "memory": process.resident_megabytes()}
            swap = seconds_until_swapped(job, lambda: store_module(job, "authentik-secret", variant(module, 0)))
            yield "A swap by ConfigMap, compiling included (s)", swap
            yield "Memory growth in 100 further swaps (MB)", growth_in_swaps(job, process, module)
            seconds_until_swapped(job, lambda: job.client.send("DELETE", f"{CONFIG_MAPS}/plugin-authentik-secret"))
            process.stop()
        started = time.monotonic()
        with job.controller(tenon.command) as process:
            wait_active(process, 5)
            yield "A start with a warm compile cache, until all five are active (s)", time.monotonic() - started
            process.stop()
        job.add_connections(2000)
        with job.converged(tenon.command, 2000, small) as process:
            edit = {"spec": {"config": {"tried": True}}}
            trial = seconds_until_swapped(job, lambda: job.client.send("PATCH", f"{PLUGINS}/authentik-secret", edit))
            yield "A trial of 2,000 objects (s)", trial
            yield from with_neighbours(tenon, job, process)
    yield from with_scrubbing(tenon)
    with fresh_job() as job:
        tenon.install(job)
        job.add_connections(20_000)
        with job.converged(tenon.command, 20_000, large):
            yield "20,000 objects against 2,000: CPU", large["cpu"] / small["cpu"]
            for key, title in {"memory": "resident memory", "heap": "the heap alone"}.items():
                growth = (large[key] - empty[key]) / (small[key] - empty[key])
                yield f"20,000 objects against 2,000: growth of {title}", growth
            yield "Resident memory with 20,000 objects (MB)", large["memory"]


def with_scrubbing(tenon: Tenon) -> Iterator[tuple[str, float]]:
    """A plugin lists Secrets like TLS keys of 8 KB and prints a line, which must be searched for all their values."""

    def secret(index: int) -> object:
        key = "\n".join(base64.b64encode(os.urandom(48)).decode() for _ in range(125))
        return {"metadata": {"name": f"tls-{index}", "labels": {"tenth": str(index % 10)}}, "stringData": {"key": key}}

    def cpu_of_a_run(name: str, selector: str) -> float:
        script = [["list", ["v1", "Secret", selector], "all"], ["print", "a line of output"]]
        puppet = {"apiVersion": "test.tenon.dev/v1", "kind": "Puppet", "spec": {"script": script}}
        before = process.cpu_seconds()
        for index in range(5):
            job.client.send("POST", PUPPETS, {**puppet, "metadata": {"name": f"{name}-{index}"}})
        process.settle()
        return (process.cpu_seconds() - before) / 5

    with fresh_job() as job:
        tenon.install(job)
        job.client.plane.run_kubectl("apply", "-f", REPOSITORY / "host/e2e/crds")
        job.client.create_all(SECRETS, map(secret, range(2000)))
        rights = {"grants": [{"kind": "Secret", "access": "read"}], "limits": {"timeout": "60s", "memory": "256Mi"}}
        add_plugin(job, "lister", tenon.puppet.read_bytes(), "Puppet", rights)
        with job.controller(tenon.command) as process:
            wait_active(process, 6)
            cpu_of_a_run("fills-the-cache", "")
            few, many = cpu_of_a_run("few", "tenth=0"), cpu_of_a_run("many", "")
            yield "CPU of a run that lists 2,000 Secrets of 8 KB and prints (s)", many
            yield "The same against 200 Secrets", many / few


def with_neighbours(tenon: Tenon, job: Job, process: Process) -> Iterator[tuple[str, float]]:
    process.settle()
    before = process.resident_megabytes()
    for number in range(1, 101):
        add_plugin(job, f"small-{number}", variant(tenon.module("authentik-secret"), number), "StrictPuppet")
    wait_active(process, 105)
    process.settle()
    yield "Memory for each of 100 small plugins (MB)", (process.resident_megabytes() - before) / 100

    calm = job.rotation_milliseconds()
    add_plugin(job, "spinner", tenon.puppet.read_bytes(), "Puppet")
    wait_active(process, 106)
    puppet = {"apiVersion": "test.tenon.dev/v1", "kind": "Puppet", "spec": {"script": [["spin"]]}}
    job.client.create_all(PUPPETS, ({**puppet, "metadata": {"name": f"p{index}"}} for index in range(100)))
    yield (
        "Median latency beside a plugin that spins on 100 objects, against without",
        job.rotation_milliseconds() / calm,
    )
