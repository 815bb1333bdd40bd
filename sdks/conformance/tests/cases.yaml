name: reads
given:
  - {apiVersion: test.tenon.dev/v1, kind: Exercise, metadata: {name: a}, spec: {part: read}}
  - {apiVersion: v1, kind: Secret, metadata: {name: other, namespace: vault}}
steps:
  - outcome: {Exercise/a: waiting NoToken}
    changed: [ConfigMap/so-far]
  - apply:
      - {apiVersion: v1, kind: Secret, metadata: {name: token, namespace: vault, labels: {tier: gold}}, stringData: {key: sésame}}
    outcome: {Exercise/a: {is: ready, reason: Seen, message: all is read}}
    expect:
      ConfigMap/seen: {data: {token: sésame, listed: token, served: true false, config: green}}
    absent: [ConfigMap/so-far]
---
name: writes
given:
  - {apiVersion: test.tenon.dev/v1, kind: Exercise, metadata: {name: a}, spec: {part: read}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {by: them}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: patched}, data: {by: them}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: doomed}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}
steps:
  - patch:
      Exercise/a: {spec: {part: write}}
    outcome: {Exercise/a: progressing Writing}
    expect:
      ConfigMap/patched: {data: {by: plugin}}
      ConfigMap/retained: {metadata: {ownerReferences: null}}
      ConfigMap/held: {metadata: {finalizers: [example.com/x]}}
      Exercise/a:
        metadata: {ownerReferences: [{name: owner}]}
        status:
          conditions: [{type: "Yes", status: "True"}, {type: "No", status: "False"}, {type: Maybe, status: Unknown}]
    unchanged: [ConfigMap/so-far, ConfigMap/theirs]
    absent: [ConfigMap/doomed]
    events: [{type: Normal, reason: Fine}, {type: Warning, reason: Odd}]
---
name: each call has its own time and random values
given:
  - {apiVersion: test.tenon.dev/v1, kind: Exercise, metadata: {name: a}, spec: {part: draw}}
steps:
  - expect:
      ConfigMap/drawn: {data: {day: "2030-01-01", length: "300"}}
  - advance: 1d
    expect:
      ConfigMap/drawn: {data: {day: "2030-01-02", repeated: ""}}
---
name: finalize
given:
  - {apiVersion: test.tenon.dev/v1, kind: Exercise, metadata: {name: a}, spec: {part: read}}
steps:
  - delete: [Exercise/a]
    expect:
      ConfigMap/farewell: {data: {to: a}}
    absent: [Exercise/a]
---
name: a crash puts no value of a Secret into the status
given:
  - {apiVersion: test.tenon.dev/v1, kind: Exercise, metadata: {name: a}, spec: {part: crash}}
  - {apiVersion: v1, kind: Secret, metadata: {name: token, namespace: vault}, stringData: {key: open-sesame}}
steps:
  - outcome: {Exercise/a: {message: {$not: {$contains: open-sesame}}}}
    expect:
      Exercise/a: {status: {conditions: [{type: Ready, status: "False"}]}}
---
name: the part $(part) ends as $(outcome), and its plan is not written
table:
  - {part: fail, outcome: failed OnPurpose}
  - {part: other, outcome: invalid NoSuchPart}
given:
  - {apiVersion: test.tenon.dev/v1, kind: Exercise, metadata: {name: a}, spec: {part: $(part)}}
steps:
  - outcome: {Exercise/a: $(outcome)}
    absent: [ConfigMap/unwritten]
---
name: text, integers and hashes are the same in every language, for the label $(label)
table:
  - {text: a, number: 1, label: a, hash: 3b196fd4907bedf51c3090e9835f2f7cb61e7ee1b2299ea3b8fed9b4183a822a}
  - {text: "Zoë & <🦀> bigint:1", number: 9007199254740993, label: "zo--------bigint-1-6c0a4f7bf6", hash: 6c0a4f7bf65f54b6e81e6be7b27eeec4ad07b758b87e22b473d7b05c105228e1}
  - {text: "-long.long.long.long.long.long.long.long.long.long.long.long.long.long.long.long.long.long.long.long.", number: -9223372036854775807, label: "long-long-long-long-long-long-long-long-long-long-l-aa4477ab38", hash: aa4477ab3899df0b102fdeae78bbf02a2c4ffb0d000d4127b894b802b0a75725}
  - {text: "é", number: 0, label: "1d9b2f68e3", hash: 1d9b2f68e31ef2b6730c67d7729ca6a523e7f19d8987ca7c72eb93cb3bb9d979}
given:
  - {apiVersion: test.tenon.dev/v1, kind: Exercise, metadata: {name: a}, spec: {part: copy, text: $(text), number: $(number)}}
steps:
  - outcome: {Exercise/a: {is: ready, reason: Copied, message: $(text)}}
    expect:
      Exercise/a: {status: {number: $(number), label: $(label), hash: $(hash), isChild: true}}
      Secret/copy: {stringData: {text: $(text)}}
---
name: pages are followed by a cursor, and the second is $(trouble)
table:
  - {trouble: the last, reply: {json: {name: "second é"}}, outcome: {is: ready, message: "first second é 403 no"}}
  - {trouble: a redirect, reply: {status: 302}, outcome: failed UnexpectedStatus}
  - {trouble: no JSON, reply: {body: "<html>"}, outcome: failed UnreadableReply}
  - {trouble: its own next page, reply: {json: {name: again, next: x y}}, outcome: failed UnreadableReply}
given:
  - {apiVersion: test.tenon.dev/v1, kind: Exercise, metadata: {name: a}, spec: {part: pages}}
endpoints:
  api:
    replies:
      GET /log?size=1: {json: {name: first, next: x y}}
      GET /log?size=1&after=x%20y: $(reply)
      GET /closed: {status: 403, headers: {X-Entry: "no"}}
steps:
  - outcome: {Exercise/a: $(outcome)}
---
name: outside services
given:
  - {apiVersion: test.tenon.dev/v1, kind: Exercise, metadata: {name: a}, spec: {part: http}}
endpoints:
  api:
    collections:
      /orgs: {key: name}
      /apps: {shownOnce: [token], pageSize: 1, items: [{name: first}, {name: second}]}
steps:
  - outcome: {Exercise/a: ready}
    sends: [{request: POST /orgs, headers: {content-type: application/json}}, POST /apps]
    expect:
      ConfigMap/app: {data: {token: token-3, names: first second mine}}
---
name: a reply of null is no empty list
given:
  - {apiVersion: test.tenon.dev/v1, kind: Exercise, metadata: {name: a}, spec: {part: http}}
endpoints:
  api:
    replies:
      GET /orgs/a%20b: {json: {name: a b}}
      GET /apps?q=%C3%A9%26: {body: "null"}
steps:
  - outcome: {Exercise/a: failed UnreadableReply}
