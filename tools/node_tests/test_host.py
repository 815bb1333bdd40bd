"""The chart's pods at work."""

from __future__ import annotations

from base64 import b64encode

import puppet
from case import NodeTest
from harness import BUNDLED, CONFIG_MAPS, DEPLOYMENTS, HOST_NAMESPACE, PLUGINS, PODS, ROOT, SECRETS, container_of
from load import HAND_OVER_SECONDS, LEASE_SECONDS, under_load
from node import IDLE
from waiting import READY, eventually


class Host(NodeTest):
    def containers(self) -> dict[str, str]:
        """A restart gives a pod's container a new id."""
        return {name: container_of(pod)["containerID"] for name, pod in self.cluster.hosts().items()}

    def test_a_fresh_install_runs_every_bundled_plugin_in_a_restricted_namespace(self) -> None:
        hosts = self.cluster.hosts()
        self.assertEqual([container_of(pod)["restartCount"] for pod in hosts.values()], [0, 0])
        self.assertIn(self.cluster.leader(), hosts)
        for plugin in BUNDLED:
            self.cluster.wait(PLUGINS, "", plugin, {"status": {"active": {"source": "Bundled"}}})

        unrestricted = {"metadata": {"name": "any"}, "spec": {"containers": [{"name": "any", "image": "any"}]}}
        with self.assertRaisesRegex(RuntimeError, "violates PodSecurity .*restricted"):
            self.cluster.api.create(PODS, HOST_NAMESPACE, unrestricted)

    def test_a_secret_follows_its_source(self) -> None:
        def wait_for_token(token: bytes) -> None:
            self.cluster.wait(
                SECRETS, "default", "main-authentik-server", {"data": {"token": b64encode(token).decode()}}
            )

        self.cluster.kubectl("apply", "--filename", ROOT / "plugins/authentik-secret/examples/connection.yaml")
        wait_for_token(b"first-token")
        self.cluster.wait("homelab.mortenolsen.pro/v1/authentikconnections", "default", "main", READY)
        self.cluster.api.patch(SECRETS, "default", "bootstrap", {"stringData": {"api-token": "second-token"}})
        wait_for_token(b"second-token")

    def test_a_planned_deployment_starts_and_rolls_when_its_plan_changes(self) -> None:
        self.add_puppet_plugin({"apiGroup": "apps", "kind": "Deployment", "access": "write"})
        for generation in 1, 2:
            image = f"example.test/web:{generation}"
            self.cluster.node.add_stand_in(image, IDLE)
            self.cluster.apply(puppet.puppet(self.name, "web", ["apply", puppet.deployment("web", image)]))
            rolled = {"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1}
            self.cluster.wait(DEPLOYMENTS, self.name, "web", {"status": rolled})

    def test_a_module_is_swapped_by_config_map_with_no_restart(self) -> None:
        self.add_puppet_plugin({"kind": "ConfigMap", "access": "write"})
        child = puppet.config_map(self.name, "child", {"version": "{version}"})
        self.cluster.apply(puppet.puppet(self.name, "parent", ["apply", child]))
        uid = self.cluster.wait(CONFIG_MAPS, self.name, "child", {"data": {"version": "0"}})["metadata"]["uid"]
        containers, leader = self.containers(), self.cluster.leader()

        self.cluster.store_module(self.name, puppet.with_version(self.cluster.puppet_module, 1))
        self.cluster.wait(CONFIG_MAPS, self.name, "child", {"metadata": {"uid": uid}, "data": {"version": "1"}})
        self.cluster.wait_for_one("v1/events", "", {"reason": "Swapped", "involvedObject": {"name": self.name}})
        self.assertEqual((self.containers(), self.cluster.leader()), (containers, leader))

    def test_the_standby_takes_over_when_the_leaders_pod_is_killed_under_load(self) -> None:
        containers, leader = self.containers(), self.cluster.leader()
        (standby,) = containers.keys() - {leader}
        with under_load(self.cluster, self.name) as load:
            # Deleting the pod alone would send SIGTERM, and the leader would hand over.
            self.cluster.signal(self.cluster.hosts()[leader], "SIGKILL")
            self.cluster.kubectl("delete", f"--namespace={HOST_NAMESPACE}", "pod", leader, "--wait=false")
            eventually("another leader", self.cluster.leader, lambda holder: holder != leader)
        self.assertEqual(self.cluster.leader(), standby)
        self.assertGreater(load.longest_gap, LEASE_SECONDS / 2, "the standby did not wait for the Lease to expire")
        self.assertLess(load.longest_gap, LEASE_SECONDS + HAND_OVER_SECONDS)
        after = self.containers()
        self.assertNotIn(leader, after)
        self.assertEqual(after[standby], containers[standby])
