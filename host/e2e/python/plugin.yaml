apiVersion: tenon.dev/v1
kind: Plugin
metadata:
  name: snake
spec:
  reconciles:
    - {apiVersion: snake.example.com/v1, kind: Greeting, status: true, finalize: true}
  grants:
    - {apiGroup: "", kind: ConfigMap, access: write, adopt: true}
    - {apiGroup: "", kind: Secret, access: read, namespaces: ["*"]}
    - {apiGroup: snake.example.com, kind: Greeting, access: write}
    - {apiGroup: "", kind: Secret, access: write}
  endpoints:
    - {name: api, url: "https://api.example.test", read: ["GET /**"], send: ["POST /*", "DELETE /apps/*"]}
  config: {colour: green}
