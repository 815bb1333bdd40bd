"""`make bench-testing`: how long `tenon test` takes, beside release 0.1.0 in the same run."""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

EDITS = 15
SUITES = 3


def seconds_to_test(tenon: Path, cache: Path, *arguments: str | Path) -> float:
    started = time.monotonic()
    environment = {**os.environ, "XDG_CACHE_HOME": str(cache)}
    ran = subprocess.run([tenon, "test", *arguments], capture_output=True, text=True, env=environment, check=False)
    if " passed, " not in ran.stdout:
        raise SystemExit(f"{tenon} gave no result:\n{ran.stderr}")
    return time.monotonic() - started


def seconds_from_an_edit(tenon: Path, cache: Path, plugin: Path) -> float:
    """The edit changes the compiled module, so that no cache has seen it."""
    code = plugin / "src/lib.rs"
    code.write_text(code.read_text().replace("name someone", "name someone!"))
    return seconds_to_test(tenon, cache, plugin)


def row(title: str, rounds: int, today: Callable[[], float], before: Callable[[], float]) -> str:
    # The first run of each fills the caches.
    today(), before()
    # Each second round goes backwards, so that a machine which drifts favours nobody.
    pairs = [(today(), before()) if number % 2 else (before(), today())[::-1] for number in range(rounds)]
    ours, theirs = (statistics.median(times) for times in zip(*pairs))
    ratios = [one / other for one, other in pairs]
    return f"| {title} | {ours:.3g} | {theirs:.3g} | {ours / theirs:.2f} | {min(ratios):.2f} to {max(ratios):.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("today", type=Path, help="today's binary")
    parser.add_argument("before", type=Path, help="that of release 0.1.0, built with the same profile")
    parser.add_argument("--source", type=Path, required=True, help="the source of release 0.1.0")
    parser.add_argument("--module", type=Path, required=True, help="today's auth-module")
    arguments = parser.parse_args()
    binaries = {"today": arguments.today.resolve(), "before": arguments.before.resolve()}

    print("| | Today | 0.1.0 | Ratio | In single rounds |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for label, tenon in binaries.items():
            subprocess.run([tenon, "new", folder / label, "--name=greeter"], check=True, stdout=subprocess.DEVNULL)
        edits = [partial(seconds_from_an_edit, tenon, folder, folder / label) for label, tenon in binaries.items()]
        print(row("From an edit of the scaffold to its result (s)", EDITS, *edits), flush=True)

        cases = arguments.source / "plugins/auth-module", "--module", arguments.module
        suites = [partial(seconds_to_test, tenon, folder, *cases) for tenon in binaries.values()]
        print(row("The cases that auth-module had in 0.1.0 (s)", SUITES, *suites))


if __name__ == "__main__":
    main()
