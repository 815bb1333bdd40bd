"""A real control plane on loopback: etcd, kube-apiserver and kube-controller-manager, with RBAC on.

No pod runs on it, unless node.py adds a node. The demo imports this. The tests and `tenon test --real` run it: it
prints one line of JSON that says how to reach the cluster, obeys each line of input (`restart`, `restart-controllers`,
`snapshot` or `restore`), and stops everything when that closes. The `tenon` binary holds a copy of this file and of the
two that it imports.
"""

from __future__ import annotations

import json
import os
import secrets
import shutil
import ssl
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from processes import exit_on_signals, free_ports, running, wait_until
from tools import control_plane_program

# Those that need no kubelet. The others would fight over the statuses that tests set.
CONTROLLERS = "garbagecollector,namespace,clusterrole-aggregation,serviceaccount,pvc-protection"
LOOPBACK = "127.0.0.1"

# Every request of a service account is logged, so that tests can count the host's.
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}, {"level": "None"}],
}


@dataclass(frozen=True)
class ControlPlane:
    folder: Path
    server: str
    etcd: str
    certificate: Path
    kubeconfig: Path
    kubectl: Path
    audit_log: Path
    restart_api_server: Callable[[], None]
    restart_controllers: Callable[[], None]
    restore_snapshot: Callable[[], None]

    def save_snapshot(self) -> None:
        etcdctl("snapshot", "save", self.folder / "snapshot.db", f"--endpoints={self.etcd}")

    def run_kubectl(self, *arguments: str | Path) -> str:
        command = [self.kubectl, "--kubeconfig", self.kubeconfig, "--cache-dir", self.folder / "cache", *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def etcdctl(*arguments: str | Path) -> None:
    command = [control_plane_program("etcdctl"), *arguments]
    subprocess.run(command, check=True, capture_output=True, env={**os.environ, "ETCDCTL_API": "3"})


@contextmanager
def control_plane(crds: Sequence[str | Path] = (), node_address: str | None = None) -> Iterator[ControlPlane]:
    """`crds` are files or folders to apply first. The garbage collector needs up to 40 s to notice a later kind.

    With `node_address`, the API server listens there, so that pods can reach it, and every controller runs.
    """
    names = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"]
    etcd, apiserver, manager, kubectl = map(control_plane_program, names)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tenon-")))
        origins = [f"http://{LOOPBACK}", f"http://{LOOPBACK}", f"https://{node_address or LOOPBACK}"]
        client_url, peer_url, server = (f"{origin}:{port}" for origin, port in zip(origins, free_ports(3)))
        started: dict[Path, subprocess.Popen[bytes]] = {}

        def stop(program: Path) -> None:
            if process := started.pop(folder / f"{program.name}.log", None):
                process.kill()
                process.wait()

        def start(program: Path, flags: dict[str, object]) -> None:
            stop(program)
            log = folder / f"{program.name}.log"
            command = [str(program), *(f"--{flag}={value}" for flag, value in flags.items())]
            started[log] = stack.enter_context(running(command, log))

        def answers(path: str) -> bool:
            for log, process in started.items():
                if process.poll() is not None:
                    sys.exit(f"{log.stem} stopped. The end of its log:\n{log.read_text()[-2000:]}")
            return is_ok(plane, token, path)

        def start_api_server() -> None:
            start(apiserver, apiserver_flags(plane, client_url, node_address))
            wait_until("the API server", lambda: answers("/readyz"))

        def start_controllers() -> None:
            start(manager, manager_flags(plane, node_address))

        def restore_snapshot() -> None:
            for program in manager, apiserver, etcd:
                stop(program)
            shutil.rmtree(folder / "etcd")
            members = [f"--initial-cluster=default={peer_url}", f"--initial-advertise-peer-urls={peer_url}"]
            etcdctl("snapshot", "restore", folder / "snapshot.db", f"--data-dir={folder / 'etcd'}", *members)
            start(etcd, etcd_flags(folder, client_url, peer_url))
            start_api_server()
            start_controllers()

        certificate, kubeconfig, audit_log = folder / "apiserver.crt", folder / "kubeconfig", folder / "audit.log"
        actions = start_api_server, start_controllers, restore_snapshot
        plane = ControlPlane(folder, server, client_url, certificate, kubeconfig, kubectl, audit_log, *actions)
        token = write_configuration(plane)
        start(etcd, etcd_flags(folder, client_url, peer_url))
        start_api_server()
        if crds:
            files = [f"--filename={path}" for path in crds]
            plane.run_kubectl("apply", "--server-side", *files)
            # `kubectl wait` fails at once on a CRD that has no conditions yet.
            wait_until("the CRDs", lambda: are_established(json.loads(plane.run_kubectl("get", "crds", "-ojson"))))
        start_controllers()
        wait_until("the controller manager", lambda: answers("/api/v1/namespaces/default/serviceaccounts/default"))
        yield plane


def are_established(crds: dict[str, Any]) -> bool:
    conditions = (crd["status"].get("conditions") or [] for crd in crds["items"])
    return all(any((one["type"], one["status"]) == ("Established", "True") for one in each) for each in conditions)


def write_configuration(plane: ControlPlane) -> str:
    """Returns the administrator's token."""
    token = secrets.token_hex(16)
    (plane.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    (plane.folder / "audit.json").write_text(json.dumps(AUDIT_POLICY))
    cluster = {"server": plane.server, "certificate-authority": str(plane.certificate)}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "tenon-local",
        "clusters": [{"name": "tenon-local", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "tenon-local", "context": {"cluster": "tenon-local", "user": "admin"}}],
    }
    plane.kubeconfig.write_text(json.dumps(kubeconfig))
    return token


def etcd_flags(folder: Path, client_url: str, peer_url: str) -> dict[str, object]:
    return {
        "data-dir": folder / "etcd",
        "listen-client-urls": client_url,
        "advertise-client-urls": client_url,
        "listen-peer-urls": peer_url,
        "initial-advertise-peer-urls": peer_url,
        "initial-cluster": f"default={peer_url}",
        "unsafe-no-fsync": "true",
    }


def apiserver_flags(plane: ControlPlane, etcd_url: str, node_address: str | None) -> dict[str, object]:
    # The server makes this key for its own certificate, and it will do for signing tokens too.
    key = plane.folder / "apiserver.key"
    return {
        "etcd-servers": etcd_url,
        "cert-dir": plane.folder,
        "bind-address": node_address or LOOPBACK,
        "advertise-address": node_address or LOOPBACK,
        "secure-port": plane.server.rpartition(":")[2],
        # The Service `kubernetes` may not have a loopback address as its endpoint.
        "endpoint-reconciler-type": "lease" if node_address else "none",
        "kubelet-preferred-address-types": "InternalIP",
        "service-cluster-ip-range": "10.96.0.0/16",
        "authorization-mode": "RBAC",
        "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
        "token-auth-file": plane.folder / "tokens.csv",
        "service-account-issuer": "https://kubernetes.default.svc",
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        "audit-policy-file": plane.folder / "audit.json",
        "audit-log-path": plane.audit_log,
        "audit-log-maxsize": 2000,
    }


def manager_flags(plane: ControlPlane, node_address: str | None) -> dict[str, object]:
    return {
        "kubeconfig": plane.kubeconfig,
        "controllers": "*" if node_address else CONTROLLERS,
        "root-ca-file": plane.certificate,
        # The volume controllers create this folder, which by default is under /usr.
        "flex-volume-plugin-dir": plane.folder / "volume-plugins",
        "leader-elect": "false",
        "secure-port": 0,
        "kube-api-qps": 500,
        "kube-api-burst": 500,
    }


def is_ok(plane: ControlPlane, token: str, path: str) -> bool:
    request = urllib.request.Request(plane.server + path, headers={"Authorization": f"Bearer {token}"})
    try:
        secure = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=plane.certificate))
        urllib.request.build_opener(urllib.request.ProxyHandler({}), secure).open(request, timeout=5).close()
    except OSError:
        return False
    return True


if __name__ == "__main__":
    exit_on_signals()
    with control_plane(sys.argv[1:]) as started_plane:
        description = json.dumps(asdict(started_plane), default=str)
        print(description, flush=True)
        commands = {
            "restart": started_plane.restart_api_server,
            "restart-controllers": started_plane.restart_controllers,
            "snapshot": started_plane.save_snapshot,
            "restore": started_plane.restore_snapshot,
        }
        while line := sys.stdin.readline():
            commands[line.strip()]()
            print(description, flush=True)
