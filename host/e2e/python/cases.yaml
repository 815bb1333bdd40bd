name: reads
given:
  - {apiVersion: snake.example.com/v1, kind: Greeting, metadata: {name: a}, spec: {who: read}}
  - {apiVersion: v1, kind: Secret, metadata: {name: other, namespace: vault}}
steps:
  - outcome: {Greeting/a: waiting NoToken}
    changed: [ConfigMap/so-far]
  - apply:
      - {apiVersion: v1, kind: Secret, metadata: {name: token, namespace: vault, labels: {tier: gold}}, stringData: {key: sésame}}
    outcome: {Greeting/a: {is: ready, reason: Seen, message: all is read}}
    expect:
      ConfigMap/seen: {data: {token: sésame, listed: token, served: True False, config: green}}
    absent: [ConfigMap/so-far]
---
name: writes
given:
  - {apiVersion: snake.example.com/v1, kind: Greeting, metadata: {name: a}, spec: {who: read}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {by: them}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: patched}, data: {by: them}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: doomed}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}
steps:
  - patch:
      Greeting/a: {spec: {who: write}}
    outcome: {Greeting/a: progressing Writing}
    expect:
      ConfigMap/patched: {data: {by: plugin}}
      ConfigMap/retained: {metadata: {ownerReferences: null}}
      ConfigMap/held: {metadata: {finalizers: [example.com/x]}}
      Greeting/a:
        metadata: {ownerReferences: [{name: owner}]}
        status:
          conditions: [{type: "Yes", status: "True"}, {type: "No", status: "False"}, {type: Maybe, status: Unknown}]
    unchanged: [ConfigMap/so-far, ConfigMap/theirs]
    absent: [ConfigMap/doomed]
    events: [{type: Normal, reason: Fine}, {type: Warning, reason: Odd}]
---
name: each call has its own time and random values
given:
  - {apiVersion: snake.example.com/v1, kind: Greeting, metadata: {name: a}, spec: {who: draw}}
steps:
  - expect:
      ConfigMap/drawn: {data: {day: "2030-01-01"}}
  - advance: 1d
    expect:
      ConfigMap/drawn: {data: {day: "2030-01-02", repeated: ""}}
---
name: finalize
given:
  - {apiVersion: snake.example.com/v1, kind: Greeting, metadata: {name: a}, spec: {who: read}}
steps:
  - delete: [Greeting/a]
    expect:
      ConfigMap/farewell: {data: {to: a}}
    absent: [Greeting/a]
---
name: an exception's place reaches the status, and its text does not
given:
  - {apiVersion: snake.example.com/v1, kind: Greeting, metadata: {name: a}, spec: {who: crash}}
steps:
  - outcome: {Greeting/a: {is: failed, message: {$contains: "KeyError at app.py:"}}}
  - outcome: {Greeting/a: {message: {$not: {$contains: no such key}}}}
---
name: failures
given:
  - {apiVersion: snake.example.com/v1, kind: Greeting, metadata: {name: a}, spec: {who: fail}}
  - {apiVersion: snake.example.com/v1, kind: Greeting, metadata: {name: b}, spec: {who: nothing}}
  - {apiVersion: snake.example.com/v1, kind: Greeting, metadata: {name: c}, spec: {who: exit}}
steps:
  - outcome: {Greeting/a: failed OnPurpose, Greeting/b: failed NoOutcome, Greeting/c: failed Error}
---
name: outside services
given:
  - {apiVersion: snake.example.com/v1, kind: Greeting, metadata: {name: a}, spec: {who: http}}
endpoints:
  api:
    collections:
      /orgs: {key: name}
      /apps: {shownOnce: [token], pageSize: 1, items: [{name: first}, {name: second}]}
steps:
  - outcome: {Greeting/a: ready}
    sends: [{request: POST /orgs, headers: {content-type: application/json}}, POST /apps]
    expect:
      ConfigMap/app: {data: {token: token-3, names: first second mine}}
