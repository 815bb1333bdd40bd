"""`make test-node`: starts one node, and runs on it the tests in this folder's test_*.py files."""

from __future__ import annotations

import argparse
import signal
import sys
import unittest
from pathlib import Path

from case import NodeTest
from harness import ROOT, Cluster
from node import node
from tools import HELM, KUBERNETES, programs_of


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path, help="an archive of Tenon's image")
    parser.add_argument("puppet", type=Path, help="the module of the test plugin")
    parser.add_argument("only", nargs="*", help="run only the tests that have one of these in their names")
    arguments = parser.parse_args()

    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{text}*" for text in arguments.only] or None
    tests = loader.discover(str(Path(__file__).parent))
    if not tests.countTestCases():
        sys.exit(f"No test has {' or '.join(arguments.only)} in its name.")

    # unittest goes on to the next test after any exception but KeyboardInterrupt.
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    helm = programs_of("helm") / "helm"
    print(f"Starting a node of Kubernetes {KUBERNETES}, for Helm {HELM}", flush=True)
    with node([ROOT / "host/e2e/crds/puppets.yaml"]) as started:
        started.import_image(arguments.image.read_bytes())
        NodeTest.cluster = Cluster(started, helm, arguments.puppet.read_bytes())
        # The tests share the cluster, so those after a failure would only mislead.
        if unittest.TextTestRunner(verbosity=2, failfast=True).run(tests).wasSuccessful():
            return 0
        print(NodeTest.cluster.describe(), file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
