"""`make bench-namespaces`: what Pods in other namespaces cost a plugin that may read Pods in one."""

from __future__ import annotations

import argparse
import statistics
import tempfile
from pathlib import Path

from alone import PLUGINS, PUPPETS, Tenon, add_plugin
from job import Job, fresh_job
from rig import REPOSITORY

from processes import exit_on_signals, wait_until

PODS = 10_000
OTHER_NAMESPACES = 10
# The namespaces of the grant on Pods. The glob reaches the same Pods, but needs a watch on the whole cluster.
SCOPES = {"By name": ["default"], "By a glob": ["default*"]}


def add_pods(job: Job, namespace: str, count: int) -> None:
    """Each is about as large as a real Pod, which has a status too."""
    base = f"/api/v1/namespaces/{namespace}"
    job.client.send("POST", f"{base}/serviceaccounts", {"metadata": {"name": "app"}})
    variables = [{"name": f"SETTING_{index}", "value": "x" * 40} for index in range(30)]
    spec = {"serviceAccountName": "app", "containers": [{"name": "app", "image": "app", "env": variables}]}
    job.client.create_all(f"{base}/pods", ({"metadata": {"name": f"p{i}"}, "spec": spec} for i in range(count)))


def megabytes(job: Job, tenon: Tenon, namespaces: list[str]) -> float:
    """The resident memory of a new host, once it has run a new object that lists Pods."""
    grants = [{"kind": "Pod", "access": "read", "namespaces": namespaces}]
    job.client.send("PATCH", f"{PLUGINS}/reader", {"spec": {"grants": grants}})
    spec = {"script": [["list", ["v1", "Pod", "", "*"], "pods"]]}
    puppet = {"apiVersion": "test.tenon.dev/v1", "kind": "Puppet", "metadata": {"name": "p"}, "spec": spec}
    job.client.send("POST", PUPPETS, puppet)
    with job.controller(tenon.command) as process:
        wait_until("the object to be Ready", lambda: "Reconciled" in str(job.client.send("GET", PUPPETS)), 600)
        process.settle()
        resident = process.resident_megabytes()
    job.client.send("DELETE", f"{PUPPETS}/p")
    return resident


def medians(job: Job, tenon: Tenon, rounds: int) -> dict[str, float]:
    runs = [{name: megabytes(job, tenon, namespaces) for name, namespaces in SCOPES.items()} for _ in range(rounds)]
    return {name: statistics.median(run[name] for run in runs) for name in SCOPES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="the folder with the release binaries")
    parser.add_argument("--rounds", type=int, default=3, help="interleaved runs of each scope")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache, fresh_job() as job:
        tenon = Tenon(arguments.release.resolve(), Path(cache))
        job.client.plane.run_kubectl("apply", "-f", REPOSITORY / "host/e2e/crds")
        job.client.plane.run_kubectl("wait", "--for=condition=Established", "crd", "--all")
        tenon.install(job)
        job.client.send("DELETE", PLUGINS)
        rule = {"apiVersion": "test.tenon.dev/v1", "kind": "Puppet", "status": True}
        add_plugin(job, "reader", tenon.puppet.read_bytes(), "Puppet", {"reconciles": [rule]})
        add_pods(job, "default", 10)
        # The first host compiles the module, and is not counted.
        megabytes(job, tenon, ["default"])
        before = medians(job, tenon, arguments.rounds)
        for index in range(OTHER_NAMESPACES):
            job.client.send("POST", "/api/v1/namespaces", {"metadata": {"name": f"other-{index}"}})
            add_pods(job, f"other-{index}", PODS // OTHER_NAMESPACES)
        after = medians(job, tenon, arguments.rounds)
    print(f"| The grant gives its namespace | With no other Pods (MB) | With {PODS:,} (MB) | More (MB) | Ratio |")
    print("|---|---|---|---|---|")
    for name, base in before.items():
        print(f"| {name} | {base:.1f} | {after[name]:.1f} | {after[name] - base:.1f} | {after[name] / base:.2f} |")


if __name__ == "__main__":
    exit_on_signals()
    main()
