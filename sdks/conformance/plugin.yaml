apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: conformance
spec:
  reconciles:
    - {apiVersion: test.tenon.dev/v1, kind: Exercise, status: true, finalize: true}
  grants:
    - {apiGroup: "", kind: ConfigMap, access: write, adopt: true}
    - {apiGroup: "", kind: Secret, access: read, namespaces: ["*"]}
    - {apiGroup: test.tenon.dev, kind: Exercise, access: write}
    - {apiGroup: "", kind: Secret, access: write}
  endpoints:
    - {name: api, url: "https://api.example.test", read: ["GET /**"], send: ["POST /*", "DELETE /apps/*"]}
  config: {colour: green}
