"""Records what Kubernetes' own controllers write about workloads, for the test of `core/k8s/health.rs`.

It needs root, since it starts a node. Each entry's verdict follows from what was done to the object.
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from node import IDLE, Node, node
from processes import exit_on_signals, wait_until
from tools import KUBERNETES

OUTPUT = Path(__file__).resolve().parents[1] / "host/core/tests/statuses.json"
RESOURCES = {
    "Deployment": "apps/v1/deployments",
    "StatefulSet": "apps/v1/statefulsets",
    "DaemonSet": "apps/v1/daemonsets",
    "Job": "batch/v1/jobs",
    "Pod": "v1/pods",
}
IMAGES = {"idles": IDLE, "succeeds": "exit 0", "crashes": "exit 1"}
NEVER_READY = {"readinessProbe": {"exec": {"command": ["/busybox", "false"]}}}

Check = Callable[[Any], object]


def pod(image: str, **container: object) -> dict[str, Any]:
    containers = [{"name": "main", "image": f"example.test/{image}:1", **container}]
    return {"containers": containers, "terminationGracePeriodSeconds": 1}


def workload(name: str, image: str, **spec: object) -> dict[str, Any]:
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(image)}
    return {"selector": {"matchLabels": {"app": name}}, "template": template, **spec}


def job(image: str, **spec: object) -> dict[str, Any]:
    return {"template": {"spec": {**pod(image), "restartPolicy": "Never"}}, "backoffLimit": 0, **spec}


def says(text: str) -> Check:
    return lambda seen: text in json.dumps(seen.get("status"))


def counts(**wanted: int) -> Check:
    def check(seen: Any) -> bool:
        return all(seen["status"].get(key, 0) == count for key, count in wanted.items())

    return check


class Recorder:
    def __init__(self, started: Node) -> None:
        self.api = started.api
        self.entries: list[dict[str, Any]] = []

    def note(self, story: str, verdict: str, seen: Any) -> None:
        metadata = {key: seen["metadata"].get(key) for key in ("name", "generation", "deletionTimestamp")}
        spec = {key: value for key, value in seen["spec"].items() if key != "template" and seen["kind"] != "Pod"}
        kept = {"apiVersion": seen["apiVersion"], "kind": seen["kind"], "metadata": metadata, "spec": spec}
        self.entries.append({"story": story, "verdict": verdict, "object": {**kept, "status": seen.get("status")}})

    def create(self, kind: str, name: str, spec: dict[str, Any]) -> Any:
        return self.api.create(RESOURCES[kind], "default", {"metadata": {"name": name}, "spec": spec})

    def patch(self, kind: str, name: str, spec: dict[str, Any]) -> Any:
        return self.api.patch(RESOURCES[kind], "default", name, {"spec": spec})

    def wait(self, kind: str, name: str, check: Check, story: str, verdict: str) -> None:
        def look() -> bool:
            time.sleep(0.2)
            if check(seen := self.api.get(RESOURCES[kind], "default", name)):
                self.note(story, verdict, seen)
                return True
            return False

        wait_until(f"{kind} {name}: {story}", look, 180)


def record_updates(recorder: Recorder) -> None:
    stuck = {"template": {"spec": pod("idles", **NEVER_READY)}}
    rolled = {"Deployment": says("NewReplicaSetAvailable"), "StatefulSet": counts(availableReplicas=2)}
    halfway = {
        "Deployment": counts(observedGeneration=2, replicas=3, updatedReplicas=1),
        "StatefulSet": counts(observedGeneration=2, updatedReplicas=1),
        "DaemonSet": counts(observedGeneration=2, updatedNumberScheduled=1, numberReady=0),
    }
    for kind, is_halfway in halfway.items():
        name = kind.lower()
        spec = workload(name, "idles") if kind == "DaemonSet" else workload(name, "idles", replicas=2)
        recorder.note("just created", "InProgress", recorder.create(kind, name, spec))
        recorder.wait(kind, name, rolled.get(kind, counts(numberAvailable=1)), "rolled out", "Current")
        recorder.note("changed, with the old status", "InProgress", recorder.patch(kind, name, stuck))
        recorder.wait(kind, name, is_halfway, "its new pod never gets ready", "InProgress")
    recorder.patch("Deployment", "deployment", {"progressDeadlineSeconds": 1})
    recorder.wait("Deployment", "deployment", says("ProgressDeadlineExceeded"), "past its deadline", "Failed")

    recorder.create("Deployment", "none", workload("none", "idles", replicas=0))
    recorder.wait("Deployment", "none", says("NewReplicaSetAvailable"), "scaled to zero", "Current")
    recorder.create("Deployment", "one", workload("one", "idles"))
    recorder.wait("Deployment", "one", says("NewReplicaSetAvailable"), "rolled out one pod", "Current")
    recorder.patch("Deployment", "one", stuck)
    recorder.wait("Deployment", "one", counts(replicas=2, updatedReplicas=1), "only its old pod is ready", "InProgress")
    for name, strategy in {"by-hand": {"type": "OnDelete"}, "parted": {"rollingUpdate": {"partition": 1}}}.items():
        recorder.create("StatefulSet", name, workload(name, "idles", updateStrategy=strategy))
        recorder.wait("StatefulSet", name, counts(availableReplicas=1), "rolled out", "Current")
        recorder.patch("StatefulSet", name, stuck)
        recorder.wait("StatefulSet", name, counts(observedGeneration=2), "its strategy updates no pod", "Current")


def record_ends(recorder: Recorder) -> None:
    once = {"restartPolicy": "Never"}
    cases: list[tuple[str, dict[str, Any], Check, str, str]] = [
        ("Job", job("idles", suspend=True), says("Suspended"), "suspended", "InProgress"),
        ("Job", job("idles"), counts(ready=1), "running", "Current"),
        ("Job", job("succeeds"), says('"Complete"'), "complete", "Current"),
        ("Job", job("crashes"), says('"Failed"'), "failed", "Failed"),
        ("Pod", pod("idles"), says('"ready": true'), "ready", "Current"),
        ("Pod", pod("idles", **NEVER_READY), says('"Running"'), "running, and not ready", "InProgress"),
        ("Pod", pod("absent", imagePullPolicy="Never"), says("ErrImageNeverPull"), "has no image", "InProgress"),
        ("Pod", {**pod("idles"), "nodeSelector": {"no": "node"}}, says("Unschedulable"), "has no node", "InProgress"),
        ("Pod", pod("crashes"), says("CrashLoopBackOff"), "crashes again and again", "Failed"),
        ("Pod", {**pod("succeeds"), **once}, says('"Succeeded"'), "has ended well", "Current"),
        ("Pod", {**pod("crashes"), **once}, says('"Failed"'), "has ended badly", "Current"),
    ]
    for index, (kind, spec, *_) in enumerate(cases):
        recorder.create(kind, f"case-{index}", spec)
    for index, (kind, _, check, story, verdict) in enumerate(cases):
        recorder.wait(kind, f"case-{index}", check, story, verdict)


def main() -> None:
    with node([]) as started:
        for name, script in IMAGES.items():
            started.add_stand_in(f"example.test/{name}:1", script)
        recorder = Recorder(started)
        record_updates(recorder)
        record_ends(recorder)
    entries = ",\n".join(json.dumps(entry) for entry in recorder.entries)
    OUTPUT.write_text(f'{{"kubernetes": "{KUBERNETES}", "entries": [\n{entries}\n]}}\n')


if __name__ == "__main__":
    exit_on_signals()
    main()
