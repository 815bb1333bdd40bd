"""flagd-proxy: started on demand, and repaired."""

from demo_kit import Demo


def show(demo: Demo) -> None:
    def wait_for(reason: str) -> None:
        demo.wait_for_reason("FlagdProxy", "shared", reason)
        demo.kubectl("-n", "default", "get", "flagdproxy")

    demo.say("A FlagdProxy with onDemand makes nothing until a FeatureFlagSource uses it.")
    demo.apply("plugins/flagd-proxy/tests/crds/featureflagsources.yaml")
    demo.kubectl("wait", "--for=condition=Established", "crd/featureflagsources.core.openfeature.dev")
    demo.apply("plugins/flagd-proxy/examples/proxy.yaml")
    wait_for("NoDemand")
    demo.apply("plugins/flagd-proxy/examples/source.yaml")
    wait_for("RollingOut")
    demo.say("There is no kubelet here, so the demo sets the Deployment's status in its place.")
    demo.finish_rollout("default", "flagd-proxy")
    wait_for("Reconciled")
    demo.say("A deleted Service comes back.")
    demo.kubectl("-n", "default", "delete", "service", "flagd-proxy-svc", "--wait=false")
    demo.wait("the Service to return", lambda: demo.get("-n", "default", "service", "flagd-proxy-svc"))
    demo.kubectl("-n", "default", "get", "deploy,svc,pdb", "-l", "app.kubernetes.io/managed-by=open-feature-operator")
