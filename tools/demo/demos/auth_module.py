"""auth-module: from a Stack to a running auth server, and an upgrade that waits for its migration."""

from demo_kit import Demo


def show(demo: Demo) -> None:
    def jobs() -> list[str]:
        listed = demo.get("-n", "shop", "jobs") or {"items": []}  # An empty list is "not found" to kubectl.
        return [job["metadata"]["name"] for job in listed["items"]]

    def roll_out(version: str) -> None:
        demo.wait(f"the migration to {version}", jobs)
        demo.kubectl("-n", "shop", "get", "jobs,deployments", "-o", "wide")
        demo.say("There is no kubelet here, so the demo marks the Job, and then the rollout, as finished.")
        demo.finish_job("shop", jobs()[0])
        demo.wait("the Deployment to follow and the Job to go", lambda: not jobs())
        demo.finish_rollout("shop", "auth")
        demo.wait("the Auth to be ready", lambda: demo.get("auth", "shop")["status"]["ready"])
        demo.kubectl("get", "auths,databases,gatewayhttpapis")

    demo.say("auth-module runs Formance's auth server: database, migration, Deployment and gateway entry, in order.")
    demo.apply("plugins/auth-module/examples/stack.yaml")
    roll_out("v2.3.0")
    demo.say("On an upgrade, the old version serves until the new one has migrated the database.")
    demo.kubectl("patch", "stack", "shop", "--type=merge", "-p", '{"spec": {"version": "v2.4.0"}}')
    roll_out("v2.4.0")
