"""Copies the CRDs and the bundled Plugins into the chart, and renders the plain manifests from it.

With --check it changes nothing, and fails if a file is stale.
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from tools import programs_of

ROOT = Path(__file__).resolve().parents[1]
CHART = ROOT / "deploy/chart"
MANIFESTS = ROOT / "deploy/tenon.yaml"
NAMESPACE = """\
apiVersion: v1
kind: Namespace
metadata:
  name: tenon-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
"""


def copies() -> dict[Path, Path]:
    """From each file in the chart to its source."""
    files = {CHART / f"bundled/plugins/{file.parent.name}.yaml": file for file in ROOT.glob("plugins/*/plugin.yaml")}
    for file in ROOT.glob("crds/*.yaml"):
        is_own = f".{file.name.partition('_')[0]}".endswith(".tenon.dev")
        files[CHART / ("crds" if is_own else "bundled/crds") / file.name] = file
    return files


def manifests() -> str:
    # With no cluster to look at, the chart cannot tell whether another project's CRD is there already.
    flags = ["--namespace=tenon-system", "--set=crds.others=false"]
    command = [str(programs_of("helm") / "helm"), "template", "tenon", str(CHART), *flags]
    return NAMESPACE + subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def settle(file: Path, source: Path, content: str | None, check: bool) -> None:
    """`None` is a file that should not be there."""
    if content is not None:
        # Helm 3's `show crds` puts no separator between files.
        content = f"---\n# Made by `make generate` from {source.relative_to(ROOT)}.\n{content}"
    if content == (file.read_text() if file.exists() else None):
        return
    if check:
        sys.exit(f"{file.relative_to(ROOT)} is stale: run `make generate`")
    if content is None:
        file.unlink()
    else:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content)


def main(check: bool) -> None:
    wanted = copies()
    for file in {*CHART.glob("crds/*"), *CHART.glob("bundled/*/*")} - wanted.keys():
        settle(file, file, None, check)
    for file, source in wanted.items():
        settle(file, source, source.read_text(), check)
    settle(MANIFESTS, CHART, manifests(), check)


if __name__ == "__main__":
    if sys.argv[1:] not in ([], ["--check"]):
        sys.exit("The only option is --check.")
    main(check=bool(sys.argv[1:]))
