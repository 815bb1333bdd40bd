apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: metacontroller
spec:
  reconciles:
    - {apiVersion: examples.tenon.dev/v1, kind: Site, status: true, finalize: true}
  grants:
    - {apiGroup: "", kind: ConfigMap, access: write}
  endpoints:
    - name: hook
      url: http://site-hook.default.svc:8080
      read: ["POST /sync", "POST /finalize"]
      interval: 30m
      requestsPerSecond: 100
  config:
    sync: /sync
    finalize: /finalize
    generateSelector: true
    childResources:
      - {apiVersion: v1, kind: ConfigMap, updateMethod: InPlace}
