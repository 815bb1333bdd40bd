name: the hook's children and status are written, and a resync asks it again
given: [../examples/site.yaml]
endpoints:
  hook:
    replies:
      POST /sync:
        json:
          status: {pages: 1, conditions: [{type: Published, status: "True"}, {type: Ready, status: "False", reason: Warming}]}
          children: [{apiVersion: v1, kind: ConfigMap, metadata: {name: home}, data: {text: Welcome}}]
          resyncAfterSeconds: 9.5
steps:
  - outcome: {Site/blog: progressing Warming}
    expect:
      ConfigMap/home: {data: {text: Welcome}, metadata: {labels: {controller-uid: {$any: true}}}}
      Site/blog: {status: {pages: 1, conditions: [{type: Published, status: "True", reason: Reported}]}}
  - endpoints: {hook: {replies: {POST /sync: {json: {status: null, children: null}}}}}
    advance: 10s
    outcome: {Site/blog: ready}
    absent: [ConfigMap/home]
---
name: a parent stays until its finalize hook is done, and loses the children that the hook drops
given: [../examples/site.yaml]
endpoints:
  hook:
    replies:
      POST /sync:
        json:
          children:
            - {apiVersion: v1, kind: ConfigMap, metadata: {name: first}}
            - {apiVersion: v1, kind: ConfigMap, metadata: {name: last}}
      POST /finalize: {json: {children: [{apiVersion: v1, kind: ConfigMap, metadata: {name: last}}]}}
steps:
  - delete: [Site/blog]
    outcome: {Site/blog: progressing Finalizing}
    absent: [ConfigMap/first]
    expect: {ConfigMap/last: {}}
  - endpoints: {hook: {replies: {POST /finalize: {json: {finalized: true}}}}}
    absent: [Site/blog, ConfigMap/last]
---
name: no child is lost to $(trouble)
table:
  - {trouble: an error of the hook, reply: {status: 500}, outcome: ReadFailed}
  - {trouble: a wrong path, reply: {status: 404}, outcome: failed NoHook}
  - {trouble: a child that is no object, reply: {json: {children: [7]}}, outcome: failed BadChild}
  - trouble: a kind that is not listed
    reply: {json: {children: [{apiVersion: v1, kind: Secret, metadata: {name: a}}]}}
    outcome: invalid UnlistedChild
given: [../examples/site.yaml]
endpoints:
  hook: {replies: {POST /sync: {json: {children: [{apiVersion: v1, kind: ConfigMap, metadata: {name: home}}]}}}}
steps:
  - endpoints: {hook: {replies: {POST /sync: $(reply)}}}
    outcome: {Site/blog: $(outcome)}
    unchanged: [ConfigMap/home]
---
name: with the default update method, a child that exists is left as it is
given: [../examples/site.yaml]
config:
  childResources: [{apiVersion: v1, kind: ConfigMap}]
endpoints:
  hook: {replies: {POST /sync: {json: {children: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: old}}]}}}}
steps:
  - endpoints:
      hook: {replies: {POST /sync: {json: {children: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: new}}]}}}}
    expect: {ConfigMap/a: {data: {v: old}}}
