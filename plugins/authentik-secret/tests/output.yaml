name: a rotated token arrives with no blink of Ready
given: [../examples/connection.yaml]
steps:
  - patch:
      Secret/bootstrap: {stringData: {api-token: second-token}}
    expect:
      Secret/main-authentik-server: {stringData: {token: second-token}}
    unchanged: [AuthentikConnection/main]
---
name: the last good Secret outlives its source, and goes with the connection
given: [../examples/connection.yaml]
steps:
  - delete: [Secret/bootstrap]
    outcome: {AuthentikConnection/main: waiting MissingToken}
    unchanged: [Secret/main-authentik-server]
  - delete: [AuthentikConnection/main]
    absent: [Secret/main-authentik-server]
---
name: a deleted or edited output is restored, and a foreign key is let be
given: [../examples/connection.yaml]
steps:
  - delete: [Secret/main-authentik-server]
    expect:
      Secret/main-authentik-server: {stringData: {token: first-token}}
  - patch:
      Secret/main-authentik-server: {stringData: {token: edited, url: null, extra: theirs}}
    expect:
      Secret/main-authentik-server: {stringData: {token: first-token, url: "https://sso.example.test", extra: theirs}}
    outcome: {AuthentikConnection/main: ready}
    writes: 1
---
name: a stranger's Secret is not overwritten until a person hands it over
given:
  - {apiVersion: v1, kind: Secret, metadata: {name: main-authentik-server}, stringData: {token: theirs}}
  - ../examples/connection.yaml
steps:
  - outcome: {AuthentikConnection/main: Conflict}
    unchanged: [Secret/main-authentik-server]
  - patch:
      Secret/main-authentik-server: {metadata: {annotations: {tenon.dev/adopt: authentik-secret}}}
    expect:
      Secret/main-authentik-server: {stringData: {token: first-token}}
---
name: the keys that a hand-over removes from homelab-operator's Secret are named
given:
  - apiVersion: v1
    kind: Secret
    metadata: {name: main-authentik-server, labels: {team: sso}}
    stringData: {token: old, ca.crt: made-up}
  - apiVersion: homelab.mortenolsen.pro/v1
    kind: AuthentikConnection
    metadata: {name: main}
    spec: {name: {value: main}, url: {value: "https://sso.example.test"}, token: {value: new}}
steps:
  - outcome: {AuthentikConnection/main: Conflict}
    unchanged: [Secret/main-authentik-server]
  - patch:
      Secret/main-authentik-server: {metadata: {annotations: {tenon.dev/adopt: authentik-secret}}}
    outcome: {AuthentikConnection/main: ready}
    expect:
      Secret/main-authentik-server: {metadata: {labels: {team: sso}}, stringData: {token: new, ca.crt: null}}
    events: [{type: Warning, reason: KeysRemoved, message: {$contains: "needed: ca.crt"}}, Reconciled]
