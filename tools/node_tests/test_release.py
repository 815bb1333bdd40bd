"""Helm's upgrade, rollback and uninstall, with the hooks and the pods that they start."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from case import NodeTest
from harness import CHART, CLUSTER_ROLES, CONFIG_MAPS, HOST_NAMESPACE, PLUGINS, container_of
from load import HAND_OVER_SECONDS, Load, under_load
from puppet import PUPPETS
from waiting import eventually

RELEASED = {"metadata": {"finalizers": None, "deletionTimestamp": None}}


class Release(NodeTest):
    def rights_on_puppets(self) -> set[str]:
        rules = self.cluster.api.get(CLUSTER_ROLES, "", "tenon")["rules"]
        return {verb for rule in rules if "puppets" in rule["resources"] for verb in rule["verbs"]}

    @contextmanager
    def hosts_frozen(self) -> Iterator[None]:
        hosts = self.cluster.hosts().values()
        for pod in hosts:
            self.cluster.signal(pod, "SIGSTOP")
        yield
        for pod in hosts:
            self.cluster.signal(pod, "SIGCONT")

    def test_a_rollback_removes_the_plugin_that_an_upgrade_added_and_its_finalizers(self) -> None:
        # No other Plugin may keep the host's rights on Puppets alive.
        self.cluster.helm_and_wait("upgrade", "tenon", CHART, "--reset-values")
        self.add_puppet_with_finalizer()
        child = self.cluster.api.get(CONFIG_MAPS, "default", self.name)

        # A host that is quick can win the race against the role's removal, so none may act until that is over.
        with self.hosts_frozen():
            self.cluster.helm("rollback", "tenon")
            self.cluster.wait(CLUSTER_ROLES, "", f"tenon-plugin-{self.name}", None)
            eventually("the host to lose the plugin's rights", self.rights_on_puppets, lambda it: "watch" not in it)
        self.cluster.wait(PLUGINS, "", self.name, None)
        self.cluster.wait(PUPPETS, self.name, "parent", RELEASED)
        self.assertEqual(self.cluster.api.get(CONFIG_MAPS, "default", self.name), child)

        self.assertEqual(self.rights_on_puppets(), {"get", "list", "patch"})
        self.cluster.upgrade({})
        eventually("the next upgrade to take the last rights", self.rights_on_puppets, lambda verbs: not verbs)

    def test_an_upgrade_to_a_new_image_leaves_no_gap_longer_than_a_hand_over(self) -> None:
        old_hosts = self.cluster.hosts()
        (image,) = {pod["spec"]["containers"][0]["image"] for pod in old_hosts.values()}
        self.cluster.node.ctr("images", "tag", image, "localhost/tenon:next")
        with under_load(self.cluster, self.name) as load:
            self.cluster.upgrade({"image": {"tag": "next"}})
            eventually("the old pods to go", self.cluster.hosts, lambda hosts: hosts.keys().isdisjoint(old_hosts))
        self.assertLess(load.longest_gap, HAND_OVER_SECONDS)
        hosts = self.cluster.hosts()
        self.assertIn(self.cluster.leader(), hosts)
        for pod in hosts.values():
            self.assertEqual(pod["spec"]["containers"][0]["image"], "localhost/tenon:next")
            self.assertEqual(container_of(pod)["restartCount"], 0)

    def test_uninstalling_releases_the_parents_in_the_hooks_job_and_leaves_the_children(self) -> None:
        self.add_puppet_with_finalizer()
        load = Load(self.cluster, self.name)
        load.create()
        children = [*load.children(), self.cluster.api.get(CONFIG_MAPS, "default", self.name)]

        self.cluster.helm_and_wait("uninstall", "tenon")
        job_ended = {"reason": "Completed", "involvedObject": {"kind": "Job", "name": "tenon-release"}}
        self.cluster.wait_for_one("v1/events", HOST_NAMESPACE, job_ended)
        kinds = "plugins,clusterroles,clusterrolebindings,serviceaccounts,deployments,jobs,pods"
        left = ("get", kinds, "--all-namespaces", "--selector=app.kubernetes.io/name=tenon", "--output=name")
        eventually("all of the chart to go", lambda: self.cluster.kubectl(*left), lambda names: not names)
        self.cluster.wait(PUPPETS, self.name, "parent", RELEASED)
        self.assertEqual([*load.children(), self.cluster.api.get(CONFIG_MAPS, "default", self.name)], children)
