"""A real PostgreSQL on loopback, with TLS and password login.

The tests run this with the folder of PostgreSQL's programs. It prints one line of JSON with the port and the
superuser's password, and stops the server when its standard input closes.
"""

from __future__ import annotations

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from processes import die_with_parent, exit_on_signals, free_ports, wait_until

# PostgreSQL refuses to run as root, so root runs it as this uid and gid.
NOBODY = 65534 if os.geteuid() == 0 else None


@contextmanager
def postgres(programs: Path, password: str) -> Iterator[int]:
    """Yields the port. The superuser is `postgres`."""
    with tempfile.TemporaryDirectory(prefix="tenon-postgres-") as name:
        folder = Path(name)
        if NOBODY:
            os.chown(folder, NOBODY, NOBODY)
        initialise(programs, folder, password)
        [port] = free_ports(1)
        settings = {"listen_addresses": "127.0.0.1", "port": port, "unix_socket_directories": "", "ssl": "on"}
        flags = [f"--{setting}={value}" for setting, value in settings.items()]
        server = start(folder, programs / "postgres", "-D", "data", "--fsync=off", *flags)

        def is_ready() -> bool:
            if server.poll() is not None:
                sys.exit(f"PostgreSQL stopped:\n{(folder / 'log').read_text()}")
            return "ready to accept connections" in (folder / "log").read_text()

        try:
            wait_until("PostgreSQL", is_ready)
            yield port
        finally:
            # Unlike SIGKILL, this also ends its backends and frees its shared memory.
            server.send_signal(signal.SIGQUIT)
            server.wait()


def initialise(programs: Path, folder: Path, password: str) -> None:
    (folder / "password").write_text(password)
    (folder / "password").chmod(0o644)
    initdb = "-D data -U postgres --pwfile=password --auth=scram-sha-256 --encoding=UTF8 --no-locale --no-sync"
    openssl = (
        "req -config /dev/null -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost"
        " -keyout data/server.key -out data/server.crt"
    )
    for program, arguments in [("initdb", initdb), ("openssl", openssl)]:
        if start(folder, programs / program, *arguments.split()).wait():
            sys.exit(f"{program} failed:\n{(folder / 'log').read_text()}")


def start(folder: Path, *command: str | Path) -> subprocess.Popen[bytes]:
    with (folder / "log").open("wb") as log:
        return subprocess.Popen(
            command,
            cwd=folder,
            env={"PATH": os.defpath, "OPENSSL_CONF": os.devnull},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            user=NOBODY,
            group=NOBODY,
            extra_groups=[] if NOBODY else None,
            start_new_session=True,
            preexec_fn=die_with_parent,
        )


if __name__ == "__main__":
    exit_on_signals()
    superuser_password = secrets.token_hex(16)
    with postgres(Path(sys.argv[1]), superuser_password) as started_port:
        print(json.dumps({"port": started_port, "password": superuser_password}), flush=True)
        sys.stdin.read()
