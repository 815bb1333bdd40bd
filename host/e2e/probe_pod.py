"""Runs a host in an empty network namespace, and prints the loopback addresses on which it answers its probe.

    unshare --map-root-user --net python3 probe_pod.py IPV6 PORT COMMAND...

IPV6 is `on`, `off` (as by the sysctl) or `absent` (as on a kernel that was started with `ipv6.disable=1`).
The cluster's API server is out of reach in there, so a stand-in at 127.0.0.1:6443 answers each list with no items.
"""

from __future__ import annotations

import ctypes
import errno
import fcntl
import http.client
import http.server
import platform
import socket
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path


class EmptyCluster(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"metadata": {"resourceVersion": "1"}, "items": []}')


def bring_loopback_up() -> None:
    set_flags, up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


def remove_ipv6() -> None:
    """Has seccomp fail `socket(AF_INET6, ...)` in this process and its children, as a kernel with no IPv6 does."""
    load, jump_if_equal, give = 0x20, 0x15, 0x06
    steps = [
        (load, 0, 0, 0),  # The system call's number.
        (jump_if_equal, 0, 3, {"x86_64": 41, "aarch64": 198}[platform.machine()]),
        (load, 0, 0, 16),  # Its first argument.
        (jump_if_equal, 0, 1, socket.AF_INET6),
        (give, 0, 0, 0x0005_0000 | errno.EAFNOSUPPORT),
        (give, 0, 0, 0x7FFF_0000),  # Allow.
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    set_seccomp, filter_mode = 22, 2
    if ctypes.CDLL(None).prctl(set_seccomp, filter_mode, struct.pack("HP", len(steps), ctypes.addressof(code))):
        sys.exit("This kernel has no seccomp filters.")


def answers(address: str, port: int) -> bool:
    try:
        connection = http.client.HTTPConnection(address, port, timeout=30)
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    except OSError:
        return False


def main(ipv6: str, port: int, command: list[str]) -> None:
    if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
        sys.exit("Run this under unshare --net, since the host listens on every address.")
    bring_loopback_up()
    if ipv6 == "off":
        Path("/proc/sys/net/ipv6/conf/all/disable_ipv6").write_text("1")
    elif ipv6 == "absent":
        remove_ipv6()
    cluster = http.server.ThreadingHTTPServer(("127.0.0.1", 6443), EmptyCluster)
    threading.Thread(target=cluster.serve_forever, daemon=True).start()
    with subprocess.Popen(command) as host:
        deadline = time.monotonic() + 60
        while not answers("127.0.0.1", port) and host.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
        print(*(address for address in ("127.0.0.1", "::1") if answers(address, port)))
        host.kill()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
