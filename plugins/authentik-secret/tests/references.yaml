name: another namespace is refused
given:
  - {apiVersion: v1, kind: Secret, metadata: {name: bootstrap, namespace: sso}, stringData: {api-token: far}}
  - ../examples/connection.yaml
steps:
  - patch:
      AuthentikConnection/main: {spec: {token: {secretRef: sso/bootstrap}}}
    outcome:
      AuthentikConnection/main: {reason: Forbidden, message: {$contains: "namespaces: [sso]"}}
    unchanged: [Secret/main-authentik-server]
---
name: a read grant opens the named Secret and no other
grants:
  - {apiGroup: "", kind: Secret, access: read, namespaces: [sso], names: [bootstrap]}
given:
  - {apiVersion: v1, kind: Secret, metadata: {name: bootstrap, namespace: sso}, stringData: {api-token: far}}
  - ../examples/connection.yaml
steps:
  - patch:
      AuthentikConnection/main: {spec: {token: {secretRef: sso/bootstrap}}}
    expect:
      Secret/main-authentik-server: {stringData: {token: far}}
  - patch:
      AuthentikConnection/main: {spec: {token: {secretRef: sso/other}}}
    outcome: {AuthentikConnection/main: Forbidden}
---
name: a malformed reference is reported without being quoted
given: [../examples/connection.yaml]
steps:
  - patch:
      AuthentikConnection/main: {spec: {token: {secretRef: sso/}}}
    outcome: {AuthentikConnection/main: invalid InvalidReference}
    expect:
      AuthentikConnection/main: {status: {conditions: [{type: Stalled, status: "True"}]}}
  - patch:
      AuthentikConnection/main: {spec: {token: {secretRef: /x}}}
    outcome: {AuthentikConnection/main: invalid InvalidReference}
  - patch:
      AuthentikConnection/main: {spec: {token: {secretRef: a/b/c}}}
    outcome: {AuthentikConnection/main: invalid InvalidReference}
  - patch:
      AuthentikConnection/main: {spec: {token: {secretRef: Pasted_Token}}}
    outcome:
      AuthentikConnection/main: {reason: InvalidReference, message: {$not: {$contains: Pasted_Token}}}
    unchanged: [Secret/main-authentik-server]
---
name: a reference to the output itself is refused
given: [../examples/connection.yaml]
steps:
  - patch:
      AuthentikConnection/main: {spec: {token: {secretRef: main-authentik-server, key: token}}}
    outcome:
      AuthentikConnection/main: {reason: InvalidReference, message: {$contains: own output}}
---
name: a name of 237 characters is reported
given:
  - apiVersion: homelab.mortenolsen.pro/v1
    kind: AuthentikConnection
    metadata:
      name: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    spec: {name: {value: a}, url: {value: b}, token: {value: c}}
steps:
  - events: [{reason: NameTooLong, message: {$contains: at most 236}}]
