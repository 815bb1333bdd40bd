name: a read that is answered with $(status) ends as $(outcome)
table:
  - {status: 200, accept: [], outcome: ready}
  - {status: 404, accept: [], outcome: ready}
  - {status: 302, accept: [], outcome: ready}
  - {status: 401, accept: [], outcome: ReadFailed}
  - {status: 429, accept: [], outcome: ReadFailed}
  - {status: 500, accept: [503], outcome: ReadFailed}
  - {status: 503, accept: [503], outcome: ready}
given:
  - apiVersion: test.tenon.dev/v1
    kind: Puppet
    metadata: {name: a}
    spec: {script: [[read, [api, POST /search], reply, {accept: $(accept)}]]}
endpoints: {api: {replies: {POST /search: {status: $(status)}}}}
steps:
  - outcome: {Puppet/a: $(outcome)}
    sends: []
---
name: an object is run again when its oldest reply expires, and a list of replies is given in turn
given:
  - apiVersion: test.tenon.dev/v1
    kind: Puppet
    metadata: {name: a}
    spec:
      script:
        - [read, [api, "GET /a?page=1"], first]
        - [read, [api, "GET /a?page=2"], second, {maxAge: 30}]
        - [read, [api, "GET /a?page=1"], again]
        - [apply, {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: $first/text, b: $second/text, c: $again/text}}]
endpoints: {api: {replies: {GET /a: [{body: one}, {body: two}, {body: three}]}}}
steps:
  - expect: {ConfigMap/a: {data: {a: one, b: two, c: one}}}
  - endpoints: {api: {replies: {GET /a: null, GET /*: {body: new}, GET /**: {body: less exact}}}}
    advance: 29s
    writes: 0
  - advance: 1s
    expect: {ConfigMap/a: {data: {b: new}}}
---
name: one send that the endpoint does not allow refuses the whole plan
given:
  - apiVersion: test.tenon.dev/v1
    kind: Puppet
    metadata: {name: a}
    spec:
      script:
        - [apply, {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}]
        - [send, [api, POST /a]]
        - [send, [api, PUT /a]]
steps:
  - outcome: {Puppet/a: {reason: Forbidden, message: {$contains: 'add "PUT /a" to the send list of the endpoint api'}}}
    sends: []
    absent: [ConfigMap/a]
---
name: a failed send stops at the next barrier and keeps the prune off, and is tried again after a back-off
given:
  - {apiVersion: test.tenon.dev/v1, kind: Puppet, metadata: {name: a}, spec: {script: [[apply, {apiVersion: v1, kind: ConfigMap, metadata: {name: old}}]]}}
endpoints: {api: {replies: {POST /first: {status: 409}}}}
steps:
  - patch:
      Puppet/a: {spec: {script: [[send, [api, POST /first]], [send, [api, POST /second]], [barrier], [send, [api, POST /third]]]}}
    outcome: {Puppet/a: SendFailed}
    sends: [POST /first, POST /second]
    unchanged: [ConfigMap/old]
  - patch:
      Puppet/a: {spec: {script: [[send, [api, POST /first], {accept: [409]}], [barrier], [send, [api, POST /third]]]}}
    outcome: {Puppet/a: progressing Sending}
    sends: [POST /first, POST /third]
    absent: [ConfigMap/old]
---
name: a receipt after $(event)
table:
  - {event: a success, reply: {status: 201, body: made, times: 1}, data: {state: answered, status: "201", body: made}, outcome: ready}
  - {event: a 500, reply: {status: 500, body: oops, times: 1}, data: {state: unknown, status: "500", body: ""}, outcome: SendFailed}
  - {event: a proxy's 504, reply: {status: 504, times: 1}, data: {state: sending}, outcome: progressing Sending}
  - {event: a lost reply, reply: {lost: true}, data: {state: sending}, outcome: progressing Sending}
given:
  - {apiVersion: test.tenon.dev/v1, kind: Puppet, metadata: {name: a}, spec: {script: [[send, [api, POST /a], {receipt: {name: r}}]]}}
endpoints: {api: {replies: {POST /a: $(reply)}}}
steps:
  - outcome: {Puppet/a: $(outcome)}
    sends: [POST /a]
    expect: {Secret/r: {stringData: $(data)}}
  - patch: {Puppet/a: {spec: {script: [[send, [api, POST /other], {receipt: {name: r}}]]}}}
    outcome: {Puppet/a: $(outcome)}
    sends: []
    unchanged: [Secret/r]
---
name: a send that certainly had no effect leaves no receipt after $(event)
table:
  - {event: a 4xx, reply: {status: 422}}
  - {event: no connection, reply: {noAnswer: true}}
given:
  - apiVersion: test.tenon.dev/v1
    kind: Puppet
    metadata: {name: a}
    spec:
      script:
        - [get, [v1, Secret, r], r]
        - [send, [api, POST /a], {receipt: {name: r}}]
        # That is `unknown` in base64.
        - [if, $r/data/state, dW5rbm93bg==, [[delete, [v1, Secret, r]]]]
endpoints: {api: {replies: {POST /a: $(reply)}}}
steps:
  - outcome: {Puppet/a: SendFailed}
    sends: [POST /a]
    absent: [Secret/r]
  - endpoints: {api: {replies: {POST /a: null}}}
    advance: 1s
    outcome: {Puppet/a: ready}
---
name: a receipt that is sending is not pruned, and becomes unknown although no plan names it
given:
  - {apiVersion: test.tenon.dev/v1, kind: Puppet, metadata: {name: a}, spec: {script: [[send, [api, POST /a], {receipt: {name: r}}]]}}
endpoints: {api: {replies: {POST /a: {lost: true}}}}
steps:
  - patch: {Puppet/a: {spec: {script: []}}}
    unchanged: [Secret/r]
  - patch: {Puppet/a: {spec: {script: [[waiting, Elsewhere]]}}}
    advance: 119s
    unchanged: [Secret/r]
  - advance: 1s
    expect: {Secret/r: {stringData: {state: unknown}}}
---
name: someone else's Secret is no receipt
given:
  - {apiVersion: v1, kind: Secret, metadata: {name: r}, stringData: {state: answered}}
  - {apiVersion: test.tenon.dev/v1, kind: Puppet, metadata: {name: a}, spec: {script: [[send, [api, POST /a], {receipt: {name: r}}]]}}
steps:
  - outcome: {Puppet/a: Conflict}
    sends: []
---
name: finalize may not ask for a receipt, and is done once its sends succeed
plugin:
  apiVersion: tenon.dev/v1
  kind: Plugin
  metadata: {name: puppet}
  spec:
    reconciles: [{apiVersion: test.tenon.dev/v1, kind: Puppet, status: true, finalize: true}]
    grants: [{kind: Secret, access: write}]
    endpoints: [{name: api, url: "https://api.example.test", send: ["DELETE /*"]}]
given:
  - {apiVersion: test.tenon.dev/v1, kind: Puppet, metadata: {name: a}, spec: {finalize: [[send, [api, DELETE /a], {receipt: {name: r}}]]}}
endpoints: {api: {replies: {DELETE /a: {status: 500}}}}
steps:
  - delete: [Puppet/a]
    outcome: {Puppet/a: InvalidPlan}
  - patch: {Puppet/a: {spec: {finalize: [[send, [api, DELETE /a]]]}}}
    outcome: {Puppet/a: SendFailed}
  - endpoints: {api: {replies: {DELETE /a: null}}}
    advance: 1s
    sends: [DELETE /a]
    absent: [Puppet/a]
---
name: the strings of a sensitive reply are kept out of the plugin's own messages
given:
  - apiVersion: test.tenon.dev/v1
    kind: Puppet
    metadata: {name: a}
    spec: {script: [[read, [vault, GET /a], closed], [read, [api, GET /a], open], [say, $closed/text], [say, $open/text]]}
endpoints:
  vault: {replies: {GET /a: {json: {list: [very-secret]}}}}
  api: {replies: {GET /a: {body: not-secret}}}
steps:
  - events: [{message: '{"list":["[redacted]"]}'}, {message: not-secret}]
