"""`make bench-rollouts`: a rollout in steps beside a plain swap, and what the log of writes costs."""

from __future__ import annotations

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from alone import PLUGINS, PUPPETS, Tenon, add_plugin
from job import Figures, fresh_job
from rig import REPOSITORY

from processes import exit_on_signals, wait_until

OBJECTS = 2000
STEPS: dict[str, object] = {"steps": [1, "10%", "50%"], "soak": "2s"}


def swap(tenon: Tenon, count: int, rollout: dict[str, object]) -> Figures:
    """Changes the config, and with it the one child of each of `count` objects."""

    def puppet(index: int) -> object:
        child = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": f"p{index}"}, "stringData": "$config"}
        kind = {"apiVersion": "test.tenon.dev/v1", "kind": "Puppet"}
        return {**kind, "metadata": {"name": f"p{index}"}, "spec": {"script": [["apply", child]]}}

    def has_swapped() -> bool:
        time.sleep(0.1)
        status = job.client.send("GET", f"{PLUGINS}/swapped")["status"]
        sizes.append(len(json.dumps(status)))
        return len(status["history"]) == 2

    with fresh_job() as job:
        tenon.install(job)
        job.client.plane.run_kubectl("apply", "-f", REPOSITORY / "host/e2e/crds")
        job.client.plane.run_kubectl("wait", "--for=condition=Established", "crd", "--all")
        spec = {"grants": [{"kind": "Secret", "access": "write"}], "config": {"colour": "red"}, "rollout": rollout}
        add_plugin(job, "swapped", tenon.puppet.read_bytes(), "Puppet", spec)
        job.client.create_all(PUPPETS, map(puppet, range(count)))
        with job.controller(tenon.command) as process:
            wait_until("the children", lambda: process.log.read_text().count("wrote") >= count, 600)
            process.settle()
            sizes: list[int] = []
            writes, cpu = job.client.writes(lambda resource: resource == "secrets"), process.cpu_seconds()
            job.client.send("PATCH", f"{PLUGINS}/swapped", {"spec": {"config": {"colour": "blue"}}})
            wait_until("the swap", has_swapped, 600)
            process.settle()
            writes = job.client.writes(lambda resource: resource == "secrets") - writes
            return {"writes": writes, "cpu": process.cpu_seconds() - cpu, "status": max(sizes)}


def in_steps(tenon: Tenon) -> Iterator[tuple[str, float]]:
    plain, stepped, small = swap(tenon, OBJECTS, {}), swap(tenon, OBJECTS, STEPS), swap(tenon, 20, STEPS)
    print(json.dumps({"plain": plain, "stepped": stepped, "small": small}), file=sys.stderr)
    yield "Writes to children in a plain swap of 2,000 objects", plain["writes"]
    yield "The same in a rollout in four steps, as a multiple of that", stepped["writes"] / plain["writes"]
    yield "Its CPU, as a multiple of the plain swap's", stepped["cpu"] / plain["cpu"]
    yield "The largest size of the Plugin's status in that rollout (bytes)", stepped["status"]
    yield "The same as a multiple of that with 20 objects", stepped["status"] / small["status"]


def cost_of_the_log(tenon: Tenon, rounds: int) -> Iterator[tuple[str, float]]:
    """The job of `make bench`, at the default level and at one that leaves the log of writes out."""
    cpu: dict[str, list[float]] = {"info": [], "warn": []}
    for number in range(rounds):
        for level in reversed(cpu) if number % 2 else cpu:
            with fresh_job() as job:
                tenon.install(job)
                job.add_connections(OBJECTS)
                figures: Figures = {}
                with job.converged([*tenon.command, f"--log-level={level}"], OBJECTS, figures):
                    cpu[level].append(figures["cpu"])
            print(level, json.dumps(figures), file=sys.stderr)
    ratios = [logged / silent for logged, silent in zip(cpu["info"], cpu["warn"])]
    yield "CPU with the log of writes, as a multiple of that without it: median", statistics.median(ratios)
    yield "The lowest round", min(ratios)
    yield "The highest round", max(ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="the folder with the release binaries")
    parser.add_argument("--rounds", type=int, default=15, help="interleaved runs with and without the log")
    parser.add_argument("--only", choices=["steps", "log"], help="one half of the benchmark")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        tenon = Tenon(arguments.release.resolve(), Path(cache))
        tenon.warm_cache()
        parts = {"steps": in_steps(tenon), "log": cost_of_the_log(tenon, arguments.rounds)}
        print("| | |\n|---|---|")
        for name, part in parts.items():
            for title, value in part if arguments.only in (None, name) else ():
                print(f"| {title} | {value:.4g} |", flush=True)


if __name__ == "__main__":
    exit_on_signals()
    main()
