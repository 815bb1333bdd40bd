name: YAML that some reader takes differently is a change
given: [given/yaml.yaml]
steps:
  - patch: {Secret/app: {stringData: {config: 'country: no'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch: {Secret/app: {stringData: {config: 'country: "no"'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch: {Secret/app: {stringData: {config: 'mode: 0644'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch: {Secret/app: {stringData: {config: 'mode: "0644"'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch: {Secret/app: {stringData: {config: '1: a'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch: {Secret/app: {stringData: {config: '"1": a'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch: {Secret/app: {stringData: {config: '{a: !env x, b: x}'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch: {Secret/app: {stringData: {config: '{a: x, b: !env x}'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch: {Secret/app: {stringData: {config: 'id: 123456789012345678901'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch: {Secret/app: {stringData: {config: 'id: 123456789012345678902'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch: {Secret/app: {stringData: {config: 'v: 1.1'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch: {Secret/app: {stringData: {config: 'v: 1.10'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch: {Secret/app: {stringData: {config: '[&a no, &b "no", *a]'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch: {Secret/app: {stringData: {config: '[&a no, &b "no", *b]'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
---
name: needless quotes, anchors, merges and the spelling of null are no change
given: [given/yaml.yaml]
steps:
  - patch: {Secret/app: {stringData: {config: '{a: {k: 1, t: 10s}, b: {k: 2, t: 10s}, c: null}'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch: {Secret/app: {stringData: {config: '{c: ~, "b": {t: "10s", k: 2}, a: {k: 1, t: 10s}}'}}}
    outcome: {ConfigWatch/app: ready}
    writes: 0
  - patch: {Secret/app: {stringData: {config: '{a: &a {k: 1, t: 10s}, b: {<<: *a, k: 2}, c: }'}}}
    outcome: {ConfigWatch/app: ready}
    writes: 0
  - patch: {Secret/app: {stringData: {config: '{a: &a {k: 1, t: 10s}, b: {<<: [{k: 2}, *a]}, c: }'}}}
    outcome: {ConfigWatch/app: ready}
    writes: 0
  - patch: {Secret/app: {stringData: {config: '{a: &a {k: 1, t: 10s}, b: {<<: [*a, {k: 2}]}, c: }'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
---
name: every digit of a long JSON number counts
given: [given/json.yaml]
steps:
  - patch: {Secret/app: {stringData: {config: '{"a\"1\\": 1.5, "id": 123456789012345678901}'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch: {Secret/app: {stringData: {config: '{"a\"1\\": 1.5, "id": 123456789012345678902}'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
  - patch: {Secret/app: {stringData: {config: '{"id": 123456789012345678902, "a\"1\\": 1.50}'}}}
    outcome: {ConfigWatch/app: ready}
    writes: 0
  - patch: {Secret/app: {stringData: {config: '{"id": "123456789012345678902", "a\"1\\": 1.50}'}}}
    outcome: {ConfigWatch/app: ready}
    changed: [Secret/app-active]
