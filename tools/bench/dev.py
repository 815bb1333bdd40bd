"""`make bench-dev`: how much longer than the compiler `tenon dev` takes, from a saved file to the active revision."""

from __future__ import annotations

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from job import fresh_job

from processes import exit_on_signals, running, wait_until

EDITS = 9
CARGO_BUILD = ["cargo", "build", "--quiet", "--lib", "--target=wasm32-wasip2", "--profile=plugin"]


def edit(plugin: Path) -> float:
    """Changes the compiled module, so that no cache has seen it. Gives the time of the save."""
    code = plugin / "src/lib.rs"
    code.write_text(code.read_text().replace("name someone", "name someone!"))
    return time.monotonic()


def seconds_to_compile(plugin: Path) -> float:
    saved = edit(plugin)
    subprocess.run(CARGO_BUILD, cwd=plugin, check=True)
    return time.monotonic() - saved


def seconds_to_swap(plugin: Path, log: Path) -> float:
    swaps = log.read_text().count("runs revision")
    saved = edit(plugin)
    while log.read_text().count("runs revision") == swaps:
        if time.monotonic() - saved > 60:
            raise SystemExit(f"tenon dev has not swapped the module:\n{log.read_text()}")
        time.sleep(0.02)
    return time.monotonic() - saved


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenon", type=Path, help="the binary")
    tenon = parser.parse_args().tenon.resolve()
    with fresh_job() as job, tempfile.TemporaryDirectory() as name:
        folder, log = Path(name), Path(name, "dev.log")
        alone, watched = folder / "alone", folder / "watched"
        command: list[str | Path] = ["env", f"KUBECONFIG={job.kubeconfig}", tenon]
        subprocess.run([*command, "install", "--plugins=none"], check=True, stdout=subprocess.DEVNULL)
        subprocess.run([tenon, "new", alone, "--name=greeter"], check=True, stdout=subprocess.DEVNULL)
        seconds_to_compile(alone)
        subprocess.run(["cp", "-a", alone, watched], check=True)
        # The host has a compile cache of its own, as it would in a pod.
        host: list[str | Path] = [tenon, "run", "--listen=127.0.0.1:0", f"--cache-dir={folder / 'cache'}"]
        with job.controller(host), running([*command, "dev", watched, "--yes"], log):
            wait_until("the first revision", lambda: "Waiting for a change" in log.read_text(), 600)
            job.client.plane.run_kubectl("apply", "-f", watched / "examples")
            pairs = [(seconds_to_swap(watched, log), seconds_to_compile(alone)) for _ in range(EDITS)]
    dev, compiler = (statistics.median(times) for times in zip(*pairs))
    more = [swap - compile_ for swap, compile_ in pairs]
    print("| `tenon dev` (s) | cargo alone (s) | More (s) | In single rounds |\n|---|---|---|---|")
    print(f"| {dev:.2f} | {compiler:.2f} | {dev - compiler:.2f} | {min(more):.2f} to {max(more):.2f} |")


if __name__ == "__main__":
    exit_on_signals()
    main()
