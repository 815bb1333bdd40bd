"""The node with the chart on it, and what the tests do to both."""

from __future__ import annotations

import base64
import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from node import Node
from waiting import PATIENCE, READY, condition, eventually, matches

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "deploy/chart"
HOST_NAMESPACE = "tenon-system"
BUNDLED = sorted(file.parent.name for file in ROOT.glob("plugins/*/plugin.yaml"))

CLUSTER_ROLES = "rbac.authorization.k8s.io/v1/clusterroles"
CONFIG_MAPS = "v1/configmaps"
DEPLOYMENTS = "apps/v1/deployments"
JOBS = "batch/v1/jobs"
PLUGINS = "tenon.dev/v1/plugins"
PODS = "v1/pods"
SECRETS = "v1/secrets"
SERVICES = "v1/services"


def name_of(one: Any) -> str:
    return str(one["metadata"]["name"])


def container_of(pod: Any) -> Any:
    """The status of a pod's only container."""
    (status,) = pod["status"]["containerStatuses"]
    return status


class Cluster:
    def __init__(self, node: Node, helm: Path, puppet_module: bytes) -> None:
        self.node = node
        self.api = node.api
        self.kubectl = node.plane.run_kubectl
        self.helm_program = helm
        self.puppet_module = puppet_module

    def wait(self, resource: str, namespace: str, name: str, pattern: Any) -> Any:
        """Returns the object once it matches. The pattern None waits for it to go."""
        what = f"{resource} {name} to match {json.dumps(pattern)}"
        return eventually(what, lambda: self.api.get(resource, namespace, name), lambda seen: matches(seen, pattern))

    def wait_for_one(self, resource: str, namespace: str, pattern: Any) -> Any:
        """Returns an object that matches, whatever its name."""
        what = f"one of {resource} to match {json.dumps(pattern)}"
        found = eventually(what, lambda: self.api.items(resource, namespace), lambda seen: matches(seen, [pattern]))
        return next(one for one in found if matches(one, pattern))

    def apply(self, *objects: Mapping[str, Any]) -> None:
        file = self.node.plane.folder / "objects.json"
        file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        self.kubectl("apply", "--server-side", "--filename", file)

    def add_namespace(self, name: str) -> None:
        """It enforces the `restricted` Pod Security level."""
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})

    def store_module(self, plugin: str, module: bytes) -> None:
        metadata = {"name": f"plugin-{plugin}", "namespace": HOST_NAMESPACE}
        content = {"plugin.wasm": base64.b64encode(module).decode()}
        self.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": content})

    def helm(self, *arguments: str | Path) -> str:
        plane = self.node.plane
        command = [self.helm_program, f"--kubeconfig={plane.kubeconfig}", f"--namespace={HOST_NAMESPACE}", *arguments]
        environment = {**os.environ, "KUBECACHEDIR": str(plane.folder / "cache")}
        return subprocess.run(command, check=True, env=environment, stdout=subprocess.PIPE, text=True).stdout

    def helm_and_wait(self, *arguments: str | Path) -> None:
        self.helm(*arguments, "--wait", f"--timeout={2 * PATIENCE:.0f}s")

    def ensure_installed(self) -> None:
        """Installs the chart with its default values, unless it is there. Returns once hosts and plugins are ready."""
        if not self.api.get(DEPLOYMENTS, HOST_NAMESPACE, "tenon"):
            self.add_namespace(HOST_NAMESPACE)
            self.helm_and_wait("install", "tenon", CHART)
        for plugin in BUNDLED:
            self.wait(PLUGINS, "", plugin, condition("Ready", reason="Running"))
        self.hosts()

    def upgrade(self, values: Mapping[str, Any]) -> None:
        """Changes these values of the release, and keeps the others."""
        file = self.node.plane.folder / "values.json"
        file.write_text(json.dumps(values))
        self.helm_and_wait("upgrade", "tenon", CHART, "--reuse-values", f"--values={file}")

    def hosts(self) -> dict[str, Any]:
        """The hosts' pods by name, once there are just the chart's two and both are ready."""
        pods = eventually(
            "two ready hosts",
            lambda: self.api.items(PODS, HOST_NAMESPACE, "app.kubernetes.io/component=host"),
            lambda pods: len(pods) == 2 and all(matches(pod, READY) for pod in pods),
        )
        return {name_of(pod): pod for pod in pods}

    def leader(self) -> str:
        """The name of the pod that holds the Lease, or "" if none does."""
        lease = self.api.get("coordination.k8s.io/v1/leases", HOST_NAMESPACE, "tenon")
        return str(lease["spec"].get("holderIdentity") or "").partition("_")[0]

    def signal(self, pod: Any, signal: str) -> None:
        """Sends a signal such as SIGKILL to the pod's process, with no word to the kubelet."""
        container = container_of(pod)["containerID"].removeprefix("containerd://")
        self.node.ctr("tasks", "kill", f"--signal={signal}", container)

    def describe(self) -> str:
        """What someone needs to understand a failure, since the cluster is about to go."""
        parts = [
            self.kubectl("get", "pods,jobs", "--all-namespaces"),
            self.kubectl("get", "events", "--all-namespaces", "--field-selector=type=Warning"),
        ]
        for pod in self.api.items(PODS, HOST_NAMESPACE):
            if matches(pod, {"status": {"phase": "Running"}}):
                log = self.kubectl("logs", f"--namespace={HOST_NAMESPACE}", "--tail=30", name_of(pod))
                parts.append(f"The end of the log of {name_of(pod)}:\n{log}")
        return "\n".join(parts)
