"""Installs the chart, and runs the image as its pod would, with buildah as the kubelet. Takes the image's archive."""

from __future__ import annotations

import base64
import json
import os
import signal
import subprocess
import sys
import urllib.request
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from build_image import own_image_store
from control_plane import ControlPlane, control_plane
from generate import CHART, ROOT
from processes import exit_on_signals, free_ports, running, wait_until
from tools import programs_of

NAMESPACE = "tenon-system"


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def expect(what: str, seen: object, wanted: object) -> None:
    if seen != wanted:
        sys.exit(f"{what}: expected {wanted!r}, got {seen!r}")


def get(plane: ControlPlane, *arguments: str) -> Any:
    return json.loads(plane.run_kubectl("get", "-o", "json", *arguments))


def pod_options(plane: ControlPlane) -> list[str]:
    """What a kubelet gives the pod: the account's files, the API server's address and an empty volume."""
    account, cache = plane.folder / "account", plane.folder / "empty"
    files = {
        "token": plane.run_kubectl("-n", NAMESPACE, "create", "token", "tenon").strip(),
        "ca.crt": plane.certificate.read_text(),
        "namespace": NAMESPACE,
    }
    for folder, mode in ((account, 0o755), (cache, 0o777)):
        folder.mkdir()
        folder.chmod(mode)
    for name, content in files.items():
        (account / name).write_text(content)
        (account / name).chmod(0o644)
    return [
        f"--volume={account}:/var/run/secrets/kubernetes.io/serviceaccount:ro",
        f"--volume={cache}:/cache",
        "--env=KUBERNETES_SERVICE_HOST=127.0.0.1",
        f"--env=KUBERNETES_SERVICE_PORT={plane.server.rpartition(':')[2]}",
    ]


def descendants(pid: int) -> list[int]:
    children = [int(one) for file in Path(f"/proc/{pid}/task").glob("*/children") for one in file.read_text().split()]
    return children + [one for child in children for one in descendants(child)]


def check_work(plane: ControlPlane, address: str, probes: Sequence[str]) -> None:
    plane.run_kubectl("wait", "--for=condition=Ready", "--timeout=180s", "plugins", "--all")
    names = sorted(plugin["metadata"]["name"] for plugin in get(plane, "plugins")["items"])
    expect("The running plugins", names, sorted(file.parent.name for file in ROOT.glob("plugins/*/plugin.yaml")))
    plane.run_kubectl("apply", "-f", ROOT / "plugins/authentik-secret/examples/connection.yaml")
    plane.run_kubectl("wait", "--for=condition=Ready", "--timeout=60s", "authentikconnection/main")
    token = get(plane, "secret/main-authentik-server")["data"]["token"]
    expect("The plugin's Secret", base64.b64decode(token), b"first-token")
    for path in probes:
        wait_until(path, partial(answers, f"http://{address}{path}"))
    expect("The owner of the compile cache", (plane.folder / "empty/compiled").stat().st_uid, 65532)


def answers(url: str) -> bool:
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5).close()
    except OSError:
        return False
    return True


def check_pod(plane: ControlPlane) -> None:
    cluster = [f"--kubeconfig={plane.kubeconfig}", f"--namespace={NAMESPACE}", "--create-namespace"]
    output(programs_of("helm") / "helm", "install", "tenon", CHART, *cluster)
    wait_until("the host's role", lambda: "customresourcedefinitions" in str(get(plane, "clusterrole/tenon")["rules"]))
    (spec,) = get(plane, "-n", NAMESPACE, "deployment/tenon")["spec"]["template"]["spec"]["containers"]
    container = output("buildah", "from", "--pull-never", spec["image"])
    root = Path(output("buildah", "mount", container))
    files = sorted(str(file.relative_to(root)) for file in root.rglob("*") if file.is_file())
    expect("The image's files", files, ["etc/ssl/certs/ca-certificates.crt", "tenon"])

    entrypoint = json.loads(output("buildah", "inspect", container))["OCIv1"]["config"]["Entrypoint"]
    address = f"127.0.0.1:{free_ports(1)[0]}"
    arguments = [f"--listen={address}" if one.startswith("--listen=") else one for one in spec["args"]]
    log = plane.folder / "host.log"
    with running(["buildah", "run", *pod_options(plane), container, "--", *entrypoint, *arguments], log) as buildah:
        try:
            check_work(
                plane, address, [spec[probe]["httpGet"]["path"] for probe in ("livenessProbe", "readinessProbe")]
            )
        except BaseException:
            print(f"The end of the host's log:\n{log.read_text()[-3000:]}", file=sys.stderr)
            raise
        finally:
            # The host is the last in buildah's chain of processes.
            for pid in descendants(buildah.pid)[-1:]:
                os.kill(pid, signal.SIGTERM)
        expect("The exit status after SIGTERM", buildah.wait(30), 0)


def main(archive: Path) -> None:
    exit_on_signals()
    with own_image_store(), control_plane() as plane:
        output("buildah", "pull", "--quiet", f"docker-archive:{archive}")
        check_pod(plane)
    print("The image ran every bundled plugin with in-cluster credentials.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
