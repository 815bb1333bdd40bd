"""`make bench-languages`: what the plugin from `tenon new` costs the host in each language."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from job import Figures

LANGUAGES = {"rust": "Rust", "go": "Go", "typescript": "TypeScript", "python": "Python"}
ROWS = {
    "size": "Size of the module (kB)",
    "packed": "Packed, where one ConfigMap holds 1,049 (kB)",
    "code": "Size of its machine code (MB)",
    "compile": "CPU to compile it (s)",
    "compiler": "Peak memory of the compiler (MiB)",
    "call": "One call with its fresh instance (ms)",
    "ratio": "The same as a multiple of Rust's",
    "memory": "Memory of that call (MiB)",
}


def build(release: Path, folder: Path, language: str) -> Path:
    subprocess.run([release / "tenon", "new", folder, "--lang", language], check=True, stdout=subprocess.DEVNULL)
    return Path(subprocess.check_output([release / "tenon", "build", folder], text=True).strip())


def measure(release: Path, module: Path) -> Figures:
    with module.open("rb") as component, tempfile.TemporaryFile() as code:
        # The arguments are the caps on memory and CPU time that the host gives its compiler.
        command = [str(release / "tenon"), "compile-module", str(2 << 30), "600"]
        _, status, usage = os.wait4(subprocess.Popen(command, stdin=component, stdout=code).pid, 0)
        if status:
            raise ChildProcessError(f"{module} does not compile")
        code_bytes = os.fstat(code.fileno()).st_size
    call = json.loads(subprocess.check_output([release / "sandbox-call", module, '{"who": "world"}']))
    return {
        "size": module.stat().st_size / 1e3,
        "packed": call["packed"] / 1e3,
        "code": code_bytes / 1e6,
        "compile": usage.ru_utime + usage.ru_stime,
        "compiler": usage.ru_maxrss / 1024,
        "call": call["microseconds"] / 1e3,
        "memory": call["memory"] / 2**20,
    }


def show(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="the folder with the release binaries")
    parser.add_argument("--rounds", type=int, default=3, help="interleaved measurements of each module")
    arguments = parser.parse_args()
    release = arguments.release.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        modules = {language: build(release, Path(scratch, language, "greeter"), language) for language in LANGUAGES}
        rounds = [{name: measure(release, it) for name, it in modules.items()} for _ in range(arguments.rounds)]
    for measured in rounds:
        for figures in measured.values():
            figures["ratio"] = figures["call"] / measured["rust"]["call"]
    print(f"| | {' | '.join(LANGUAGES.values())} |\n{'|---' * (len(LANGUAGES) + 1)}|")
    for row, title in ROWS.items():
        cells = (show(statistics.median(measured[language][row] for measured in rounds)) for language in LANGUAGES)
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
