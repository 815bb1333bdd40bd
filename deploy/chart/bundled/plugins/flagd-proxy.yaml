---
# Made by `make generate` from plugins/flagd-proxy/plugin.yaml.
apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: flagd-proxy
spec:
  reconciles:
    - apiVersion: flagd.tenon.dev/v1
      kind: FlagdProxy
      status: true
  grants:
    - {apiGroup: apps, kind: Deployment, access: write, adopt: true, names: [flagd-proxy]}
    - {apiGroup: "", kind: Service, access: write, adopt: true, names: [flagd-proxy-svc]}
    - {apiGroup: policy, kind: PodDisruptionBudget, access: write, adopt: true, names: [flagd-proxy-pdb]}
    - {apiGroup: "", kind: ServiceAccount, access: read}
    # For ownerDeployment: to find it, and to put the owner reference on the FlagdProxy.
    - {apiGroup: apps, kind: Deployment, access: read}
    - {apiGroup: flagd.tenon.dev, kind: FlagdProxy, access: write}
    # For onDemand.
    - {apiGroup: core.openfeature.dev, kind: FeatureFlagSource, access: read, namespaces: ["*"]}
