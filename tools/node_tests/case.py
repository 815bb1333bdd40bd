"""The base class of the tests on the node."""

from __future__ import annotations

import itertools
import unittest
from collections.abc import Mapping
from typing import Any, ClassVar

import puppet
from harness import PLUGINS, Cluster
from waiting import READY

NUMBERS = itertools.count(1)


class NodeTest(unittest.TestCase):
    """Each test starts with the chart installed and ready, and has a restricted namespace called `self.name`."""

    cluster: ClassVar[Cluster]

    def setUp(self) -> None:
        self.name = f"test-{next(NUMBERS)}"
        self.cluster.ensure_installed()
        self.cluster.add_namespace(self.name)

    def run(self, result: unittest.TestResult | None = None) -> unittest.TestResult | None:
        result = super().run(result)
        if result and result.wasSuccessful():
            self.remove_objects()
        return result

    def remove_objects(self) -> None:
        """Keeps a test that passed from slowing the next ones down. A failed test's objects stay for the report."""
        self.cluster.kubectl("delete", "namespace", self.name, "--wait=false")

    def add_puppet_plugin(self, *grants: Mapping[str, Any]) -> None:
        """Upgrades the release to have a Plugin called `self.name`, which runs version 0 of the puppet."""
        self.cluster.store_module(self.name, self.cluster.puppet_module)
        self.cluster.upgrade({"extraPlugins": {self.name: {"spec": puppet.plugin_spec(self.name, grants)}}})
        self.cluster.wait(PLUGINS, "", self.name, READY)

    def add_puppet_with_finalizer(self) -> None:
        """Adds the Plugin and the Puppet `parent`, with a finalizer for its child `self.name` in `default`."""
        self.add_puppet_plugin({"kind": "ConfigMap", "access": "write", "namespaces": ["default"]})
        self.cluster.apply(puppet.puppet(self.name, "parent", ["apply", puppet.config_map("default", self.name, {})]))
        finalizer = {"metadata": {"finalizers": [f"tenon.dev/{self.name}"]}}
        self.cluster.wait(puppet.PUPPETS, self.name, "parent", {**finalizer, **READY})
