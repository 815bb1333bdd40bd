name: the password lasts 30 days, and so does the next
given: [../examples/password.yaml]
steps:
  - outcome: {RotatedPassword/database: ready}
    expect:
      Secret/database: {stringData: {password: {$any: true}, previous: null}}
      RotatedPassword/database: {status: {nextRotation: "2030-01-31T00:00:00Z"}}
  - name: a known password, to see where it goes
    patch:
      Secret/database: {stringData: {password: known}}
    expect:
      Secret/database: {stringData: {password: known}}
  - advance: 29d
    writes: 0
  - advance: 1d
    expect:
      Secret/database: {stringData: {password: {$not: known}, previous: known}}
      RotatedPassword/database: {status: {rotatedAt: {$contains: "2030-01-31"}}}
  - advance: 29d
    writes: 0
  - advance: 1d
    expect:
      Secret/database: {stringData: {previous: {$not: known}}}
      RotatedPassword/database: {status: {rotatedAt: {$contains: "2030-03-02"}}}
---
name: a long outage costs one rotation, and the next is 30 days after it
given: [../examples/password.yaml]
steps:
  - advance: 100d
    expect:
      RotatedPassword/database: {status: {nextRotation: {$contains: "2030-05-11"}}}
    writes: 2
---
name: a shorter lifetime counts from the last rotation
given: [../examples/password.yaml]
steps:
  - advance: 10d
    patch:
      RotatedPassword/database: {spec: {everyDays: 20, length: 64}}
    unchanged: [Secret/database]
  - advance: 10d
    changed: [Secret/database]
---
name: removing the date rotates at once
given: [../examples/password.yaml]
steps:
  - patch:
      Secret/database: {metadata: {annotations: {examples.tenon.dev/rotated-at: null}}, stringData: {password: leaked}}
    expect:
      Secret/database: {stringData: {password: {$not: leaked}, previous: leaked}}
---
name: someone else's Secret is not rotated
given:
  - {apiVersion: v1, kind: Secret, metadata: {name: database}, stringData: {password: theirs}}
  - ../examples/password.yaml
steps:
  - outcome: {RotatedPassword/database: Conflict}
    unchanged: [Secret/database]
