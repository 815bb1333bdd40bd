"""Workloads whose cost would grow out of proportion in a simple host."""

from __future__ import annotations

import json
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alone import PUPPETS, Tenon, add_plugin, metrics, wait_active
from job import SECRETS, Job, fresh_job
from rig import REPOSITORY, Process

from processes import wait_until

CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
Rows = Iterator[tuple[str, float]]


def puppet(name: str, *script: object, **labels: str) -> object:
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "test.tenon.dev/v1", "kind": "Puppet", "metadata": metadata, "spec": {"script": script}}


def child(kind: str, name: str) -> object:
    return ["apply", {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}]


@contextmanager
def cluster_for_puppets(tenon: Tenon) -> Iterator[Job]:
    """It has no Plugin yet."""
    with fresh_job() as job:
        tenon.install(job)
        job.client.plane.run_kubectl("delete", "plugins", "--all")
        job.client.plane.run_kubectl("apply", "-f", REPOSITORY / "host/e2e/crds")
        job.client.plane.run_kubectl("wait", "--for=condition=Established", "crd", "--all")
        yield job


def add_puppet_plugin(job: Job, tenon: Tenon, access: str, *kinds: str) -> None:
    grants = [{"apiGroup": kind.partition(".")[2], "kind": kind.partition(".")[0], "access": access} for kind in kinds]
    add_plugin(job, "puppet", tenon.puppet.read_bytes(), "Puppet", {"grants": grants, "limits": {"timeout": "30s"}})


def runs(process: Process) -> float:
    return sum(metrics(process, "tenon_runs_total"))


def wait_settled(process: Process, count: int) -> None:
    wait_until(f"{count} runs", lambda: process.is_running() and runs(process) >= count, 600)
    process.settle()


def lists_by_label(tenon: Tenon) -> Rows:
    def cpu_of_a_change(job: Job, process: Process, parents: range) -> float:
        """Adds these parents, and then changes objects that the first 300 list."""
        owned = ({"name": f"c{i}-{n}", "labels": {"app": "all", "owner": f"p{i}"}} for i in parents for n in range(5))
        job.client.create_all(CONFIG_MAPS, ({"metadata": metadata} for metadata in owned))
        listing = (puppet(f"p{i}", ["list", ["v1", "ConfigMap", f"app=all,owner=p{i}"], "own"]) for i in parents)
        job.client.create_all(PUPPETS, listing)
        wait_settled(process, parents.stop)
        cpu, before = process.cpu_seconds(), runs(process)
        for change in range(1500):
            job.client.send("PATCH", f"{CONFIG_MAPS}/c{change % 300}-{change // 300}", {"data": {"k": str(parents)}})
        process.settle()
        return (process.cpu_seconds() - cpu) / (runs(process) - before)

    with cluster_for_puppets(tenon) as job:
        add_puppet_plugin(job, tenon, "read", "ConfigMap")
        with job.controller(tenon.command) as process:
            few, many = (cpu_of_a_change(job, process, parents) for parents in (range(300), range(300, 3000)))
    yield "CPU of a change and its run, among 3,000 parents that each list 5 objects by label, against 300", many / few


def shared_secrets(tenon: Tenon) -> Rows:
    with cluster_for_puppets(tenon) as job:
        secrets = ({"metadata": {"name": f"s{i}"}, "stringData": {"k": "x" * 50_000}} for i in range(300))
        job.client.create_all(SECRETS, secrets)
        add_puppet_plugin(job, tenon, "read", "Secret")
        with job.controller(tenon.command) as process:
            wait_active(process, 1)
            process.settle()
            before = process.resident_megabytes()
            job.client.create_all(PUPPETS, (puppet(f"p{i}", ["list", ["v1", "Secret", ""], "all"]) for i in range(8)))
            wait_settled(process, 8)
            entries = map(json.loads, job.client.plane.audit_log.read_text().splitlines())
            gets = sum(entry["verb"] == "get" and SECRETS in entry["requestURI"] for entry in entries)
            yield "Requests for each of 300 Secrets of 50 KB that eight parents list", gets / 300
            # A value takes a third more in base64.
            yield "The memory that stays, as a multiple of those Secrets", (process.resident_megabytes() - before) / 20
            yield "The host's peak meanwhile, with its eight guests (MB)", process.peak_megabytes()


def unread_status(tenon: Tenon) -> Rows:
    labels = {"app": "d{i}"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "none"}]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "d{i}"}, "spec": spec}
    with cluster_for_puppets(tenon) as job:
        add_puppet_plugin(job, tenon, "write", "Deployment.apps")
        job.client.send("POST", PUPPETS, puppet("parent", ["repeat", 1500, [["apply", deployment]]]))
        with job.controller(tenon.command) as process:
            wait_settled(process, 1)
            cpu, before = process.cpu_seconds(), runs(process)
            for count in range(1, 101):
                job.client.send("PATCH", f"{DEPLOYMENTS}/d1499/status", {"status": {"replicas": count}})
                time.sleep(0.05)
            process.settle()
            yield "Runs while the status of one of 1,500 unread children changes 100 times", runs(process) - before
            yield "CPU for that (s)", process.cpu_seconds() - cpu


def hanging_webhook(tenon: Tenon) -> Rows:
    def seconds_for_a_healthy_object(name: str) -> float:
        changes, started = job.client.watch(SECRETS), time.monotonic()
        job.client.send("POST", PUPPETS, puppet(name, child("Secret", name)))
        next(line for line in changes if name.encode() in line)
        return time.monotonic() - started

    # The socket takes connections and never answers.
    with cluster_for_puppets(tenon) as job, socket.create_server(("127.0.0.1", 0), backlog=4096) as silent:
        webhook = {
            "name": "silent.tenon.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": f"https://127.0.0.1:{silent.getsockname()[1]}"},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "default"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["configmaps"]}],
        }
        job.client.send("POST", WEBHOOKS, {"metadata": {"name": "silent"}, "webhooks": [webhook]})
        add_puppet_plugin(job, tenon, "write", "ConfigMap", "Secret")
        with job.controller(tenon.command) as process:
            wait_active(process, 1)
            process.settle()
            job.client.create_all(PUPPETS, (puppet(f"p{i}", child("ConfigMap", f"c{i}")) for i in range(100)))
            waits = []
            for second in range(25):
                waits.append(seconds_for_a_healthy_object(f"healthy-{second}"))
                time.sleep(1)
            if job.client.send("GET", CONFIG_MAPS)["items"]:
                raise RuntimeError("the webhook let a ConfigMap through")
    yield "The longest wait of a healthy object while a webhook hangs for 100 others (s)", max(waits)


def shared_module(tenon: Tenon) -> Rows:
    with cluster_for_puppets(tenon) as job, tempfile.TemporaryDirectory() as empty:
        for number in range(50):
            add_plugin(job, f"same-{number}", tenon.puppet.read_bytes(), "Puppet")
        with job.controller(Tenon(tenon.release, Path(empty)).command) as process:
            wait_active(process, 50)
            yield "Compiles for 50 Plugins with one module", process.log.read_text().count("compiled a module")


def leaks(tenon: Tenon) -> Rows:
    """Each call fills most of its limit, and holds that for a second."""
    for plugins, limit in ((8, 64), (1, 512)):
        with cluster_for_puppets(tenon) as job, job.controller(tenon.command) as process:
            for name in (f"leak-{number}" for number in range(plugins)):
                rule = {"apiVersion": "test.tenon.dev/v1", "kind": "Puppet", "labelSelector": f"for={name}"}
                spec = {"reconciles": [rule], "limits": {"memory": f"{limit}Mi", "timeout": "30s"}}
                add_plugin(job, name, tenon.puppet.read_bytes(), "Puppet", spec)
            wait_active(process, plugins)
            script = ["allocate", limit - 4], ["sleep", 1]
            leakers = (puppet(f"p{i}", *script, **{"for": f"leak-{i % plugins}"}) for i in range(16 * plugins))
            job.client.create_all(PUPPETS, leakers)
            wait_settled(process, 16 * plugins)
            yield (
                f"The host's peak while {plugins} x {limit} MiB plugins fill their limits (MB)",
                process.peak_megabytes(),
            )


def measure_cliffs(tenon: Tenon) -> Rows:
    for workload in (lists_by_label, shared_secrets, unread_status, hanging_webhook, shared_module, leaks):
        yield from workload(tenon)
