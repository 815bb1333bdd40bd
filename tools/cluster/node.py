"""A cluster that runs real pods: the local control plane with a scheduler, a kubelet, kube-proxy and containerd.

All of it is in a network of its own, with no DNS and no way out. The caller joins that network, and so reaches the API
server, pods and Services directly. Run as a script, it starts the command in its arguments, or else a shell.
"""

from __future__ import annotations

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from api import Api
from control_plane import ControlPlane, control_plane
from images import script_image
from namespaces import ROOT_ID, Namespaces, namespaces, refuse, require_root_on_linux
from processes import exit_on_signals, running, wait_until
from tools import control_plane_program, programs_of

NAME = "tenon-node"
ADDRESS = "10.244.0.1"
POD_NETWORK = "10.244.0.0/16"
BRIDGE = "pods"
PAUSE_IMAGE = "localhost/pause:1"
# A script that idles. As process 1, a shell would ignore SIGTERM if it had no trap.
IDLE = "trap 'exit 0' TERM; sleep 2147483647 & wait"

# The kubelet and containerd keep their state in these folders, and share mounts with each other.
MOUNTS = (
    "mount --make-rshared /; for folder in /run /var/lib /var/log; do mount -t tmpfs -o mode=755 node $folder; done"
)
# What else the node needs from the machine, and the commands that set it up or show that it is there.
PREPARATIONS = {
    "overlayfs in a user namespace, which came with Linux 5.11": """
        mkdir /run/probe && cd /run/probe && mkdir lower upper work merged
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work probe merged && umount merged""",
    "a kernel with network bridges": f"""
        hostname {NAME}
        ip link set lo up
        ip link add {BRIDGE} type bridge
        ip address add {ADDRESS}/16 dev {BRIDGE}
        ip link set {BRIDGE} up
        ip route add default dev {BRIDGE}""",
    "a kernel with nftables and NAT": "iptables -t nat -N PROBE && iptables -t nat -A PROBE -j MASQUERADE",
}
PROXY_FLAGS = [
    # The mode nftables of Kubernetes 1.29 writes a rule that newer kernels refuse.
    "--proxy-mode=iptables",
    # A pod's reply to another pod then returns through the node, even on a kernel with no br_netfilter.
    "--masquerade-all",
    # With zeros it leaves these sysctls alone, which it may not set.
    "--conntrack-max-per-core=0",
    "--conntrack-tcp-timeout-established=0",
    "--conntrack-tcp-timeout-close-wait=0",
]


@dataclass(frozen=True)
class Node:
    plane: ControlPlane
    api: Api
    folder: Path
    inside: Namespaces

    def ctr(self, *arguments: str, stdin: bytes = b"") -> str:
        """Runs containerd's own client, on the kubelet's images and containers."""
        command = self.inside.command("ctr", "--namespace=k8s.io", *arguments)
        return subprocess.run(command, check=True, input=stdin, stdout=subprocess.PIPE).stdout.decode()

    def import_image(self, archive: bytes) -> None:
        """Takes the format of `docker save`."""
        self.ctr("images", "import", "-", stdin=archive)

    def add_stand_in(self, name: str, script: str, files: Mapping[str, str] | None = None) -> None:
        """Adds an image that runs a shell script, which can call busybox's programs by name."""
        self.import_image(script_image(name, (self.folder / "bin/busybox").read_bytes(), script, files or {}))


@contextmanager
def node(crds: Sequence[str | Path] = ()) -> Iterator[Node]:
    """`crds` are as for `control_plane`. Install any other tools first, since no registry can be reached meanwhile."""
    require_root_on_linux()
    with ExitStack() as stack:
        # Under a stricter umask, a pod that is not root could not read its image.
        stack.callback(os.umask, os.umask(0o022))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tenon-node-")))
        copy_programs(folder / "bin")
        scheduler = control_plane_program("kube-scheduler")
        inside = stack.enter_context(namespaces(environment(folder)))
        write_configuration(folder)
        prepare(inside, folder)
        stack.enter_context(inside.network_joined())
        # The machine's proxy cannot be reached from this network.
        stack.enter_context(patch.dict(os.environ, NO_PROXY="*", no_proxy="*"))
        plane = stack.enter_context(control_plane(crds, ADDRESS))
        give_to_node(folder / "kubeconfig", plane.run_kubectl("config", "view", "--raw", "--flatten"))
        flags = [f"--kubeconfig={plane.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        log = folder / "kube-scheduler.log"
        started = Node(plane, Api(plane), folder, inside)
        start_daemons(started, {log: stack.enter_context(running([scheduler, *flags], log))})
        yield started


def environment(folder: Path) -> dict[str, str]:
    programs = str(folder / "bin")
    libraries = {"LD_LIBRARY_PATH": programs, "XTABLES_LIBDIR": programs}
    return {"PATH": f"{programs}:/usr/bin:/bin", "HOME": "/run", "TMPDIR": "/run", **libraries}


def copy_programs(destination: Path) -> None:
    """The node's root is a stranger to the machine, and cannot enter the home folder that holds the tools."""
    shutil.copytree(programs_of("pod-runtime"), destination)
    for name in "kubelet", "kube-proxy":
        shutil.copy(control_plane_program(name), destination)
    for path in destination.parent, destination, *destination.iterdir():
        path.chmod(0o755)
    for name in "iptables", "iptables-save", "iptables-restore":
        (destination / name).symlink_to("xtables-nft-multi")


def give_to_node(file: Path, content: str) -> None:
    file.touch(mode=0o600)
    file.write_text(content)
    os.chown(file, ROOT_ID, ROOT_ID)


def write_configuration(folder: Path) -> None:
    give_to_node(folder / "containerd.toml", containerd_configuration(folder))
    (folder / "cni").mkdir()
    os.chown(folder / "cni", ROOT_ID, ROOT_ID)
    give_to_node(folder / "cni/pods.conflist", json.dumps(network_configuration()))
    give_to_node(folder / "kubelet.json", json.dumps(kubelet_configuration()))


def prepare(inside: Namespaces, folder: Path) -> None:
    def require(need: str, *command: str | Path) -> None:
        ended = subprocess.run(inside.command(*command), check=False, capture_output=True, text=True)
        if ended.returncode:
            refuse(need, ended.stderr.strip())

    busybox = folder / "bin/busybox"
    usable_folder = "a TMPDIR, outside /run and /var/lib, from which every user can run programs"
    require(usable_folder, busybox, "true")
    require("mounts of its own", busybox, "sh", "-ec", MOUNTS)
    # The new mounts may hide the folder.
    require(usable_folder, busybox, "true")
    for need, script in PREPARATIONS.items():
        require(need, busybox, "sh", "-ec", script)


def start_daemons(started: Node, daemons: dict[Path, subprocess.Popen[bytes]]) -> None:
    """`daemons` holds those that run already, by their logs."""
    folder = started.folder

    def start(program: str, *flags: str) -> None:
        log = folder / f"{program}.log"
        daemons[log] = started.inside.start([program, *flags], log)

    def wait_for(what: str, is_met: Callable[[], object]) -> None:
        def stopped() -> list[str]:
            return [log.stem for log, process in daemons.items() if process.poll() is not None]

        try:
            wait_until(what, lambda: stopped() or is_met(), seconds=60)
            if stopped():
                refuse(" and ".join(stopped()), "it stopped, and its log above says why")
        except SystemExit:
            for log in daemons:
                print(f"The end of {log.name}:\n{log.read_text()[-2000:]}", file=sys.stderr)
            raise

    def serves_containers() -> bool:
        command = started.inside.command("ctr", "version")
        return subprocess.run(command, check=False, capture_output=True).returncode == 0

    def takes_pods() -> bool:
        # A node is tainted until it is ready.
        return any("taints" not in one["spec"] for one in started.api.items("v1/nodes", ""))

    def routes_services() -> bool:
        service = started.api.get("v1/services", "default", "kubernetes")
        with socket.socket() as probe:
            probe.settimeout(1)
            return probe.connect_ex((service["spec"]["clusterIP"], 443)) == 0

    kubeconfig = f"--kubeconfig={folder}/kubeconfig"
    start("containerd", f"--config={folder}/containerd.toml")
    wait_for("containerd", serves_containers)
    started.add_stand_in(PAUSE_IMAGE, IDLE)
    start("kubelet", kubeconfig, f"--config={folder}/kubelet.json", f"--node-ip={ADDRESS}")
    start("kube-proxy", kubeconfig, *PROXY_FLAGS)
    wait_for("the kubelet", takes_pods)
    wait_for("kube-proxy", routes_services)


def containerd_configuration(folder: Path) -> str:
    return f"""
        version = 2
        # This plugin would create a folder in /opt.
        disabled_plugins = ["io.containerd.internal.v1.opt"]

        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{PAUSE_IMAGE}"
        cni.bin_dir = "{folder}/bin"
        cni.conf_dir = "{folder}/cni"
        # These three take rights on the machine.
        disable_apparmor = true
        disable_cgroup = true
        restrict_oom_score_adj = true

        [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
        runtime_type = "io.containerd.runc.v2"
        # The kernel gives a user only 200 keys, and each container would take one.
        options.NoNewKeyring = true
    """


def network_configuration() -> dict[str, object]:
    addresses = {"type": "host-local", "subnet": POD_NETWORK, "gateway": ADDRESS, "routes": [{"dst": "0.0.0.0/0"}]}
    plugin = {"type": "bridge", "bridge": BRIDGE, "isGateway": True, "hairpinMode": True, "ipam": addresses}
    return {"cniVersion": "1.0.0", "name": BRIDGE, "plugins": [plugin]}


def kubelet_configuration() -> dict[str, object]:
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        # It has no right to set sysctls or to make cgroups, so no resource limit is enforced.
        "featureGates": {"KubeletInUserNamespace": True},
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        # The machine's swap and free space must not decide whether pods run.
        "failSwapOn": False,
        "localStorageCapacityIsolation": False,
        "evictionHard": {"imagefs.available": "0%", "nodefs.available": "0%"},
        "imageGCHighThresholdPercent": 100,
        # Only the node's own network can reach its API.
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "makeIPTablesUtilChains": False,
        # There is no DNS. With a pod's own loopback as its server, a lookup fails at once.
        "clusterDNS": ["127.0.0.1"],
        "resolvConf": "",
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    }


def main(command: list[str]) -> int:
    exit_on_signals()
    helm = programs_of("helm")
    with node() as started:
        plane = started.plane
        (plane.folder / "bin").mkdir()
        ctr = plane.folder / "bin/ctr"
        ctr.write_text(
            f'#!/bin/sh\nexec {shlex.join(map(str, started.inside.command("ctr", "--namespace=k8s.io")))} "$@"\n'
        )
        ctr.chmod(0o755)
        path = os.pathsep.join([str(ctr.parent), str(plane.kubectl.parent), str(helm), os.environ["PATH"]])
        print(f"The node is ready, with kubectl, helm and ctr on PATH. Its logs are in {started.folder}", flush=True)
        variables = {"PATH": path, "KUBECONFIG": str(plane.kubeconfig), "KUBECACHEDIR": str(plane.folder / "cache")}
        return subprocess.run(command, check=False, env={**os.environ, **variables}).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or [os.environ.get("SHELL", "sh")]))
