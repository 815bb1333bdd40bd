"""`make demo`: Tenon and its bundled plugins on a control plane of their own. Takes the path of the binary."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from control_plane import control_plane
from demo_kit import Demo
from demos import auth_module, authentik_secret, config_watcher, flagd_proxy, ingress_tcp
from processes import exit_on_signals, running

PARTS = [authentik_secret, ingress_tcp, flagd_proxy, config_watcher, auth_module]


def is_healthy(plugin: dict[str, Any]) -> bool:
    return bool(plugin["status"]["objects"]["ready"] == plugin["status"]["objects"]["total"] > 0)


def main(binary: Path) -> None:
    print("Starting etcd, kube-apiserver and kube-controller-manager on loopback", flush=True)
    with control_plane() as plane:
        demo, log = Demo(plane, binary), plane.folder / "tenon.log"
        demo.say("Install Tenon, and start the host")
        demo.tenon("install")
        with running([binary, "--kubeconfig", plane.kubeconfig, "run", "--listen=127.0.0.1:0"], log) as host:
            try:
                demo.kubectl("wait", "--for=condition=Ready", "--timeout=2m", "plugins", "--all")
                for part in PARTS:
                    part.show(demo)
            except BaseException:
                print(f"\nThe end of the host's log:\n{log.read_text()[-3000:]}", file=sys.stderr)
                raise
            demo.say("That is the demo")
            demo.wait("the counts", lambda: all(map(is_healthy, demo.get("plugins")["items"])))
            demo.kubectl("get", "plugins")
            if sys.stdin.isatty() and sys.stdout.isatty():
                demo.say("The cluster stays up until you press Ctrl-C. In another terminal:")
                print(f"export KUBECONFIG={plane.kubeconfig} PATH={plane.kubectl.parent}:{binary.parent}:$PATH")
                print(f"kubectl get plugins\ntail -f {log}", flush=True)
                sys.exit(f"The host stopped with status {host.wait()}.")


if __name__ == "__main__":
    exit_on_signals()
    main(Path(sys.argv[1]).resolve())
