"""A set of Linux namespaces whose root has no rights on the machine.

As the machine's root, a kubelet would change sysctls and cgroups. In here it cannot. Run as a script, this file is the
keeper: the process that creates the namespaces, and ends all that runs in them when its standard input closes.
"""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from processes import running

# The machine's id for root in the namespaces. It is above the ranges that useradd and systemd hand out.
ROOT_ID = 1_900_000_000
ID_COUNT = 65536

# The flags of unshare(2), by each namespace's name in /proc/PID/ns.
CLONE_FLAGS = {
    "mnt": 0x0002_0000,
    "uts": 0x0400_0000,
    "ipc": 0x0800_0000,
    "user": 0x1000_0000,
    "pid": 0x2000_0000,
    "net": 0x4000_0000,
}
MS_NOSUID_NODEV_NOEXEC = 0b1110


def refuse(need: str, cause: object) -> NoReturn:
    sys.exit(f"This machine cannot run the node, which needs {need}: {cause}")


def call_libc(function: str, *arguments: int | bytes | None) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def require_root_on_linux() -> None:
    if sys.platform != "linux":
        refuse("Linux", f"this is {sys.platform}")
    if os.geteuid() != 0:
        refuse("root to map its user ids", "run the command again with sudo")


@dataclass(frozen=True)
class Namespaces:
    keeper: int
    environment: Mapping[str, str]
    daemons: ExitStack

    def command(self, *command: str | Path) -> list[str | Path]:
        """The command line that runs `command` inside, as root."""
        # The keeper itself stays outside the pid namespace that it made.
        kinds = ["--user", "--mount", "--net", "--uts", "--ipc", f"--pid=/proc/{self.keeper}/ns/pid_for_children"]
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        return ["nsenter", f"--target={self.keeper}", *kinds, "/usr/bin/env", "-i", *variables, *command]

    def start(self, command: Sequence[str | Path], log: Path) -> subprocess.Popen[bytes]:
        """The process runs until the namespaces end."""
        return self.daemons.enter_context(running(self.command(*command), log))

    @contextmanager
    def network_joined(self) -> Iterator[None]:
        """Moves the calling thread into the network, and so all threads and processes that it starts meanwhile."""
        with open("/proc/thread-self/ns/net") as outside, open(f"/proc/{self.keeper}/ns/net") as inside:
            call_libc("setns", inside.fileno(), CLONE_FLAGS["net"])
            try:
                yield
            finally:
                call_libc("setns", outside.fileno(), CLONE_FLAGS["net"])


@contextmanager
def namespaces(environment: Mapping[str, str]) -> Iterator[Namespaces]:
    """`environment` is all that the programs inside get."""
    require_root_on_linux()
    pipe = subprocess.PIPE
    # The keeper ends first, while each daemon still has its nsenter to reap it.
    with ExitStack() as daemons:
        command = [sys.executable, __file__]
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True) as keeper:
            await_step(keeper)
            try:
                for file in "uid_map", "gid_map":
                    Path(f"/proc/{keeper.pid}/{file}").write_text(f"0 {ROOT_ID} {ID_COUNT}")
            except OSError as error:
                refuse(f"{ID_COUNT} user ids from {ROOT_ID} on, which a rootless container lacks", error)
            await_step(keeper)
            yield Namespaces(keeper.pid, environment, daemons)


def await_step(keeper: subprocess.Popen[bytes]) -> None:
    """Lets the keeper take its next step. It answers with a line, or else ends with the reason why it cannot."""
    assert keeper.stdin and keeper.stdout and keeper.stderr
    os.write(keeper.stdin.fileno(), b"\n")
    if not keeper.stdout.readline():
        sys.exit(keeper.stderr.read().decode().strip())


def keep() -> None:
    input()
    try:
        call_libc("unshare", sum(CLONE_FLAGS.values()))
    except OSError as error:
        refuse("user namespaces, which a container or the sysctl user.max_user_namespaces can forbid", error)
    print(flush=True)

    if not sys.stdin.readline():
        return
    os.setgroups([])
    os.setgid(0)
    os.setuid(0)
    if os.fork():
        os.wait()
    else:
        be_init()


def be_init() -> None:
    """When process 1 of a pid namespace ends, the kernel kills the others, and their mounts and network go too."""
    try:
        call_libc("mount", b"proc", b"/proc", b"proc", MS_NOSUID_NODEV_NOEXEC, None)
    except OSError as error:
        refuse("a /proc of its own, which an unprivileged container forbids", error)
    # With this, the kernel reaps the orphans that process 1 inherits.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    print(flush=True)
    # The kubelet reads /proc/1, which a process that has changed its user keeps closed until it runs a program.
    os.execv("/bin/cat", ["cat"])


if __name__ == "__main__":
    keep()
