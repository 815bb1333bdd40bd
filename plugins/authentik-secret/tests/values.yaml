name: literals are copied as they are, and a second run writes nothing
given:
  - apiVersion: homelab.mortenolsen.pro/v1
    kind: AuthentikConnection
    metadata: {name: main}
    spec:
      name: {value: other-name}
      url: {value: not a url}
      token: {value: "token\n"}
steps:
  - expect:
      Secret/main-authentik-server:
        metadata:
          labels: {app.kubernetes.io/managed-by: tenon}
          ownerReferences: [{kind: AuthentikConnection, name: main, controller: true}]
        type: Opaque
        stringData: {$exactly: {name: other-name, url: not a url, token: "token\n"}}
      AuthentikConnection/main:
        status:
          observedGeneration: 1
          conditions: [{type: Ready, status: "True", reason: Reconciled}]
    writes: 2
    events: []
  - writes: 0
---
name: references are copied byte for byte
given:
  - apiVersion: v1
    kind: Secret
    metadata: {name: all}
    stringData: {n: main, u: "https://sso.example.test"}
    data: {t: /wD+}
  - apiVersion: homelab.mortenolsen.pro/v1
    kind: AuthentikConnection
    metadata: {name: main}
    spec:
      name: {secretRef: all, key: "n"}
      url: {secretRef: default/all, key: u}
      token: {secretRef: all, key: t}
steps:
  - expect:
      Secret/main-authentik-server:
        stringData: {name: main, url: "https://sso.example.test"}
        data: {token: /wD+}
---
name: a literal wins over a reference unless it is empty
given: [../examples/connection.yaml]
steps:
  - patch:
      AuthentikConnection/main: {spec: {token: {value: literal}}}
    expect:
      Secret/main-authentik-server: {stringData: {token: literal}}
  - patch:
      AuthentikConnection/main: {spec: {token: {value: ""}}}
    expect:
      Secret/main-authentik-server: {stringData: {token: first-token}}
---
name: each missing value is named, in order, until it arrives
given:
  - apiVersion: homelab.mortenolsen.pro/v1
    kind: AuthentikConnection
    metadata: {name: main}
steps:
  - outcome: {AuthentikConnection/main: waiting MissingName}
    events: [MissingName]
  - patch:
      AuthentikConnection/main: {spec: {name: {value: main}, url: {key: url}, token: {secretRef: late}}}
    outcome:
      AuthentikConnection/main: {reason: MissingUrl, message: {$contains: without secretRef}}
  - patch:
      AuthentikConnection/main: {spec: {url: {value: u}}}
    outcome:
      AuthentikConnection/main: {reason: MissingToken, message: {$contains: set key}}
  - patch:
      AuthentikConnection/main: {spec: {token: {key: api-token}}}
    outcome:
      AuthentikConnection/main: {message: {$contains: [Secret default/late does not exist, api-token]}}
  - apply:
      - {apiVersion: v1, kind: Secret, metadata: {name: late}}
    outcome:
      AuthentikConnection/main: {message: {$contains: has no key}}
  - patch:
      Secret/late: {stringData: {api-token: ""}}
    outcome:
      AuthentikConnection/main: {message: {$contains: is empty}}
    absent: [Secret/main-authentik-server]
  - patch:
      Secret/late: {stringData: {api-token: arrived}}
    outcome: {AuthentikConnection/main: ready}
    events: [{type: Normal, reason: Reconciled}]
