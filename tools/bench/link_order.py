"""`make link-order`: writes host/cli/link-order.txt, the list of the functions that a host at work calls."""

from __future__ import annotations

import argparse
import re
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from alone import Tenon
from cliffs import wait_settled
from job import fresh_job
from outside import Server, vault_job
from rig import REPOSITORY

from processes import exit_on_signals

OBJECTS = 600
# Longer lines would double the list's size, and match hardly fewer unused functions.
LINE_LENGTH = 100


def prefixes(lines: Iterable[str]) -> list[str]:
    """Cuts off each symbol's hash, which differs between builds. Drops Rust's own library, whose names start _R."""
    stable = (re.sub(r"17h[0-9a-f]{16}E.*", "", line) for line in lines if " _R" not in line)
    return list(dict.fromkeys(line[:LINE_LENGTH] for line in stable))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="the folder with the release binaries")
    with tempfile.TemporaryDirectory() as folder:
        tenon, called = Tenon(parser.parse_args().release.resolve(), Path(folder)), Path(folder, "called")
        traced = [sys.executable, Path(__file__).with_name("tracer.py"), called, *tenon.command]
        with fresh_job() as job:
            tenon.install(job)
            job.add_connections(OBJECTS)
            with job.converged(traced, OBJECTS, {}):
                job.rotation_milliseconds(rotations=3)
        server = Server()
        with vault_job(tenon, server, 1, ["a", "b"]) as job, job.controller(traced) as process:
            wait_settled(process, 6)
        listed = prefixes(called.read_text().splitlines())
    if not any(line.startswith("libtenon_operator ") for line in listed):
        sys.exit("This toolchain names the host's functions in another way: teach `prefixes` that way.")
    (REPOSITORY / "host/cli/link-order.txt").write_text("".join(f"{prefix}\n" for prefix in listed))


if __name__ == "__main__":
    exit_on_signals()
    main()
