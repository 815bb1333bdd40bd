"""The pods that the bundled plugins plan, with stand-in images under the real names. The kubelet sets each status."""

from __future__ import annotations

import socket
import urllib.request
from typing import Any

from case import NodeTest
from harness import DEPLOYMENTS, JOBS, PODS, SERVICES, container_of, name_of
from waiting import READY, condition, eventually

AUTHS = "formance.com/v1beta1/auths"
PROXIES = "flagd.tenon.dev/v1/flagdproxies"

# A migration runs until the test connects to it and sends the status to exit with. The server serves its own files.
MIGRATION_PORT = 9000
AUTH_SCRIPT = f"""
    trap 'exit 143' TERM
    case $1 in
        migrate) echo "migrating $POSTGRES_DATABASE"; (exit "$(nc -l -p {MIGRATION_PORT})") & ;;
        serve) httpd -f -p 8080 -h / & ;;
    esac
    wait $!
"""
# Only the port for flags serves `/flags`, and only the management port answers probes.
FLAGD_SCRIPT = """
    trap 'exit 143' TERM
    test "$1 $2 $4" = "start --port --management-port"
    httpd -f -p "$3" -h /sync &
    httpd -f -p "$5" -h /management &
    wait
"""
FLAGD_FILES = {"sync/flags": "all flags", "management/healthz": "", "management/readyz": ""}


def formance(kind: str, name: str, **spec: object) -> dict[str, Any]:
    return {"apiVersion": "formance.com/v1beta1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def fetch(service: Any, path: str) -> str:
    """Gives "" while the Service does not answer."""
    (port,) = service["spec"]["ports"]
    try:
        with urllib.request.urlopen(f"http://{service['spec']['clusterIP']}:{port['port']}{path}", timeout=2) as reply:
            return str(reply.read().decode())
    except OSError:
        return ""


class AuthModule(NodeTest):
    def setUp(self) -> None:
        super().setUp()
        self.set_version("v2.3.0")
        self.set_setting("postgres.auth.uri", "postgresql://formance:secret@postgres.example.test:5432")
        client = formance("AuthClient", self.name, stack=self.name, id="backend", secret="client-secret")
        self.cluster.apply(client, formance("Auth", self.name, stack=self.name))

    def remove_objects(self) -> None:
        # An Auth is cluster-scoped, and would make its namespace again.
        self.cluster.kubectl("delete", "auths.formance.com,authclients.formance.com,stacks.formance.com", self.name)
        super().remove_objects()

    def set_version(self, version: str) -> None:
        files = {"_healthcheck": "", "version": version}
        self.cluster.node.add_stand_in(f"ghcr.io/formancehq/auth:{version}", AUTH_SCRIPT, files)
        self.cluster.apply(formance("Stack", self.name, version=version))

    def set_setting(self, key: str, value: str) -> None:
        self.cluster.apply(formance("Settings", f"{self.name}.{key}", stacks=[self.name], key=key, value=value))

    def running_migration(self, version: str) -> Any:
        container = {"name": "migrate", "image": f"ghcr.io/formancehq/auth:{version}"}
        pod = self.cluster.wait_for_one(PODS, self.name, {"spec": {"containers": [container]}, **READY})
        self.cluster.wait(AUTHS, "", self.name, condition("Ready", reason="Migrating"))
        return pod

    def end_migration(self, pod: Any, status: int) -> None:
        def send() -> bool:
            try:
                with socket.create_connection((pod["status"]["podIP"], MIGRATION_PORT)) as connection:
                    connection.sendall(b"%d" % status)
            except ConnectionRefusedError:
                return False
            return True

        eventually("the migration to listen", send)

    def wait_until_serving(self, version: str) -> Any:
        """Returns the Service."""
        self.cluster.wait(AUTHS, "", self.name, READY)
        service = self.cluster.wait(SERVICES, self.name, "auth", {})
        eventually(f"{version} behind the Service", lambda: fetch(service, "/version"), version.__eq__)
        return service

    def test_the_migration_ends_before_the_server_starts(self) -> None:
        migration = self.running_migration("v2.3.0")
        self.assertEqual(self.cluster.api.items(DEPLOYMENTS, self.name), [])

        self.end_migration(migration, 0)
        service = self.wait_until_serving("v2.3.0")
        self.assertIn("backend", fetch(service, "/config/config.yaml"))
        self.cluster.wait(AUTHS, "", self.name, condition("Migrated", reason="Succeeded"))
        eventually("the Job to go", lambda: self.cluster.api.items(JOBS, self.name), lambda jobs: not jobs)

    def test_a_migration_that_fails_leaves_the_old_version_serving(self) -> None:
        self.end_migration(self.running_migration("v2.3.0"), 0)
        self.wait_until_serving("v2.3.0")
        deployment = self.cluster.api.get(DEPLOYMENTS, self.name, "auth")

        self.set_version("v2.4.0")
        migration = self.running_migration("v2.4.0")
        self.end_migration(migration, 3)
        self.cluster.wait_for_one(JOBS, self.name, {"status": {"failed": 1}})
        # Kubernetes would spread the Job's six retries over ten minutes, so its deadline ends it.
        self.set_setting("auth.migration-deadline", "1s")
        self.cluster.wait(AUTHS, "", self.name, condition("Ready", status="False", reason="MigrationFailed"))

        failed = self.cluster.api.get(PODS, self.name, name_of(migration))
        self.assertEqual(container_of(failed)["state"]["terminated"]["exitCode"], 3)
        log = self.cluster.kubectl("logs", f"--namespace={self.name}", name_of(failed))
        self.assertEqual(log, f"migrating {self.name}-auth\n")
        self.assertEqual(self.cluster.api.get(DEPLOYMENTS, self.name, "auth")["spec"], deployment["spec"])
        self.assertEqual(fetch(self.cluster.api.get(SERVICES, self.name, "auth"), "/version"), "v2.3.0")


class FlagdProxy(NodeTest):
    def test_the_proxy_answers_behind_its_service(self) -> None:
        self.cluster.node.add_stand_in("ghcr.io/open-feature/flagd-proxy:v0.9.4", FLAGD_SCRIPT, FLAGD_FILES)
        self.cluster.kubectl(
            "create", f"--namespace={self.name}", "serviceaccount", "open-feature-operator-flagd-proxy"
        )
        metadata = {"name": "shared", "namespace": self.name}
        spec = {"replicas": 2}
        self.cluster.apply(
            {"apiVersion": "flagd.tenon.dev/v1", "kind": "FlagdProxy", "metadata": metadata, "spec": spec}
        )

        self.cluster.wait(PROXIES, self.name, "shared", READY)
        self.cluster.wait(DEPLOYMENTS, self.name, "flagd-proxy", {"status": {"readyReplicas": 2}})
        service = self.cluster.api.get(SERVICES, self.name, "flagd-proxy-svc")
        eventually("the flags behind the Service", lambda: fetch(service, "/flags"), "all flags".__eq__)
        allows_one_eviction = {"status": {"currentHealthy": 2, "disruptionsAllowed": 1}}
        self.cluster.wait("policy/v1/poddisruptionbudgets", self.name, "flagd-proxy-pdb", allows_one_eviction)
