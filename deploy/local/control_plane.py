"""A real control plane on loopback: etcd, kube-apiserver and kube-controller-manager, with RBAC on.

There is no kubelet, so no pod ever runs. The demo imports this. The tests run it: it prints one line of JSON that
says how to reach the cluster, restarts the API server at each line of input, and stops everything when that closes.
"""

from __future__ import annotations

import json
import secrets
import ssl
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from processes import exit_on_signals, free_ports, running, wait_until
from tools import control_plane_program

# Those that need no kubelet. The others would fight over the statuses that tests set.
CONTROLLERS = "garbagecollector,namespace,clusterrole-aggregation,serviceaccount,pvc-protection"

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

    def run_kubectl(self, *arguments: str | Path) -> str:
        command = [self.kubectl, "--kubeconfig", self.kubeconfig, "--cache-dir", self.folder / "cache", *arguments]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def control_plane(crds: Sequence[str | Path] = ()) -> Iterator[ControlPlane]:
    """`crds` are files or folders to apply first. The garbage collector needs up to 40 s to notice a later kind."""
    names = ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"]
    etcd, apiserver, manager, kubectl = map(control_plane_program, names)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tenon-")))
        client_url, peer_url, server = (
            f"{scheme}://127.0.0.1:{port}" for scheme, port in zip(["http", "http", "https"], free_ports(3))
        )
        started: dict[Path, subprocess.Popen[bytes]] = {}

        def start(program: Path, flags: dict[str, object]) -> None:
            log = folder / f"{program.name}.log"
            if earlier := started.get(log):
                earlier.kill()
                earlier.wait()
            command = [str(program), *(f"--{flag}={value}" for flag, value in flags.items())]
            started[log] = stack.enter_context(running(command, log))

        def answers(path: str) -> bool:
            for log, process in started.items():
                if process.poll() is not None:
                    sys.exit(f"{log.stem} stopped. The end of its log:\n{log.read_text()[-2000:]}")
            return is_ok(plane, token, path)

        def start_api_server() -> None:
            start(apiserver, apiserver_flags(plane, client_url))
            wait_until("the API server", lambda: answers("/readyz"))

        certificate, kubeconfig, audit_log = folder / "apiserver.crt", folder / "kubeconfig", folder / "audit.log"
        plane = ControlPlane(folder, server, client_url, certificate, kubeconfig, kubectl, audit_log, start_api_server)
        token = write_configuration(plane)
        start(etcd, etcd_flags(folder, client_url, peer_url))
        start_api_server()
        if crds:
            files = [f"--filename={path}" for path in crds]
            plane.run_kubectl("apply", "--server-side", *files)
            plane.run_kubectl("wait", "--for=condition=Established", *files)
        start(manager, manager_flags(plane))
        wait_until("the controller manager", lambda: answers("/api/v1/namespaces/default/serviceaccounts/default"))
        yield plane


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


def apiserver_flags(plane: ControlPlane, etcd_url: str) -> dict[str, object]:
    # The server makes this key for its own certificate, and it will do for signing tokens too.
    key = plane.folder / "apiserver.key"
    return {
        "etcd-servers": etcd_url,
        "cert-dir": plane.folder,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": plane.server.rpartition(":")[2],
        "endpoint-reconciler-type": "none",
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


def manager_flags(plane: ControlPlane) -> dict[str, object]:
    return {
        "kubeconfig": plane.kubeconfig,
        "controllers": CONTROLLERS,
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
        while sys.stdin.readline():
            started_plane.restart_api_server()
            print(description, flush=True)
