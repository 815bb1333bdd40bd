"""`make bench`: Tenon beside a hand-written kube-rs controller and Kopf, and then Tenon's own figures."""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from alone import Tenon, measure_alone
from chart import svg
from cliffs import measure_cliffs
from job import Figures, fresh_job

from processes import exit_on_signals

CONNECTIONS = 2000
COLD, WARM, OTHER = "Tenon, cold", "Tenon, warm", "kube-rs, other"
ROWS = {
    "start": "Start until all are Ready (s)",
    "cpu": "CPU for that (s)",
    "memory": "Resident memory, settled (MB)",
    "crowded": "The same after a restart beside 3,000 unrelated 32 KB Secrets (MB)",
    "rotation": "Rotated token to updated Secret, median (ms)",
    "writes": "Writes for each object",
    "rewrites": "Writes after a restart",
}


def measure(command: Sequence[str | Path], tenon: Tenon | None) -> Figures:
    figures: Figures = {}
    with fresh_job() as job:
        if tenon:
            tenon.install(job)
        job.add_connections(CONNECTIONS)
        with job.converged(command, CONNECTIONS, figures) as process:
            to_objects = job.client.writes(lambda resource: resource in ("secrets", "authentikconnections"))
            figures.update(writes=to_objects / CONNECTIONS, rotation=job.rotation_milliseconds())
            process.stop()
        job.add_unrelated_secrets()
        before = job.client.writes(lambda resource: resource != "leases")
        with job.controller(command) as process:
            process.settle()
            figures["crowded"] = process.resident_megabytes()
            figures["rewrites"] = job.client.writes(lambda resource: resource != "leases") - before
            # A controller that did nothing at all would do well in both.
            job.rotation_milliseconds(rotations=1)
    return figures


def compare(tenon: Tenon, peers: dict[str, list[str | Path]], rounds: int) -> dict[str, list[Figures]]:
    runs: dict[str, list[Figures]] = {name: [] for name in [COLD, WARM, *peers]}
    for number in range(rounds):
        with tempfile.TemporaryDirectory() as empty:
            commands = {COLD: Tenon(tenon.release, Path(empty)).command, WARM: tenon.command, **peers}
            # Each second round goes backwards, so that a machine which drifts favours nobody.
            for name in reversed(commands) if number % 2 else commands:
                runs[name].append(measure(commands[name], None if name in peers else tenon))
                print(time.strftime("%X"), name, json.dumps(runs[name][-1]), file=sys.stderr)
    return runs


def medians(runs: dict[str, list[Figures]]) -> dict[str, Figures]:
    return {name: {row: statistics.median(run[row] for run in each) for row in ROWS} for name, each in runs.items()}


def figures_table(runs: dict[str, list[Figures]]) -> str:
    lines = [f"| | {' | '.join(runs)} |", "|---" * (len(runs) + 1) + "|"]
    for row, title in ROWS.items():
        lines.append(f"| {title} | {' | '.join(f'{one[row]:.3g}' for one in medians(runs).values())} |")
    return "\n".join(lines)


def ratios_table(runs: dict[str, list[Figures]], rivals: Sequence[str]) -> str:
    """Each ratio is against whichever of the rivals has the best median in that row."""
    middle = medians(runs)
    lines = [f"| Against {' or '.join(rivals)} | Cold | In single rounds | Warm |", "|---" * 4 + "|"]
    for row, title in ROWS.items():
        best, rival = min((middle[name][row], name) for name in rivals)
        if all(run[row] for run in runs[rival]):
            ratios = [ours[row] / theirs[row] for ours, theirs in zip(runs[COLD], runs[rival])]
            cold, warm = (middle[name][row] / best for name in (COLD, WARM))
            lines.append(f"| {title} | {cold:.2f} | {min(ratios):.2f} to {max(ratios):.2f} | {warm:.2f} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="the folder with the release binaries")
    parser.add_argument("--kopf", type=Path, help="the kopf program; without it, Kopf is left out")
    parser.add_argument("--rounds", type=int, default=5, help="interleaved runs of each controller")
    parser.add_argument("--only", choices=["peers", "alone", "cliffs"], help="one part of the benchmark")
    parser.add_argument("--other", type=Path, help="another kube-rs controller for the same job, to compare too")
    parser.add_argument("--chart", type=Path, help="where to draw the comparison, as SVG")
    arguments = parser.parse_args()
    release = arguments.release.resolve()
    peers: dict[str, list[str | Path]] = {
        "kube-rs": [release / "baseline"],
        "kube-rs, 1 thread": ["env", "TOKIO_WORKER_THREADS=1", release / "baseline"],
    }
    baselines = list(peers)
    if arguments.other:
        peers[OTHER] = [arguments.other.resolve()]
    if arguments.kopf:
        script = Path(__file__).with_name("kopf_operator.py")
        peers["Kopf"] = [arguments.kopf, "run", "--standalone", "--all-namespaces", "--quiet", script]

    with tempfile.TemporaryDirectory() as cache:
        tenon = Tenon(release, Path(cache))
        tenon.warm_cache()
        if arguments.only in (None, "peers"):
            runs = compare(tenon, peers, arguments.rounds)
            print(figures_table(runs), ratios_table(runs, baselines), sep="\n\n", flush=True)
            if arguments.other:
                print(f"\n{ratios_table(runs, [OTHER])}", flush=True)
            if arguments.chart:
                drawn = {row: title for row, title in ROWS.items() if "writes" not in row}
                arguments.chart.write_text(
                    svg(drawn, {name: one for name, one in medians(runs).items() if name != WARM})
                )
        if arguments.only in (None, "alone"):
            printed = subprocess.check_output([release / "sandbox-call", tenon.module("authentik-secret")])
            call = json.loads(printed)["microseconds"]
            print(f"\n| Tenon alone | |\n|---|---|\n| One sandbox call of authentik-secret (us) | {call:.3g} |")
            for title, value in measure_alone(tenon):
                print(f"| {title} | {value:.3g} |", flush=True)
        if arguments.only in (None, "cliffs"):
            print("\n| Hard workloads | |\n|---|---|")
            for title, value in measure_cliffs(tenon):
                print(f"| {title} | {value:.4g} |", flush=True)


if __name__ == "__main__":
    exit_on_signals()
    main()
