"""Rollouts in steps over Deployments whose pods really run."""

from __future__ import annotations

from collections import Counter
from typing import Any

import puppet
from case import NodeTest
from harness import DEPLOYMENTS, HOST_NAMESPACE, PLUGINS
from node import IDLE
from waiting import condition, eventually

COUNT = 20
ROLLOUT = {"steps": [1, "25%"], "soak": "5s", "deadline": "20s"}


class Steps(NodeTest):
    def deployments(self) -> list[Any]:
        return self.cluster.api.items(DEPLOYMENTS, self.name)

    def generations(self) -> dict[int, int]:
        """How many Deployments have each generation, which counts the changes to their specs."""
        return Counter(one["metadata"]["generation"] for one in self.deployments())

    def wait_until_all_run(self, image: str, colour: str | None) -> None:
        def runs(one: Any) -> bool:
            template, status = one["spec"]["template"], one["status"]
            planned = template["spec"]["containers"][0]["image"], template["metadata"]["labels"].get("colour")
            counts = [status.get(key) for key in ("replicas", "updatedReplicas", "availableReplicas")]
            is_seen = status.get("observedGeneration") == one["metadata"]["generation"]
            return planned == (f"example.test/{image}", colour) and is_seen and counts == [1, 1, 1]

        eventually(f"all to run {image}", lambda: sum(map(runs, self.deployments())), lambda count: count == COUNT)

    def change_plugin(self, spec: dict[str, Any]) -> None:
        self.cluster.api.patch(PLUGINS, "", self.name, {"spec": spec})

    def wait_for_verdict(self, reason: str) -> Any:
        generation = self.cluster.api.get(PLUGINS, "", self.name)["metadata"]["generation"]
        self.cluster.wait(PLUGINS, "", self.name, {"status": {"observedGeneration": generation}})
        return self.cluster.wait(PLUGINS, "", self.name, condition("UpToDate", reason=reason))

    def wait_for_step(self, step: int) -> None:
        self.cluster.wait(PLUGINS, "", self.name, {"status": {"rollout": {"step": step, "changed": COUNT}}})

    def kill_the_leader(self) -> None:
        leader = self.cluster.leader()
        self.cluster.signal(self.cluster.hosts()[leader], "SIGKILL")
        self.cluster.kubectl("delete", f"--namespace={HOST_NAMESPACE}", "pod", leader, "--wait=false")
        eventually("another leader", self.cluster.leader, lambda holder: holder != leader)

    def test_a_crashing_revision_reaches_one_deployment_and_a_good_one_reaches_all(self) -> None:
        for version, script in enumerate([IDLE, "exit 1", IDLE]):
            self.cluster.node.add_stand_in(f"example.test/stepped:{version}", script)
        self.add_puppet_plugin({"apiGroup": "apps", "kind": "Deployment", "access": "write"})
        for index in range(COUNT):
            planned = puppet.deployment(f"web-{index}", "example.test/stepped:{version}")
            planned["spec"]["template"]["metadata"]["labels"]["colour"] = "$config/colour"
            self.cluster.apply(puppet.puppet(self.name, f"web-{index}", ["apply", planned]))
        self.wait_until_all_run("stepped:0", None)
        self.change_plugin({"rollout": ROLLOUT})

        self.cluster.store_module(self.name, puppet.with_version(self.cluster.puppet_module, 1))
        refused = self.wait_for_verdict("RolledBack")["status"]["refused"]
        self.assertIn(f"Deployment {self.name}/web-0", refused[0]["message"])
        self.wait_until_all_run("stepped:0", None)
        undone = self.generations()
        self.assertEqual((len(undone), undone[1]), (2, COUNT - 1))
        leader = self.cluster.leader()
        self.cluster.kubectl("delete", f"--namespace={HOST_NAMESPACE}", "pod", leader)
        self.change_plugin({"limits": {"timeout": "3s"}})
        self.assertEqual(self.wait_for_verdict("RolledBack")["status"]["refused"], refused)
        self.assertEqual(self.generations(), undone)

        # Many pods that start at once on a small machine need longer than a crash does to show.
        self.cluster.store_module(self.name, puppet.with_version(self.cluster.puppet_module, 2))
        self.wait_for_step(1)
        self.change_plugin({"rollout": {"deadline": "5m"}})
        self.wait_for_step(2)
        self.kill_the_leader()
        self.wait_for_step(3)
        self.wait_for_verdict("Current")
        self.wait_until_all_run("stepped:2", None)
        self.assertEqual(self.generations(), {generation + 1: count for generation, count in undone.items()})

        self.change_plugin({"config": {"colour": "red"}})
        for step in 1, 2, 3:
            self.wait_for_step(step)
        self.wait_for_verdict("Current")
        self.wait_until_all_run("stepped:2", "red")
