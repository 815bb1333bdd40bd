"""Finds the real programs that the demo and the tests need, and installs the missing ones into a cache.

Run it with the names of tool sets to print the folder of each one's programs.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

KUBERNETES = os.environ.get("TENON_KUBERNETES") or "1.34.3"
GO = os.environ.get("TENON_GO") or "1.26.3"
HELM = os.environ.get("TENON_HELM") or "4.2"
NODE = os.environ.get("TENON_NODE") or "22"

TOOL_SETS = {
    "cosign-2": ["cosign=2.6.0"],
    "cosign-3": ["cosign=3.0.4"],
    "docker-registry": ["docker-registry"],
    "gitea": ["gitea=1.25.5"],
    "go": [f"go-nocgo={GO}"],
    "helm": [f"kubernetes-helm={HELM}"],
    "kubernetes": [f"kubernetes-server={KUBERNETES}", f"kubernetes-client={KUBERNETES}", "etcd=3.4.16"],
    "lua": ["lua=5.4"],
    "nodejs": [f"nodejs={NODE}"],
    "oras": ["oras=1.2.3"],
    "pod-runtime": [
        *["busybox-static", "containerd", "containernetworking-plugins", "runc", "libseccomp2"],
        *["iptables", "libxtables12", "libnftnl11", "libmnl0"],
    ],
    "postgresql": ["postgresql=18.6"],
    "prometheus": ["prometheus"],
    "traefik": ["traefik=3.7.1"],
    "vault": ["vault=2.0.1"],
}
# conda-forge has no build of these programs. Each pattern picks files from the set's packages.
FROM_DEBIAN = {
    "docker-registry": ["usr/bin/docker-registry"],
    "pod-runtime": [
        *["usr/bin/containerd", "usr/bin/containerd-shim-runc-v2", "usr/bin/ctr", "usr/sbin/runc", "**/bin/busybox"],
        *["usr/lib/cni/bridge", "usr/lib/cni/host-local", "usr/lib/cni/loopback"],
        *["usr/sbin/xtables-nft-multi", "**/lib*.so*"],
    ],
    "prometheus": ["usr/bin/promtool"],
}

RATTLER_INSTALL = """
import asyncio, os, sys
from rattler import VirtualPackage, install, solve

async def main(prefix, specs):
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)

asyncio.run(main(sys.argv[1], sys.argv[2:]))
os._exit(0)  # Its worker threads can crash an orderly exit.
"""


def cache_folder(tool_set: str) -> Path:
    if tool_set == "postgresql" and os.geteuid() == 0:
        # Root must run it as another user, who cannot enter root's home, and it does not work from a copy.
        return Path("/var/cache/tenon-tools")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tenon-tools"


def programs_of(tool_set: str) -> Path:
    """The folder that holds a tool set's programs. It is installed on first use."""
    specs = TOOL_SETS[tool_set]
    prefix = cache_folder(tool_set) / f"{tool_set}-{hashlib.sha256(repr(specs).encode()).hexdigest()[:8]}"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / f"{tool_set}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / ".complete").exists():
            print(f"Installing {', '.join(specs)} into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                if tool_set in FROM_DEBIAN:
                    unpack_debian(prefix, specs, FROM_DEBIAN[tool_set])
                else:
                    install(prefix, specs)
            except subprocess.CalledProcessError:
                sys.exit(f"Cannot install {', '.join(specs)}: check that the package registries can be reached.")
            (prefix / ".complete").touch()
    return prefix / "bin"


def install(prefix: Path, specs: list[str]) -> None:
    if micromamba := shutil.which("micromamba"):
        channel = ["--override-channels", "-c", "conda-forge"]
        run(micromamba, "create", "--yes", "--quiet", "--prefix", prefix, *channel, *specs)
        return
    with tempfile.TemporaryDirectory() as venv:
        if subprocess.run([sys.executable, "-m", "venv", venv], check=False).returncode:
            sys.exit("Python cannot make a virtual environment: install python3-venv, or micromamba.")
        run(f"{venv}/bin/pip", "install", "--quiet", "py-rattler")
        run(f"{venv}/bin/python", "-c", RATTLER_INSTALL, prefix, *specs)


def unpack_debian(prefix: Path, packages: list[str], patterns: list[str]) -> None:
    """Needs no root, and leaves the system's packages and services as they are."""
    (prefix / "bin").mkdir(parents=True)
    program, is_alone = Path(patterns[0]).name, len(patterns) == 1
    if is_alone and (installed := shutil.which(program)):
        (prefix / "bin" / program).symlink_to(installed)
        return
    if not shutil.which("apt-get"):
        cure = f"put a {program} on PATH" if is_alone else "use a machine that runs Debian"
        sys.exit(f"{program} comes from Debian, and this machine has no apt-get: {cure}.")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "lists/partial").mkdir(parents=True)
        places = [f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}", "-oAPT::Sandbox::User=root"]
        # A source that has nothing to do with these packages may fail, so only the download has to succeed.
        subprocess.run(["apt-get", "-qq", *places, "update"], check=False, stdout=sys.stderr)
        run("apt-get", "-qq", *places, "download", *packages, cwd=folder)
        files = Path(folder, "files")
        for archive in Path(folder).glob("*.deb"):
            run("dpkg", "--extract", archive, files)
        for pattern in patterns:
            for file in files.glob(pattern):
                shutil.copy(file, prefix / "bin")


def run(*command: str | Path, cwd: str | None = None) -> None:
    subprocess.run(command, check=True, cwd=cwd, stdin=subprocess.DEVNULL, stdout=sys.stderr)


def control_plane_program(name: str) -> Path:
    """From KUBEBUILDER_ASSETS if it is there. Those archives lack kube-controller-manager, which is then installed."""
    if assets := os.environ.get("KUBEBUILDER_ASSETS"):
        program = Path(assets).absolute() / name
        if os.access(program, os.X_OK):
            return program
        if name in ("etcd", "kube-apiserver"):
            sys.exit(f"KUBEBUILDER_ASSETS is {assets}, which has no {name}: put it there, or unset the variable.")
    return programs_of("kubernetes") / name


if __name__ == "__main__":
    if not sys.argv[1:] or not set(sys.argv[1:]) <= TOOL_SETS.keys():
        sys.exit(f"Name one or more of: {', '.join(TOOL_SETS)}")
    for wanted in sys.argv[1:]:
        print(programs_of(wanted))
