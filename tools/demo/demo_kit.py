"""What the parts of the demo have in common. Every command goes to the demo's own cluster."""

from __future__ import annotations

import json
import shlex
import subprocess
import sys
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from control_plane import ControlPlane
from processes import wait_until

REPOSITORY = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Demo:
    plane: ControlPlane
    binary: Path

    def say(self, text: str) -> None:
        print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n# {text}", flush=True)

    def kubectl(self, *arguments: str) -> str:
        return shown("kubectl", arguments, self.plane.run_kubectl(*arguments))

    def tenon(self, *arguments: str, status: int = 0) -> str:
        command = [str(self.binary), "--kubeconfig", str(self.plane.kubeconfig), *arguments]
        ended = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True)
        shown("tenon", arguments, ended.stdout)
        if ended.returncode != status:
            sys.exit(f"tenon exited with {ended.returncode}.")
        return ended.stdout

    def apply(self, path: str) -> None:
        shown("kubectl", ("apply", "-f", path), self.plane.run_kubectl("apply", "-f", REPOSITORY / path))

    def get(self, *arguments: str) -> Any:
        return json.loads(self.plane.run_kubectl("get", *arguments, "--ignore-not-found", "-o", "json") or "null")

    def wait(self, what: str, is_met: Callable[[], object]) -> None:
        def is_met_by_now() -> object:
            try:
                return is_met()
            except (LookupError, TypeError):  # The object, or that part of it, is not there yet.
                return False

        wait_until(what, is_met_by_now)

    def wait_for_reason(self, kind: str, name: str, reason: str) -> None:
        """Of the Ready condition of an object in the namespace `default`."""

        def is_met() -> bool:
            conditions = self.get("-n", "default", kind, name)["status"]["conditions"]
            return any(condition["type"] == "Ready" and condition["reason"] == reason for condition in conditions)

        self.wait(f"the {kind} to be {reason}", is_met)

    def finish_rollout(self, namespace: str, deployment: str) -> None:
        """In the kubelet's place."""
        live = self.get("-n", namespace, "deployment", deployment)
        counts = ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"]
        status = {
            "observedGeneration": live["metadata"]["generation"],
            **dict.fromkeys(counts, live["spec"]["replicas"]),
        }
        self.set_status(namespace, f"deployment/{deployment}", status)

    def finish_job(self, namespace: str, job: str) -> None:
        """In the kubelet's place."""
        now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
        conditions = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
        status = {"succeeded": 1, "startTime": now, "completionTime": now, "conditions": conditions}
        self.set_status(namespace, f"job/{job}", status)

    def set_status(self, namespace: str, name: str, status: dict[str, Any]) -> None:
        patch = json.dumps({"status": status})
        self.plane.run_kubectl("-n", namespace, "patch", name, "--subresource=status", "--type=merge", "-p", patch)


def shown(program: str, arguments: tuple[str, ...], output: str) -> str:
    print(f"$ {shlex.join([program, *arguments])}\n{textwrap.indent(output.rstrip(), '  ')}".rstrip(), flush=True)
    return output
