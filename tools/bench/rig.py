"""What the benchmark measures with: a client of the local control plane, and a controller's process."""

from __future__ import annotations

import http.client
import json
import os
import ssl
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from control_plane import ControlPlane
from processes import wait_until

REPOSITORY = Path(__file__).resolve().parents[2]
ACCOUNT = "system:serviceaccount:default:bench"


class Client:
    """The administrator's, with one connection for each thread."""

    def __init__(self, plane: ControlPlane) -> None:
        self.plane = plane
        self.kubeconfig = json.loads(plane.kubeconfig.read_text())
        self.headers = {"Authorization": f"Bearer {self.kubeconfig['users'][0]['user']['token']}"}
        self.secure = ssl.create_default_context(cafile=plane.certificate)
        self.local = threading.local()

    def connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(self.plane.server.removeprefix("https://"), context=self.secure, timeout=45)

    def send(self, method: str, path: str, body: object = None) -> Any:
        if not hasattr(self.local, "connection"):
            self.local.connection = self.connect()
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {**self.headers, "Content-Type": content_type}
        self.local.connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
        reply = self.local.connection.getresponse()
        text = reply.read()
        if reply.status >= 300:
            raise RuntimeError(f"{method} {path}: {text[:300]!r}")
        return json.loads(text)

    def create_all(self, path: str, objects: Iterable[object]) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda body: bool(self.send("POST", path, body)), objects))

    def watch(self, path: str) -> Iterator[bytes]:
        """Each change from now on, as one line of JSON."""
        version = self.send("GET", f"{path}?limit=1")["metadata"]["resourceVersion"]
        connection = self.connect()
        connection.request("GET", f"{path}?watch=true&resourceVersion={version}", headers=self.headers)
        return iter(connection.getresponse().readline, b"")

    def account_kubeconfig(self) -> Path:
        """For the controller, whose requests the audit log then shows."""
        self.plane.run_kubectl("create", "serviceaccount", "bench")
        self.plane.run_kubectl(
            "create", "clusterrolebinding", "bench", "--clusterrole=cluster-admin", "--user", ACCOUNT
        )
        user = {"name": "admin", "user": {"token": self.plane.run_kubectl("create", "token", "bench").strip()}}
        path = self.plane.folder / "bench.kubeconfig"
        path.write_text(json.dumps({**self.kubeconfig, "users": [user]}))
        return path

    def writes(self, counts: Callable[[str], bool]) -> int:
        """The controller's so far, to the resources for which `counts` holds."""
        entries = map(json.loads, self.plane.audit_log.read_text().splitlines())
        changes = (entry for entry in entries if entry["verb"] not in ("get", "list", "watch"))
        return sum(counts(entry["objectRef"]["resource"]) for entry in changes if "dryRun=" not in entry["requestURI"])


@dataclass(frozen=True)
class Process:
    process: subprocess.Popen[bytes]
    log: Path

    def is_running(self) -> bool:
        """Never false: a controller that has ended fails the benchmark."""
        if self.process.poll() is not None:
            raise ChildProcessError("it has ended")
        return True

    def cpu_seconds(self) -> float:
        """With that of its finished children, such as Tenon's compiler."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def resident_megabytes(self) -> float:
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def heap_megabytes(self) -> float:
        """Without the pages of mapped files, of which each process gets a few megabytes more or less by chance."""
        resident, shared = map(int, Path(f"/proc/{self.process.pid}/statm").read_text().split()[1:3])
        return (resident - shared) * os.sysconf("SC_PAGE_SIZE") / 1e6

    def settle(self) -> None:
        """The peers do not say when they are done, so all are judged alike: by two seconds with next to no CPU."""

        def is_quiet() -> bool:
            before = self.cpu_seconds()
            time.sleep(2)
            return self.cpu_seconds() - before < 0.025

        wait_until("the controller to settle", lambda: is_quiet() and self.is_running(), 600)

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()
