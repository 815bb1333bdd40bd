name: the secret is copied and followed, and an equal value is not written again
given: [../examples/database.yaml]
endpoints:
  vault:
    replies:
      GET /default/shop/database: {json: {request_id: a, data: {data: {password: first, port: 5432}}}}
steps:
  - outcome: {VaultSecret/database: ready}
    expect:
      Secret/database: {stringData: {$exactly: {password: first, port: "5432"}}}
  - endpoints:
      vault:
        replies:
          GET /default/shop/database: {json: {request_id: b, data: {data: {password: first, port: 5432}}}}
    advance: 1m
    writes: 0
  - endpoints:
      vault:
        replies:
          GET /default/shop/database: {json: {request_id: c, data: {data: {password: second}}}}
    advance: 59s
    unchanged: [Secret/database]
  - advance: 1s
    expect:
      Secret/database: {stringData: {$exactly: {password: second}}}
---
name: the Secret outlives $(trouble)
table:
  - {trouble: a sealed Vault, reply: {status: 503}, outcome: ReadFailed}
  - {trouble: a stopped Vault, reply: {noAnswer: true}, outcome: ReadFailed}
  - {trouble: a revoked token, reply: {status: 403}, outcome: ReadFailed}
  - {trouble: its deletion in Vault, reply: {status: 404}, outcome: waiting NotInVault}
  - {trouble: a redirect, reply: {status: 307}, outcome: failed UnexpectedStatus}
  - {trouble: a reply of another shape, reply: {json: {data: null}}, outcome: failed UnreadableReply}
given: [../examples/database.yaml]
endpoints:
  vault:
    replies:
      GET /default/shop/database: {json: {data: {data: {password: first}}}}
steps:
  - endpoints:
      vault:
        replies:
          GET /default/shop/database: $(reply)
    outcome: {VaultSecret/database: $(outcome)}
    unchanged: [Secret/database]
---
name: a path cannot leave its namespace's folder
given:
  - {apiVersion: examples.tenon.dev/v1, kind: VaultSecret, metadata: {name: theft}, spec: {path: ../other/database}}
steps:
  - outcome: {VaultSecret/theft: Forbidden}
    absent: [Secret/theft]
