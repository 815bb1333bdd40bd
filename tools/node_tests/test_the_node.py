"""The node's own promises: it is shut off from the machine, leaves no process behind, and says why it cannot run."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
import unittest
from functools import partial
from pathlib import Path
from unittest.mock import patch

from case import NodeTest
from namespaces import ROOT_ID
from node import BRIDGE, node
from waiting import eventually

# Starts a process in new namespaces that has no parent there, prints the keeper's pid, and fails when its input ends.
OWNER = """
import os, subprocess
from namespaces import namespaces
with namespaces({"PATH": os.defpath}) as inside:
    subprocess.run(inside.command("setsid", "--fork", "sleep", "600"), stdout=subprocess.DEVNULL, check=True)
    print(inside.keeper, flush=True)
    input()
"""


def link(path: Path) -> str:
    """Gives "" for a process that has just ended."""
    try:
        return os.readlink(path)
    except OSError:
        return ""


def processes_in(pid_namespace: str) -> list[Path]:
    return [process for process in Path("/proc").glob("[0-9]*") if link(process / "ns/pid") == pid_namespace]


def pid_namespace_of(keeper: int) -> str:
    return os.readlink(f"/proc/{keeper}/ns/pid_for_children")


class TheNode(unittest.TestCase):
    def test_the_kubelet_is_not_the_machines_root(self) -> None:
        processes = processes_in(pid_namespace_of(NodeTest.cluster.node.inside.keeper))
        kubelet = NodeTest.cluster.node.folder / "bin/kubelet"
        self.assertEqual(
            [one.stat().st_uid for one in processes if link(one / "exe") == str(kubelet.resolve())], [ROOT_ID]
        )

    def test_every_route_leads_to_the_pods_bridge(self) -> None:
        routes = Path("/proc/thread-self/net/route").read_text().splitlines()[1:]
        self.assertEqual({route.split()[0] for route in routes}, {BRIDGE})

    def test_no_process_outlives_an_owner_that_fails_or_is_killed(self) -> None:
        pipe = subprocess.PIPE
        for is_killed in False, True:
            with subprocess.Popen([sys.executable, "-c", OWNER], stdin=pipe, stdout=pipe, stderr=pipe) as owner:
                assert owner.stdout
                namespace = pid_namespace_of(int(owner.stdout.readline()))
                self.assertEqual(len(processes_in(namespace)), 2)
                if is_killed:
                    owner.kill()
                owner.communicate()
            self.assertEqual(owner.returncode, -signal.SIGKILL if is_killed else 1)
            eventually("the processes to end", partial(processes_in, namespace), lambda left: not left)

    def test_it_says_that_it_needs_root(self) -> None:
        with patch("os.geteuid", return_value=1000), self.assertRaisesRegex(SystemExit, "needs root.*sudo"), node():
            pass

    def test_it_says_that_a_rootless_container_lacks_its_user_ids(self) -> None:
        command = ["unshare", "--map-root-user", sys.executable, "-c", OWNER]
        ended = subprocess.run(command, check=False, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        self.assertRegex(ended.stderr, "^This machine cannot run the node, which needs 65536 user ids")

    def test_it_says_that_it_cannot_use_a_private_folder_and_leaves_nothing_there(self) -> None:
        with tempfile.TemporaryDirectory() as private, patch("tempfile.tempdir", private):
            with self.assertRaisesRegex(SystemExit, "needs a TMPDIR.*Permission denied"), node():
                pass
            self.assertEqual(os.listdir(private), [])
