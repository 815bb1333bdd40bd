# For the cases in tests/. The end-to-end tests make Plugins of their own.
apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: puppet
spec:
  reconciles:
    - {apiVersion: test.tenon.dev/v1, kind: Puppet, status: true, namespaces: ["!ignored"]}
  grants:
    - {apiGroup: "", kind: ConfigMap, access: write, namespaces: ["*", "!closed-*"]}
    - {apiGroup: apps, kind: Deployment, access: write}
    - {apiGroup: test.tenon.dev, kind: PlainPuppet, access: write}
    - {apiGroup: "", kind: Secret, access: write}
  endpoints:
    - {name: api, url: "https://api.example.test/v1", read: ["GET /**", "POST /search"], send: ["POST /**", "DELETE /**"]}
    - {name: vault, url: "https://vault.example.test", read: ["GET /*"], sensitive: true}
  limits: {maxPrunes: 1}
