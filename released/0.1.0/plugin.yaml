apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: relic
spec:
  reconciles:
    - {apiVersion: released.tenon.dev/v1, kind: Relic, status: true}
  grants:
    - {apiGroup: "", kind: ConfigMap, access: write}
    - {apiGroup: "", kind: ConfigMap, access: write, namespaces: ["far*"]}
    - {apiGroup: "", kind: Secret, access: write}
    - {apiGroup: "", kind: Service, access: write}
    - {apiGroup: apps, kind: Deployment, access: write}
    - {apiGroup: released.tenon.dev, kind: Relic, access: write}
  config: {greeting: hello}
  limits: {timeout: 10s, memory: 32Mi}
  # A new greeting recreates the immutable child.
  rollout: {maxDeletes: 1}
