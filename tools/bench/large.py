"""`make bench-large`: the job of `make bench` with 10,000 objects in one host, and then with 100,000."""

from __future__ import annotations

import argparse
import base64
import json
import sys
import tempfile
import time
from pathlib import Path

from alone import PLUGINS, Tenon, wait_active
from cliffs import runs
from job import CONNECTIONS, SECRETS, Figures, Job, fresh_job
from rig import Client, Process

from processes import exit_on_signals, wait_until

ROWS = {
    "start": "Start until all are Ready (s)",
    "cpu": "CPU for that (s)",
    "growth": "Growth of resident memory (MB)",
    "each": "The same for each object (kB)",
    "edit": "An edit during the first pass, until its Secret has it (s)",
    "restart": "A restart, until every object has run (s)",
    "rewrites": "Writes after a restart",
}


def seconds_for_an_edit(job: Job, name: str) -> float:
    def has_arrived() -> bool:
        found = client.send("GET", f"{SECRETS}?fieldSelector=metadata.name={name}-authentik-server")["items"]
        return any(base64.b64decode(secret["data"]["name"]) == b"edited" for secret in found)

    client, started = Client(job.client.plane), time.monotonic()
    client.send("PATCH", f"{CONNECTIONS}/{name}", {"spec": {"name": {"value": "edited"}}})
    wait_until("the edit", has_arrived, 3600)
    return time.monotonic() - started


def wait_all_ready(job: Job, process: Process, count: int) -> None:
    def is_done() -> bool:
        time.sleep(1)
        status = Client(job.client.plane).send("GET", f"{PLUGINS}/authentik-secret")["status"]
        return process.is_running() and status.get("objects", {}).get("ready") == count

    wait_until("all objects to be Ready", is_done, 3600)


def measure(tenon: Tenon, count: int) -> Figures:
    with fresh_job() as job:
        tenon.install(job)
        with job.controller(tenon.command) as process:
            wait_active(process, 5)
            process.settle()
            empty = process.resident_megabytes()
            process.stop()
        job.add_connections(count)
        started = time.monotonic()
        with job.controller(tenon.command) as process:
            wait_until("the first pass", lambda: runs(process) >= count / 10, 3600)
            # Objects are listed by name, so this one is among the last to run.
            figures = {"edit": seconds_for_an_edit(job, f"c{count - 1}")}
            wait_all_ready(job, process, count)
            figures.update(start=time.monotonic() - started, cpu=process.cpu_seconds())
            process.settle()
            figures["growth"] = process.resident_megabytes() - empty
            figures["each"] = figures["growth"] * 1000 / count
            process.stop()
        before = job.client.writes(lambda resource: resource != "leases")
        started = time.monotonic()
        with job.controller(tenon.command) as process:
            wait_until("a run of every object", lambda: runs(process) >= count, 3600)
            figures["restart"] = time.monotonic() - started
            process.settle()
            figures["rewrites"] = job.client.writes(lambda resource: resource != "leases") - before
            if figures["rewrites"]:
                print("The restarted host logged:", process.log.read_text()[:5000], sep="\n", file=sys.stderr)
    print(count, json.dumps(figures), file=sys.stderr)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="the folder with the release binaries")
    parser.add_argument("--objects", type=int, default=100_000, help="the larger size; the smaller is a tenth of it")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        tenon = Tenon(arguments.release.resolve(), Path(cache))
        sizes = [arguments.objects // 10, arguments.objects]
        small, large = (measure(tenon, count) for count in sizes)
    print(f"| | {sizes[0]:,} objects | {sizes[1]:,} objects | Ratio |\n|---|---|---|---|")
    for row, title in ROWS.items():
        ratio = f"{large[row] / small[row]:.1f}" if row in ("start", "cpu", "growth") else ""
        print(f"| {title} | {small[row]:.3g} | {large[row]:.3g} | {ratio} |")


if __name__ == "__main__":
    exit_on_signals()
    main()
