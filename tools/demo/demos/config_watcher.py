"""config-watcher: a bad edit stops at the source, and a good one rolls the reader once."""

import json

from demo_kit import Demo

HEADER = "apiVersion: web.fluxcd.controlplane.io/v1\nkind: Config\n"


def show(demo: Demo) -> None:
    def wait_for(reason: str) -> None:
        demo.wait_for_reason("ConfigWatch", "web", reason)
        demo.kubectl("-n", "default", "get", "configwatch", "-o", "wide")
        demo.kubectl("-n", "default", "get", "deployment", "web", "-o", "custom-columns=GEN:.metadata.generation")

    def save(spec: str) -> None:
        patch = json.dumps({"stringData": {"config.yaml": f"{HEADER}spec: {spec}\n"}})
        demo.kubectl("-n", "default", "patch", "secret", "web-config", "--patch", patch)

    demo.say("People edit the Secret web-config. The Deployment web mounts its checked copy, web-active.")
    demo.apply("plugins/config-watcher/examples/watch.yaml")
    wait_for("Reconciled")
    demo.say("A bad edit is refused with all its faults. The published version and the Deployment stay as they are.")
    save("{baseURL: flux.example.test, insecur: true}")
    wait_for("InvalidConfig")
    demo.say("A good edit is published, and rolls the Deployment once.")
    save("{baseURL: 'https://flux.example.test', insecure: true}")
    wait_for("Reconciled")
